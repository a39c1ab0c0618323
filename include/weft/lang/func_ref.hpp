// What indexing a Func gives: a value to read or, while it is a temporary, a place to assign.
#pragma once

#include <weft/lang/operators.hpp>
#include <weft/lang/variables.hpp>

namespace weft {
namespace detail {

// `place` is a read of element 0 of a Func.
WEFT_API NodePtr read_element(const NodePtr& place, size_t element);
/// `op` combines each element's old value with its term. With `replace`, the term replaces it.
WEFT_API void assign(const NodePtr& place, Op op, Terms values);
inline constexpr Op replace = Op::constant;

/// Two or more values in braces.
struct SeveralValues {
  template <class A, class B, class... More>
  SeveralValues(const A&, const B&, const More&...);
};

}  // namespace detail

/// `f(x, y)`. The first assignment defines f, and later ones update it.
template <class T>
class FuncRef {
 public:
  using staged_type = T;

  FuncRef(detail::FromNode, ir::NodePtr place) : place_(std::move(place)) {}
  FuncRef(const FuncRef&) = default;
  ~FuncRef() = default;

  // NOLINTBEGIN(bugprone-unhandled-self-assignment): these record a definition, and change no handle
  void operator=(const FuncRef& value) && { update(detail::replace, value); }
  // NOLINTEND(bugprone-unhandled-self-assignment)
  template <detail::Exactly<T> A>
  void operator=(const A& value) && {
    update(detail::replace, value);
  }
  template <detail::Operand A>
    requires(!detail::Exactly<A, T>)
  void operator=(const A&) && = delete;                      // the value must have exactly the Func's type: use cast<T>
  void operator=(const detail::SeveralValues&) && = delete;  // only a Func<std::tuple<...>, N> takes several values
  template <class A>
  void operator=(const A&) const& = delete;  // only a temporary f(x) defines f: write `Expr v = f(x)`, not `auto`

  template <class A>
  void operator+=(const A& value) &&
    requires detail::Numeric<FuncRef, A> && detail::Fits<A, T>
  {
    update(ir::Op::add, value);
  }
  template <class A>
  void operator-=(const A& value) &&
    requires detail::Numeric<FuncRef, A> && detail::Fits<A, T>
  {
    update(ir::Op::sub, value);
  }
  template <class A>
  void operator*=(const A& value) &&
    requires detail::Numeric<FuncRef, A> && detail::Fits<A, T>
  {
    update(ir::Op::mul, value);
  }
  template <class A>
  void operator/=(const A& value) &&
    requires detail::Numeric<FuncRef, A> && detail::Fits<A, T>
  {
    update(ir::Op::div, value);
  }

  // These lose to the above wherever those are legal.
  template <class A>
  void operator+=(const A&) const& = delete;  // needs a temporary f(x), and a value that the Func's type holds
  template <class A>
  void operator-=(const A&) const& = delete;  // needs a temporary f(x), and a value that the Func's type holds
  template <class A>
  void operator*=(const A&) const& = delete;  // needs a temporary f(x), and a value that the Func's type holds
  template <class A>
  void operator/=(const A&) const& = delete;  // needs a temporary f(x), and a value that the Func's type holds

  /// The recorded form, for backends.
  const ir::NodePtr& node() const noexcept { return place_; }

 private:
  template <class A>
  void update(ir::Op op, const A& value) const {
    detail::assign(place_, op, {{detail::term(value)}});
  }

  ir::NodePtr place_;
};

/// `f(x, y)` of a tuple-valued Func. An update reads every element before it writes any.
template <class... T>
class FuncRef<std::tuple<T...>> : public detail::from_halide::TupleSpellings {
  static constexpr bool holds_numbers = (detail::is_numeric(detail::type_of<T>) && ...);

 public:
  FuncRef(detail::FromNode, ir::NodePtr place) : place_(std::move(place)) {}
  FuncRef(const FuncRef&) = default;
  ~FuncRef() = default;

  void operator=(const Tuple<T...>& values) && { update(detail::replace, values); }
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): this records a definition, and changes no handle
  void operator=(const FuncRef& values) && { std::move(*this) = Tuple<T...>(values); }

  // Element by element.
  void operator+=(const Tuple<T...>& values) &&
    requires holds_numbers
  {
    update(ir::Op::add, values);
  }
  void operator-=(const Tuple<T...>& values) &&
    requires holds_numbers
  {
    update(ir::Op::sub, values);
  }
  void operator*=(const Tuple<T...>& values) &&
    requires holds_numbers
  {
    update(ir::Op::mul, values);
  }

  template <size_t I>
    requires(I < sizeof...(T))
  auto get(ir::Location /*where*/ = {}) const {
    return detail::wrap<std::tuple_element_t<I, std::tuple<T...>>>(detail::read_element(place_, I));
  }

  operator Tuple<T...>() const {
    std::array<ir::NodePtr, sizeof...(T)> nodes;
    for (size_t i = 0; i < nodes.size(); ++i) nodes[i] = detail::read_element(place_, i);
    return {detail::FromNode{}, nodes};
  }

 private:
  void update(ir::Op op, const Tuple<T...>& values) const {
    std::array terms{detail::Term{nullptr, detail::type_of<T>, 0}...};
    for (size_t i = 0; i < terms.size(); ++i) terms[i].staged = &values.nodes()[i];
    detail::assign(place_, op, terms);
  }

  ir::NodePtr place_;
};

template <class... T>
Tuple(const FuncRef<std::tuple<T...>>&) -> Tuple<T...>;

}  // namespace weft

template <class... T>
struct std::tuple_size<weft::FuncRef<std::tuple<T...>>> : std::tuple_size<weft::Tuple<T...>> {};
template <size_t I, class... T>
struct std::tuple_element<I, weft::FuncRef<std::tuple<T...>>> : std::tuple_element<I, weft::Tuple<T...>> {};
