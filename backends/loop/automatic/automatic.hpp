// Writes a schedule for the Funcs that have none, as ordinary directives on a copy of the pipeline.
//
//   algorithm   which Funcs are free to schedule, and what storing each could change (hazards)
//   storing     readers first: inline each Func, or store it (boxes and counting give Bodies, which price both)
//   shapes      producers first: the lanes and the register tile of each stored stage
//   groups      readers first: compute a stored Func in its readers' tiles, or at the root (pricing)
//   directives  says all that
//
// For a GPU, `kernels` and `kernel_directives` take the place of the last two.
//
// Sizes only steer. Nothing that is written can fail at another size.
#pragma once

#include "loop/plan/options.hpp"

namespace weft {
class AnyArgument;
}

namespace weft::ir::loop::automatic {

/// Code that is compiled ahead of time is planned for so many threads.
inline constexpr int threads_ahead_of_time = 8;

/// One argument of a typical call: a Buffer's shape, or a scalar's bits.
struct Example {
  std::vector<weft_dim> dims;
  uint64_t bits = 0;
};

std::vector<Example> examples_of(std::span<const AnyArgument> arguments);

/// Overrules one decision. A schedule with any of them is as legal as one without.
struct Tweak {
  enum class Kind : uint8_t { storing, fusing, lanes, rows, tile };
  Kind kind = Kind::storing;
  uint32_t func = 0, stage = 0, variable = 0;  // by position
  int32_t doublings = 0;                       // of a size; the first two kinds are reversed

  bool operator==(const Tweak&) const = default;
};

struct Request {
  LowerOptions lowering;
  int threads = threads_ahead_of_time;
  std::vector<Example> examples = {};  // one for each argument, or none
  std::vector<Tweak> tweaks = {};
  /// For a GPU that may lack what a plan's kernels turn out to need. It throws if it does.
  std::function<void(const Pipeline&)> try_on_device = {};
};

struct Proposal {
  Pipeline pipeline;
  std::vector<Tweak> alternatives = {};  // the most promising first
  /// Why lowering refused a better plan than this one. For a CPU that is a fault in the planner, unless it refuses all.
  std::string refusal = {};
};

/// Whether it leaves a Func to the planner: `bound`, tracing, and what only says which shape an output has.
bool is_hint(const Directive& directive, const Image& owner, const Pipeline& pipeline);

/// Whether any Func or Input has a directive other than those.
bool has_directives(const Pipeline& pipeline);

/// Call it on a large stack.
Proposal propose(const Pipeline& pipeline, const Request& request);

/// What a backend compiles for a pipeline: itself, unless `schedule` leaves it to the planner.
Pipeline as_compiled(const Pipeline& pipeline, Schedule schedule, const Request& request);

}  // namespace weft::ir::loop::automatic
