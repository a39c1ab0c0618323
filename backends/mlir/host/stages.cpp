#include "mlir/host/stages.hpp"

#include <weft/loop/memo_calls.hpp>

#include "mlir/host/access.hpp"

#include <algorithm>
#include <cstddef>

namespace weft::ir::emit {
namespace {

void write_field(Builder& builder, Value structure, size_t offset, Value value) {
  builder.write(value, builder.advance(structure, Type::u8, builder.index(static_cast<int64_t>(offset))));
}

void check_box(HostKernel& kernel, const Array& array, const CallStage::Argument& argument) {
  Expr not_empty = boolean(true);
  std::vector<Expr> far_corner = argument.corner;
  for (size_t d = 0; d < argument.box.size(); ++d) {
    const Expr extent = cast(Type::index, cast(Type::i32, argument.box[d].extent));  // as the callee sees it
    not_empty = both(not_empty, lt(index(0), extent));
    far_corner[d] = far_corner[d] + extent - 1;
  }
  check_bounds(kernel, array, argument.corner, "passed to an extern stage", not_empty);
  check_bounds(kernel, array, far_corner, "passed to an extern stage", not_empty);
}

/// A weft_buffer on the stack, followed by its dimensions.
Value buffer_argument(HostKernel& kernel, Array& array, const CallStage::Argument& argument) {
  Builder& builder = kernel.builder;
  if (kernel.options.checked) check_box(kernel, array, argument);
  const size_t rank = argument.box.size();
  const Value buffer = builder.stack(static_cast<int64_t>(sizeof(weft_buffer) + rank * sizeof(weft_dim)));
  const Value dimensions = builder.advance(buffer, Type::u8, builder.index(sizeof(weft_buffer)));
  const Value data = builder.address(place_of(kernel, describe(kernel, array, argument.corner)));
  const mlir::Type i32 = builder.type(Type::i32);
  write_field(builder, buffer, offsetof(weft_buffer, data), data);
  write_field(builder, buffer, offsetof(weft_buffer, dims), dimensions);
  write_field(builder, buffer, offsetof(weft_buffer, type),
              builder.constant(i32, static_cast<int>(array.storage->type)));
  write_field(builder, buffer, offsetof(weft_buffer, rank), builder.constant(i32, static_cast<int64_t>(rank)));
  write_field(builder, buffer, offsetof(weft_buffer, device), builder.null_pointer());
  write_field(builder, buffer, offsetof(weft_buffer, device_handle), builder.index(0));
  for (size_t d = 0; d < rank; ++d) {
    const size_t start = d * sizeof(weft_dim);
    const Expr extent = max(cast(Type::i32, argument.box[d].extent), integer(Type::i32, 0));
    write_field(builder, dimensions, start + offsetof(weft_dim, min),
                kernel.values(cast(Type::i32, argument.box[d].min)));
    write_field(builder, dimensions, start + offsetof(weft_dim, extent), kernel.values(extent));
    write_field(builder, dimensions, start + offsetof(weft_dim, stride), kernel.values(array.strides[d]));
  }
  return buffer;
}

int64_t site_of(HostKernel& kernel, const StoragePtr& first_key) {
  std::vector<StoragePtr>& sites = kernel.memo_sites;
  if (std::ranges::count(sites, first_key) == 0) sites.push_back(first_key);
  return std::ranges::find(sites, first_key) - sites.begin();
}

void emit_memo_call(HostKernel& kernel, Arrays& arrays, const CallStage& call, const MemoCall& memo) {
  Builder& builder = kernel.builder;
  const mlir::Type i32 = builder.type(Type::i32);
  const size_t count = memo.keys + memo.values;
  const Value buffers = builder.stack(static_cast<int64_t>(count * sizeof(weft_buffer*)));
  for (size_t i = 0; i < count; ++i) {
    const CallStage::Argument& argument = call.arguments[i];
    write_field(builder, buffers, i * sizeof(weft_buffer*),
                buffer_argument(kernel, arrays[argument.storage], argument));
  }
  const std::array<CallArgument, 5> arguments{{{builder.frame()},
                                               {builder.constant(i32, site_of(kernel, call.arguments[0].storage))},
                                               {buffers},
                                               {builder.constant(i32, static_cast<int64_t>(memo.keys))},
                                               {builder.constant(i32, static_cast<int64_t>(memo.values))}}};
  if (memo.recalls) {
    const Value found = builder.call("weft_rt_recall", i32, arguments);
    builder.store(place_of(kernel, describe(kernel, arrays[call.arguments.back().storage], {})), found);
  } else {
    builder.call("weft_rt_remember", {}, arguments);
  }
  builder.forget_loads();
}

}  // namespace

void emit_needs(HostKernel& kernel, Arrays& arrays, const Needs& needs) {
  Builder& builder = kernel.builder;
  const mlir::Type i32 = builder.type(Type::i32);
  for (const Needs::Need& need : needs.needs) {
    ValueList bounds;
    for (const Span& span : need.box) bounds.append({kernel.values(span.min), kernel.values(span.extent)});
    const Value box = builder.temporary(8 * bounds.size());
    for (size_t i = 0; i < bounds.size(); ++i) write_field(builder, box, 8 * i, bounds[i]);
    const Value argument = builder.constant(i32, arrays.argument_number(need.storage));
    unwind_unless_zero(kernel, builder.call("weft_rt_need", i32,
                                            {{builder.frame()}, {argument}, {box}, {builder.c_string(need.readers)}}));
  }
}

void emit_call_stage(HostKernel& kernel, Arrays& arrays, const CallStage& call) {
  if (const std::optional<MemoCall> memo = as_memo_call(call)) return emit_memo_call(kernel, arrays, call, *memo);
  Builder& builder = kernel.builder;
  ValueList arguments;
  for (const CallStage::Argument& argument : call.arguments) {
    arguments.push_back(argument.scalar ? kernel.values(argument.scalar)
                                        : builder.convert(Convert::from_pointer,
                                                          buffer_argument(kernel, arrays[argument.storage], argument),
                                                          builder.type(Type::pointer)));
  }
  const Value status = call_foreign(kernel, *call.function, arguments);
  builder.forget_loads();
  const Expr result = kernel.values.variable_for(status, Type::i32);
  const std::string text =
      escape_braces(call.label) + ": the extern stage " + escape_braces(call.function->symbol) + " returned {}";
  emit_check(kernel, eq(result, integer(Type::i32, 0)), {Errc::extern_failed, text}, std::span(&result, 1));
}

}  // namespace weft::ir::emit
