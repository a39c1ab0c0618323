// Region inference: the box of each Function that is needed by what runs inside one loop, or inside the root.
//
// Only the root works out where the side of a select can be chosen. Inside a loop, a region covers both sides, and is
// then cut to the root's. So it stays a simple formula, whose extent can be bounded and whose window can slide.
#pragma once

#include "loop/nest/boxes.hpp"
#include "loop/nest/residence.hpp"

namespace weft::ir::loop {

using Residences = std::unordered_map<const Function*, Residence>;

struct Region {
  Box needed;
  /// What each stage runs over. Each covers what later ones touch, so the first covers all the storage that is used.
  std::vector<Box> stages;
  Box reached;  // of an output: what its buffer must cover

  const Box& storage() const { return stages.empty() ? needed : stages[0]; }
};

/// A load of an element of a Function from where it is kept. `element` is one of the Function's own storages.
Expr located(const Residences& residences, const Function& function, const StoragePtr& element,
             std::vector<Expr> coordinates);

/// The regions at one site. Each is worked out on first use, which names its bounds in the block being written.
class Regions {
 public:
  /// Computes a local copy at a point, in storage of its own, for a condition that is tested ahead of its reader.
  using LocalWriter = std::function<void(Regions& regions, Function& local, const std::vector<Expr>& point)>;

  /// The root.
  Regions(Writer& writer, Residences& residences, LocalWriter write_local = {})
      : writer_(writer), residences_(residences), write_local_(std::move(write_local)) {}
  /// Just inside the loop at `position` of the `runs`, or at their innermost point.
  Regions(const Regions& outer, std::span<const StageRun> runs, size_t position);

  bool is_here(const Placement& placement) const;
  bool is_read_inside(const Function& function);

  /// What is computed of a Function here or further in. That is less than its readers need if it slides.
  const Region& computed(const Function& function);
  /// What its readers need, if no window slid.
  const Region& whole(const Function& function);
  /// What may be read here of a Function that is given, or that has been produced around this site.
  const Box& valid(const Function& function) const;
  /// For a local copy, which is needed at just one point.
  const Region& at_point(const Function& function, const std::vector<Expr>& point);

  /// What some of a Function's readers need of it here.
  Box needed_by(const Function& function, std::span<PlannedStage* const> readers, bool with_sliding);

  // In skipping.cpp.
  /// A condition without which nothing that runs here or further in chooses a read of the Function. A production
  /// must be left out unless it holds, since its sources may be. Call it between the statements of this site.
  Expr wanted(const Function& function);
  void note_produced(const Function& function) { produced_.insert(&function); }
  /// Here, or around this site.
  bool is_produced(const Function& function) const;
  /// What `wanted` has given for it, here and around this site.
  Expr was_wanted(const Function& function) const;

 private:
  /// The intervals of a stage's variables, and the condition that it runs.
  using Run = std::pair<ExprMap<Interval>, Expr>;

  const Regions& root() const { return outer_ == nullptr ? *this : outer_->root(); }
  /// Nothing if the stage does not run here or further in.
  std::optional<Run> run_inside(const PlannedStage& stage, bool with_sliding);
  bool has_sources(const Function& local) const;
  Expr wanted_by(PlannedStage& reader, const Function& source, bool may_read_funcs);
  /// At the root, names the `chosen` part of `all` that is read, and has the readers keep to it.
  Box limited(const Function& function, const Box& chosen, const Box& all);
  Box within_limit(const Function& function, Box box) const;
  bool is_inside(const Function& function);
  const StageRun* run_of(const PlannedStage* stage) const;
  Box needed_by_readers(const Function& function, bool with_sliding);
  Region region_from(const Function& function, const Box& needed);
  Box named(const Function& function, Box box, std::optional<size_t> stage = {});
  const Region* enclosing_region(const Function& function) const;

  Writer& writer_;
  Residences& residences_;
  LocalWriter write_local_;  // of the root
  const Regions* outer_ = nullptr;
  std::span<const StageRun> runs_;
  size_t position_ = 0;
  std::unordered_map<const Function*, Region> whole_, computed_;
  std::unordered_map<const Function*, bool> inside_;
  std::unordered_map<const Function*, Box> limits_;  // at the root. An end that is null is no limit
  std::unordered_map<const Function*, Expr> wanted_;
  std::unordered_set<const Function*> produced_;
};

}  // namespace weft::ir::loop
