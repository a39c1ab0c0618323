// The passes that follow "loops". lower.cpp gives their order.
#pragma once

#include <weft/loop/stmt.hpp>

namespace weft::ir::loop {

/// Turns each folded dimension into a ring, indexed modulo its size.
void fold_storage(Module& module);

/// Turns async productions, and the work around them, into tasks ordered by tokens.
void fork_tasks(Module& module);

/// Splits off a steady state that has no clamps, guards or short vectors, where that pays.
void partition_loops(Module& module);

/// Runs the float sums of two rows side by side, where data gives each row its length.
void interleave_rows(Module& module);

void unroll_loops(Module& module);

/// Starts all storage at 0, gives it constant sizes where it can, and simplifies.
void tidy(Module& module);

// Steps that several passes share.

struct SimplifyOptions {
  bool unroll = false;
  bool fix_sizes = false;
};
void simplify(Module& module, SimplifyOptions options = {});

/// Makes each statement that names one of the allocations name its replacement.
void replace_storages(std::span<Stmt> body, const std::unordered_map<StoragePtr, StoragePtr>& replacements);

/// Whether a statement starts tasks on the thread that runs it, rather than inside a parallel loop or another task.
bool issues_tasks(const Stmt& stmt);

}  // namespace weft::ir::loop
