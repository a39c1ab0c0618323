// Expr, the typed handle to a recorded expression, and the step from typed operands to nodes.
#pragma once

#include <weft/ir/image.hpp>
#include <weft/lang/halide_spellings.hpp>
#include <weft/lang/typing.hpp>

#include <span>

namespace weft {

template <class T>
class Expr;

namespace detail {

using ir::Location;
using ir::NodePtr;
using ir::Op;

/// An operand whose type is no longer static. It refers to the operand, so it lasts only as long as that does.
struct Term {
  const NodePtr* staged;  // null for a C++ number
  Type type;
  uint64_t bits;  // of a C++ number
};
using Terms = std::span<const Term>;

template <Operand A>
Term term(const A& a) {
  if constexpr (Staged<A>) {
    return {&a.node(), value_type_of<A>, 0};
  } else {
    return {nullptr, value_type_of<A>, bits_of_value(static_cast<ValueType<A>>(a))};
  }
}

/// Gives a term the type `to`, which the type rules allow. A C++ integer must fit.
WEFT_API NodePtr coerce(const Term& term, Type to, const Location& where);

/// Stages an operation. Its operands first take the type `as`, but for a shift amount or a condition.
WEFT_API NodePtr combine(Op op, Type result, Type as, std::initializer_list<Term> operands);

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

/// A parameter that takes a coordinate: any integer that int32_t holds.
struct Index {
  template <Fits<int32_t> A>
  Index(const A& a, Location where = Location::current()) : value(term(a)), where(where) {}
  NodePtr node() const { return coerce(value, Type::i32, where); }
  Term value;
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
  Expr(const A& a, ir::Location where = ir::Location::current())
      : node_(detail::coerce(detail::term(a), detail::type_of<T>, where)) {}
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
class Tuple : public detail::from_halide::TupleSpellings {
 public:
  Tuple(const Expr<T>&... elements) : nodes_{elements.node()...} {}
  template <detail::Exactly<T>... A>
  Tuple(const std::tuple<A...>& elements) : Tuple(std::make_from_tuple<Tuple>(elements)) {}
  Tuple(detail::FromNode, std::span<const ir::NodePtr> nodes) {
    for (size_t i = 0; i < nodes_.size(); ++i) nodes_[i] = nodes[i];
  }

  template <size_t I>
    requires(I < sizeof...(T))
  auto get(ir::Location /*where*/ = {}) const {
    return detail::wrap<std::tuple_element_t<I, std::tuple<T...>>>(nodes_[I]);
  }

  /// The recorded form, for backends.
  std::span<const ir::NodePtr> nodes() const noexcept { return nodes_; }

 private:
  std::array<ir::NodePtr, sizeof...(T)> nodes_;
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
