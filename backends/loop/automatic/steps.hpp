// The steps of planning. automatic.cpp lists them in order.
#pragma once

#include "loop/automatic/algorithm.hpp"

namespace weft::ir::loop::automatic {

/// Inlines the Funcs that give indices, where storing them could widen a region.
void pin_feeders(Algorithm& algorithm);

/// Sets each Part's `hazards`.
void find_hazards(Algorithm& algorithm);

/// Given all its uses.
Reluctance reluctance_to_store(Algorithm& algorithm, const Part& part);
bool moves_with_output(const Body& body, const Motion& index);

/// Gives the outputs their boxes, and all arguments their strides.
void size_arguments(Algorithm& algorithm);
void size_from_uses(Algorithm& algorithm, Part& part);

/// One for each stage, as if it were stored.
void add_bodies(Algorithm& algorithm, Part& part);
/// Adds the Func's definitions to the Body that reads it.
void count_as_inlined(Algorithm& algorithm, Part& part, const Use& use);

/// Gives each stored Part its box and its Bodies.
void choose_storage(Algorithm& algorithm);

/// Gives each Body of a free Part its Shape.
void choose_shapes(Algorithm& algorithm);
void choose_shape(Algorithm& algorithm, Body& body);

/// Gives each root's Bodies their Tiling, and each other stored Part its host.
void choose_groups(Algorithm& algorithm);

/// A copy of the Funcs, with directives for the free ones.
Pipeline with_directives(const Pipeline& pipeline, const Algorithm& algorithm);

}  // namespace weft::ir::loop::automatic
