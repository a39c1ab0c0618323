// What lowering tells a Listener.
#pragma once

#include "loop/plan/function.hpp"
#include "loop/support/listener.hpp"

namespace weft::ir::loop {

/// The definition of `source` takes the place of a read that `stage` has not made before.
struct WEFT_API InlineNote {
  const PlannedStage& stage;
  const Function& source;
  const Expr& read;
};

/// What became of the window of one production.
struct WEFT_API WindowNote {
  enum class Slide : uint8_t {
    slides,
    still,      // no loop moves it
    updated,    // an update is not pure in it
    entangled,  // its loop also moves another dimension, or is outside one that overwrites
    disjoint,   // consecutive windows do not overlap
  };
  enum class Fold : uint8_t {
    folds,
    still,
    reused,      // another dimension reuses values across its loop
    aligned,     // by align_storage
    unbounded,   // its extent has no small constant bound
    viewed,      // an extern stage needs it in one piece
    passed_over  // another dimension is folded
  };
  struct Dimension {
    Slide slide = Slide::still;
    Fold fold = Fold::passed_over;
    std::string loop;  // the innermost that moves it
  };

  const Function* function = nullptr;
  std::vector<Dimension> dimensions;
  bool depends_on_data = false;
  /// Reuse across some outer loops was given up.
  bool is_cut_short = false;
  /// The loops that do not move the window, so that it is computed in their first iteration only.
  std::vector<std::string> skipped_loops = {};
};

}  // namespace weft::ir::loop
