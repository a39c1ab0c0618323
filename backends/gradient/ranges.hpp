// The boxes that a pipeline reads, as expressions of its arguments. An adjoint is 0 outside its Func's box, and forward
// values are read only inside it, so a box that is too large would ask too much of an Input.
#pragma once

#include "gradient/step.hpp"

namespace weft::ir::calculus {

/// Both ends are included. One that is null is unknown.
struct Interval {
  E lo, hi;

  bool is_bounded() const { return lo && hi; }
  E extent() const { return hi - lo + 1; }
  E excludes(const E& value) const { return either(less(value, lo), less(hi, value)); }
  bool operator==(const Interval&) const = default;
};

struct Region {
  std::vector<Interval> box;
  Es when = {};  // conditions on the arguments. Unless all hold it is empty, and its box means nothing

  bool is_bounded() const { return std::ranges::all_of(box, &Interval::is_bounded); }
};

Region united(const Region& a, const Region& b);

/// A variable that a definition runs over.
struct Coordinate {
  enum class Kind : uint8_t {
    pure,    // adjoints have it as a dimension, and are 0 outside its range
    axis,    // of a domain
    ragged,  // an axis whose range comes from data, and may use the pure ones
  };
  E variable;
  Interval range;
  Kind kind = Kind::pure;

  bool operator==(const Coordinate&) const = default;
};

/// Where a definition runs.
struct Frame {
  std::vector<Coordinate> coordinates;
  Es when;
  ImagePtr owner;
  Location where;

  bool is_ragged() const { return std::ranges::count(coordinates, Coordinate::Kind::ragged, &Coordinate::kind) != 0; }
};

/// That of a pure definition, over a region.
Frame frame_over(const Es& point, const Region& region, const ImagePtr& owner);

/// That of a step, whose pure Vars run over a region. A ragged axis that no data decides gets its widest range, and
/// adds to `conditions`.
Frame frame_of(const Step& step, const Region& region, const ImagePtr& owner, Es& conditions);

/// What the indices cover in a frame, where the conditions hold.
Region region_of(const Frame& frame, const Es& indices, const Es& conditions = {});

/// The condition that an interval is not empty, spelled the same way wherever it comes from.
E is_not_empty(const Interval& interval);
void add_condition(Es& conditions, const E& condition);

}  // namespace weft::ir::calculus
