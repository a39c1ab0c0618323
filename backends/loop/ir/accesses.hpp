// Which storage a statement touches, and where.
#pragma once

#include <weft/loop/stmt.hpp>

namespace weft::ir::loop {

struct Access {
  StoragePtr storage;
  bool is_written = false;
};

/// Each output or allocation that a statement, or one inside it, touches or names, once, in order of first use.
std::vector<Access> accesses_of(const Stmt& stmt);

/// Lets `change` edit the storage and the indices of each access that a statement makes itself, not in its blocks.
void change_accesses(Stmt& stmt, const std::function<void(StoragePtr&, std::vector<Expr>&)>& change);

}  // namespace weft::ir::loop
