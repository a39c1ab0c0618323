// One definition of a Func, in a form that can be taken apart and put together again.
#pragma once

#include "gradient/algebra.hpp"

namespace weft::ir::calculus {

using NewImage = std::shared_ptr<Image>;

struct StepAxis {
  E variable;  // a Var, until the Step is added to a Func
  E min, extent;
};

/// As a Definition. Reads of the Func itself are load_self.
struct Step {
  Es indices, values;
  std::vector<StepAxis> axes = {};  // innermost first
  Es predicates = {}, stops = {};
  Location where = {};

  /// The Var that a dimension is indexed by, or null.
  E pure(size_t dimension) const;
  Es pure_variables() const;
  Es bounds() const;
  Es expressions() const;
  void rewrite(const std::function<E(const E& now, const E& before)>& rule);
  /// Counts the steps of one point from 0.
  E ordinal() const;
};

/// With Vars of its own, unless it is to keep those of the Func.
Step step_of(const Definition& definition, bool keeps_vars = false);
void add_step(Image& func, Step step);

/// A Func that has no definition yet, with the place and the float mode of `origin`.
NewImage new_func(const Image& origin, const std::string& name, std::span<const Type> types, size_t rank);
/// One that is `values` at `point`, which is made of Vars.
NewImage new_func(const Image& origin, const std::string& name, const Es& point, const Es& values);

Es point_of(const Image& image);
/// New Vars with the names of the old.
Es renamed(const Es& variables);
Es elements_of(const ImagePtr& image, const Es& indices);

/// The Funcs that `root` depends on, and the Inputs and constants, producers first.
std::vector<ImagePtr> images_under(const ImagePtr& root);

/// A schedule was written for the pipeline that it is part of. So this copies the Funcs that have one, and their
/// readers, without it. A copy stands for its original in the map. The originals can have no more updates.
ImagePtr without_schedules(const ImagePtr& root, std::unordered_map<ImagePtr, ImagePtr>& copies);

}  // namespace weft::ir::calculus
