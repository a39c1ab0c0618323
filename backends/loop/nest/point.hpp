// The statements that touch elements: a stage's stores, an extern stage's call, and prefetches.
#pragma once

#include "loop/nest/regions.hpp"

namespace weft::ir::loop {

/// Rewrites a stage's expressions in terms of the loops around one of its points, and the storage in scope there.
class PointTranslator {
 public:
  PointTranslator(Writer& writer, const Residences& residences, const Regions& regions, const StageRun& run);

  /// Computes a local copy at one point.
  using LocalWriter = std::function<void(Function& local, const std::vector<Expr>& point)>;

  /// Tests the predicates that did not bound a loop, and stores the values. Each local copy is computed just before
  /// its first use, so that the predicates before that guard it.
  void write(const LocalWriter& write_local) { write_under_predicates(stage_.predicates, write_local); }

 private:
  Expr translate(const Expr& e);
  std::vector<Expr> coordinates_in(const Function& source, const std::vector<Expr>& indices);
  void write_locals(const std::vector<Function*>& sources, const LocalWriter& write_local);
  void write_under_predicates(std::span<const Expr> predicates, const LocalWriter& write_local);
  void write_cases(std::span<const Case> cases, const LocalWriter& write_local);
  void write_case(const Case& chosen, const LocalWriter& write_local);
  void write_with_choices(const LocalWriter& write_local);
  void write_choice(const Choice& choice);
  void write_values();

  Writer& writer_;
  const Residences& residences_;
  const Regions& regions_;
  const StageRun& run_;
  const PlannedStage& stage_;
  std::unordered_map<const Function*, std::vector<Expr>> local_points_;
  std::optional<Rewriter> decide_;  // inside one of the stage's cases
  ExprMap<Expr> done_;
};

void write_extern_call(Writer& writer, const Residences& residences, const Regions& regions, const PlannedStage& stage,
                       const Box& box);

/// Fetches what a later iteration will read. `regions` is that of the loop that the request names.
void write_prefetch(Writer& writer, const Residences& residences, Regions& regions, const StageRun& run,
                    const PrefetchRequest& request);

}  // namespace weft::ir::loop
