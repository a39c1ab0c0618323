// An inline reduction is an anonymous Func with one update, over the other variables of its operand.
#pragma once

#include <weft/impl/linkage.hpp>
#include <weft/impl/values.hpp>
#include <weft/lang/reductions.hpp>

namespace weft::detail {

class InlineReduction {
 public:
  /// `axis` is any axis of the RDom to run over, or null for the operand's only RDom.
  InlineReduction(const char* name, const NodePtr& operand, NodePtr axis, const Location& where)
      : name_(name), where_(where), operand_(operand), axis_(std::move(axis)) {
    ir::NodeOrder nodes({&operand, 1});
    if (!axis_) find_axis(nodes);
    ir::take_domain(*axis_, update_);
    nodes.add(update_.predicates);
    nodes.add(update_.stops);
    // The operand comes first, since the order of the dimensions is that of the loops.
    for (const NodePtr& node : nodes) localized(node);
    const auto localize = [this](const NodePtr& node) { return localized(node); };
    update_.domain = ir::with_bounds_rewritten(update_.domain, localize);
    const ir::Rewrite rewrite(nodes, localize);
    operand_ = rewrite(operand_);
    rewrite.apply_to(update_.predicates);
    rewrite.apply_to(update_.stops);
  }

  /// `op` is add, mul, min or max.
  NodePtr fold(Op op) const {
    const auto func = start({{identity(op)}});
    const NodePtr so_far = own(func, 0);
    // With the operand first, min and max skip a NaN.
    return finish(func, {{is_extreme(op) ? ir::apply(op, operand_, so_far) : ir::apply(op, so_far, operand_)}})[0];
  }

  /// The coordinates, and then the value, of the first point that gives `fold(op)`.
  std::vector<NodePtr> locate(Op op) const {
    std::vector<NodePtr> initial;
    std::vector<NodePtr> next;
    for (const ir::Axis& axis : update_.domain->axes) {
      initial.push_back(axis.min);
      next.push_back(coordinate(axis));
    }
    const size_t value = next.size();
    initial.push_back(identity(op));
    next.push_back(operand_);
    // Predicates may exclude the mins, so a first point that only equals the identity must win too.
    if (!update_.predicates.empty()) {
      initial.push_back(ir::number(Type::boolean, 1));
      next.push_back(ir::number(Type::boolean, 0));
    }
    const auto func = start(initial);
    const NodePtr best = own(func, value);
    NodePtr wins = op == Op::min ? ir::compare(Op::lt, operand_, best) : ir::compare(Op::lt, best, operand_);
    if (!update_.predicates.empty()) {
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
    if (node->domain == axis_->domain) return ir::closed(node, update_.domain);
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
    node->domain = update_.domain;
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
    func->is_inline_reduction = true;
    ir::define(*func, point_, initial, where_);
    return func;
  }

  std::vector<NodePtr> finish(const std::shared_ptr<ir::Image>& func, std::span<const NodePtr> values) const {
    ir::define(*func,
               {point_, {values.begin(), values.end()}, update_.domain, update_.predicates, update_.stops, where_});
    std::vector<NodePtr> results(values.size());
    for (size_t i = 0; i < results.size(); ++i) results[i] = ir::load(func, arguments_, i, where_);
    return results;
  }

  std::string name_;
  Location where_;
  NodePtr operand_;
  NodePtr axis_;
  ir::Definition update_;  // its domain and conditions
  ir::Numbering seen_;
  std::vector<NodePtr> point_;      // the Func's own Vars
  std::vector<NodePtr> arguments_;  // what they stand for where the reduction is used
};

WEFT_DEFINITION NodePtr fold(const char* name, Op op, Type type, const RDom* domain, const Term& operand,
                             const Location& where) {
  return InlineReduction(name, coerce(operand, type, where), domain != nullptr ? (*domain)[0].node() : nullptr, where)
      .fold(op);
}

WEFT_DEFINITION std::vector<NodePtr> locate(const char* name, Op op, const RDom* domain, const Term& operand,
                                            const Location& where) {
  return InlineReduction(name, node_of(operand, where), domain != nullptr ? (*domain)[0].node() : nullptr, where)
      .locate(op);
}

WEFT_DEFINITION void refuse_rank(const char* name, size_t rank, const Location& where) {
  const std::string count = std::to_string(rank);
  ir::fail(Errc::bad_definition, where,
           name + (" over this RDom gives " + count) + " coordinates and then a value: write " + name + "<" + count +
               ">(...), where get<" + count + ">() is the value and each one before it is an int32_t");
}

}  // namespace weft::detail
