// Drivers copy rows of bytes. Arrays that would make too many short rows are rearranged on the host.
#include "runtime/device/transfer.hpp"

#include "runtime/block_cache.hpp"
#include "runtime/device/views.hpp"
#include "runtime/repack.hpp"

#include <cinttypes>
#include <cstdlib>

namespace weft::runtime {
namespace {

// Rough costs in nanoseconds. They only choose between ways that are all right.
constexpr double cost_of_driver_call = 5'000;
constexpr double cost_of_row = 50;
constexpr double cost_of_host_byte = 0.2;
constexpr double cost_of_waiting = 100'000;

using Order = std::array<int32_t, WEFT_MAX_RANK>;

/// The dimensions by rising stride. Those that take no steps come last.
Order order_in_memory(const weft_buffer& buffer) {
  const auto step = [&](int32_t d) {
    const weft_dim& dim = buffer.dims[d];
    return dim.extent == 1 || dim.stride == 0 ? INT64_MAX : std::abs(dim.stride);
  };
  Order order{};
  for (int32_t d = 0; d < buffer.rank; ++d) {
    int32_t at = d;
    for (; at > 0 && step(order[at - 1]) > step(d); --at) order[at] = order[at - 1];
    order[at] = d;
  }
  return order;
}

/// A copy that involves one device, as loops around copies of rows.
class TransferPlan {
 public:
  TransferPlan(const weft_buffer& to, const weft_buffer& from, Direction direction)
      : first_{direction,
               {block_of(to), address_of(to), 0},
               {block_of(from), address_of(from), 0},
               element_size(to.type),
               1} {
    const weft_buffer& on_device = direction == Direction::to_host ? from : to;
    const Order order = order_in_memory(on_device);
    const int64_t size = element_size(to.type);
    for (const int32_t d : std::span(order).first(static_cast<size_t>(to.rank))) {
      if (to.dims[d].extent == 1 || to.dims[d].stride == 0) continue;
      const Axis axis{to.dims[d].extent, to.dims[d].stride * size, from.dims[d].stride * size};
      add(on_device.dims[d].stride < 0 ? reverse(axis) : axis);
    }
    choose_rows();
  }

  double cost() const {
    double calls = 1;
    for (size_t i = 0; i < loop_count_; ++i) calls *= static_cast<double>(loops_[i].count);
    return calls * (cost_of_driver_call + static_cast<double>(first_.rows) * cost_of_row);
  }

  bool run(Device& device, Stream stream, Problem& problem) const {
    RowCopy copy = first_;
    copy.stream = stream;
    return run(device, copy, loop_count_, problem);
  }

 private:
  Axis reverse(const Axis& axis) {
    first_.to.address += static_cast<uint64_t>((axis.count - 1) * axis.to_step);
    first_.from.address += static_cast<uint64_t>((axis.count - 1) * axis.from_step);
    return {axis.count, -axis.to_step, -axis.from_step};
  }

  /// An axis that carries on where the one before it ends, on both sides, only makes that one longer.
  void add(const Axis& axis) {
    Axis* const last = loop_count_ == 0 ? nullptr : &loops_[loop_count_ - 1];
    if (last == nullptr && axis.to_step == first_.width && axis.from_step == first_.width) {
      first_.width *= axis.count;
    } else if (last != nullptr && axis.to_step == last->to_step * last->count &&
               axis.from_step == last->from_step * last->count) {
      last->count *= axis.count;
    } else {
      loops_[loop_count_++] = axis;
    }
  }

  void choose_rows() {
    const auto is_pitch = [&](int64_t step) { return step >= first_.width && step <= INT32_MAX; };
    Axis* longest = nullptr;
    for (Axis& axis : std::span(loops_).first(loop_count_)) {
      if (is_pitch(axis.to_step) && is_pitch(axis.from_step) && (longest == nullptr || axis.count > longest->count)) {
        longest = &axis;
      }
    }
    if (longest == nullptr) return;
    first_.rows = longest->count;
    first_.to.pitch = longest->to_step;
    first_.from.pitch = longest->from_step;
    *longest = loops_[--loop_count_];
  }

  bool run(Device& device, RowCopy copy, size_t depth, Problem& problem) const {
    if (depth == 0) {
      constexpr std::array counters{WEFT_BYTES_TO_DEVICE, WEFT_BYTES_TO_HOST, WEFT_BYTES_WITHIN_DEVICE};
      if (!device.driver().copy(copy, problem)) return false;
      device.count(counters[static_cast<size_t>(copy.direction)], copy.width * copy.rows);
      return true;
    }
    const Axis& axis = loops_[depth - 1];
    for (int64_t i = 0; i < axis.count; ++i) {
      if (!run(device, copy, depth - 1, problem)) return false;
      copy.to.address += static_cast<uint64_t>(axis.to_step);
      copy.from.address += static_cast<uint64_t>(axis.from_step);
    }
    return true;
  }

  RowCopy first_;
  std::array<Axis, WEFT_MAX_RANK> loops_{};
  size_t loop_count_ = 0;
};

/// A temporary array that is laid out as another is, but without its gaps. It has no memory until it is asked to.
class Packed {
 public:
  explicit Packed(const weft_buffer& model) {
    view_ = weft_wrap(nullptr, static_cast<weft_type>(model.type), model.rank, dims_.data());
    const Order order = order_in_memory(model);
    uint64_t stride = 1;  // it wraps only if the allocation fails
    for (const int32_t d : std::span(order).first(static_cast<size_t>(model.rank))) {
      dims_[d] = model.dims[d];
      if (dims_[d].stride == 0) continue;
      dims_[d].stride = static_cast<int64_t>(dims_[d].stride < 0 ? -stride : stride);
      stride *= static_cast<uint64_t>(dims_[d].extent);
    }
    reach_ = reach_of(view_);
  }
  Packed(const Packed&) = delete;
  Packed& operator=(const Packed&) = delete;
  ~Packed() {
    if (host_memory_ != nullptr) give_block(host_memory_, static_cast<size_t>(reach_.bytes()));
    if (view_.device != nullptr) view_.device->state->give_block(block_of(view_), stream_);
  }

  /// On the host if `device` is null.
  bool allocate(const weft_device* device, Stream stream, Problem& problem) {
    if (device != nullptr) {
      DeviceBlock* const block = device->state->take_block(reach_.bytes(), stream_ = stream, problem);
      if (block != nullptr) place_in(view_, *device, *block);
      return block != nullptr;
    }
    host_memory_ = take_block(static_cast<size_t>(reach_.bytes()));
    if (host_memory_ == nullptr) {
      return problem.set(WEFT_OUT_OF_MEMORY, "the host has no %" PRId64 " bytes to rearrange a copy in",
                         reach_.bytes());
    }
    view_.data = static_cast<char*>(host_memory_) - reach_.begin;
    return true;
  }

  const weft_buffer& view() const { return view_; }

  /// Of filling it on the host, and of copying between it and its model. It is vast if the array is.
  double cost_with(const weft_buffer& model) const {
    const double on_host = static_cast<double>(reach_.bytes()) * cost_of_host_byte;
    return reach_.bytes() > max_buffer_bytes ? on_host
                                             : on_host + TransferPlan(model, view_, Direction::to_device).cost();
  }

 private:
  weft_buffer view_{};
  std::array<weft_dim, WEFT_MAX_RANK> dims_{};
  Reach reach_{};
  void* host_memory_ = nullptr;
  Stream stream_ = nullptr;
};

bool upload(const weft_buffer& to, const weft_buffer& from, Stream stream, Problem& problem) {
  const TransferPlan direct(to, from, Direction::to_device);
  Packed packed(to);
  if (direct.cost() <= packed.cost_with(to)) return direct.run(*to.device->state, stream, problem);
  if (!packed.allocate(nullptr, stream, problem)) return false;
  copy_elements(packed.view(), from);
  return TransferPlan(to, packed.view(), Direction::to_device).run(*to.device->state, stream, problem);
}

bool download(const weft_buffer& to, const weft_buffer& from, Stream stream, Problem& problem) {
  const TransferPlan direct(to, from, Direction::to_host);
  Packed packed(from);
  if (direct.cost() <= packed.cost_with(from)) return direct.run(*from.device->state, stream, problem);
  if (!packed.allocate(nullptr, stream, problem)) return false;
  if (!TransferPlan(packed.view(), from, Direction::to_host).run(*from.device->state, stream, problem)) return false;
  copy_elements(to, packed.view());
  return true;
}

/// By way of a temporary array on `device`, or on the host.
bool relay(const weft_buffer& to, const weft_buffer& from, const weft_device* device, Stream stream, Problem& problem) {
  Packed packed(from);
  return packed.allocate(device, stream, problem) && transfer(packed.view(), from, stream, problem) &&
         transfer(to, packed.view(), stream, problem);
}

bool copy_within_device(const weft_buffer& to, const weft_buffer& from, Stream stream, Problem& problem) {
  const TransferPlan direct(to, from, Direction::within_device);
  const double through_host = cost_of_waiting + Packed(from).cost_with(from) + Packed(to).cost_with(to);
  return direct.cost() <= through_host ? direct.run(*to.device->state, stream, problem)
                                       : relay(to, from, nullptr, stream, problem);
}

bool spans_meet(const weft_buffer& a, const weft_buffer& b) {
  const auto apart = static_cast<int64_t>(address_of(b) - address_of(a));
  const Reach first = reach_of(a);
  const Reach second = reach_of(b);
  return apart < first.end - second.begin && apart > first.begin - second.end;
}

}  // namespace

bool transfer(const weft_buffer& to, const weft_buffer& from, Stream stream, Problem& problem) {
  if (is_empty(to)) return true;
  if (to.device != from.device) {
    if (from.device == nullptr) return upload(to, from, stream, problem);
    return to.device == nullptr ? download(to, from, stream, problem) : relay(to, from, nullptr, stream, problem);
  }
  if (spans_meet(to, from)) return relay(to, from, to.device, stream, problem);
  if (to.device != nullptr) return copy_within_device(to, from, stream, problem);
  copy_elements(to, from);
  return true;
}

bool check_lies_in_block(const weft_buffer& buffer, Problem& problem) {
  if (buffer.device == nullptr || is_empty(buffer)) return true;
  const DeviceBlock* const block = block_of(buffer);
  if (block == nullptr) {
    return buffer.device->state->driver().check_borrowed != nullptr ||
           problem.set(WEFT_BAD_ARGUMENT, "names a device, but has no memory from weft_device_allocate");
  }
  const Reach reach = reach_of(buffer);
  const uint64_t first = address_of(buffer) + static_cast<uint64_t>(reach.begin) - block->address;
  if (reach.bytes() <= block->bytes && first <= static_cast<uint64_t>(block->bytes - reach.bytes())) return true;
  return problem.set(WEFT_BAD_ARGUMENT, "reaches outside the device memory that was allocated for it");
}

}  // namespace weft::runtime
