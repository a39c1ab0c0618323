// Inline reductions. Each makes an anonymous Func with one update, over the other variables of its operand.
#pragma once

#include <weft/lang/variables.hpp>

namespace weft {
namespace detail {

class InlineReduction {
 public:
  /// `axis` is any axis of the RDom to run over, or null for the operand's only RDom.
  InlineReduction(const char* name, const NodePtr& operand, NodePtr axis, const Location& where)
      : name_(name), where_(where), operand_(operand), axis_(std::move(axis)) {
    ir::NodeOrder nodes({&operand, 1});
    if (!axis_) find_axis(nodes);
    predicates_ = *axis_->open_predicates;
    nodes.add(predicates_);
    const ir::Rewrite rewrite(nodes, [this](const NodePtr& node) { return localized(node); });
    operand_ = rewrite(operand_);
    rewrite.apply_to(predicates_);
  }

  /// `op` is add, mul, min or max.
  NodePtr fold(Op op) const {
    const auto func = start({{identity(op)}});
    const NodePtr so_far = own(func, 0);
    // With the operand first, min and max skip a NaN.
    const bool is_extreme = op == Op::min || op == Op::max;
    return finish(func, {{is_extreme ? ir::apply(op, operand_, so_far) : ir::apply(op, so_far, operand_)}})[0];
  }

  /// The coordinates, and then the value, of the first point that gives `fold(op)`.
  std::vector<NodePtr> locate(Op op) const {
    std::vector<NodePtr> initial;
    std::vector<NodePtr> next;
    for (const ir::Axis& axis : axis_->domain->axes) {
      initial.push_back(axis.min);
      next.push_back(coordinate(axis));
    }
    const size_t value = next.size();
    initial.push_back(identity(op));
    next.push_back(operand_);
    // Predicates may exclude the mins, so a first point that only equals the identity must win too.
    if (!predicates_.empty()) {
      initial.push_back(ir::number(Type::boolean, 1));
      next.push_back(ir::number(Type::boolean, 0));
    }
    const auto func = start(initial);
    const NodePtr best = own(func, value);
    NodePtr wins = op == Op::min ? ir::compare(Op::lt, operand_, best) : ir::compare(Op::lt, best, operand_);
    if (!predicates_.empty()) {
      wins = ir::apply(Op::bit_or, wins,
                       ir::apply(Op::bit_and, own(func, value + 1), ir::compare(Op::eq, operand_, best)));
    }
    for (size_t i = 0; i < next.size(); ++i) next[i] = ir::choose(wins, next[i], i == value ? best : own(func, i));
    std::vector<NodePtr> results = finish(func, next);
    results.resize(value + 1);
    return results;
  }

 private:
  void find_axis(const ir::NodeOrder& nodes) {
    for (const NodePtr& node : nodes) {
      if (!node->domain) continue;
      if (axis_ && axis_->domain != node->domain) {
        ir::fail(Errc::bad_definition, where_,
                 "the operand of " + name_ + " uses two RDoms: say which to run over, as in " + name_ + "(r, ...)");
      }
      axis_ = node;
    }
    if (!axis_) ir::fail(Errc::bad_definition, where_, "the operand of " + name_ + " uses no RDom");
  }

  /// Each Var, and each axis of another RDom, becomes a dimension.
  NodePtr localized(const NodePtr& node) {
    if (node->domain == axis_->domain) return ir::closed(node);
    if (!ir::is_var(*node) && !ir::is_rvar(*node)) return node;
    if (seen_.add(node->variable.get())) {
      arguments_.push_back(node);
      const ir::Variable& outer = *node->variable;
      point_.push_back(ir::is_var(*node)
                           ? node
                           : ir::read(ir::make_variable(ir::Variable::Kind::pure, outer.type, outer.name, where_)));
    }
    return point_[seen_[node->variable.get()]];
  }

  NodePtr coordinate(const ir::Axis& axis) const {
    const auto node = ir::read(axis.variable);
    node->domain = axis_->domain;
    return node;
  }

  NodePtr identity(Op op) const {
    const Type type = operand_->type;
    if (op == Op::add || op == Op::mul) return ir::number(type, op == Op::add ? 0 : 1);
    if (ir::is_float(type))
      return ir::constant(type, ir::scalar::infinity(type) | (op == Op::max ? ir::scalar::sign_bit(type) : 0));
    return ir::constant(type,
                        static_cast<uint64_t>(op == Op::max ? ir::scalar::lowest(type) : ir::scalar::highest(type)));
  }

  NodePtr own(const ir::ImagePtr& func, size_t element) const { return ir::load(func, point_, element, where_); }

  std::shared_ptr<ir::Image> start(std::span<const NodePtr> initial) const {
    std::vector<Type> types;
    for (const NodePtr& value : initial) types.push_back(value->type);
    auto func = ir::make_image(ir::Image::Kind::func, name_, types, point_.size(), where_);
    ir::define(*func, point_, initial, where_);
    return func;
  }

  std::vector<NodePtr> finish(const std::shared_ptr<ir::Image>& func, std::span<const NodePtr> values) const {
    ir::define(*func, {point_, {values.begin(), values.end()}, axis_->domain, predicates_, where_});
    std::vector<NodePtr> results(values.size());
    for (size_t i = 0; i < results.size(); ++i) results[i] = ir::load(func, arguments_, i, where_);
    return results;
  }

  std::string name_;
  Location where_;
  NodePtr operand_;
  NodePtr axis_;
  std::vector<NodePtr> predicates_;
  ir::Numbering seen_;
  std::vector<NodePtr> point_;      // the Func's own Vars
  std::vector<NodePtr> arguments_;  // what they stand for where the reduction is used
};

template <class Named, class A>
using Accumulator = std::conditional_t<std::is_void_v<Named>, ValueType<A>, Named>;

template <class A, class Named>
concept Accumulates = Operand<A> && is_numeric(type_of<Accumulator<Named, A>>) &&
                      (std::is_void_v<Named> ? ir::is_float(value_type_of<A>) || sizeof(ValueType<A>) >= 4
                                             : Fits<A, Named> || Condition<A>);

template <class T, class A>
Expr<T> fold(const char* name, Op op, const NodePtr& axis, const A& operand, const Location& where) {
  return wrap<T>(InlineReduction(name, node_as<T>(operand, where), axis, where).fold(op));
}

template <class T, class... U>
constexpr bool are_coordinates_then() {
  size_t i = 0;
  return ((type_of<U> == (++i == sizeof...(U) ? type_of<T> : Type::i32)) && ...);
}

/// What `argmin` and `argmax` give. An RDom's rank is not part of its type, so each use checks it.
template <class T, size_t Rank>
class Extreme {
 public:
  template <class A>
  Extreme(const char* name, Op op, const NodePtr& axis, const A& operand, const Location& where)
      : name_(name), nodes_(InlineReduction(name, node_of(operand, where), axis, where).locate(op)), where_(where) {}

  template <size_t I>
  auto get(Location where = Location::current()) const {
    using Element = std::conditional_t<(I < Rank), int32_t, T>;
    if (I >= nodes_.size() || nodes_[I]->type != type_of<Element>) refuse(where);
    return wrap<Element>(nodes_[I]);
  }

  template <class... U>
    requires(are_coordinates_then<T, U...>())
  operator Tuple<U...>() const {
    if (sizeof...(U) != nodes_.size()) refuse(where_);
    return {FromNode{}, nodes_};
  }

 private:
  [[noreturn]] void refuse(const Location& where) const {
    const std::string rank = std::to_string(nodes_.size() - 1);
    ir::fail(Errc::bad_definition, where,
             name_ + " over this RDom gives " + rank + " coordinates and then a value: write " + name_ + "<" + rank +
                 ">(...) to have their types checked");
  }

  std::string name_;
  std::vector<NodePtr> nodes_;
  Location where_;
};

}  // namespace detail

// Each runs over the one RDom in its operand, or over the one given first. An empty RDom gives the identity.

template <class T = void, detail::Accumulates<T> A>
  requires detail::Staged<A>
auto sum(const A& operand, ir::Location where = ir::Location::current()) {
  return detail::fold<detail::Accumulator<T, A>>("sum", ir::Op::add, nullptr, operand, where);
}
template <class T = void, detail::Accumulates<T> A>
auto sum(const RDom& domain, const A& operand, ir::Location where = ir::Location::current()) {
  return detail::fold<detail::Accumulator<T, A>>("sum", ir::Op::add, domain.x.node(), operand, where);
}
template <class T = void, detail::Operands A>
  requires(!detail::Accumulates<A, T>)
void sum(const A&) = delete;  // under 32 bits, name an accumulator that holds the operand: sum<int32_t>(e)

template <class T = void, detail::Accumulates<T> A>
  requires detail::Staged<A>
auto product(const A& operand, ir::Location where = ir::Location::current()) {
  return detail::fold<detail::Accumulator<T, A>>("product", ir::Op::mul, nullptr, operand, where);
}
template <class T = void, detail::Accumulates<T> A>
auto product(const RDom& domain, const A& operand, ir::Location where = ir::Location::current()) {
  return detail::fold<detail::Accumulator<T, A>>("product", ir::Op::mul, domain.x.node(), operand, where);
}
template <class T = void, detail::Operands A>
  requires(!detail::Accumulates<A, T>)
void product(const A&) = delete;  // under 32 bits, name an accumulator that holds the operand: product<int32_t>(e)

template <detail::Numeric A>
auto minimum(const A& operand, ir::Location where = ir::Location::current()) {
  return detail::fold<detail::ValueType<A>>("minimum", ir::Op::min, nullptr, operand, where);
}
template <detail::Numeric A>
auto minimum(const RDom& domain, const A& operand, ir::Location where = ir::Location::current()) {
  return detail::fold<detail::ValueType<A>>("minimum", ir::Op::min, domain.x.node(), operand, where);
}

template <detail::Numeric A>
auto maximum(const A& operand, ir::Location where = ir::Location::current()) {
  return detail::fold<detail::ValueType<A>>("maximum", ir::Op::max, nullptr, operand, where);
}
template <detail::Numeric A>
auto maximum(const RDom& domain, const A& operand, ir::Location where = ir::Location::current()) {
  return detail::fold<detail::ValueType<A>>("maximum", ir::Op::max, domain.x.node(), operand, where);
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
  return {"argmin", ir::Op::min, domain.x.node(), operand, where};
}

template <size_t Rank = 1, detail::Numeric A>
detail::Extreme<detail::ValueType<A>, Rank> argmax(const A& operand, ir::Location where = ir::Location::current()) {
  return {"argmax", ir::Op::max, nullptr, operand, where};
}
template <size_t Rank = 1, detail::Numeric A>
detail::Extreme<detail::ValueType<A>, Rank> argmax(const RDom& domain, const A& operand,
                                                   ir::Location where = ir::Location::current()) {
  return {"argmax", ir::Op::max, domain.x.node(), operand, where};
}

}  // namespace weft

template <class T, size_t Rank>
struct std::tuple_size<weft::detail::Extreme<T, Rank>> : std::integral_constant<size_t, Rank + 1> {};
template <size_t I, class T, size_t Rank>
struct std::tuple_element<I, weft::detail::Extreme<T, Rank>> {
  using type = weft::Expr<std::conditional_t<(I < Rank), int32_t, T>>;
};
