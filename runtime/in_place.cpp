#include "runtime/in_place.hpp"

#include "runtime/buffers.hpp"

namespace weft::runtime {
namespace {

bool is_listed(const weft_pipeline_info& pipeline, weft_argument_pair pair) {
  if ((pipeline.flags & WEFT_HAS_IN_PLACE) == 0) return false;
  const std::span pairs(pipeline.in_place->pairs, static_cast<size_t>(pipeline.in_place->pair_count));
  return std::ranges::any_of(
      pairs, [&](const weft_argument_pair& each) { return each.input == pair.input && each.output == pair.output; });
}

/// The input may be larger, as when the output is a crop of it. The two have one rank and one size of element.
bool is_same_view(const weft_buffer& input, const weft_buffer& output) {
  const auto size = static_cast<uint64_t>(element_size(input.type));
  uint64_t corner = address_of(input);  // where the input has the output's mins
  for (int32_t d = 0; d < output.rank; ++d) {
    const weft_dim& read = input.dims[d];
    const weft_dim& written = output.dims[d];
    if (written.extent > 1 && written.stride != read.stride) return false;
    corner += static_cast<uint64_t>(int64_t{written.min} - read.min) * static_cast<uint64_t>(read.stride) * size;
  }
  return corner == address_of(output);
}

}  // namespace

bool can_overwrite(const Call& call, weft_argument_pair pair) {
  const auto buffer = [&](int32_t i) -> const weft_buffer& { return *static_cast<weft_buffer*>(call.arguments[i]); };
  return is_listed(*call.pipeline, pair) && is_same_view(buffer(pair.input), buffer(pair.output));
}

void choose_in_place(Call& call) {
  call.is_in_place = true;
  call.must_finish.store(call.pipeline->in_place->announces_writing == 0, std::memory_order_relaxed);
}

}  // namespace weft::runtime

int32_t weft_rt_begin_writing(weft_frame* frame) {
  frame->call->must_finish.store(frame->call->is_in_place, std::memory_order_relaxed);
  return WEFT_OK;
}
