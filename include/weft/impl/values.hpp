// Records operators, conversions and effects.
#pragma once

#include <weft/impl/linkage.hpp>
#include <weft/ir/expansions.hpp>
#include <weft/ir/format.hpp>
#include <weft/lang/effects.hpp>
#include <weft/lang/math.hpp>

namespace weft::detail {

inline NodePtr checked(const NodePtr& node, const Location& where) {
  if (!node) ir::fail(Errc::bad_definition, where, "an Expr is used before it has been given a value");
  return node;
}

/// `origin` tells, in a message, where the type comes from.
inline NodePtr retyped(const Term& term, Type to, const Location& where, const char* origin) {
  if (term.staged != nullptr) return ir::convert(to, checked(*term.staged, where));
  if (!ir::is_float(to) && to != term.type) {
    const ir::scalar::Wide value = ir::scalar::to_wide(term.type, term.bits);
    if (value < ir::scalar::lowest(to) || value > ir::scalar::highest(to)) {
      ir::fail(Errc::bad_definition, where,
               ir::format_value(term.type, term.bits) + " does not fit in " + std::string(ir::name_of(to)) + ", " +
                   origin + ": widen the other operand with cast, or cast the number to wrap it");
    }
  }
  return ir::cast_constant(to, term.type, term.bits, where);
}

WEFT_DEFINITION NodePtr coerce(const Term& term, Type to, const Location& where) {
  return retyped(term, to, where, "the type that it takes here");
}

/// An operator cannot know its own place, so `where` is that of an operand, which may be a declaration.
inline NodePtr coerce_operand(const Term& term, Type to, const Location& where) {
  return retyped(term, to, where, "the type of an operand that is made here (the number may be on another line)");
}

/// A term in its own type.
inline NodePtr node_of(const Term& term, const Location& where) { return coerce(term, term.type, where); }

inline std::vector<NodePtr> coerce_all(Terms terms, Type to, const Location& where) {
  std::vector<NodePtr> nodes;
  for (const Term& term : terms) nodes.push_back(coerce(term, to, where));
  return nodes;
}

inline Location place_of(Terms terms) {
  std::vector<NodePtr> nodes;
  for (const Term& term : terms) {
    if (term.staged != nullptr && *term.staged) nodes.push_back(*term.staged);
  }
  return ir::place_of(nodes);
}

inline std::vector<NodePtr> coerce_operands(Terms terms, Type to) {
  const Location where = place_of(terms);
  std::vector<NodePtr> nodes;
  for (const Term& term : terms) nodes.push_back(coerce_operand(term, to, where));
  return nodes;
}

WEFT_DEFINITION NodePtr combine(Op op, Type result, Type as, std::initializer_list<Term> operands) {
  const Term* const keeps_type = op == Op::select ? operands.begin() : is_shift(op) ? operands.end() - 1 : nullptr;
  const Location where = place_of(operands);
  std::vector<NodePtr> nodes;
  for (const Term& operand : operands)
    nodes.push_back(coerce_operand(operand, &operand == keeps_type ? operand.type : as, where));
  return ir::apply(op, result, std::move(nodes));
}

WEFT_DEFINITION NodePtr convert(Op op, Type to, const Term& value, const Location& where) {
  const NodePtr node = node_of(value, where);
  if (op == Op::cast) return ir::convert(to, node, where);
  return op == Op::reinterpret ? ir::reinterpret(to, node) : ir::saturated(to, node);
}

WEFT_DEFINITION NodePtr mux(Type type, const Index& index, Terms values) {
  return ir::mux(index.node(), coerce_all(values, type, index.where), index.where);
}

WEFT_DEFINITION NodePtr clamp(Type type, const Term& value, const Term& low, const Term& high) {
  const std::array terms{value, low, high};
  const std::vector<NodePtr> nodes = coerce_operands(terms, type);
  return ir::clamped(nodes[0], nodes[1], nodes[2]);
}

WEFT_DEFINITION NodePtr lerp(Type type, const Term& a, const Term& b, Type weight_type, const Term& weight) {
  const Location where = place_of({{a, b, weight}});
  return ir::lerp(coerce_operand(a, type, where), coerce_operand(b, type, where),
                  coerce_operand(weight, weight_type, where));
}

WEFT_DEFINITION NodePtr widening(Op op, Type result, Type mixed, const Term& a, const Term& b) {
  const std::array terms{a, b};
  const std::vector<NodePtr> nodes = coerce_operands(terms, mixed != Type{} ? mixed : result);
  return ir::apply(op, ir::convert(result, nodes[0]), ir::convert(result, nodes[1]));
}

WEFT_DEFINITION NodePtr round_to_zero(Op op, Type type, const Term& a, const Term& b) {
  const std::array terms{a, b};
  const std::vector<NodePtr> nodes = coerce_operands(terms, type);
  return ir::round_to_zero(op, nodes[0], nodes[1]);
}

WEFT_DEFINITION NodePtr random_float(const Index& seed) { return ir::random_float(seed.node()); }
WEFT_DEFINITION NodePtr random_uint(const Index& seed) { return ir::random_uint(seed.node()); }

/// Adds to the message of a `require` or a `print`, with a space between words.
inline void add_words(ir::Node& node, std::initializer_list<Word> words) {
  for (const Word& word : words) {
    if (!node.message.empty()) node.message += ' ';
    node.message += word.value.type == Type{} ? ir::escape_braces(word.text) : "{}";
    if (word.value.type == Type{}) continue;
    node.operands.push_back(coerce(word.value, ir::is_half(word.value.type) ? Type::f32 : word.value.type, node.where));
  }
}

WEFT_DEFINITION NodePtr require(const Term& condition, const Term& value, std::initializer_list<Word> message,
                                const Location& where) {
  const auto node = ir::make_node(Op::require, value.type, {{node_of(condition, where), node_of(value, where)}}, where);
  add_words(*node, message);
  if (node->message.empty()) node->message = "a requirement does not hold";
  return node;
}

inline std::shared_ptr<ir::Node> make_print(const Term& value, std::initializer_list<Word> more,
                                            const Location& where) {
  const auto node = ir::make_node(Op::print, value.type, {{node_of(value, where)}}, where);
  Word first("");
  first.value = value;
  add_words(*node, {first});
  add_words(*node, more);
  return node;
}

WEFT_DEFINITION NodePtr print(const Term& value, std::initializer_list<Word> more) {
  return make_print(value, more, place_of({&value, 1}));
}

WEFT_DEFINITION NodePtr print_when(const Term& condition, const Term& value, std::initializer_list<Word> more) {
  const auto node = make_print(value, more, place_of({{condition, value}}));
  node->bits = ir::conditional_print;
  node->operands.push_back(node_of(condition, node->where));
  return node;
}

WEFT_DEFINITION ForeignPtr declare_foreign(std::string_view symbol, void* address, Type result,
                                           std::initializer_list<Type> parameters, Invoker invoke,
                                           const Location& where) {
  if (symbol.empty()) ir::fail(Errc::bad_definition, where, "an Extern needs the name of its symbol");
  if (symbol.starts_with("llvm.")) {
    ir::fail(Errc::bad_definition, where,
             "the Extern \"" + std::string(symbol) + "\" is not a C function: a symbol cannot start with \"llvm.\"");
  }
  const auto function = std::make_shared<ir::ForeignFunction>();
  function->symbol = symbol;
  function->address = address;
  function->result = result;
  function->parameters = parameters;
  function->where = where;
  function->invoke = invoke;
  return function;
}

WEFT_DEFINITION NodePtr call_foreign(const ForeignPtr& function, std::initializer_list<Term> arguments,
                                     const Location& where) {
  const auto node = ir::make_node(Op::call_extern, function->result, {}, where);
  for (const Term& argument : arguments) node->operands.push_back(node_of(argument, where));
  node->foreign = function;
  return node;
}

}  // namespace weft::detail
