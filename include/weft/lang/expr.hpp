// Expr, the typed handle to a recorded expression, and the step from typed operands to nodes.
#pragma once

#include <weft/ir/build.hpp>
#include <weft/lang/typing.hpp>

namespace weft {

template <class T>
class Expr;

namespace detail {

using ir::Location;
using ir::NodePtr;
using ir::Op;

/// An operand whose type is no longer static.
struct Term {
  NodePtr node;
  bool staged;
};

[[gnu::noinline]] inline const NodePtr& checked(const NodePtr& node, const Location& where) {
  if (!node) ir::fail(Errc::bad_definition, where, "an Expr is used before it has been given a value");
  return node;
}

/// The node is null for a default Expr.
template <Operand A>
Term term(const A& a) {
  if constexpr (Staged<A>) {
    return {a.node(), true};
  } else {
    return {ir::constant(value_type_of<A>, bits_of_value(static_cast<ValueType<A>>(a))), false};
  }
}

/// Gives a term the type `to`, which the type rules allow. A C++ integer must fit.
[[gnu::noinline]] inline NodePtr coerce(const Term& term, Type to, const Location& where) {
  const ir::Node& node = *checked(term.node, where);
  if (term.staged) return ir::convert(to, term.node);
  if (!ir::is_float(to) && to != node.type) {
    const ir::scalar::Wide value = ir::scalar::to_wide(node.type, node.bits);
    if (value < ir::scalar::lowest(to) || value > ir::scalar::highest(to)) {
      std::string message = value < 0 ? std::to_string(static_cast<int64_t>(node.bits)) : std::to_string(node.bits);
      message.append(" does not fit in ").append(ir::name_of(to)).append(", the type that it takes here: ");
      ir::fail(Errc::bad_definition, where,
               message.append("widen the other operand with cast, or cast the number to wrap it"));
    }
  }
  return ir::constant(to, ir::scalar::cast(to, node.type, node.bits), where);
}

template <class T, Operand A>
NodePtr node_as(const A& a, const Location& where) {
  return coerce(term(a), type_of<T>, where);
}

template <Operand A>
NodePtr node_of(const A& a, const Location& where = {}) {
  return node_as<ValueType<A>>(a, where);
}

[[gnu::noinline]] inline std::vector<NodePtr> coerce_all(std::initializer_list<Term> terms, Type to) {
  std::vector<NodePtr> nodes;
  for (const Term& term : terms) {
    if (term.staged && term.node) nodes.push_back(term.node);
  }
  const Location where = ir::place_of(nodes);
  nodes.clear();
  for (const Term& term : terms) nodes.push_back(coerce(term, to, where));
  return nodes;
}

[[gnu::noinline]] inline NodePtr combine(Op op, Type result, Type operand_type, std::initializer_list<Term> terms) {
  return ir::apply(op, result, coerce_all(terms, operand_type));
}

/// Selects Expr's constructor from a node.
struct FromNode {};

template <class T>
Expr<T> wrap(NodePtr node) {
  return Expr<T>(FromNode{}, std::move(node));
}

/// Stages `op` on operands that first take the type `As`.
template <class Result, class As = Result, class... A>
Expr<Result> stage(Op op, const A&... operands) {
  return wrap<Result>(combine(op, type_of<Result>, type_of<As>, {term(operands)...}));
}

/// An argument, and the place of the call that it is given to: a variadic function cannot default an argument for that.
template <class T>
struct Located {
  template <std::convertible_to<T> A>
  Located(const A& given, Location where = Location::current()) : value(given), where(where) {}
  T value;
  Location where;
};

/// A coordinate: any integer that int32_t holds.
struct Index {
  template <Fits<int32_t> A>
  Index(const A& a, Location where = Location::current()) : node(node_as<int32_t>(a, where)), where(where) {}
  NodePtr node;
  Location where;
};

}  // namespace detail

/// A value of type T that a call will compute.
template <class T>
class Expr {
  static_assert(detail::Scalar<T>, "weft: an Expr holds bool, an integer, a float or a pointer");

 public:
  using staged_type = T;

  /// Holds nothing, and must be assigned before it is used.
  Expr() = default;
  template <detail::Exactly<T> A>
  Expr(const A& a, ir::Location where = ir::Location::current()) : node_(detail::node_as<T>(a, where)) {}
  template <detail::Operand A>
    requires(!detail::Exactly<A, T>)
  explicit Expr(const A&) = delete;  // the types differ: use cast<T>
  Expr(detail::FromNode, ir::NodePtr node) : node_(std::move(node)) {}

  // Only a variable can be assigned, so `input(x) = 0` does not compile.
  Expr(const Expr&) = default;
  Expr(Expr&&) noexcept = default;
  Expr& operator=(const Expr&) & = default;
  Expr& operator=(Expr&&) & noexcept = default;
  ~Expr() = default;

  bool defined() const noexcept { return node_ != nullptr; }
  /// The recorded form, for backends.
  const ir::NodePtr& node() const noexcept { return node_; }

 private:
  ir::NodePtr node_;
};

template <detail::Operand A>
Expr(const A&) -> Expr<detail::ValueType<A>>;

/// Several values that are computed together: one point of a `Func<std::tuple<T...>, N>`.
template <class... T>
class Tuple {
 public:
  using Nodes = std::array<ir::NodePtr, sizeof...(T)>;

  template <detail::Exactly<T>... A>
  Tuple(const A&... elements) : terms_{detail::term(elements)...} {}
  template <detail::Exactly<T>... A>
  Tuple(const std::tuple<A...>& elements) : Tuple(std::make_from_tuple<Tuple>(elements)) {}
  Tuple(detail::FromNode, std::span<const ir::NodePtr> nodes) {
    for (size_t i = 0; i < terms_.size(); ++i) terms_[i] = {nodes[i], true};
  }

  template <size_t I>
    requires(I < sizeof...(T))
  auto get(ir::Location where = ir::Location::current()) const {
    using Element = std::tuple_element_t<I, std::tuple<T...>>;
    return detail::wrap<Element>(detail::coerce(terms_[I], detail::type_of<Element>, where));
  }

  /// The recorded form.
  Nodes nodes(const ir::Location& where) const {
    size_t i = 0;
    return {detail::coerce(terms_[i++], detail::type_of<T>, where)...};
  }

 private:
  std::array<detail::Term, sizeof...(T)> terms_;
};

template <detail::Operand... A>
Tuple(const A&...) -> Tuple<detail::ValueType<A>...>;

namespace detail {
template <class A>
concept StagedTuple = requires(const A& a) { requires Staged<decltype(a.template get<0>())>; };
}  // namespace detail

/// An element of a Tuple, of a tuple-valued `f(x)`, or of `argmin` or `argmax`.
template <size_t I, detail::StagedTuple A>
auto get(const A& tuple, ir::Location where = ir::Location::current()) -> decltype(tuple.template get<I>()) {
  return tuple.template get<I>(where);
}

}  // namespace weft

template <class... T>
struct std::tuple_size<weft::Tuple<T...>> : std::integral_constant<size_t, sizeof...(T)> {};
template <size_t I, class... T>
struct std::tuple_element<I, weft::Tuple<T...>> : std::tuple_element<I, std::tuple<weft::Expr<T>...>> {};
