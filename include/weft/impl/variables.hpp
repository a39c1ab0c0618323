// Records Vars, Params and RDoms.
#pragma once

#include <weft/impl/linkage.hpp>
#include <weft/impl/values.hpp>
#include <weft/lang/variables.hpp>

namespace weft {
namespace detail {

WEFT_DEFINITION opaque::VariableHandle::VariableHandle(ir::Variable::Kind kind, Type type, std::string_view name,
                                                       const Location& where)
    : node_(ir::read(ir::make_variable(kind, type, std::string(name), where))) {}

WEFT_DEFINITION std::vector<Range> ranges_of(const ir::ImagePtr& image, const Location& where) {
  std::vector<Range> ranges;
  for (const Dim& dim : image->constant.dims) ranges.emplace_back(dim.min, dim.extent);
  for (int d = 0; image->kind == ir::Image::Kind::input && d < image->rank; ++d) {
    ranges.emplace_back(wrap<int32_t>(ir::buffer_field(Op::buffer_min, image, d, where)),
                        wrap<int32_t>(ir::buffer_field(Op::buffer_extent, image, d, where)));
  }
  return ranges;
}

inline std::string axis_name(std::string_view domain, size_t d) {
  return std::string(domain) + "." + ir::dimension_name(d);
}

inline std::vector<NodePtr> make_axes(std::span<const Range> ranges, std::string_view name, const Location& where) {
  if (ranges.empty()) ir::fail(Errc::bad_definition, where, "an RDom needs at least one axis");
  const auto domain = std::make_shared<ir::Domain>(ir::Domain{.where = where});
  const auto predicates = std::make_shared<std::vector<ir::Predicate>>();
  std::vector<NodePtr> axes;
  for (const Range& range : ranges) {
    const auto axis =
        ir::read(ir::make_variable(ir::Variable::Kind::reduction, Type::i32, axis_name(name, axes.size()), where));
    for (const NodePtr& node :
         ir::NodeOrder(std::array{checked(range.min.node(), where), checked(range.extent.node(), where)})) {
      if (!ir::is_point_hash(*node)) continue;
      ir::fail(Errc::bad_definition, where,
               "a bound of " + axis->variable->name + " depends on " + node->variable->name +
                   ", which differs from step to step: give the bound a Func of its own");
    }
    axis->domain = domain;
    axis->open_predicates = predicates;
    domain->axes.push_back({axis->variable, range.min.node(), range.extent.node()});
    axes.push_back(axis);
  }
  return axes;
}

/// Past the last axis, an RVar that any definition refuses.
inline RVar named_axis(std::span<const NodePtr> axes, size_t d, std::string_view name, const Location& where) {
  return d < axes.size() ? RVar(FromNode{}, axes[d]) : RVar(axis_name(name, d), where);
}

inline const ir::Axis& axis_of(const ir::Node& rvar, const Location& where) {
  if (rvar.domain) {
    for (const ir::Axis& axis : rvar.domain->axes) {
      if (axis.variable == rvar.variable) return axis;
    }
  }
  ir::fail(Errc::bad_definition, where, rvar.variable->name + " is not an axis of an RDom, so it has no min or extent");
}

inline void add_condition(const ir::Node& axis, const NodePtr& condition, bool is_stop, const Location& where) {
  const ir::NodeOrder nodes(std::array{checked(condition, where)});
  // The list must not own itself.
  const ir::Rewrite close(nodes,
                          [&](const NodePtr& node) { return node->domain == axis.domain ? ir::closed(node) : node; });
  const auto is_taken = std::make_shared<std::atomic<bool>>(false);
  axis.open_predicates->push_back({close(condition), is_stop, is_taken});
  std::vector<ir::ImagePtr> read;
  for (const NodePtr& node : nodes) {
    if (ir::reads_func(*node)) read.push_back(node->image);
  }
  for (const ir::Image* func : ir::ImageOrder(read)) {
    ir::Readers& readers = *func->readers;
    const std::scoped_lock lock(readers.mutex);
    std::erase_if(readers.conditions, [](const ir::Readers::Condition& earlier) { return earlier.is_taken->load(); });
    readers.conditions.push_back({is_stop ? "until" : "where", is_taken, axis.domain, func->definitions.size(), where});
  }
}

}  // namespace detail

WEFT_DEFINITION Expr<int32_t> RVar::min(ir::Location where) const {
  return detail::wrap<int32_t>(detail::axis_of(*node(), where).min);
}

WEFT_DEFINITION Expr<int32_t> RVar::extent(ir::Location where) const {
  return detail::wrap<int32_t>(detail::axis_of(*node(), where).extent);
}

WEFT_DEFINITION Range::Range(const detail::Index& min, const detail::Index& extent)
    : min(detail::FromNode{}, min.node()), extent(detail::FromNode{}, extent.node()) {}

WEFT_DEFINITION RDom::RDom(const std::vector<Range>& ranges, std::string_view name, ir::Location where)
    : axes_(detail::make_axes(ranges, name, where)),
      x(detail::named_axis(axes_, 0, name, where)),
      y(detail::named_axis(axes_, 1, name, where)),
      z(detail::named_axis(axes_, 2, name, where)),
      w(detail::named_axis(axes_, 3, name, where)) {}

WEFT_DEFINITION RVar RDom::operator[](const detail::Located<int>& axis) const {
  if (axis.value >= 0 && axis.value < dimensions()) return {detail::FromNode{}, axes_[axis.value]};
  ir::fail(Errc::bad_definition, axis.where,
           "an RDom with " + std::to_string(dimensions()) + " axes has no axis " + std::to_string(axis.value));
}

WEFT_DEFINITION const RDom& RDom::where(const Expr<bool>& condition, ir::Location where) const {
  detail::add_condition(*axes_[0], condition.node(), false, where);
  return *this;
}

WEFT_DEFINITION const RDom& RDom::until(const Expr<bool>& condition, ir::Location where) const {
  detail::add_condition(*axes_[0], condition.node(), true, where);
  return *this;
}

WEFT_DEFINITION const ir::NodePtr& RDom::node() const {
  if (axes_.size() == 1) return axes_[0];
  ir::fail(Errc::bad_definition, domain()->where,
           "the RDom made here has " + std::to_string(dimensions()) + " axes, so it cannot stand for one: use " +
               x.name() + ", " + y.name() + " and so on");
}

}  // namespace weft
