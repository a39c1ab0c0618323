// Region inference: the box of each Function that is needed by what runs inside one loop, or inside the root.
#pragma once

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

/// The box that a stage touches of one Function, while its variables run over `variables`, provided `when`.
Box footprint_box(Plan& plan, const PlannedStage& stage, const Footprint& footprint, ExprMap<Interval> variables,
                  const Expr& when);

/// The regions at one site. Each is worked out on first use, which names its bounds in the block being written.
class Regions {
 public:
  /// The root.
  Regions(Writer& writer, Residences& residences) : writer_(writer), residences_(residences) {}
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

 private:
  bool is_inside(const Function& function);
  const StageRun* run_of(const PlannedStage* stage) const;
  Box needed_by_readers(const Function& function, bool with_sliding);
  Region region_from(const Function& function, const Box& needed);
  Box united(const std::vector<Box>& boxes);
  Box named(const Function& function, Box box, std::optional<size_t> stage = {});
  const Region* enclosing_region(const Function& function) const;

  Writer& writer_;
  Residences& residences_;
  const Regions* outer_ = nullptr;
  std::span<const StageRun> runs_;
  size_t position_ = 0;
  std::unordered_map<const Function*, Region> whole_, computed_;
  std::unordered_map<const Function*, bool> inside_;
};

}  // namespace weft::ir::loop
