// What indexing a Func gives: a value to read or, while it is a temporary, a place to assign.
#pragma once

#include <weft/lang/operators.hpp>
#include <weft/lang/variables.hpp>

namespace weft {
namespace detail {

class Place {
 public:
  [[gnu::noinline]] Place(std::shared_ptr<ir::Image> func, std::span<const NodePtr> indices, const Location& where)
      : func_(std::move(func)), first_(ir::load(func_, indices, 0, where)) {}

  NodePtr read(size_t element) const {
    return element == 0 ? first_ : ir::load(func_, first_->operands, element, where());
  }
  void define(std::span<const NodePtr> values) const { ir::define(*func_, first_->operands, values, where()); }
  const Location& where() const { return first_->where; }

 private:
  std::shared_ptr<ir::Image> func_;
  NodePtr first_;  // a read of element 0
};

}  // namespace detail

/// `f(x, y)`. The first assignment defines f, and later ones update it.
template <class T>
class FuncRef {
 public:
  using staged_type = T;

  explicit FuncRef(detail::Place place) : place_(std::move(place)) {}
  FuncRef(const FuncRef&) = default;
  ~FuncRef() = default;

  // NOLINTBEGIN(bugprone-unhandled-self-assignment): these record a definition, and change no handle
  void operator=(const FuncRef& value) && { place_.define({{value.node()}}); }
  // NOLINTEND(bugprone-unhandled-self-assignment)
  template <detail::Exactly<T> A>
  void operator=(const A& value) && {
    place_.define({{as_value(value)}});
  }
  template <detail::Operand A>
    requires(!detail::Exactly<A, T>)
  void operator=(const A&) && = delete;  // the value must have exactly the Func's type: use cast<T>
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
  ir::NodePtr node() const { return place_.read(0); }

 private:
  template <class A>
  ir::NodePtr as_value(const A& value) const {
    return detail::node_as<T>(value, place_.where());
  }

  template <class A>
  void update(ir::Op op, const A& value) const {
    place_.define({{ir::apply(op, node(), as_value(value))}});
  }

  detail::Place place_;
};

/// `f(x, y)` of a tuple-valued Func. An update reads every element before it writes any.
template <class... T>
class FuncRef<std::tuple<T...>> {
 public:
  explicit FuncRef(detail::Place place) : place_(std::move(place)) {}
  FuncRef(const FuncRef&) = default;
  ~FuncRef() = default;

  void operator=(const Tuple<T...>& values) && { place_.define(values.nodes(place_.where())); }
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): this records a definition, and changes no handle
  void operator=(const FuncRef& values) && { std::move(*this) = Tuple<T...>(values); }

  // Element by element.
  void operator+=(const Tuple<T...>& values) && { update(ir::Op::add, values); }
  void operator-=(const Tuple<T...>& values) && { update(ir::Op::sub, values); }
  void operator*=(const Tuple<T...>& values) && { update(ir::Op::mul, values); }

  template <size_t I>
    requires(I < sizeof...(T))
  auto get(ir::Location /*where*/ = {}) const {
    return detail::wrap<std::tuple_element_t<I, std::tuple<T...>>>(place_.read(I));
  }

  operator Tuple<T...>() const {
    size_t i = 0;
    return {detail::wrap<T>(place_.read(i++))...};
  }

 private:
  void update(ir::Op op, const Tuple<T...>& values) const {
    static_assert((detail::is_numeric(detail::type_of<T>) && ...), "weft: +=, -= and *= need a tuple of numbers");
    auto nodes = values.nodes(place_.where());
    for (size_t i = 0; i < nodes.size(); ++i) nodes[i] = ir::apply(op, place_.read(i), nodes[i]);
    place_.define(nodes);
  }

  detail::Place place_;
};

template <class... T>
Tuple(const FuncRef<std::tuple<T...>>&) -> Tuple<T...>;

}  // namespace weft

template <class... T>
struct std::tuple_size<weft::FuncRef<std::tuple<T...>>> : std::tuple_size<weft::Tuple<T...>> {};
template <size_t I, class... T>
struct std::tuple_element<I, weft::FuncRef<std::tuple<T...>>> : std::tuple_element<I, weft::Tuple<T...>> {};
