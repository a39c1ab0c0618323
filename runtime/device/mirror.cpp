#include "runtime/device/mirror.hpp"

#include "runtime/device/transfer.hpp"
#include "runtime/device/views.hpp"

#include <cinttypes>
#include <new>

using weft::runtime::Lock;

weft_mirror::~weft_mirror() {
  if (owned != nullptr) device.give_block(owned, stream);
}

bool weft_mirror::refuse_count(Problem& problem) const {
  return problem.set(WEFT_LIMIT,
                     "\"%s\" spans more than %d elements, and kernels index with 32 bits. Work on it in parts", name,
                     INT32_MAX);
}

bool weft_mirror::describe_flat(void* data, int64_t element_size, int64_t elements, Problem& problem) {
  if (elements > INT32_MAX) return refuse_count(problem);
  host.dims[0] = {0, static_cast<int32_t>(element_size), 1};
  host.dims[1] = {0, static_cast<int32_t>(elements), element_size};
  host.buffer = weft_wrap(data, WEFT_U8, 2, host.dims.data());
  resident.buffer = weft_wrap(nullptr, WEFT_U8, 2, host.dims.data());
  return measure(element_size, problem);
}

bool weft_mirror::measure(int64_t element_size, Problem& problem) {
  using namespace weft::runtime;
  element_bytes = element_size;
  const weft_buffer& buffer = resident.buffer;
  const Reach reach = reach_of(buffer);
  if (reach.bytes() == 0) return true;
  int64_t skipped = 0;
  if (buffer.device != nullptr) {
    const uint64_t first = address_of(buffer) + static_cast<uint64_t>(reach.begin);
    const uint64_t start = block_of(buffer) != nullptr ? block_of(buffer)->address : 0;
    skipped = static_cast<int64_t>(first - start) & (device.limits().binding_alignment - 1);
  }
  offset = (skipped - reach.begin) / element_size;
  count = (skipped + reach.bytes()) / element_size;
  if (count > INT32_MAX) return refuse_count(problem);
  if (count * element_size > device.limits().binding_bytes) {
    return problem.set(WEFT_LIMIT,
                       "\"%s\" spans %" PRId64 " bytes, but a kernel on %s can reach only %" PRId64
                       " of one buffer. Work on it in parts",
                       name, count * element_size, device.limits().name.data(), device.limits().binding_bytes);
  }
  return true;
}

bool weft_mirror::upload(Problem& problem) const {
  using namespace weft::runtime;
  if (needed == nullptr) return transfer(resident.buffer, host.buffer, stream, problem);
  std::array<weft_dim, WEFT_MAX_RANK> to{}, from{};
  return transfer(part_of(resident.buffer, needed, to.data()), part_of(host.buffer, needed, from.data()), stream,
                  problem);
}

bool weft_mirror::update(Latest side, Problem& problem) {
  if ((latest & side) != 0) return true;
  if (latest == nowhere || (host.buffer.data == nullptr && !weft::runtime::is_empty(resident.buffer))) {
    return problem.set(WEFT_INTERNAL, "the host and the device disagree about \"%s\"", name);
  }
  const bool is_copied = side == on_host ? transfer(host.buffer, resident.buffer, stream, problem) : upload(problem);
  if (!is_copied) return problem.explain("cannot copy \"%s\" to the %s: ", name, side == on_host ? "host" : "device");
  latest = on_both;
  return true;
}

bool weft_mirror::bring_to_device(Problem& problem) {
  const Lock lock(mutex);
  if (resident.buffer.device == nullptr) {
    owned = device.take_block(count * element_bytes, stream, problem);
    if (owned == nullptr) return problem.explain("for \"%s\", ", name);
    place_in(resident.buffer, device.descriptor(), *owned);
  }
  return update(on_device, problem);
}

bool weft_mirror::bring_to_host(Problem& problem) {
  const Lock lock(mutex);
  return update(on_host, problem);
}

void weft_mirror::mark_written(Latest side) {
  const Lock lock(mutex);
  latest = static_cast<Latest>(latest & side);
}

weft::runtime::Binding weft_mirror::binding() const {
  using namespace weft::runtime;
  return {block_of(resident.buffer), address_of(resident.buffer) - static_cast<uint64_t>(offset * element_bytes),
          count * element_bytes};
}

int64_t weft_rt_mirror_offset(const weft_mirror* mirror) { return mirror == nullptr ? 0 : mirror->offset; }

int64_t weft_rt_mirror_stride(const weft_mirror* mirror, int32_t dimension) {
  if (mirror == nullptr || weft::runtime::is_empty(mirror->resident.buffer)) return 0;
  const weft_dim& dim = mirror->resident.buffer.dims[dimension];
  return dim.extent == 1 ? 0 : dim.stride;
}

weft_mirror* weft_rt_mirror(weft_frame* frame, void* host, int64_t element_size, int32_t rank, const int64_t* extents,
                            const char* name) {
  using namespace weft::runtime;
  int64_t count = 1;
  for (const int64_t extent : std::span(extents, static_cast<size_t>(rank))) {
    if (__builtin_mul_overflow(count, std::max<int64_t>(extent, 0), &count)) count = INT64_MAX;
  }
  weft_mirror* const mirror = make_mirror(*frame, name);
  if (mirror == nullptr) return nullptr;
  Problem problem;
  if (mirror->describe_flat(host, element_size, count, problem)) return mirror;
  fail(*frame->call, problem);
  return nullptr;
}

void weft_rt_release_mirror(weft_frame* frame, weft_mirror* mirror) { weft_rt_release(frame, mirror); }

int32_t weft_rt_to_host(weft_frame* frame, weft_mirror* mirror) {
  weft::runtime::Problem problem;
  return mirror->bring_to_host(problem) ? WEFT_OK : fail(*frame->call, problem);
}

void weft_rt_host_wrote(weft_mirror* mirror) { mirror->mark_written(weft_mirror::on_host); }

weft_mirror* weft::runtime::make_mirror(weft_frame& frame, const char* name) {
  void* const memory = weft_rt_allocate(&frame, sizeof(weft_mirror), 0, nullptr, name);
  if (memory == nullptr) return nullptr;
  call_on_release(memory, [](void* mirror) { static_cast<weft_mirror*>(mirror)->~weft_mirror(); });
  Device& device = *frame.call->pipeline->gpu->device()->state;
  return new (memory) weft_mirror(device, device.stream_of(*frame.call->context), name);
}
