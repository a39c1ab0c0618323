// What must be known of a name before the statements are read in order: whether it changes, and how long it lasts.
#pragma once

#include "script/syntax.hpp"

#include <unordered_map>
#include <unordered_set>

namespace weft::ir::script {

struct NameFacts {
  using Lists = std::unordered_map<const Syntax*, std::vector<const Syntax*>>;

  /// The assignments that bring in a name which a later one changes.
  std::unordered_set<const Syntax*> changed;
  /// The assignments that give a name, for good, to an expression of numbers.
  std::unordered_set<const Syntax*> constants;
  /// For an `if`: the names that each arm assigns and that are read after it.
  Lists outliving;
  /// For a statement directly in the pipeline: the scalar arguments that it is the first to assign.
  Lists assigned_arguments;
};

/// Also marks each use of a named constant as a literal, and so the expressions around it.
NameFacts analyze_names(const Source& source, Syntax& file);

}  // namespace weft::ir::script
