// Where a Function's elements are kept while its loops are being written, and the Allocate that keeps them there.
#pragma once

#include "loop/nest/stage_run.hpp"

namespace weft::ir::loop {

struct Residence {
  std::vector<StoragePtr> storages;  // a ring has one more dimension than its Func
  Box allocated;                     // the region at the level of the allocation
  size_t hoist_depth = 0;            // how many enclosures are around the allocation
  size_t store_depth = 0;

  // Of storage that is hoisted, and so holds a different region in each iteration.
  std::vector<Expr> origin;
  std::vector<std::optional<int64_t>> largest_extents;
  Expr slot;

  std::optional<std::vector<int64_t>> folds;  // per dimension, 0 for none; empty until a production has had its say
  std::optional<int> run_ahead;

  /// The indices into `storages` for coordinates of the Func.
  std::vector<Expr> address(std::vector<Expr> coordinates) const;
  /// Keeps only the folds and the run-ahead that this production allows too.
  void allow(const std::vector<int64_t>& production_folds, int production_run_ahead);
};

/// Called where a Function is allocated.
Residence settle(const Writer& writer, const Function& function, const Box& region);

/// Called where a Function is stored, which is at or inside its allocation.
void begin_storage(Writer& writer, const Function& function, const Box& region, Residence& residence);

/// Refuses storage that the iterations of a loop inside `depth` would share while they run at once.
void check_not_shared(const Writer& writer, const Function& function, size_t depth, const Directive* directive);

/// Called where the Function is allocated, once all its productions are written. One per tuple element.
std::vector<Allocate> allocations(Plan& plan, const Function& function, const Residence& residence);

/// Puts each allocation just before the first statement from `first` on that uses it, and frees it after the last.
void insert_allocations(Block& block, size_t first, std::vector<Stmt> allocations);

}  // namespace weft::ir::loop
