// Puts a Study into words. Each function adds the facts on one side of a Func.
#pragma once

#include "explain/arguments.hpp"
#include "explain/report.hpp"
#include "explain/study.hpp"

namespace weft::ir::explain {

/// What the user sees as one Func. One with updates that is not placed has a copy for each read.
struct Subject {
  const Study& study;
  const Census& census;  // of the last module
  std::vector<const loop::Function*> copies;
  std::vector<const Emitted*> statements = {};

  const loop::Function& function() const { return *copies[0]; }
  bool is_local() const { return function().local_to != nullptr; }
};

inline void add_fact(Entry& entry, const loop::PlannedStage& stage, Fact fact) {
  if (stage.number > 0) fact.topic.insert(0, "update(" + std::to_string(stage.number - 1) + ") ");
  entry.facts.push_back(std::move(fact));
}

/// The points that a stage writes in one call.
Count points_of(const Subject& subject, int stage);

/// Where it is computed and stored, and whether it slides and is folded.
void describe_placement(const Subject& subject, Entry& entry);
void describe_windows(const Subject& subject, Entry& entry);

/// Two facts for each kernel, by the Func that it computes.
using KernelFacts = std::unordered_map<const loop::Function*, std::vector<Fact>>;
KernelFacts describe_kernels(const Study& study, const Arguments& arguments);

/// How a stage uses threads and vectors.
void describe_code(const Subject& subject, const loop::PlannedStage& stage, Entry& entry);

}  // namespace weft::ir::explain
