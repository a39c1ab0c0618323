#include "script/tape.hpp"

namespace weft::ir::script {

Tapes::Tapes(const loop::Module& module) {
  const auto add_variable = [&](const loop::Expr& e) {
    if (variables_.try_emplace(e->variable.get(), variable_count_).second)
      variable_count_ += static_cast<uint32_t>(e->lanes);
  };
  const auto add_storage = [&](const loop::StoragePtr& s) { storages_.try_emplace(s.get(), storages_.size()); };
  for (const loop::Argument& argument : module.arguments) {
    if (argument.variable) add_variable(argument.variable);
    if (argument.storage) add_storage(argument.storage);
  }
  for (const loop::Constant& constant : module.constants) add_storage(constant.storage);
  for_each_stmt(module.body, [&](const loop::Stmt& stmt) {
    tapes_.emplace(&stmt, record(stmt));
    if (const auto* let = stmt.as<loop::Let>()) add_variable(let->variable);
    if (const auto* counted = stmt.as<loop::For>()) add_variable(counted->variable);
    if (const auto* allocate = stmt.as<loop::Allocate>()) add_storage(allocate->storage);
    if (const auto* launch = stmt.as<loop::Launch>()) {
      has_launches_ = true;
      for (const loop::Launch::View& view : launch->views) add_storage(view.flat);
      for (const loop::Launch::Word& word : launch->words) add_variable(word.variable);
    }
  });
  mark_for_block(module.body);
}

bool Tapes::mark_for_block(const loop::Block& block) {
  bool any = false;
  for (const loop::Stmt& stmt : block) {
    const auto* allocation = stmt.as<loop::Allocate>();
    const Memory memory = allocation != nullptr ? allocation->memory : Memory::automatic;
    bool needs_block =
        stmt.as<loop::Barrier>() != nullptr || memory == Memory::gpu_shared || memory == Memory::registers;
    for_each_block(stmt, [&](const loop::Block& inner) { needs_block |= mark_for_block(inner); });
    any |= tapes_.at(&stmt).needs_block = needs_block;
  }
  return any;
}

Tape Tapes::record(const loop::Stmt& stmt) const {
  const std::vector<loop::Expr> roots = roots_of(stmt);
  Tape tape{.lanes = lanes_of(stmt)};
  std::unordered_map<const loop::Node*, uint32_t> registers;
  for_each_node(roots, [&](const loop::Expr& e) {
    registers.emplace(e.get(), tape.steps.size());
    Tape::Step step{e.get(), 0, static_cast<uint32_t>(tape.operands.size())};
    if (e->variable) step.slot = slot(e);
    if (e->storage) step.slot = slot(e->storage);
    tape.steps.push_back(step);
    for (const loop::Expr& operand : e->operands) tape.operands.push_back(registers.at(operand.get()));
  });
  for (const loop::Expr& root : roots) tape.results.push_back(registers.at(root.get()));
  return tape;
}

}  // namespace weft::ir::script
