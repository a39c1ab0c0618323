// Adds directives to a copy of a pipeline. Logs belong to Funcs, which the user and other pipelines share.
#pragma once

#include <weft/ir/pipeline.hpp>

#include <unordered_map>

namespace weft::ir::loop::automatic {

struct Additions {
  std::vector<Directive> directives;
  std::string reason;
};
/// By the id of a Func or an Input.
using Overlay = std::unordered_map<uint64_t, Additions>;

/// The copies keep their ids, so every directive names the same Funcs as before. Inputs and constants are shared.
Pipeline with_overlay(Pipeline pipeline, const Overlay& overlay);

}  // namespace weft::ir::loop::automatic
