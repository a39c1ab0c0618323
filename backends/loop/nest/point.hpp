// The statements of one step of a stage: its conditions, the local copies and the branches that it needs, and its
// stores.
#pragma once

#include "loop/nest/regions.hpp"

namespace weft::ir::loop {

/// Rewrites a stage's expressions in terms of the loops around one of its points, and the storage in scope there.
class PointTranslator {
 public:
  /// Computes a local copy at one point. Each is computed just before its first use, under the conditions around that.
  using LocalWriter = std::function<void(Function& local, const std::vector<Expr>& point)>;

  PointTranslator(Writer& writer, const Residences& residences, const Regions& regions, const StageRun& run,
                  LocalWriter write_local);

  /// Tests the predicates that did not bound a loop, and the stops, and stores the values.
  void write_step() { write_under_predicates(stage_.predicates, stage_.clipped.empty()); }
  /// Names the bounds of the ragged axes.
  std::vector<Expr> write_ragged_bounds();

 private:
  Expr translate(const Expr& e);
  Expr translate_load(const Expr& e);
  /// For a whole expression, which may hold a branch that several of its parts use.
  Expr translate_root(const Expr& e);
  std::vector<Expr> coordinates_in(const Function& source, const std::vector<Expr>& indices);
  const std::vector<Expr>& point_of(Function& local);
  void remember(const Expr& e, const Expr& translation);
  /// Forgets afterwards what `write` has computed.
  void scoped(const std::function<void()>& write);

  std::optional<bool> decided(const Expr& condition);
  bool is_branch(const Expr& e);
  Expr write_branch(const Expr& choice, const Expr& is_reached);
  void write_shared(std::span<const Expr> roots);
  ExprSet shared_nodes(std::span<const Expr> roots, std::span<const Expr> nodes);
  Expr where_evaluated(const Guard& guard) const;

  void write_under_predicates(std::span<const Expr> predicates, bool is_inside_box);
  void write_unless_stopped(std::span<const Expr> stops, bool is_inside_box);
  void write_if_inside_box(const std::function<void()>& write);
  void write_cases(std::span<const Case> cases);
  void write_values();

  Writer& writer_;
  const Residences& residences_;
  const Regions& regions_;
  const StageRun& run_;
  const PlannedStage& stage_;
  LocalWriter write_local_;
  bool is_in_step_ = true;
  std::optional<Rewriter> decide_;  // inside one of the stage's cases
  ExprMap<Expr> done_;
  std::vector<Expr> in_order_;  // the keys of done_
  std::vector<std::pair<const Function*, std::vector<Expr>>> local_points_;
};

}  // namespace weft::ir::loop
