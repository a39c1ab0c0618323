// Copies the recorded algorithm into a Plan. Nothing that the user holds is changed or kept.
#pragma once

#include "loop/plan/function.hpp"

#include <map>

namespace weft::ir::loop {

class Importer {
 public:
  /// Imports the arguments, the requirements and every definition that the outputs reach, but no schedule.
  Importer(Plan& plan, const Pipeline& pipeline);

  Plan& plan() const { return plan_; }
  /// Each Function made from a recorded Image, with that Image, producers first.
  const std::vector<std::pair<Function*, const Image*>>& imported() const { return imported_; }

  /// A Function with the placeholder's name and identity, and no definition yet.
  Function& declare(const Image& placeholder, const std::vector<Type>& types, size_t rank);
  /// Gives `function` the definitions of `image`, each with its default loops.
  void define(Function& function, const Image& image);
  /// The variable that stands for a Var.
  Expr coordinate(const VariablePtr& variable);
  /// A value that is the same at every point, such as a split factor: an index, or a boolean.
  Expr uniform(const NodePtr& node, const std::string& role, Location where);

 private:
  Function& function_of(const Image& image);
  Function& constant_function(const Image& image);
  void declare_arguments(const Pipeline& pipeline);
  void define_stage(Function& function, const Definition& definition);
  void define_extern_stage(Function& function, const Image& image);
  std::vector<ReductionAxis> axes_of(const Domain& domain, const Function* self);
  const Expr& variable_of(const VariablePtr& axis, const Domain& domain) const;
  Expr expression(const NodePtr& node, const Function* self);
  Expr convert(const ir::Node& node, const Function* self);
  Expr index_expression(const NodePtr& node, const Function* self);
  Expr shape_field(const ir::Node& node);

  Plan& plan_;
  std::vector<std::pair<Function*, const Image*>> imported_;
  std::unordered_map<uint64_t, Function*> functions_;
  std::unordered_set<uint64_t> defined_;
  std::map<std::vector<int64_t>, Function*> constants_;
  std::unordered_map<const ir::Variable*, Expr> variables_;
  std::unordered_map<const Domain*, std::vector<ReductionAxis>> domains_;
  std::map<std::pair<const ir::Node*, const Function*>, Expr> converted_;
  std::map<std::string, ForeignPtr> foreign_;
  uint32_t depth_ = 0;
};

/// The unscheduled loops of a stage: the reduction innermost, then the pure dimensions. `labels` is per dimension.
LoopSchedule default_loops(const PlannedStage& stage, const std::vector<VariablePtr>& labels);

/// Gives `function` the pure definition `function(labels...) = values(coordinates)`.
void define_pure(Plan& plan, Function& function, std::vector<VariablePtr> labels,
                 const std::function<std::vector<Expr>(const std::vector<Expr>&)>& values);

}  // namespace weft::ir::loop
