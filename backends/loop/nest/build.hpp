// The "loops" pass: writes each stage's loop nest, with the Funcs that are placed in each loop inside it.
#pragma once

#include <weft/ir/pipeline.hpp>

#include "loop/plan/options.hpp"

namespace weft::ir::loop {

/// Inlines, infers regions, slides windows, sizes storage, and writes the entry checks and the loop nests.
Module build_loops(const Pipeline& pipeline, const LowerOptions& options);

struct Plan;
/// The same, after make_plan. It takes the Plan's module.
Module build_loops(Plan& plan);

}  // namespace weft::ir::loop
