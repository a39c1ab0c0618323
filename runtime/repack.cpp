#include "runtime/repack.hpp"

#include "runtime/overlap.hpp"

#include <algorithm>
#include <cstring>
#include <new>
#include <span>
#include <utility>

namespace weft::runtime {
namespace {

template <size_t Size>
void copy_along(std::span<const Axis> axes, char* to, const char* from) {
  if (axes.empty()) {
    std::memcpy(to, from, Size);
    return;
  }
  const auto [count, to_step, from_step] = axes.back();
  if (axes.size() > 1) {
    for (int64_t i = 0; i < count; ++i)
      copy_along<Size>(axes.first(axes.size() - 1), to + i * to_step, from + i * from_step);
  } else if (to_step == int64_t{Size} && from_step == int64_t{Size}) {
    std::memcpy(to, from, static_cast<size_t>(count) * Size);
  } else {
    for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * to_step, from + i * from_step, Size);
  }
}

}  // namespace

void copy_elements(const weft_buffer& to, const weft_buffer& from) {
  const int64_t size = element_size(to.type);
  std::array<Axis, WEFT_MAX_RANK> storage{};
  size_t count = 0;
  for (int32_t d = 0; d < to.rank; ++d) {
    if (to.dims[d].extent == 1 || to.dims[d].stride == 0) continue;
    storage[count++] = {to.dims[d].extent, to.dims[d].stride * size, from.dims[d].stride * size};
  }
  // Channels stay near their row: with a short last axis outermost, the whole image would pass through once for each.
  constexpr int64_t max_channels = 4;
  if (count > 2 && storage[count - 1].count <= max_channels) std::swap(storage[count - 1], storage[count - 2]);
  const std::span<const Axis> axes(storage.data(), count);
  char* destination = static_cast<char*>(to.data);
  const char* source = static_cast<const char*>(from.data);
  switch (size) {
    case 1: copy_along<1>(axes, destination, source); break;
    case 2: copy_along<2>(axes, destination, source); break;
    case 4: copy_along<4>(axes, destination, source); break;
    default: copy_along<8>(axes, destination, source); break;
  }
}

void lay_out_copy(const weft_argument_info& declared, const weft_buffer& original, BufferCopy& copy) {
  const auto rank = static_cast<size_t>(original.rank);
  const size_t fixed_dimensions = declared.interleaved != 0 ? 2 : 1;
  uint64_t stride = 1;  // it wraps only if the allocation fails
  for (size_t position = 0; position < rank; ++position) {
    const size_t d = declared.interleaved != 0 ? (position + rank - 1) % rank : position;
    // An input that repeats along an outer dimension goes on doing so, and takes no more memory than it had.
    const bool repeats = original.dims[d].stride == 0 && position >= fixed_dimensions;
    copy.dims[d] = {original.dims[d].min, original.dims[d].extent, repeats ? 0 : static_cast<int64_t>(stride)};
    if (!repeats) stride *= static_cast<uint64_t>(original.dims[d].extent);
  }
  copy.buffer = weft_wrap(nullptr, static_cast<weft_type>(original.type), original.rank, copy.dims.data());
}

bool allocate_copy(weft_frame& frame, const weft_argument_info& declared, const weft_buffer& original,
                   BufferCopy& copy) {
  lay_out_copy(declared, original, copy);
  std::array<int64_t, WEFT_MAX_RANK> extents{};
  for (size_t d = 0; d < static_cast<size_t>(original.rank); ++d) {
    extents[d] = original.dims[d].stride == 0 && copy.dims[d].stride == 0 ? 1 : original.dims[d].extent;
  }
  copy.buffer.data =
      weft_rt_allocate(&frame, element_size(original.type), original.rank, extents.data(), declared.name);
  return copy.buffer.data != nullptr;
}

namespace {

template <class T>
T* allocate_array(weft_frame& frame, int64_t count) {
  return static_cast<T*>(weft_rt_allocate(&frame, sizeof(T), 1, &count, "repacked arguments"));
}

void run_on_copies(weft_frame& owner, const ArgumentSpan* placements) {
  Call& call = *owner.call;
  const weft_pipeline_info& pipeline = *call.pipeline;
  auto* arguments = allocate_array<void*>(owner, pipeline.argument_count);
  auto* copies = allocate_array<BufferCopy>(owner, pipeline.argument_count);
  if (arguments == nullptr || copies == nullptr) return;
  const auto original = [&](int32_t i) -> const weft_buffer& { return *static_cast<weft_buffer*>(call.arguments[i]); };

  for (int32_t i = 0; i < pipeline.argument_count; ++i) {
    arguments[i] = call.arguments[i];
    if (!placements[i].needs_repacking) continue;
    if (!allocate_copy(owner, pipeline.arguments[i], original(i), copies[i])) return;
    const bool is_overwritten =
        pipeline.arguments[i].role == WEFT_OUTPUT_ARGUMENT && (pipeline.flags & WEFT_OVERWRITES_OUTPUTS) != 0;
    if (!is_overwritten) copy_elements(copies[i].buffer, original(i));
    arguments[i] = &copies[i].buffer;
  }
  weft_frame frame{&call, &owner};
  call.kernel()(&frame, arguments);
  finish(frame);
  if (status_of(frame) != WEFT_OK) return;
  for (int32_t i = 0; i < pipeline.argument_count; ++i) {
    const bool is_output = pipeline.arguments[i].role == WEFT_OUTPUT_ARGUMENT;
    if (is_output && placements[i].needs_repacking) copy_elements(original(i), copies[i].buffer);
  }
}

}  // namespace

void run_repacked(Call& call, const ArgumentSpan* placements) {
  weft_frame owner{&call};
  run_on_copies(owner, placements);
  finish(owner);
}

}  // namespace weft::runtime
