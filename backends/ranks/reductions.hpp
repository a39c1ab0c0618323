// Cuts a reduction in two, as rfactor does. Each rank reduces its share of the domain, and all get all those parts:
//
//   f(i) += g(r), over r    ->    part(i) = 0;  part(i) += g(r), over r in share     on each rank
//                                 f(i) += parts(i, p), over the ranks p              wherever f is needed
#pragma once

#include "ranks/sweeps.hpp"

namespace weft::detail::ranks {

/// Why the ranks cannot combine an update and still get its value. Empty if they can.
std::string obstacle_to_combining(const Sweep& sweep);

struct Parts {
  /// It has the id of the Func, so that what is placed in the update's loops stays there.
  std::shared_ptr<Image> own;
  /// An Input with no elements to read, whose shape is this rank's share of the domain.
  ImagePtr share;
  /// An Input for each tuple element of `own`, with one more dimension for the rank.
  std::vector<ImagePtr> of_all;
};

/// Makes `func`, a copy of the sweep's, read the parts in place of that update.
Parts split_update(Image& func, const Sweep& sweep);

}  // namespace weft::detail::ranks
