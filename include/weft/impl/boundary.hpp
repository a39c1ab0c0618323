// Boundary conditions, as arithmetic on coordinates that is just `x` inside the bounds and provably stays inside them.
#pragma once

#include <weft/impl/linkage.hpp>
#include <weft/impl/values.hpp>
#include <weft/lang/boundary.hpp>

namespace weft::detail {

inline NodePtr choose_at_edge(const NodePtr& is_outside, const NodePtr& outside, const NodePtr& inside) {
  const auto choice = ir::copy_node(*ir::choose(is_outside, outside, inside));
  choice->bits = ir::covers_both_sides;
  return choice;
}

/// One bounded dimension.
class BoundedAxis {
 public:
  explicit BoundedAxis(const Range& range)
      : low_(range.min.node()),
        extent_(range.extent.node()),
        high_(ir::apply(Op::sub, ir::apply(Op::add, low_, extent_), 1)) {}

  NodePtr excludes(const NodePtr& x) const {
    return ir::apply(Op::bit_or, ir::compare(Op::lt, x, low_), ir::compare(Op::lt, high_, x));
  }

  /// The coordinate inside that stands for `x`.
  NodePtr source_of(const NodePtr& x, Edge edge) const {
    if (edge == Edge::repeat) return ir::clamped(x, low_, high_);
    const NodePtr wrapped = ir::apply(Op::add, wrap_offset(ir::apply(Op::sub, x, low_), edge), low_);
    return ir::clamped(choose_at_edge(excludes(x), wrapped, x), low_, high_);
  }

 private:
  NodePtr wrap_offset(const NodePtr& offset, Edge edge) const {
    if (edge == Edge::tile) return ir::apply(Op::mod, offset, extent_);
    // Out and back again, where mirror_interior visits each end once.
    const NodePtr period = ir::apply(Op::mul, edge == Edge::mirror ? extent_ : ir::apply(Op::sub, extent_, 1), 2);
    const NodePtr phase = ir::apply(Op::mod, offset, period);
    const NodePtr back = ir::apply(Op::sub, edge == Edge::mirror ? ir::apply(Op::sub, period, 1) : period, phase);
    return ir::apply(Op::min, phase, back);
  }

  NodePtr low_, extent_, high_;
};

WEFT_DEFINITION std::vector<Range> paired(std::initializer_list<Index> bounds) {
  std::vector<Range> ranges;
  for (const Index* min = bounds.begin(); min != bounds.end(); min += 2) ranges.emplace_back(min[0], min[1]);
  return ranges;
}

WEFT_DEFINITION std::shared_ptr<ir::Image> extend(const char* name, const ir::ImagePtr& source,
                                                  const std::vector<Range>* given, Edge edge,
                                                  std::span<const NodePtr> exterior, const Location& where) {
  const std::vector<Range> bounds = given != nullptr ? *given : ranges_of(source, where);
  if (std::ssize(bounds) > source->rank) {
    ir::fail(Errc::bad_definition, where,
             std::string(name) + " has more bounds than " + source->name + " has dimensions");
  }
  auto func = ir::make_image(ir::Image::Kind::func, source->name + "_" + name, source->types, source->rank, where);
  const std::vector<NodePtr> point =
      ir::read_all(source->variables.empty() ? ir::fresh_dimensions(source->rank, where) : source->variables);
  std::vector<NodePtr> inside = point;
  NodePtr is_outside;
  for (size_t d = 0; d < bounds.size(); ++d) {
    if (!bounds[d].min.defined() || !bounds[d].extent.defined()) continue;
    const BoundedAxis axis(bounds[d]);
    inside[d] = axis.source_of(point[d], edge);
    is_outside = is_outside ? ir::apply(Op::bit_or, is_outside, axis.excludes(point[d])) : axis.excludes(point[d]);
  }
  std::vector<NodePtr> values(source->types.size());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = ir::load(source, inside, i, where);
    if (is_outside && !exterior.empty()) values[i] = choose_at_edge(is_outside, checked(exterior[i], where), values[i]);
  }
  ir::define(*func, point, values, where);
  return func;
}

}  // namespace weft::detail
