// What a definition passes back to each thing that it reads.
#pragma once

#include "gradient/chain.hpp"
#include "gradient/ranges.hpp"

namespace weft::ir::calculus {

/// Part of the adjoint of a node.
struct Share {
  E value;
  Es conditions = {};  // without them it is 0, and nothing in it may be evaluated. The outermost is first
  Idleness idleness = Idleness::none;
  bool has_holes = false;  // a select or a predicate may leave out points of the box that is read
};

/// At each point of the frame, the share is added to one element of the adjoint of `source`.
struct Term {
  const void* source = nullptr;  // an Image or a Param's Variable. Null for a read of the Func being defined
  size_t element = 0;
  Es indices;
  Frame frame;
  Share share;

  Region region() const { return region_of(frame, indices, share.conditions); }
};
using Terms = std::vector<Term>;

/// The adjoint of an image. Wherever `region.when` holds, it is defined at every point, and is 0 outside the box.
struct Adjoint {
  std::vector<NewImage> elements;  // null for one that is 0
  Region region;
  Idleness idleness = Idleness::none;
};

struct Context {
  Rules rules;
  /// The Funcs that are 0, and read no forward value, wherever a pure variable that indexes them is outside its range.
  std::unordered_set<ImagePtr> total;
};

/// A coordinate in terms of others.
struct Solved {
  Coordinate coordinate;
  E solution;
  bool needs_guard = true;
};

/// Whether the expressions could read outside a region, or be other than 0, with the coordinate outside its range.
bool needs_guard(const Context& context, const Coordinate& coordinate, std::span<const E> expressions);

/// Puts in the solutions, clamped to their ranges.
Es at_solutions(std::span<const E> expressions, std::span<const Solved> solved);
E is_outside(std::span<const Solved> solved);
/// The value at the solutions, or 0 if one is outside its range.
E guarded(const E& value, std::span<const Solved> solved);

struct Sweep {
  std::vector<std::pair<E, Share>> seeds;
  /// Reads that give the values of some roots, which then need not be computed again.
  Replacements results = {};
  /// An adjoint that several reads share gets a Func, so that the taps of a stencil do not each compute it.
  bool may_add_funcs = true;
};

/// Carries the seeds' shares back to the reads and Params beneath them.
Terms sweep_back(Context& context, const Frame& frame, const Sweep& sweep);

}  // namespace weft::ir::calculus
