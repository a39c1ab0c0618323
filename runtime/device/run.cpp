// Each buffer argument is one side of its mirror, unless it needs repacking: then that side is a copy. The other side,
// if it is used, is a temporary array in the declared layout.
#include "runtime/device/run.hpp"

#include "runtime/device/program.hpp"
#include "runtime/device/transfer.hpp"
#include "runtime/device/views.hpp"
#include "runtime/failure.hpp"
#include "runtime/query_flags.hpp"

#include <alloca.h>

#include <algorithm>

namespace weft::runtime {
namespace {

/// One buffer argument of a call. Its functions return false after recording a failure.
class Argument {
 public:
  Argument(weft_frame& owner, int32_t index, const ArgumentSpan& placement)
      : owner_(owner),
        index_(index),
        declared_(owner.call->pipeline->arguments[index]),
        original_(*static_cast<const weft_buffer*>(owner.call->arguments[index])),
        mirror_(*owner.call->mirrors[index]),
        uses_(owner.call->pipeline->gpu->argument_uses[index]),
        needs_repacking_(placement.needs_repacking) {}

  bool is_on_device() const { return original_.device != nullptr && !is_empty(original_); }

  /// Sets `seen` to the buffer that generated code is given.
  bool prepare(void*& seen) {
    const bool host_sees_it = !is_on_device() || has(WEFT_USED_BY_HOST);
    seen = host_sees_it ? &mirror_.host.buffer : &mirror_.resident.buffer;
    return is_on_device() ? prepare_device_buffer() : prepare_host_buffer();
  }

  bool deliver() {
    if (!is_on_device()) {
      if (!check(mirror_.bring_to_host(problem_))) return false;
      if (needs_repacking_) copy_elements(original_, mirror_.host.buffer);
      return true;
    }
    if (is_only_for_host()) mirror_.latest = weft_mirror::on_host;
    return check(mirror_.bring_to_device(problem_) &&
                 (!has_device_copy() || transfer(original_, mirror_.resident.buffer, mirror_.stream, problem_)));
  }

  /// Comes after all the call's work has been queued.
  void end_use() const {
    if (is_on_device() && block_of(original_) != nullptr)
      mirror_.device.end_use(*block_of(original_), mirror_.stream, is_output());
  }

 private:
  bool is_output() const { return declared_.role == WEFT_OUTPUT_ARGUMENT; }
  bool has(int use) const { return (uses_ & use) != 0; }
  /// Generated code then makes no use of the mirror.
  bool is_only_for_host() const { return has(WEFT_USED_BY_HOST) && !has(WEFT_USED_BY_DEVICE); }
  bool has_device_copy() const { return has(WEFT_USED_BY_DEVICE) && (needs_repacking_ || ends_too_soon()); }

  /// A kernel may load all of an aligned group of 16 bytes. The last of a borrowed buffer need not be whole.
  bool ends_too_soon() const {
    const uint64_t end = address_of(original_) + static_cast<uint64_t>(reach_of(original_).end);
    if (block_of(original_) != nullptr || end % 16 == 0) return false;
    Problem ignored;
    return !mirror_.device.driver().check_borrowed(end | 15, ignored);
  }

  bool check(bool succeeded) {
    if (!succeeded) fail(*owner_.call, problem_);
    return succeeded;
  }

  bool measure() { return !has(WEFT_USED_BY_DEVICE) || check(mirror_.measure(element_size(original_.type), problem_)); }

  bool prepare_host_buffer() {
    lay_out_copy(declared_, original_, mirror_.resident);
    if (!measure()) return false;
    if (!has(WEFT_OVERWRITTEN)) mirror_.latest = weft_mirror::on_host;
    if (!needs_repacking_) {
      mirror_.host.buffer = original_;
      return true;
    }
    if (!allocate_copy(owner_, declared_, original_, mirror_.host)) return false;
    if (!has(WEFT_OVERWRITTEN)) copy_elements(mirror_.host.buffer, original_);
    return true;
  }

  bool prepare_device_buffer() {
    if (!check_lies_in_block(original_, problem_)) {
      const weft_pipeline_info& pipeline = *owner_.call->pipeline;
      fail(*owner_.call, problem_.code(), Text(pipeline).add_argument(pipeline, index_).add(" %s", problem_.message()));
      return false;
    }
    DeviceBlock* const block = block_of(original_);
    if (block != nullptr && !check(mirror_.device.begin_use(*block, mirror_.stream, is_output(), problem_)))
      return false;
    if (has_device_copy()) {
      lay_out_copy(declared_, original_, mirror_.resident);
    } else {
      mirror_.resident.buffer = original_;
    }
    if (!measure() || !check(mirror_.bring_to_device(problem_))) return false;
    if (has(WEFT_USED_BY_HOST) && !allocate_copy(owner_, declared_, original_, mirror_.host)) return false;
    if (has(WEFT_OVERWRITTEN)) return true;
    mirror_.latest = weft_mirror::on_device;
    if (has_device_copy() && !check(transfer(mirror_.resident.buffer, original_, mirror_.stream, problem_)))
      return false;
    // Generated code takes an input to be on the host from the start, and asks only for what may change.
    const bool is_read_unasked = declared_.role == WEFT_INPUT_ARGUMENT ? has(WEFT_USED_BY_HOST) : is_only_for_host();
    return !is_read_unasked || check(mirror_.bring_to_host(problem_));
  }

  weft_frame& owner_;
  int32_t index_;
  const weft_argument_info& declared_;
  const weft_buffer& original_;
  weft_mirror& mirror_;
  uint8_t uses_;
  bool needs_repacking_;
  Problem problem_;
};

bool is_large_upload(const Call& call, int32_t argument) {
  constexpr int64_t least_bytes = 64 << 10;  // a smaller copy costs no more than asking
  if (call.pipeline->arguments[argument].role != WEFT_INPUT_ARGUMENT) return false;
  const auto& buffer = *static_cast<const weft_buffer*>(call.arguments[argument]);
  return (call.pipeline->gpu->argument_uses[argument] & WEFT_USED_BY_DEVICE) != 0 && buffer.device == nullptr &&
         reach_of(buffer).bytes() >= least_bytes;
}

/// Tells the mirrors of large inputs what is read of them. A script may read more than it says it needs.
void limit_uploads(weft_frame& owner) {
  const Call& call = *owner.call;
  const int64_t count = call.pipeline->argument_count;
  if ((call.pipeline->flags & (WEFT_OVERWRITES_OUTPUTS | reads_inputs_in_query)) != WEFT_OVERWRITES_OUTPUTS) return;
  auto** const regions = static_cast<weft_dim**>(alloca(static_cast<size_t>(count) * sizeof(weft_dim*)));
  for (int32_t i = 0; i < count; ++i) {
    const int64_t rank = call.pipeline->arguments[i].rank;
    regions[i] = is_large_upload(call, i)
                     ? static_cast<weft_dim*>(weft_rt_allocate(&owner, sizeof(weft_dim), 1, &rank, "regions"))
                     : nullptr;
  }
  if (std::count(regions, regions + count, nullptr) == count ||
      weft_rt_required(call.pipeline, call.arguments, regions) != WEFT_OK)
    return;
  for (int32_t i = 0; i < count; ++i) {
    const auto* buffer = static_cast<const weft_buffer*>(call.arguments[i]);
    if (regions[i] != nullptr && first_shortfall(*buffer, regions[i]) == buffer->rank)
      call.mirrors[i]->needed = regions[i];
  }
}

/// `arguments` and the call's mirrors have room for every argument.
void run_on_mirrors(weft_frame& owner, const ArgumentSpan* placements, void** arguments) {
  Call& call = *owner.call;
  const weft_pipeline_info& pipeline = *call.pipeline;
  for (int32_t i = 0; i < pipeline.argument_count; ++i) {
    arguments[i] = call.arguments[i];
    if (pipeline.arguments[i].role == WEFT_SCALAR_ARGUMENT) continue;
    call.mirrors[i] = make_mirror(owner, pipeline.arguments[i].name);
    if (call.mirrors[i] == nullptr || !Argument(owner, i, placements[i]).prepare(arguments[i])) return;
  }
  limit_uploads(owner);
  weft_frame frame{&call, &owner};
  pipeline.kernel(&frame, arguments);
  finish(frame);
  for (int32_t i = 0; i < pipeline.argument_count && status_of(owner) == WEFT_OK; ++i) {
    if (pipeline.arguments[i].role == WEFT_OUTPUT_ARGUMENT) Argument(owner, i, placements[i]).deliver();
  }
}

}  // namespace

void run_with_device(Call& call, const ArgumentSpan* placements, weft_context* context) {
  Problem problem;
  Device& device = *call.pipeline->gpu->device()->state;
  // CU_STREAM_PER_THREAD would be another stream on each of the call's threads.
  if (reinterpret_cast<uintptr_t>(device.stream_of(*call.context)) == 2) {
    problem.set(WEFT_BAD_ARGUMENT, "a Context cannot name cudaStreamPerThread: create a stream");
    fail(call, problem);
    return;
  }
  if (!load(*call.pipeline->gpu, device.stream_of(*call.context), problem)) {
    fail(call, problem);
    return;
  }
  if (context != nullptr) device.leave_work_for(*context);
  const auto count = static_cast<size_t>(call.pipeline->argument_count);
  call.mirrors = static_cast<weft_mirror**>(alloca(count * sizeof(weft_mirror*)));
  std::fill_n(call.mirrors, count, nullptr);
  weft_frame owner{&call};
  run_on_mirrors(owner, placements, static_cast<void**>(alloca(count * sizeof(void*))));
  for (int32_t i = 0; i < call.pipeline->argument_count; ++i) {
    if (call.mirrors[i] != nullptr) Argument(owner, i, placements[i]).end_use();
  }
  finish(owner);
  call.mirrors = nullptr;
}

}  // namespace weft::runtime

weft_mirror* weft_rt_argument_mirror(weft_frame* frame, int32_t argument) {
  return frame->call->is_query ? nullptr : frame->call->mirrors[argument];
}
