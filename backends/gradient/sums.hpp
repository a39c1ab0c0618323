// The Funcs that add up a term over the variables that its indices leave free.
#pragma once

#include "gradient/terms.hpp"

namespace weft::ir::calculus {

struct Sum {
  Es point;    // the Func's Vars
  Es targets;  // for each of those: itself, or where a step scatters to
  std::vector<Coordinate> over;
  Es conditions;
  E value;
  bool runs_along_rows = false;  // the first of `over` is long, and moves along dimension 0 of what it reads
};

/// Its order of additions is fixed, so it gives the same bits on any number of threads.
ImagePtr sum_func(const Frame& frame, const std::string& name, Sum sum);

}  // namespace weft::ir::calculus
