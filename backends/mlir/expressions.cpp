#include "mlir/expressions.hpp"

#include "loop/gpu/expansions.hpp"
#include "loop/math/math.hpp"
#include "loop/vector/expand.hpp"

#include <mlir/IR/BuiltinTypes.h>

#include <algorithm>

namespace weft::ir::emit {

std::optional<Binary> binary_instruction(Op op, Type type) {
  switch (op) {
    case Op::add: return is_float(type) ? Binary::fadd : Binary::add;
    case Op::sub: return is_float(type) ? Binary::fsub : Binary::sub;
    case Op::mul: return is_float(type) ? Binary::fmul : Binary::mul;
    case Op::div: return is_float(type) ? Binary::fdiv : Binary::udiv;
    case Op::mod: return Binary::urem;
    case Op::min: return is_float(type) ? Binary::fmin : is_signed(type) ? Binary::smin : Binary::umin;
    case Op::max: return is_float(type) ? Binary::fmax : is_signed(type) ? Binary::smax : Binary::umax;
    case Op::bit_and: return Binary::bit_and;
    case Op::bit_or: return Binary::bit_or;
    case Op::bit_xor: return Binary::bit_xor;
    case Op::shift_left: return Binary::shl;
    case Op::shift_right: return is_signed(type) ? Binary::ashr : Binary::lshr;
    default: return std::nullopt;
  }
}

bool spares_division(const Expr& e) {
  constexpr uint32_t max_depth = 40;
  if (e->op != Op::select || e->type != Type::index || varies(e) || !is_pure(e) || e->depth > max_depth) return false;
  bool divides = false;
  for_each_node(e[1], [&](const Expr& node) { divides |= node->op == Op::mod && node[1]->op != Op::constant; });
  return divides;
}

Expressions::Expressions(Builder& builder, StructuralFacts& facts, Indices& indices, const Target& target,
                         Environment environment, const DeviceTraits* device)
    : builder_(builder),
      facts_(facts),
      target_(target),
      narrower_(facts, indices, target),
      environment_(std::move(environment)),
      device_(device) {}

Value Expressions::operator()(const Expr& e) { return emit(narrower_(e)); }

Sum Expressions::sum(const Linear& linear) {
  Sum result{.constant = linear.constant()};
  for (const auto& [atom, factor] : linear.terms()) result.terms.emplace_back((*this)(atom), factor);
  return result;
}

Expr Expressions::variable_for(Value value, Type type) {
  Expr variable = fresh_variable("value", type, Builder::lanes(value));
  bind(variable, value);
  return variable;
}

void Expressions::start_statement() {
  if (!of_statement_.empty()) of_statement_ = {};
  if (!loaded_.empty()) loaded_ = {};
}

void Expressions::run_effects(const Expr& e) {
  if (!e->has_effects) return;
  for_each_node(e, [&](const Expr& node) {
    if (is_effect(node->op)) emit(node);
  });
}

void Expressions::run_loads(const Expr& e) {
  if (!e->reads_memory) return;
  if (e->op == Op::load) {
    emit(e);
  } else if (loaded_.insert(e).second) {
    for (const Expr& operand : e->operands) run_loads(operand);
  }
}

Value Expressions::emit(const Expr& e) {
  ExprMap<Value>& known = e->reads_mutable || e->has_effects ? of_statement_ : lasting_;
  if (const auto found = known.find(e); found != known.end() && builder_.available(found->second)) return found->second;
  const Value value = derive(e);
  return known[e] = value;
}

Value Expressions::derive(const Expr& e) {
  if (is_effect(e->op)) return environment_(e);
  if (e->op == Op::constant) return builder_.constant(builder_.type(e->type), static_cast<int64_t>(e->bits));
  if (const auto value = facts_.constant(e)) return builder_.constant(builder_.type(e->type), *value);
  if (const auto values = facts_.lane_values(e); !values.empty()) {
    return builder_.constant(builder_.type(e->type, e->lanes), values);
  }
  if (e->op == Op::variable) return variables_.at(e);
  if (e->storage) return environment_(e);
  if (e->op == Op::select) {
    if (const auto condition = facts_.constant(e[0])) return emit(e[*condition != 0 ? 1 : 2]);
  }
  if (device_ != nullptr) return for_device(e);
  if (const Value chosen = choice_of_indices(e)) return chosen;
  if (e->op == Op::rounding_mul_shift_right) return rounding_multiply_shift(e);
  if (const Value products = paired_products(e)) return products;
  if (const Value narrowed = packed(e)) return narrowed;
  if (const Value converted = half_conversion(e)) return converted;
  if (const Expr expanded = expand(e, facts_, target_)) return emit(expanded);
  return is_transcendental(e->op) ? math_function(e) : primitive(e);
}

/// What an approximate operation expands to may be approximate too, but not its operands.
Value Expressions::for_device(const Expr& e) {
  if (const Value converted = half_conversion(e)) return converted;
  const bool may_approximate = is_in_approximation_ || is_approximate(*e.get());
  Expr simpler = expand_for_device(e, *device_, may_approximate);
  if (!simpler) simpler = expand(e, facts_, target_);
  if (!simpler) return primitive(e);
  for (const Expr& operand : e->operands) emit(operand);
  const bool was_in_approximation = std::exchange(is_in_approximation_, may_approximate);
  const Value value = emit(simpler);
  is_in_approximation_ = was_in_approximation;
  return value;
}

/// Null where the branch could not leave the loop that it is in.
Value Expressions::choice_of_indices(const Expr& e) {
  if (!spares_division(e) || builder_.is_invariant(emit(e[0]))) return {};
  const Value usual = emit(e[2]);
  return builder_.branch(emit(e[0]), [&] { return ValueList{emit(e[1])}; }, [&] { return ValueList{usual}; })[0];
}

/// Between 16 bits and f32, where the machine has instructions for it. Else null. To widen a bf16 is only a shift.
Value Expressions::half_conversion(const Expr& e) {
  if (e->op != Op::cast) return {};
  const bool has_f16 = device_ != nullptr ? device_->converts_f16 : target_.has(Feature::f16_conversion);
  const bool widens = has_f16 && e[0]->type == Type::f16 && e->type == Type::f32;
  const bool makes_bf16 = device_ != nullptr && device_->converts_bf16 && e->type == Type::bf16;
  if (!widens && (e[0]->type != Type::f32 || !(makes_bf16 || (has_f16 && e->type == Type::f16)))) return {};
  const Value a = emit(e[0]);
  const mlir::Type half = makes_bf16 ? mlir::BFloat16Type::get(a.getContext()) : builder_.half_type(Builder::lanes(a));
  const Value held = builder_.convert(widens ? Convert::bitcast : Convert::fptrunc, a, half);
  return builder_.convert(widens ? Convert::fpext : Convert::bitcast, held, builder_.type(e->type, Builder::lanes(a)));
}

/// A function that has a shortcut takes it, and calls the whole function if some lane turns out to need that.
Value Expressions::math_function(const Expr& e) {
  const Shortcut shortcut = target_.has_fma() ? shortcut_for(e) : Shortcut{};
  if (!shortcut.value) return emit(expand_math(e, target_.has_fma()));
  const auto whole = [&](const Expr& call) {
    const auto [applies, value] = shortcut_for(call);
    return emit(select(applies, value, expand_math(call, true)));
  };
  ValueList operands;
  for (const Expr& operand : e->operands) operands.push_back(emit(operand));
  // A branch could not leave the loop.
  if (std::ranges::all_of(operands, [&](Value each) { return builder_.is_invariant(each); })) return whole(e);

  const Value usual = emit(shortcut.value);
  const int lanes = Builder::lanes(usual);
  const auto call_whole = [&] {
    for (Value& operand : operands) operand = builder_.broadcast(operand, lanes);
    const std::string name = "weft." + std::string(operation(e->op).name) + "." + std::string(name_of(e->type)) + "x" +
                             std::to_string(lanes);
    return ValueList{builder_.call_rarely(name, operands, [&](ValueSpan parameters) {
      std::vector<Expr> variables;
      for (const Value parameter : parameters) variables.push_back(variable_for(parameter, e->type));
      return whole(make(e->op, e->type, std::move(variables)));
    })};
  };
  const Value is_unusual = builder_.reduce(Binary::bit_or, emit(negate(shortcut.applies)));
  return builder_.branch(builder_.unlikely(is_unusual), call_whole, [&] { return ValueList{usual}; })[0];
}

/// LLVM may look through the operands of such an operation, so one that may come from exact arithmetic is fenced off.
Value Expressions::reassociable(const Expr& e, ValueList operands) {
  for (size_t i = 0; i < operands.size(); ++i) {
    const bool is_given = e[i]->op == Op::constant || (e[i]->op == Op::load && !e[i]->reads_mutable);
    if (is_given || (is_reassociable(e[i]->op) && is_approximate(*e[i].get()))) continue;
    operands[i] = builder_.intrinsic("llvm.arithmetic.fence", operands[i].getType(), operands[i]);
  }
  return builder_.binary(*binary_instruction(e->op, e->type), operands[0], operands[1], true);
}

Value Expressions::primitive(const Expr& e) {
  ValueList operands;
  int lanes = 1;
  for (const Expr& operand : e->operands) {
    operands.push_back(emit(is_shift(e->op) ? cast(e->type, operand) : operand));
    lanes = std::max(lanes, Builder::lanes(operands.back()));
  }
  for (Value& operand : llvm::drop_begin(operands, e->op == Op::select ? 1 : 0)) {
    operand = builder_.broadcast(operand, lanes);
  }

  if (device_ == nullptr && is_reassociable(e->op) && is_approximate(*e.get())) return reassociable(e, operands);
  const Type type = e[0]->type;
  if (const auto op = binary_instruction(e->op, type)) return builder_.binary(*op, operands[0], operands[1]);
  const auto compare = [&](Compare of_floats, Compare of_signed, Compare of_unsigned) {
    return builder_.compare(is_float(type)    ? of_floats
                            : is_signed(type) ? of_signed
                                              : of_unsigned,
                            operands[0], operands[1]);
  };
  const mlir::Type result = builder_.type(e->type, lanes);
  switch (e->op) {
    case Op::eq: return compare(Compare::feq, Compare::eq, Compare::eq);
    case Op::ne: return compare(Compare::fne, Compare::ne, Compare::ne);
    case Op::lt: return compare(Compare::flt, Compare::slt, Compare::ult);
    case Op::le: return compare(Compare::fle, Compare::sle, Compare::ule);
    case Op::abs: return builder_.unary(is_float(type) ? Unary::fabs : Unary::abs, operands[0]);
    case Op::popcount: return builder_.unary(Unary::popcount, operands[0]);
    case Op::count_leading_zeros: return builder_.unary(Unary::leading_zeros, operands[0]);
    case Op::count_trailing_zeros: return builder_.unary(Unary::trailing_zeros, operands[0]);
    case Op::neg: return builder_.unary(Unary::fneg, operands[0]);
    case Op::sqrt: return builder_.unary(Unary::sqrt, operands[0]);
    case Op::floor: return builder_.unary(Unary::floor, operands[0]);
    case Op::ceil: return builder_.unary(Unary::ceil, operands[0]);
    case Op::trunc: return builder_.unary(Unary::trunc, operands[0]);
    case Op::round: return builder_.unary(Unary::round, operands[0]);
    case Op::select: return builder_.select(operands[0], operands[1], operands[2]);
    case Op::fma: return builder_.fma(operands[0], operands[1], operands[2]);
    case Op::cast: return conversion(e, operands[0]);
    case Op::reinterpret: return builder_.convert(Convert::bitcast, operands[0], result);
    case Op::saturating_add:
      return builder_.intrinsic(is_signed(type) ? "llvm.sadd.sat" : "llvm.uadd.sat", result, operands);
    case Op::saturating_sub:
      return builder_.intrinsic(is_signed(type) ? "llvm.ssub.sat" : "llvm.usub.sat", result, operands);
    // These have a binary_instruction.
    case Op::add... Op::max:
    case Op::bit_and... Op::bit_xor:
    case Op::shift_left:
    case Op::shift_right:
    // These are expanded.
    case Op::saturating_cast:
    case Op::absd:
    case Op::bit_not:
    case Op::halving_add... Op::rounding_mul_shift_right:
    case Op::hypot:
    case Op::fract:
    case Op::is_nan:
    case first_math_function ... last_math_function:
    // These come from the facts or from the environment.
    case Op::constant... Op::load_self:
    case Op::require... Op::call_extern: break;
  }
  fail(Errc::internal, {}, std::string(operation(e->op).name) + " has no instruction");
}

Value Expressions::conversion(const Expr& e, Value a) {
  const Type from = e[0]->type;
  const mlir::Type to = builder_.type(e->type, Builder::lanes(a));
  if (!is_float(from) && !is_float(e->type)) return builder_.resize(a, bits_of(e->type), is_signed(from));
  if (!is_float(from)) return builder_.convert(is_signed(from) ? Convert::sitofp : Convert::uitofp, a, to);
  if (is_float(e->type)) return builder_.convert(from == Type::f32 ? Convert::fpext : Convert::fptrunc, a, to);
  return builder_.convert(is_signed(e->type) ? Convert::fptosi : Convert::fptoui, a, to);
}

}  // namespace weft::ir::emit
