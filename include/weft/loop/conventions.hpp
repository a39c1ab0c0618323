// What all emitters must say alike: to the runtime, about layouts, and in messages.
#pragma once

#include <weft/kernel_abi.h>
#include <weft/ir/format.hpp>
#include <weft/loop/stmt.hpp>
#include <weft/options.hpp>

namespace weft::ir::loop {

/// For weft_pipeline_info. The names point into the module.
std::vector<weft_argument_info> argument_infos(const Module& module);

/// Those flags of weft_pipeline_info that follow from the module and the options.
int32_t pipeline_flags(const Module& module, const Options& options);

/// The stride that an argument's declared layout fixes for a dimension, if any.
inline std::optional<int64_t> declared_stride(const Layout& layout, int rank, int dimension) {
  if (layout.interleaved != 0) {
    if (dimension == rank - 1) return 1;
    return dimension == 0 ? std::optional<int64_t>(layout.interleaved) : std::nullopt;
  }
  return dimension == 0 && (layout.any_stride & 1) == 0 ? std::optional<int64_t>(1) : std::nullopt;
}

/// A profiler's probe is a call_extern with a message, which no other has. Its pointer operands are placeholders: the
/// first is for the frame, and a later one for the message's text.
inline bool is_probe(const Expr& e) { return e->op == Op::call_extern && e->message != nullptr; }

/// How weft_rt_fail is told the type of a detail.
inline char letter_of(Type type) {
  if (is_float(type)) return type == Type::f64 ? 'f' : 's';
  if (is_integer(type)) return is_signed(type) ? 'i' : 'u';
  return type == Type::boolean ? 'b' : 'p';
}

/// Its details are the indices, and then the first and last coordinate of each dimension.
inline Message bounds_message(const Storage& storage, const char* verb, const Location& where) {
  std::string position;
  std::string box;
  for (int d = 0; d < storage.rank; ++d) {
    position += d == 0 ? "{}" : ", {}";
    box += d == 0 ? "[{}, {}]" : " x [{}, {}]";
  }
  const std::string name = escape_braces(storage.name);
  return {Errc::out_of_bounds,
          place_of(where) + name + "[" + position + "] is " + verb + ", but " + name + " covers only " + box};
}

}  // namespace weft::ir::loop
