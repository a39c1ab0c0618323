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
  std::vector<Step> steps = {};
  std::vector<uint32_t> operands = {};  // registers
  std::vector<uint32_t> results = {};   // registers, in the order of for_each_expr
  int lanes = 1;
  /// It is, or holds, a barrier or an allocation that the threads of a block would share.
  bool needs_block = false;
};

/// It refers to the module's statements and nodes.
class Tapes {
 public:
  explicit Tapes(const loop::Module& module);

  const Tape& of(const loop::Stmt& stmt) const { return tapes_.at(&stmt); }
  /// Storages are numbered from 0, and so are the lanes of the variables.
  uint32_t slot(const loop::Expr& variable) const { return variables_.at(variable->variable.get()); }
  uint32_t slot(const loop::StoragePtr& storage) const { return storages_.at(storage.get()); }
  size_t variable_count() const { return variable_count_; }
  bool has_launches() const { return has_launches_; }
  size_t storage_count() const { return storages_.size(); }

 private:
  bool mark_for_block(const loop::Block& block);
  Tape record(const loop::Stmt& stmt) const;

  std::unordered_map<const loop::Stmt*, Tape> tapes_;
  std::unordered_map<const loop::Variable*, uint32_t> variables_;
  std::unordered_map<const loop::Storage*, uint32_t> storages_;
  uint32_t variable_count_ = 0;
  bool has_launches_ = false;
};

}  // namespace weft::ir::script
