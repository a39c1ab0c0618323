// Boundary conditions: Funcs that extend an image beyond its bounds.
#pragma once

#include <weft/lang/func.hpp>

namespace weft {
namespace detail {

enum class Edge : uint8_t { repeat, tile, mirror, mirror_interior };

/// `exterior` is empty, or has a value for each tuple element. Null `bounds` stands for the source's own.
WEFT_API std::shared_ptr<ir::Image> extend(const char* name, const ir::ImagePtr& source,
                                           const std::vector<Range>* bounds, Edge edge,
                                           std::span<const NodePtr> exterior, const Location& where);

/// `bounds` has a min and then an extent for each Range.
WEFT_API std::vector<Range> paired(std::initializer_list<Index> bounds);

template <IsImage I>
Func<typename I::value_type, I::rank> extend(const char* name, const I& image, const std::vector<Range>* bounds,
                                             Edge edge, const Location& where, std::span<const NodePtr> exterior = {}) {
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

// Each takes an Input or a Buffer; or any image, and a min and an extent for each of its first dimensions, in
// braces or not.

/// ... 0 0 | 0 1 2 | 2 2 ...
template <IsImage I>
auto repeat_edge(const I& image, const std::vector<Range>& bounds, ir::Location where = ir::Location::current()) {
  return detail::extend("repeat_edge", image, &bounds, detail::Edge::repeat, where);
}
template <IsImage I, detail::Fits<int32_t>... More>
  requires(sizeof...(More) % 2 == 0)
auto repeat_edge(const I& image, const detail::Index& min, const detail::Index& extent, const More&... more) {
  return repeat_edge(image, detail::paired({min, extent, detail::Index(more, min.where)...}), min.where);
}
template <detail::BoundedImage I>
auto repeat_edge(const I& image, ir::Location where = ir::Location::current()) {
  return detail::extend("repeat_edge", image, nullptr, detail::Edge::repeat, where);
}

/// ... 1 2 | 0 1 2 | 0 1 ...
template <IsImage I>
auto repeat_image(const I& image, const std::vector<Range>& bounds, ir::Location where = ir::Location::current()) {
  return detail::extend("repeat_image", image, &bounds, detail::Edge::tile, where);
}
template <IsImage I, detail::Fits<int32_t>... More>
  requires(sizeof...(More) % 2 == 0)
auto repeat_image(const I& image, const detail::Index& min, const detail::Index& extent, const More&... more) {
  return repeat_image(image, detail::paired({min, extent, detail::Index(more, min.where)...}), min.where);
}
template <detail::BoundedImage I>
auto repeat_image(const I& image, ir::Location where = ir::Location::current()) {
  return detail::extend("repeat_image", image, nullptr, detail::Edge::tile, where);
}

/// ... 1 0 | 0 1 2 | 2 1 ...
template <IsImage I>
auto mirror_image(const I& image, const std::vector<Range>& bounds, ir::Location where = ir::Location::current()) {
  return detail::extend("mirror_image", image, &bounds, detail::Edge::mirror, where);
}
template <IsImage I, detail::Fits<int32_t>... More>
  requires(sizeof...(More) % 2 == 0)
auto mirror_image(const I& image, const detail::Index& min, const detail::Index& extent, const More&... more) {
  return mirror_image(image, detail::paired({min, extent, detail::Index(more, min.where)...}), min.where);
}
template <detail::BoundedImage I>
auto mirror_image(const I& image, ir::Location where = ir::Location::current()) {
  return detail::extend("mirror_image", image, nullptr, detail::Edge::mirror, where);
}

/// ... 2 1 | 0 1 2 | 1 0 ...
template <IsImage I>
auto mirror_interior(const I& image, const std::vector<Range>& bounds, ir::Location where = ir::Location::current()) {
  return detail::extend("mirror_interior", image, &bounds, detail::Edge::mirror_interior, where);
}
template <IsImage I, detail::Fits<int32_t>... More>
  requires(sizeof...(More) % 2 == 0)
auto mirror_interior(const I& image, const detail::Index& min, const detail::Index& extent, const More&... more) {
  return mirror_interior(image, detail::paired({min, extent, detail::Index(more, min.where)...}), min.where);
}
template <detail::BoundedImage I>
auto mirror_interior(const I& image, ir::Location where = ir::Location::current()) {
  return detail::extend("mirror_interior", image, nullptr, detail::Edge::mirror_interior, where);
}

/// ... v v | 0 1 2 | v v ...
template <IsImage I>
auto constant_exterior(const I& image, const typename detail::ValuesOf<typename I::value_type>::type& value,
                       const std::vector<Range>& bounds, ir::Location where = ir::Location::current()) {
  return detail::extend("constant_exterior", image, &bounds, detail::Edge::repeat, where, Tuple(value).nodes());
}
template <IsImage I, detail::Fits<int32_t>... More>
  requires(sizeof...(More) % 2 == 0)
auto constant_exterior(const I& image, const typename detail::ValuesOf<typename I::value_type>::type& value,
                       const detail::Index& min, const detail::Index& extent, const More&... more) {
  return constant_exterior(image, value, detail::paired({min, extent, detail::Index(more, min.where)...}), min.where);
}
template <detail::BoundedImage I>
auto constant_exterior(const I& image, const Expr<typename I::value_type>& value,
                       ir::Location where = ir::Location::current()) {
  return detail::extend("constant_exterior", image, nullptr, detail::Edge::repeat, where, {&value.node(), 1});
}

}  // namespace weft
