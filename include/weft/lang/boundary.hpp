// Boundary conditions: Funcs that extend an image beyond its bounds.
//
// Each is plain arithmetic on coordinates that reduces to `x` inside the bounds, and stays provably inside them.
#pragma once

#include <weft/lang/func.hpp>

namespace weft {
namespace detail {

enum class Edge : uint8_t { repeat, tile, mirror, mirror_interior };

/// One bounded dimension.
class Span {
 public:
  explicit Span(const Range& range)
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
    return ir::clamped(ir::choose(excludes(x), wrapped, x), low_, high_);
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

/// `exterior` is empty, or has a value for each tuple element.
inline std::shared_ptr<ir::Image> extend(const char* name, const ir::ImagePtr& source, std::span<const Range> bounds,
                                         Edge edge, std::span<const NodePtr> exterior, const Location& where) {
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
    const Span span(bounds[d]);
    inside[d] = span.source_of(point[d], edge);
    is_outside = is_outside ? ir::apply(Op::bit_or, is_outside, span.excludes(point[d])) : span.excludes(point[d]);
  }
  std::vector<NodePtr> values(source->types.size());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = ir::load(source, inside, i, where);
    if (is_outside && !exterior.empty()) values[i] = ir::choose(is_outside, exterior[i], values[i]);
  }
  ir::define(*func, point, values, where);
  return func;
}

template <IsImage I>
Func<typename I::value_type, I::rank> extend(const char* name, const I& image, std::span<const Range> bounds, Edge edge,
                                             const Location& where, std::span<const NodePtr> exterior = {}) {
  return {FromNode{}, extend(name, image_of(image, where), bounds, edge, exterior, where)};
}

template <class T>
struct ValuesOf {
  using type = Expr<T>;
};
template <class... T>
struct ValuesOf<std::tuple<T...>> {
  using type = Tuple<T...>;
};

}  // namespace detail

// Each takes an Input or a Buffer; or any image, and a {min, extent} for each of its first dimensions.

/// ... 0 0 | 0 1 2 | 2 2 ...
template <IsImage I>
auto repeat_edge(const I& image, const std::vector<Range>& bounds, ir::Location where = ir::Location::current()) {
  return detail::extend("repeat_edge", image, bounds, detail::Edge::repeat, where);
}
template <detail::BoundedImage I>
auto repeat_edge(const I& image, ir::Location where = ir::Location::current()) {
  return repeat_edge(image, detail::ranges_of(image, where), where);
}

/// ... 1 2 | 0 1 2 | 0 1 ...
template <IsImage I>
auto repeat_image(const I& image, const std::vector<Range>& bounds, ir::Location where = ir::Location::current()) {
  return detail::extend("repeat_image", image, bounds, detail::Edge::tile, where);
}
template <detail::BoundedImage I>
auto repeat_image(const I& image, ir::Location where = ir::Location::current()) {
  return repeat_image(image, detail::ranges_of(image, where), where);
}

/// ... 1 0 | 0 1 2 | 2 1 ...
template <IsImage I>
auto mirror_image(const I& image, const std::vector<Range>& bounds, ir::Location where = ir::Location::current()) {
  return detail::extend("mirror_image", image, bounds, detail::Edge::mirror, where);
}
template <detail::BoundedImage I>
auto mirror_image(const I& image, ir::Location where = ir::Location::current()) {
  return mirror_image(image, detail::ranges_of(image, where), where);
}

/// ... 2 1 | 0 1 2 | 1 0 ...
template <IsImage I>
auto mirror_interior(const I& image, const std::vector<Range>& bounds, ir::Location where = ir::Location::current()) {
  return detail::extend("mirror_interior", image, bounds, detail::Edge::mirror_interior, where);
}
template <detail::BoundedImage I>
auto mirror_interior(const I& image, ir::Location where = ir::Location::current()) {
  return mirror_interior(image, detail::ranges_of(image, where), where);
}

/// ... v v | 0 1 2 | v v ...
template <IsImage I>
auto constant_exterior(const I& image, const typename detail::ValuesOf<typename I::value_type>::type& value,
                       const std::vector<Range>& bounds, ir::Location where = ir::Location::current()) {
  return detail::extend("constant_exterior", image, bounds, detail::Edge::repeat, where, Tuple(value).nodes(where));
}
template <detail::BoundedImage I>
auto constant_exterior(const I& image, const Expr<typename I::value_type>& value,
                       ir::Location where = ir::Location::current()) {
  return constant_exterior(image, value, detail::ranges_of(image, where), where);
}

}  // namespace weft
