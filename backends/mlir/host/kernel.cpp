#include "mlir/host/kernel.hpp"

#include "mlir/guarded_calls.hpp"
#include "mlir/host/notes.hpp"

#include <algorithm>

namespace weft::ir::emit {
namespace {

/// The details of a message, each widened to the 64 bits that the runtime takes.
struct Details {
  std::string letters;
  ValueList words;
};

Details details_of(HostKernel& kernel, std::span<const Expr> details) {
  Details result;
  for (const Expr& detail : details) {
    const Type type = detail->type;
    result.letters += letter_of(type);
    result.words.push_back(kernel.values(is_float(type) ? cast(Type::f64, detail) : detail));
  }
  return result;
}

/// The `message`, `types` and `details` arguments of weft_rt_fail and weft_rt_print.
std::array<CallArgument, 3> message_arguments(HostKernel& kernel, const std::string& text, const Details& details,
                                              Value lane) {
  Builder& builder = kernel.builder;
  const Value words = details.words.empty() ? builder.null_pointer() : builder.temporary(8 * details.words.size());
  for (size_t i = 0; i < details.words.size(); ++i) {
    Value word = builder.extract(details.words[i], lane);
    if (Builder::bits(word) < 64) word = builder.resize(word, 64, details.letters[i] == 'i');
    builder.write(word, builder.advance(words, Type::u64, builder.index(static_cast<int64_t>(i))));
  }
  return {{{builder.c_string(text)}, {builder.c_string(details.letters)}, {words}}};
}

int most_lanes(ValueSpan values) {
  int lanes = 1;
  for (const Value value : values) lanes = std::max(lanes, Builder::lanes(value));
  return lanes;
}

/// Returns the status.
Value call_tracer(HostKernel& kernel, const Expr& e, const std::array<CallArgument, 3>& message) {
  Builder& builder = kernel.builder;
  const mlir::Type i32 = builder.type(Type::i32);
  const auto& [label, kind, element] = *e->message->traced;
  const auto type = static_cast<int>(e->operands.back()->type);
  return builder.call("weft_rt_trace", i32,
                      {{builder.frame()},
                       {builder.c_string(label)},
                       {builder.constant(i32, kind)},
                       {builder.constant(i32, element)},
                       {builder.constant(i32, type)},
                       message[0],
                       message[1],
                       message[2]});
}

Value emit_print(HostKernel& kernel, const Expr& e) {
  const Value value = kernel.values(e[0]);
  const Details details = details_of(kernel, print_details(*e.get()));
  Builder& builder = kernel.builder;
  const Value wanted =
      is_conditional_print(*e.get()) ? builder.resize(kernel.values(e->operands.back()), 8, false) : Value();
  for_each_lane(kernel, e->lanes, {}, [&](Value lane) {
    const auto print = [&] {
      const auto message = message_arguments(kernel, e->message->text, details, lane);
      if (e->message->traced) return unwind_unless_zero(kernel, call_tracer(kernel, e, message));
      builder.call("weft_rt_print", {}, message);
    };
    wanted ? builder.when(builder.resize(builder.extract(wanted, lane), 1, false), print) : print();
    return Value();
  });
  return value;
}

mlir::Type result_type(HostKernel& kernel, const ForeignFunction& function) {
  return kernel.builder.type(function.result == Type::boolean ? Type::u8 : function.result);
}

Value call_directly(HostKernel& kernel, const ForeignFunction& function, ValueSpan values) {
  Builder& builder = kernel.builder;
  llvm::SmallVector<CallArgument> arguments;
  for (const auto [value, type] : llvm::zip_equal(values, function.parameters)) {
    arguments.push_back(
        {type == Type::pointer ? builder.convert(Convert::to_pointer, value, builder.pointer_type()) : value, type});
  }
  const mlir::Type result = result_type(kernel, function);
  if (function.result != Type::pointer) return builder.call(function.symbol, result, arguments);
  return builder.convert(Convert::from_pointer, builder.call(function.symbol, builder.pointer_type(), arguments),
                         result);
}

Value call_guarded(HostKernel& kernel, const ForeignFunction& function, ValueSpan values) {
  Builder& builder = kernel.builder;
  const Value words = builder.stack(8 * std::max<int64_t>(std::ssize(values), 1));
  for (size_t i = 0; i < values.size(); ++i) {
    const Value bits = builder.convert(Convert::bitcast, values[i], builder.integer_type(Builder::bits(values[i])));
    builder.write(builder.resize(bits, 64, is_signed(function.parameters[i])),
                  builder.advance(words, Type::u64, builder.index(static_cast<int64_t>(i))));
  }
  const Value callee = builder.address_of(callee_symbol(function));
  unwind_unless_zero(kernel, builder.call(std::string(guarded_call_symbol), builder.type(Type::i32),
                                          {{builder.frame()}, {callee}, {words}}));
  return builder.read(result_type(kernel, function), words);
}

Value call_in_each_lane(HostKernel& kernel, const ForeignFunction& function, const Expr& e) {
  Builder& builder = kernel.builder;
  ValueList operands;
  for (const Expr& operand : e->operands) operands.push_back(kernel.values(operand));
  if (most_lanes(operands) > 1) tell(LanesNote{kernel.where, LanesNote::Kind::calls, function.symbol});
  const Value results = for_each_lane(kernel, most_lanes(operands), result_type(kernel, function), [&](Value lane) {
    ValueList arguments;
    for (const Value operand : operands) arguments.push_back(builder.extract(operand, lane));
    return call_foreign(kernel, function, arguments);
  });
  return e->type == Type::boolean ? builder.resize(results, 1, false) : results;
}

Value emit_probe(HostKernel& kernel, const Expr& e) {
  Builder& builder = kernel.builder;
  llvm::SmallVector<CallArgument> arguments{{builder.frame()}};
  for (const Expr& operand : std::span(e->operands).subspan(1)) {
    arguments.push_back(operand->type == Type::pointer ? CallArgument{builder.c_string(e->message->text)}
                                                       : CallArgument{kernel.values(operand), operand->type});
  }
  return builder.call(e->foreign->symbol, builder.type(e->type), arguments);
}

}  // namespace

Value for_each_lane(HostKernel& kernel, int lanes, mlir::Type result, llvm::function_ref<Value(Value lane)> body) {
  Builder& builder = kernel.builder;
  if (lanes == 1) return body(builder.index(0));
  const int bits = result ? static_cast<int>(result.getIntOrFloatBitWidth()) : 0;
  const Value results = result ? builder.temporary(static_cast<uint64_t>(lanes) * bits / 8) : Value();
  // Bytes, since few targets can pick one bit out of a vector.
  const Value active = kernel.mask ? builder.resize(kernel.mask, 8, false) : Value();
  builder.loop({{Sum{}}, {Sum{.constant = lanes}}}, {}, [&](Value lane, ValueSpan) {
    const auto run = [&] {
      const Value value = body(lane);
      if (result) builder.write(value, builder.advance(results, integer_of_bits(bits, false), lane));
    };
    if (active) {
      builder.when(builder.resize(builder.extract(active, lane), 1, false), run);
    } else {
      run();
    }
    return ValueList();
  });
  if (!result) return {};
  return builder.unary(Unary::freeze, builder.read(Builder::with_lanes(result, lanes), results));
}

void unwind_unless_zero(HostKernel& kernel, Value status) {
  Builder& builder = kernel.builder;
  builder.when(builder.compare(Compare::ne, status, builder.constant(status.getType(), 0)), [&] { builder.unwind(); });
}

void emit_check(HostKernel& kernel, const Expr& condition, const Message& message, std::span<const Expr> details) {
  if (kernel.facts.constant(condition) == 1) return;
  Builder& builder = kernel.builder;
  int lanes = condition->lanes;
  for (const Expr& detail : details) lanes = std::max(lanes, detail->lanes);
  Value failing = kernel.values(negate(condition), lanes);
  if (kernel.mask && lanes > 1) failing = builder.binary(Binary::bit_and, failing, kernel.mask);
  builder.when(builder.reduce(Binary::bit_or, failing), [&] {
    Value lane = builder.index(0);
    if (lanes > 1) {
      const Value numbers = kernel.values(cast(Type::u16, lane_id(lanes)));
      const Value candidates = builder.select(failing, numbers, builder.constant(numbers.getType(), lanes - 1));
      lane = builder.resize(builder.reduce(Binary::umin, candidates), 64, false);
    }
    const auto [text, types, words] = message_arguments(kernel, message.text, details_of(kernel, details), lane);
    const mlir::Type status = builder.type(Type::i32);
    const Value code = builder.constant(status, static_cast<int>(message.code));
    builder.call("weft_rt_fail", status, {{builder.frame()}, {code}, text, types, words});
    builder.unwind();
  });
}

Value call_foreign(HostKernel& kernel, const ForeignFunction& function, ValueSpan arguments) {
  return (kernel.options.guards_externs ? call_guarded : call_directly)(kernel, function, arguments);
}

Value emit_call(HostKernel& kernel, const Expr& e) {
  if (e->op == Op::print) return emit_print(kernel, e);
  if (e->op == Op::require) {
    emit_check(kernel, e[0], *e->message, std::span(e->operands).subspan(2));
    return kernel.values(e[1]);
  }
  return is_probe(e) ? emit_probe(kernel, e) : call_in_each_lane(kernel, *e->foreign, e);
}

}  // namespace weft::ir::emit
