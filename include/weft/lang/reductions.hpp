// Inline reductions.
#pragma once

#include <weft/lang/variables.hpp>

namespace weft {
namespace detail {

// `domain` is null for the operand's only RDom. `op` is add, mul, min or max.
WEFT_API NodePtr fold(const char* name, Op op, Type type, const RDom* domain, const Term& operand,
                      const Location& where);
/// The coordinates, and then the value, of the first point that gives the minimum or the maximum.
WEFT_API std::vector<NodePtr> locate(const char* name, Op op, const RDom* domain, const Term& operand,
                                     const Location& where);
[[noreturn]] WEFT_API void refuse_rank(const char* name, size_t rank, const Location& where);

template <class Named, class A>
using Accumulator = std::conditional_t<std::is_void_v<Named>, ValueType<A>, Named>;

template <class A, class Named>
concept Accumulates = Operand<A> && is_numeric(type_of<Accumulator<Named, A>>) &&
                      (std::is_void_v<Named> ? ir::is_float(value_type_of<A>) || sizeof(ValueType<A>) >= 4
                                             : Fits<A, Named> || Condition<A>);

template <class T, class A>
Expr<T> fold(const char* name, Op op, const RDom* domain, const A& operand, const Location& where) {
  return wrap<T>(fold(name, op, type_of<T>, domain, term(operand), where));
}

template <class T, class... U>
constexpr bool are_coordinates_then() {
  size_t i = 0;
  return ((type_of<U> == (++i == sizeof...(U) ? type_of<T> : Type::i32)) && ...);
}

namespace opaque {

/// The compiler prints this name when a structured binding has the wrong number of names.
struct NameTheRankAsInArgmin2;

/// What `argmin` and `argmax` give. An RDom's rank is not part of its type, so each use checks it.
template <class T, size_t Rank, class Advice>
class Extreme : public from_halide::TupleSpellings {
 public:
  template <class A>
  Extreme(const char* name, Op op, const RDom* domain, const A& operand, const Location& where)
      : name_(name), nodes_(locate(name, op, domain, term(operand), where)), where_(where) {}

  template <size_t I>
  auto get(Location where = Location::current()) const {
    using Element = std::conditional_t<(I < Rank), int32_t, T>;
    if (I >= nodes_.size() || nodes_[I]->type != type_of<Element>) refuse_rank(name_, nodes_.size() - 1, where);
    return wrap<Element>(nodes_[I]);
  }

  template <class... U>
    requires(are_coordinates_then<T, U...>())
  operator Tuple<U...>() const {
    if (sizeof...(U) != nodes_.size()) refuse_rank(name_, nodes_.size() - 1, where_);
    return {FromNode{}, nodes_};
  }

 private:
  const char* name_;
  std::vector<NodePtr> nodes_;
  Location where_;
};

}  // namespace opaque

template <class T, size_t Rank>
using Extreme = opaque::Extreme<T, Rank, opaque::NameTheRankAsInArgmin2>;

}  // namespace detail

// Each runs over the one RDom in its operand, or over the one given first. An empty RDom gives the identity.

template <class T = void, detail::Accumulates<T> A>
  requires detail::Staged<A>
auto sum(const A& operand, ir::Location where = ir::Location::current()) {
  return detail::fold<detail::Accumulator<T, A>>("sum", ir::Op::add, nullptr, operand, where);
}
template <class T = void, detail::Accumulates<T> A>
auto sum(const RDom& domain, const A& operand, ir::Location where = ir::Location::current()) {
  return detail::fold<detail::Accumulator<T, A>>("sum", ir::Op::add, &domain, operand, where);
}
template <class T = void, detail::Operands A>
  requires(!detail::Accumulates<A, T>)
void sum(const A&) = delete;  // under 32 bits, name an accumulator that holds the operand: sum<int32_t>(e)
template <class T = void, detail::Operand A>
  requires(!detail::Accumulates<A, T>)
void sum(const RDom&, const A&) = delete;  // under 32 bits, name an accumulator: sum<int32_t>(r, e)

template <class T = void, detail::Accumulates<T> A>
  requires detail::Staged<A>
auto product(const A& operand, ir::Location where = ir::Location::current()) {
  return detail::fold<detail::Accumulator<T, A>>("product", ir::Op::mul, nullptr, operand, where);
}
template <class T = void, detail::Accumulates<T> A>
auto product(const RDom& domain, const A& operand, ir::Location where = ir::Location::current()) {
  return detail::fold<detail::Accumulator<T, A>>("product", ir::Op::mul, &domain, operand, where);
}
template <class T = void, detail::Operands A>
  requires(!detail::Accumulates<A, T>)
void product(const A&) = delete;  // under 32 bits, name an accumulator that holds the operand: product<int32_t>(e)
template <class T = void, detail::Operand A>
  requires(!detail::Accumulates<A, T>)
void product(const RDom&, const A&) = delete;  // under 32 bits, name an accumulator: product<int32_t>(r, e)

template <detail::Numeric A>
auto minimum(const A& operand, ir::Location where = ir::Location::current()) {
  return detail::fold<detail::ValueType<A>>("minimum", ir::Op::min, nullptr, operand, where);
}
template <detail::Numeric A>
auto minimum(const RDom& domain, const A& operand, ir::Location where = ir::Location::current()) {
  return detail::fold<detail::ValueType<A>>("minimum", ir::Op::min, &domain, operand, where);
}

template <detail::Numeric A>
auto maximum(const A& operand, ir::Location where = ir::Location::current()) {
  return detail::fold<detail::ValueType<A>>("maximum", ir::Op::max, nullptr, operand, where);
}
template <detail::Numeric A>
auto maximum(const RDom& domain, const A& operand, ir::Location where = ir::Location::current()) {
  return detail::fold<detail::ValueType<A>>("maximum", ir::Op::max, &domain, operand, where);
}

// (coordinates..., value), where the first point wins a tie. Name the RDom's rank to `get` a coordinate after the
// first.

template <size_t Rank = 1, detail::Numeric A>
detail::Extreme<detail::ValueType<A>, Rank> argmin(const A& operand, ir::Location where = ir::Location::current()) {
  return {"argmin", ir::Op::min, nullptr, operand, where};
}
template <size_t Rank = 1, detail::Numeric A>
detail::Extreme<detail::ValueType<A>, Rank> argmin(const RDom& domain, const A& operand,
                                                   ir::Location where = ir::Location::current()) {
  return {"argmin", ir::Op::min, &domain, operand, where};
}

template <size_t Rank = 1, detail::Numeric A>
detail::Extreme<detail::ValueType<A>, Rank> argmax(const A& operand, ir::Location where = ir::Location::current()) {
  return {"argmax", ir::Op::max, nullptr, operand, where};
}
template <size_t Rank = 1, detail::Numeric A>
detail::Extreme<detail::ValueType<A>, Rank> argmax(const RDom& domain, const A& operand,
                                                   ir::Location where = ir::Location::current()) {
  return {"argmax", ir::Op::max, &domain, operand, where};
}

}  // namespace weft

template <class T, size_t Rank>
struct std::tuple_size<weft::detail::Extreme<T, Rank>> : std::integral_constant<size_t, Rank + 1> {};
template <size_t I, class T, size_t Rank>
struct std::tuple_element<I, weft::detail::Extreme<T, Rank>> {
  using type = weft::Expr<std::conditional_t<(I < Rank), int32_t, T>>;
};
