#include "portable/values.hpp"

#include <algorithm>

namespace weft::ir::portable {

Expr Values::variable_for(Value value, Type type) {
  Expr variable = fresh_variable("value", type, value.lanes);
  bind(variable, std::move(value));
  return variable;
}

Expr Values::reduced(Op op, const Expr& e) {
  const Value all = (*this)(e);
  if (!all.is_vector()) return e;
  const auto part = [&](int first, int count) {
    Value lanes = vectors_.slice(all, first, count);
    if (count == 1 && e->type == Type::boolean)
      lanes = scalar_value(e->type, listing_.value("bool", lanes.text() + " != 0"));
    return variable_for(lanes, e->type);
  };
  const int half = all.lanes / 2;
  Expr total = reduced(op, make(op, e->type, {part(0, half), part(half, half)}));
  return all.lanes % 2 == 0 ? total : make(op, e->type, {total, part(2 * half, 1)});
}

void Values::run_effects(const Expr& e) {
  if (!e->has_effects) return;
  for_each_node(e, [&](const Expr& node) {
    if (is_effect(node->op)) emit(node);
  });
}

Value Values::emit(const Expr& e) {
  ExprMap<Known>& known = e->reads_mutable || e->has_effects ? of_statement_ : lasting_;
  if (const auto found = known.find(e); found != known.end() && listing_.is_visible(found->second.scope))
    return found->second.value;
  Value value = derive(e);
  known[e] = {value, listing_.scope()};
  return value;
}

Value Values::derive(const Expr& e) {
  if (is_effect(e->op)) return environment_(e);
  if (e->op == Op::constant) return primitives_.constant(held_as(e->type), e->bits);
  if (const auto value = analysis_.constant(e))
    return primitives_.constant(held_as(e->type), static_cast<uint64_t>(*value));
  if (!analysis_.lane_values(e).empty()) return known_lanes(e);
  if (e->op == Op::variable) return variables_.at(e);
  if (e->storage) return environment_(e);
  if (e->op == Op::select) {
    if (const auto condition = analysis_.constant(e[0])) return emit(e[*condition != 0 ? 1 : 2]);
  }
  if (is_transcendental(e->op)) return math(e);
  if (e->op == Op::neg && is_integer(e->type)) return emit(integer(e->type, 0) - e[0]);
  const Expr simpler = is_primitive_here(e) ? Expr() : analysis_.expanded(e);
  return simpler ? emit(simpler) : primitive(e);
}

Value Values::known_lanes(const Expr& e) {
  if (e->type != Type::boolean) return vectors_.constants(held_as(e->type), analysis_.lane_values(e));
  std::vector<int64_t> mask;
  for (const int64_t lane : analysis_.lane_values(e)) mask.push_back(-lane);
  return vectors_.constants(Type::i32, mask);
}

/// What C or a helper does better than the expansion would.
bool Values::is_primitive_here(const Expr& e) {
  if (is_extreme(e->op) || e->op == Op::bit_not) return true;
  const bool is_cast = e->op == Op::cast || e->op == Op::saturating_cast;
  if (is_cast) return !varies(e) && is_integer(e->type) && (e[0]->type == Type::f32 || e[0]->type == Type::f64);
  return helpers_.has_instruction(e->op, {held_as(e->type), e->lanes});
}

Value Values::primitive(const Expr& e) {
  std::vector<Value> operands;
  for (const Expr& operand : e->operands) {
    const bool is_amount = is_shift(e->op) && &operand == &e->operands.back();
    if (!is_amount) {
      operands.push_back(emit(operand));
    } else if (e->op == Op::rounding_mul_shift_right) {
      operands.push_back(emit(cast(Type::i32, make(Op::saturating_cast, Type::i16, {operand}))));
    } else {
      operands.push_back(emit(cast(e->type, operand)));
    }
  }
  const bool is_modular = is_sum(e->op) || e->op == Op::mul;
  return primitives_.apply(e, operands, is_modular && is_integer(e->type) && analysis_.may_wrap(e));
}

Value Values::math(const Expr& e) {
  std::vector<Value> operands;
  int lanes = 1;
  for (const Expr& operand : e->operands) lanes = std::max(lanes, operands.emplace_back(emit(operand)).lanes);
  for (Value& operand : operands) operand = vectors_.broadcast(operand, lanes);
  const std::string function = math_function(e, operands[0].piece, false);
  return vectors_.from_pieces(e->type, lanes,
                              [&](size_t number) { return call(function, pieces_at(operands, number)); });
}

/// A function that has a shortcut takes it, and calls its whole form if some lane turns out to need that.
void Values::math_body(const Expr& call, const Shape& shape, bool is_whole) {
  const auto [applies, usual] = analysis_.shortcut(call);
  if (!usual || is_whole) {
    const Expr expanded = analysis_.expanded(call);
    return listing_.add("return " + (*this)(usual ? select(applies, usual, expanded) : expanded).text() + ";");
  }
  Texts operands;
  for (const Expr& operand : call->operands) operands.push_back(emit(operand).text());
  const std::string whole = portable::call(math_function(call, shape, true), operands);
  listing_.add("if (" + vectors_.any((*this)(negate(applies))) + ") return " + whole + ";");
  listing_.add("return " + (*this)(usual).text() + ";");
}

std::string Values::math_function(const Expr& call, const Shape& shape, bool is_whole) {
  const std::string name = (is_whole ? "whole_" : "") + std::string(operation(call->op).name) + "_" + shape.suffix();
  if (!helpers_.define(name, [] { return ""; })) return name;
  const std::string type = helpers_.type(shape);
  Texts parameters;
  const auto body = [&] {
    std::vector<Expr> operands;
    for (size_t i = 0; i < call->operands.size(); ++i) {
      const std::string parameter = listing_.name(type, i == 0 ? "a" : "b");
      parameters.push_back(type + " " + parameter);
      operands.push_back(variable_for({shape, shape.lanes, {parameter}}, call->type));
    }
    math_body(make(call->op, call->type, std::move(operands)), shape, is_whole);
  };
  listing_.function(body, [&](const auto&) {
    return Listing::Frame{(is_whole ? "WEFT_RARE " : "WEFT_INLINE ") + type + " " + portable::call(name, parameters)};
  });
  return name;
}

}  // namespace weft::ir::portable
