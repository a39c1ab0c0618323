// weft/device.h: checking what a user passes, and handing it on.
#include "runtime/device/transfer.hpp"
#include "runtime/device/views.hpp"

#include <cinttypes>

namespace weft::runtime {
namespace {

bool open_given(const weft_device* device, Problem& problem) {
  if (device == nullptr) return problem.set(WEFT_BAD_ARGUMENT, "the device is null: pass weft_vulkan() or weft_cuda()");
  return device->state->open(problem);
}

/// The messages of these checks go on from the buffer's name.
bool check_shape(const weft_buffer* buffer, Problem& problem) {
  if (buffer == nullptr) return problem.set(WEFT_BAD_ARGUMENT, "is null");
  if (buffer->type < WEFT_BOOL || buffer->type > WEFT_POINTER || buffer->rank < 0 || buffer->rank > WEFT_MAX_RANK) {
    return problem.set(WEFT_BAD_ARGUMENT, "cannot have type %d and rank %d", buffer->type, buffer->rank);
  }
  if (buffer->dims == nullptr && buffer->rank > 0) return problem.set(WEFT_BAD_ARGUMENT, "has null dimensions");
  for (int32_t d = 0; d < buffer->rank; ++d) {
    const weft_dim& dim = buffer->dims[d];
    if (dim.extent >= 0 && int64_t{dim.min} + dim.extent - 1 <= INT32_MAX) continue;
    return problem.set(WEFT_BAD_ARGUMENT, "cannot have min %d and extent %d in dimension %d", dim.min, dim.extent, d);
  }
  return true;
}

bool check_elements(const weft_buffer* buffer, Problem& problem) {
  if (!check_shape(buffer, problem)) return false;
  if (buffer->data == nullptr && !is_empty(*buffer)) {
    return problem.set(WEFT_BAD_ARGUMENT, "has elements, but its data is null");
  }
  return reach_of(*buffer).bytes() <= max_buffer_bytes ||
         problem.set(WEFT_BAD_ARGUMENT, "has strides that reach outside the address space");
}

bool allocate(const weft_device* device, weft_buffer* buffer, Problem& problem) {
  if (!check_shape(buffer, problem)) return problem.explain("the buffer to allocate ");
  if (!open_given(device, problem)) return false;
  const int64_t bytes = reach_of(*buffer).bytes();
  if (bytes > max_buffer_bytes) return problem.set(WEFT_OUT_OF_MEMORY, "the buffer is larger than any device's memory");
  DeviceBlock* const block = device->state->take_block(bytes, nullptr, problem);
  if (block != nullptr) place_in(*buffer, *device, *block);
  return block != nullptr;
}

bool borrow(const weft_device* device, weft_buffer* buffer, Problem& problem) {
  if (!check_elements(buffer, problem)) return problem.explain("the buffer to borrow ");
  if (!open_given(device, problem)) return false;
  const auto check = device->state->driver().check_borrowed;
  if (check == nullptr) {
    return problem.set(WEFT_UNSUPPORTED,
                       "%s memory belongs to the device object that made it, so it cannot be borrowed: make the Buffer "
                       "with to<%s>()",
                       device->name, device->name);
  }
  const Reach reach = reach_of(*buffer);
  const uint64_t first = address_of(*buffer) + static_cast<uint64_t>(reach.begin);
  if (reach.bytes() != 0 && !(check(first, problem) && check(first + reach.bytes() - 1, problem))) {
    return problem.explain("cannot borrow %" PRId64 " bytes at 0x%" PRIx64 ": ", reach.bytes(), first);
  }
  buffer->device = device;
  buffer->device_handle = 0;
  return true;
}

bool prepare_end(const weft_buffer* buffer, const char* role, Problem& problem) {
  if (!check_elements(buffer, problem)) return problem.explain("the %s of a copy ", role);
  if (buffer->device != nullptr && !open_given(buffer->device, problem)) return false;
  return check_lies_in_block(*buffer, problem) || problem.explain("the %s of a copy ", role);
}

bool wait_for(const weft_buffer& buffer, Problem& problem) {
  return buffer.device == nullptr || buffer.device->state->wait(problem);
}

bool copy(const weft_buffer* from, const weft_buffer* to, Problem& problem) {
  if (!prepare_end(from, "source", problem) || !prepare_end(to, "destination", problem)) return false;
  if (from->type != to->type || from->rank != to->rank) {
    return problem.set(WEFT_BAD_ARGUMENT, "the source and the destination of a copy differ in type or rank");
  }
  if (is_empty(*to)) return true;
  if (const int32_t d = first_shortfall(*from, to->dims); d < from->rank)
    return problem.set(WEFT_OUT_OF_BOUNDS, "the source of a copy does not cover its destination in dimension %d", d);
  for (const weft_buffer* end : {from, to}) {
    if (end->device != nullptr && end->device->state->has_seen_streams() && !wait_for(*end, problem)) return false;
  }
  std::array<weft_dim, WEFT_MAX_RANK> dims{};
  const weft_buffer part = part_of(*from, to->dims, dims.data());
  // A copy from a device to anywhere else has waited for that device already.
  return transfer(*to, part, nullptr, problem) && wait_for(*to, problem);
}

}  // namespace
}  // namespace weft::runtime

using weft::runtime::Problem;

int32_t weft_device_open(const weft_device* device) {
  Problem problem;
  return weft::runtime::open_given(device, problem) ? WEFT_OK : report(problem);
}

const char* weft_device_name(const weft_device* device) {
  return device != nullptr && device->state->is_open() ? device->state->limits().name.data() : "";
}

int32_t weft_device_allocate(const weft_device* device, weft_buffer* buffer) {
  Problem problem;
  return weft::runtime::allocate(device, buffer, problem) ? WEFT_OK : report(problem);
}

void weft_device_free(weft_buffer* buffer) {
  if (buffer == nullptr || buffer->device == nullptr) return;
  weft::runtime::Device& device = *buffer->device->state;
  if (weft::runtime::block_of(*buffer) == nullptr) {
    Problem ignored;  // a device whose work has failed goes on saying so
    if (device.can_free()) device.wait(ignored);
    return;
  }
  device.give_block(weft::runtime::block_of(*buffer));
  buffer->data = nullptr;
  buffer->device = nullptr;
  buffer->device_handle = 0;
}

int32_t weft_device_borrow(const weft_device* device, weft_buffer* buffer) {
  Problem problem;
  return weft::runtime::borrow(device, buffer, problem) ? WEFT_OK : report(problem);
}

int32_t weft_device_copy(const weft_buffer* from, const weft_buffer* to) {
  Problem problem;
  return weft::runtime::copy(from, to, problem) ? WEFT_OK : report(problem);
}

int32_t weft_device_sync(const weft_device* device) {
  Problem problem;
  return device == nullptr || device->state->wait(problem) ? WEFT_OK : report(problem);
}

void weft_device_set_pool_limit(const weft_device* device, size_t bytes) {
  if (device != nullptr) device->state->set_pool_limit(bytes);
}

uint64_t weft_device_count(const weft_device* device, weft_device_counter counter) {
  const bool is_known = device != nullptr && static_cast<unsigned>(counter) <= WEFT_BYTES_POOLED;
  return is_known ? device->state->counted(counter) : 0;
}
