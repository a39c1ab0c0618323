// A module's expressions as straight-line steps, for the evaluator.
#pragma once

#include <weft/loop/stmt.hpp>

namespace weft::ir::script {

/// The distinct nodes that one statement evaluates, operands first. Step i puts its value in register i.
struct Tape {
  struct Step {
    const loop::Node* node = nullptr;
    uint32_t slot = 0;           // of its variable or storage
    uint32_t first_operand = 0;  // in `operands`
  };
  std::vector<Step> steps;
  std::vector<uint32_t> operands;  // registers
  std::vector<uint32_t> results;   // registers, in the order of for_each_expr
};

/// It refers to the module's statements and nodes.
class Tapes {
 public:
  explicit Tapes(const loop::Module& module);

  const Tape& of(const loop::Stmt& stmt) const { return tapes_.at(&stmt); }
  /// Variables are numbered from 0, and so are storages.
  uint32_t slot(const loop::Expr& variable) const { return variables_.at(variable->variable.get()); }
  uint32_t slot(const loop::StoragePtr& storage) const { return storages_.at(storage.get()); }
  size_t variable_count() const { return variables_.size(); }
  size_t storage_count() const { return storages_.size(); }

 private:
  Tape record(const loop::Stmt& stmt) const;

  std::unordered_map<const loop::Stmt*, Tape> tapes_;
  std::unordered_map<const loop::Variable*, uint32_t> variables_;
  std::unordered_map<const loop::Storage*, uint32_t> storages_;
};

}  // namespace weft::ir::script
