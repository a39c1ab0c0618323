// Arithmetic on boxes, and the memory behind them.
#pragma once

#include <weft/detail/ranks.hpp>

namespace weft::detail::ranks {

/// It is a double since a box of coordinates may hold more points than an integer does.
double volume(const Box& box);
inline bool is_empty(const Box& box) { return volume(box) == 0; }
Box intersection(Box a, const Box& b);
/// Any box contains an empty one.
bool contains(const Box& outer, const Box& inner);
/// The least box that contains both.
Box hull(Box a, const Box& b);
/// Disjoint boxes that cover what `box` has and `hole` does not.
std::vector<Box> without(Box box, const Box& hole);
/// The part of `to` that lies where `part` does in `from`.
Box moved(Box part, const Box& from, const Box& to);
Box emptied(Box box);

/// One of `count` spans that tile `whole`, and whose extents differ by at most 1.
Span share_of(Span whole, int number, int count);

Box box_of(Dims dims);
/// Strides are dense, with the last dimension innermost if `is_interleaved`.
std::vector<weft_dim> dense_dims(const Box& box, bool is_interleaved = false);
inline std::string text_of(const Box& box) { return describe(dense_dims(box)); }

View cropped(View view, const Box& box);
/// The two have the same extents, and do not overlap.
void copy(const View& from, const View& to);
/// Whether the addresses from the first to the last element of each meet.
bool may_overlap(const View& a, const View& b);

}  // namespace weft::detail::ranks
