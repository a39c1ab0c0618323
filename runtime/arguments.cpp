#include "runtime/arguments.hpp"

#include "runtime/device_abi.h"
#include "runtime/device_descriptor.hpp"
#include "runtime/failure.hpp"
#include "runtime/in_place.hpp"
#include "runtime/overlap.hpp"

#include <algorithm>
#include <cinttypes>
#include <span>

namespace weft::runtime {
namespace {

// An output that might overlap an input is just computed in a copy, so that search can give up sooner.
constexpr int64_t steps_for_outputs = 4'000'000;
constexpr int64_t steps_for_inputs = 1'000;

const weft_buffer& buffer_at(const Call& call, int32_t index) {
  return *static_cast<const weft_buffer*>(call.arguments[index]);
}

const char* type_name(int32_t type) {
  static constexpr std::array names{"bool", "i8",  "i16", "i32",  "i64", "u8",  "u16",
                                    "u32",  "u64", "f16", "bf16", "f32", "f64", "pointer"};
  return type >= WEFT_BOOL && type <= WEFT_POINTER ? names[static_cast<size_t>(type - WEFT_BOOL)] : "unknown";
}

/// Fails the call with the argument's name, and then whatever `explain` adds.
template <class Explain>
[[gnu::cold, gnu::noinline]] int32_t refuse(Call& call, int32_t index, const Explain& explain) {
  Text text(*call.pipeline);
  explain(text.add_argument(*call.pipeline, index).add(" "));
  return fail(call, WEFT_BAD_ARGUMENT, text);
}

int32_t refuse_because(Call& call, int32_t index, const char* reason) {
  return refuse(call, index, [reason](Text& text) { text.add("%s", reason); });
}

int32_t check_shape(Call& call, int32_t index) {
  if (call.arguments[index] == nullptr) return refuse_because(call, index, "is null");
  const weft_argument_info& declared = call.pipeline->arguments[index];
  if (declared.role == WEFT_SCALAR_ARGUMENT) return WEFT_OK;
  const weft_buffer& buffer = buffer_at(call, index);
  if (buffer.type != declared.type || buffer.rank != declared.rank) {
    return refuse(call, index, [&](Text& text) {
      text.add("must have type %s and rank %d, but the buffer has type %s and rank %d", type_name(declared.type),
               declared.rank, type_name(buffer.type), buffer.rank);
    });
  }
  if (buffer.dims == nullptr && buffer.rank > 0) return refuse_because(call, index, "has null dimensions");
  for (int32_t d = 0; d < buffer.rank; ++d) {
    const weft_dim& dim = buffer.dims[d];
    if (dim.extent >= 0 && int64_t{dim.min} + dim.extent - 1 <= INT32_MAX) continue;
    return refuse(call, index, [&dim, d](Text& text) {
      text.add("has min %d and extent %d in dimension %d: an extent cannot be negative, and coordinates have 32 bits",
               dim.min, dim.extent, d);
    });
  }
  const bool is_measured = !call.is_query || declared.role == WEFT_OUTPUT_ARGUMENT;
  if (declared.interleaved != 0 && is_measured && buffer.dims[buffer.rank - 1].extent != declared.interleaved) {
    return refuse(call, index, [&](Text& text) {
      text.add("is declared interleaved(%d), but its last dimension has extent %d", declared.interleaved,
               buffer.dims[buffer.rank - 1].extent);
    });
  }
  return WEFT_OK;
}

/// The stride that the declared layout fixes for a dimension, or 0.
int64_t fixed_stride(const weft_argument_info& declared, int32_t d) {
  if (declared.interleaved == 0) return d == 0 && (declared.any_stride & 1U) == 0 ? 1 : 0;
  if (d == declared.rank - 1) return 1;
  return d == 0 ? declared.interleaved : 0;
}

bool has_declared_stride(const weft_argument_info& declared, int32_t d, int64_t stride) {
  const int64_t fixed = fixed_stride(declared, d);
  return fixed != 0 ? stride == fixed : stride >= 0 || (declared.any_stride >> d & 1U) != 0;
}

int32_t refuse_layout(Call& call, int32_t index) {
  return refuse(call, index, [&](Text& text) {
    const weft_argument_info& declared = call.pipeline->arguments[index];
    const weft_buffer& buffer = buffer_at(call, index);
    text.add("would have to be repacked, which strict_layout forbids: ");
    for (int32_t d = 0; d < buffer.rank; ++d) {
      const weft_dim& dim = buffer.dims[d];
      if (dim.extent == 1 || has_declared_stride(declared, d, dim.stride)) continue;
      text.add("dimension %d has stride %" PRId64, d, dim.stride);
      if (fixed_stride(declared, d) != 0) text.add(", not %" PRId64, fixed_stride(declared, d));
      text.add(". Pass the declared layout, or declare this one with any_stride or interleaved");
      return;
    }
    text.add("its data is not aligned to its element type");
  });
}

int32_t refuse_sharing(Call& call, int32_t index, int32_t other, Overlap found) {
  return refuse(call, index, [&](Text& text) {
    text.add(found == Overlap::yes ? "shares elements with "
                                   : "has strides too tangled to show that it is apart from ");
    if (other == index) {
      text.add("itself: its strides must give each coordinate an element of its own");
    } else {
      text.add_argument(*call.pipeline, other).add(": give each output its own memory");
    }
  });
}

/// For a buffer that is on a device.
[[gnu::noinline]] int32_t check_device(Call& call, int32_t index) {
  if (call.pipeline->gpu == nullptr) {
    return refuse_because(call, index, "is on a device, but the pipeline runs on the host: copy it with to<Cpu>()");
  }
  const weft_device* const own = call.pipeline->gpu->device();
  if (buffer_at(call, index).device == own) return WEFT_OK;
  return refuse(call, index, [own](Text& text) {
    text.add("is on another device than the pipeline, which runs on %s: copy it with to<%s>()", own->name, own->name);
  });
}

int32_t place_buffer(Call& call, int32_t index, ArgumentSpan& placement) {
  const weft_argument_info& declared = call.pipeline->arguments[index];
  const weft_buffer& buffer = buffer_at(call, index);
  if (buffer.device != nullptr) {
    if (const int32_t status = check_device(call, index); status != WEFT_OK) return status;
  }
  if (is_empty(buffer)) return WEFT_OK;
  if (buffer.data == nullptr) return refuse_because(call, index, "has elements, but its data is null");

  const Reach reach = reach_of(buffer);
  const uint64_t address = address_of(buffer);
  placement = {address + static_cast<uintptr_t>(reach.begin), address + static_cast<uintptr_t>(reach.end), false};
  if (placement.begin > placement.end || reach.bytes() > max_buffer_bytes) {
    return refuse_because(call, index, "has strides that reach outside the address space");
  }
  bool is_direct = (address & static_cast<uintptr_t>(element_size(buffer.type) - 1)) == 0;
  bool is_nested = true;  // each stride steps over all the dimensions before it
  int64_t spanned = 0;
  for (int32_t d = 0; d < buffer.rank; ++d) {
    const weft_dim& dim = buffer.dims[d];
    if (dim.extent == 1) continue;  // its stride is never used
    is_direct = is_direct && has_declared_stride(declared, d, dim.stride);
    is_nested = is_nested && dim.stride > spanned;
    spanned += std::abs(dim.stride) * (dim.extent - 1);
  }
  placement.needs_repacking = !is_direct;
  if (declared.role == WEFT_OUTPUT_ARGUMENT && !is_nested) {
    const Overlap found = overlap_within(buffer, steps_for_outputs);
    if (found != Overlap::no) return refuse_sharing(call, index, index, found);
  }
  return is_direct || (call.pipeline->flags & WEFT_STRICT_LAYOUT) == 0 ? WEFT_OK : refuse_layout(call, index);
}

/// Refuses the other outputs that share elements with this one. If an input does, this one is repacked: it is then
/// written only once the kernel has read its inputs and has succeeded, so a failure loses none of them. That is spared
/// where the pipeline can run in place.
int32_t separate_output(Call& call, int32_t output, ArgumentSpan* placements) {
  ArgumentSpan& written = placements[output];
  bool lies_on_input = false;
  for (int32_t i = 0; i < call.pipeline->argument_count; ++i) {
    const ArgumentSpan& other = placements[i];
    if (i == output || other.end <= written.begin || written.end <= other.begin) continue;
    if (can_overwrite(call, {i, output})) {
      lies_on_input = true;
      continue;
    }
    const bool is_input = call.pipeline->arguments[i].role == WEFT_INPUT_ARGUMENT;
    const int64_t steps = is_input ? steps_for_inputs : steps_for_outputs;
    const Overlap found = overlap_between(buffer_at(call, output), buffer_at(call, i), steps);
    if (found == Overlap::no) continue;
    if (!is_input) return refuse_sharing(call, output, i, found);
    written.needs_repacking = true;
  }
  if (lies_on_input && !written.needs_repacking) choose_in_place(call);
  return WEFT_OK;
}

void add_box(Text& text, const int64_t* box, int32_t rank) {
  for (const int64_t* span = box; span != box + ptrdiff_t{2} * rank; span += 2) {
    int64_t last = 0;
    if (__builtin_add_overflow(span[0], span[1] - 1, &last)) last = INT64_MAX;
    text.add("%s[%" PRId64 ", %" PRId64 "]", span == box ? "" : " x ", span[0], last);
  }
}

[[gnu::cold, gnu::noinline]] int32_t fail_need(Call& call, int32_t index, const int64_t* box, const char* readers) {
  const weft_buffer& buffer = buffer_at(call, index);
  std::array<int64_t, size_t{2} * WEFT_MAX_RANK> given{};
  for (size_t d = 0; d < static_cast<size_t>(buffer.rank); ++d) {
    given[2 * d] = buffer.dims[d].min;
    given[2 * d + 1] = buffer.dims[d].extent;
  }
  const bool is_input = call.pipeline->arguments[index].role == WEFT_INPUT_ARGUMENT;
  Text text(*call.pipeline);
  add_box(text.add_argument(*call.pipeline, index).add(" is needed over "), box, buffer.rank);
  if (call.is_query) {
    text.add(", which 32-bit coordinates cannot hold");
  } else {
    add_box(text.add(", but the buffer covers "), given.data(), buffer.rank);
  }
  if (*readers != '\0') text.add(". It is needed by %s", readers);
  text.add(is_input ? ". Pass a larger input or a smaller output, or add a boundary condition such as repeat_edge"
                    : ". Pass an output that covers this region");
  return fail(call, WEFT_OUT_OF_BOUNDS, text);
}

/// Whether the span, a min and an extent, lies within [low, end).
bool lies_within(const int64_t* span, int64_t low, int64_t end) {
  return span[0] >= low && span[0] <= end && span[1] <= end - span[0];
}

/// Dimensions in the caller's memory, and the mins and extents that they must end up with.
struct Outcome {
  const weft_dim* place;
  const weft_dim* values;
  int32_t rank;
};

bool conflict(const Outcome& a, const Outcome& b) {
  for (int32_t i = 0; i < a.rank; ++i) {
    for (int32_t j = 0; j < b.rank; ++j) {
      const bool differ = a.values[i].min != b.values[j].min || a.values[i].extent != b.values[j].extent;
      if (a.place + i == b.place + j && differ) return true;
    }
  }
  return false;
}

/// The bytes that a plain buffer spans, or 0.
int64_t plain_bytes(const weft_argument_info& declared, const weft_buffer& buffer) {
  if (buffer.type != declared.type || buffer.rank != declared.rank || declared.interleaved != 0) return 0;
  if (buffer.device != nullptr || buffer.data == nullptr || buffer.dims == nullptr) return 0;
  constexpr int64_t longest_stride = 1 << 20;  // so that no span nears max_buffer_bytes
  int64_t spanned = 0, most_stride = 1;
  for (const weft_dim& dim : dims_of(buffer)) {
    if (dim.extent < 1 || int64_t{dim.min} + dim.extent > INT32_MAX) return 0;
    if (dim.stride <= spanned || dim.stride > most_stride) return 0;
    spanned += dim.stride * (dim.extent - 1);
    most_stride = longest_stride;
  }
  const int64_t size = element_size(buffer.type);
  return (address_of(buffer) & static_cast<uint64_t>(size - 1)) == 0 ? (spanned + 1) * size : 0;
}

}  // namespace

bool has_plain_arguments(const Call& call) {
  constexpr int32_t few_arguments = 16;  // every pair is compared
  const weft_pipeline_info& pipeline = *call.pipeline;
  if (pipeline.gpu != nullptr || pipeline.argument_count > few_arguments) return false;
  ArgumentSpan spans[few_arguments];
  for (int32_t i = 0; i < pipeline.argument_count; ++i) {
    if (call.arguments[i] == nullptr) return false;
    const weft_argument_info& declared = pipeline.arguments[i];
    spans[i] = {0, 0, false};
    if (declared.role == WEFT_SCALAR_ARGUMENT) continue;
    const uint64_t begin = address_of(buffer_at(call, i));
    const uint64_t end = begin + static_cast<uint64_t>(plain_bytes(declared, buffer_at(call, i)));
    if (end <= begin) return false;
    spans[i] = {begin, end, false};
    for (int32_t other = 0; other < i; ++other) {
      if (spans[other].end <= begin || end <= spans[other].begin) continue;
      if (declared.role == WEFT_OUTPUT_ARGUMENT || pipeline.arguments[other].role == WEFT_OUTPUT_ARGUMENT) return false;
    }
  }
  return true;
}

int32_t check_shapes(Call& call) {
  for (int32_t i = 0; i < call.pipeline->argument_count; ++i) {
    if (const int32_t status = check_shape(call, i); status != WEFT_OK) return status;
  }
  return WEFT_OK;
}

int32_t place_inputs(Call& call, ArgumentSpan* placements) {
  for (int32_t i = 0; i < call.pipeline->argument_count; ++i) {
    placements[i] = {0, 0, false};
    if (call.pipeline->arguments[i].role != WEFT_INPUT_ARGUMENT) continue;
    if (buffer_at(call, i).data == nullptr || buffer_at(call, i).device != nullptr) continue;
    if (const int32_t status = place_buffer(call, i, placements[i]); status != WEFT_OK) return status;
  }
  return WEFT_OK;
}

int32_t check_regions(Call& call, weft_dim* const* regions, const weft_dim* const* answers) {
  const weft_pipeline_info& pipeline = *call.pipeline;
  const auto is_answered = [&](int32_t i) {
    return regions[i] != nullptr && pipeline.arguments[i].role == WEFT_INPUT_ARGUMENT;
  };
  for (int32_t i = 0; i < pipeline.argument_count; ++i) {
    for (int32_t other = 0; is_answered(i) && other < pipeline.argument_count; ++other) {
      if (other == i || pipeline.arguments[other].role == WEFT_SCALAR_ARGUMENT) continue;
      const weft_dim* const place = is_answered(other) ? regions[other] : buffer_at(call, other).dims;
      const weft_dim* const kept = is_answered(other) ? answers[other] : place;
      if (!conflict({regions[i], answers[i], pipeline.arguments[i].rank},
                    {place, kept, pipeline.arguments[other].rank}))
        continue;
      return refuse(call, i, [&](Text& text) {
        text.add("shares its dims with ")
            .add_argument(pipeline, other)
            .add(", which its region would overwrite: give each buffer dims of its own");
      });
    }
  }
  return WEFT_OK;
}

[[gnu::flatten]] int32_t check_arguments(Call& call, ArgumentSpan* placements) {
  const weft_pipeline_info& pipeline = *call.pipeline;
  for (int32_t i = 0; i < pipeline.argument_count; ++i) {
    placements[i] = {0, 0, false};
    if (const int32_t status = check_shape(call, i); status != WEFT_OK) return status;
    if (pipeline.arguments[i].role == WEFT_SCALAR_ARGUMENT) continue;
    if (const int32_t status = place_buffer(call, i, placements[i]); status != WEFT_OK) return status;
  }
  for (int32_t i = 0; i < pipeline.argument_count; ++i) {
    if (pipeline.arguments[i].role != WEFT_OUTPUT_ARGUMENT) continue;
    if (const int32_t status = separate_output(call, i, placements); status != WEFT_OK) return status;
  }
  return WEFT_OK;
}

}  // namespace weft::runtime

int32_t weft_rt_need(weft_frame* frame, int32_t argument, const int64_t* box, const char* readers) {
  using weft::runtime::lies_within;
  weft::runtime::Call& call = *frame->call;
  const weft_buffer& buffer = weft::runtime::buffer_at(call, argument);
  const auto rank = static_cast<size_t>(buffer.rank);
  bool is_covered = true;
  for (size_t d = 0; d < rank; ++d) {
    const int64_t* span = box + 2 * d;
    if (span[1] <= 0) return WEFT_OK;
    const weft_dim& dim = buffer.dims[d];
    is_covered =
        is_covered && (call.is_query ? lies_within(span, INT32_MIN, int64_t{INT32_MAX} + 1) && span[1] <= INT32_MAX
                                     : lies_within(span, dim.min, int64_t{dim.min} + dim.extent));
  }
  if (!is_covered) return weft::runtime::fail_need(call, argument, box, readers);
  const bool is_input = call.pipeline->arguments[argument].role == WEFT_INPUT_ARGUMENT;
  if (weft_dim* region = call.is_query && is_input ? call.regions[argument] : nullptr) {
    for (size_t d = 0; d < rank; ++d) {
      region[d].min = static_cast<int32_t>(box[2 * d]);
      region[d].extent = static_cast<int32_t>(box[2 * d + 1]);
    }
  }
  return WEFT_OK;
}

void* const* weft_rt_given_arguments(const weft_frame* frame) { return frame->call->arguments; }

int32_t weft_rt_is_query(const weft_frame* frame) { return frame->call->is_query ? 1 : 0; }
