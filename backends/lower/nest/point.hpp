// The statements that touch elements: a stage's stores, an extern stage's call, and prefetches.
#pragma once

#include "lower/nest/regions.hpp"

namespace weft::ir::loop {

/// Rewrites a stage's expressions in terms of the loops around one of its points, and the storage in scope there.
class PointTranslator {
 public:
  PointTranslator(Writer& writer, const Residences& residences, const Regions& regions, const StageRun& run);

  /// The point at which a local copy must be computed. Later loads from it go to that point.
  std::vector<Expr> point_of(const Function& local);
  /// Tests the predicates that did not bound a loop, and stores the values.
  void write_stores();

 private:
  Expr translate(const Expr& e);
  std::vector<Expr> coordinates_in(const Function& source, const std::vector<Expr>& indices);
  void write_under_predicates(std::span<const Expr> predicates);
  void write_values();

  Writer& writer_;
  const Residences& residences_;
  const Regions& regions_;
  const StageRun& run_;
  const Stage& stage_;
  std::unordered_map<const Function*, std::vector<Expr>> local_points_;
  ExprMap<Expr> done_;
};

void write_extern_call(Writer& writer, const Residences& residences, const Regions& regions, const Stage& stage,
                       const Box& box);

/// Fetches what a later iteration will read, if the request is for the loop that `regions` is in.
void write_prefetch(Writer& writer, const Residences& residences, Regions& regions, const StageRun& run,
                    const PrefetchRequest& request);

}  // namespace weft::ir::loop
