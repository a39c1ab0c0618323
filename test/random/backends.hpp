// The executables that each mode tests.
#pragma once

#include <weft/backend.hpp>

#include "check.hpp"

namespace weft::random {

struct Subject {
  std::string label;
  std::shared_ptr<const Executable> executable;
};

/// What `subjects` throws when a module does not survive printing and parsing.
struct RoundTripFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The default options, but that some seeds have strict floats or a lower target.
Options options_for(Mode mode, uint64_t seed);

/// Whether the schedule asks for floats to be combined in another order, so that there is no one right answer.
bool regroups_floats(const ir::Pipeline& pipeline, const Options& options);

/// The first is the most trusted: it sizes the inputs, and in Mode::aot it is the reference.
std::vector<Subject> subjects(const ir::Pipeline& pipeline, Mode mode, uint64_t seed);

/// What the planner's schedule must match in the calls that it takes: the pipeline as written, lowered and evaluated.
std::shared_ptr<const Executable> as_written(const ir::Pipeline& pipeline, uint64_t seed);

/// The planner's schedule. Some seeds give it the call as a hint, and some overrule it as `tune` does. Throws
/// std::logic_error if it had to fall back on a simpler plan.
Subject planned(const ir::Pipeline& pipeline, Mode mode, const Call& call);

/// The algorithm on Cpu, with scalar loops, and with each stored Func at the root.
std::shared_ptr<const Executable> unscheduled(const ir::Pipeline& pipeline, const Options& options);

}  // namespace weft::random
