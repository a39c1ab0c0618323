// Which storage a statement touches, and where.
#pragma once

#include <weft/loop/stmt.hpp>

namespace weft::ir::loop {

struct Access {
  StoragePtr storage;
  bool is_written = false;
};

/// Those that a statement makes itself, other than by loading. A launch's are to the sources of its views.
void for_each_named_access(const Stmt& stmt, const std::function<void(const Access&)>& visit);

/// The storages that something touches, inputs and constants too, in order of first use.
class Uses {
 public:
  /// Leaves out the statement's blocks.
  Uses& add_own(const Stmt& stmt);
  /// Leaves out what the statement allocates, and its flat views.
  Uses& add_all(const Stmt& stmt);
  void add(const Access& access);

  const Access* find(const StoragePtr& storage) const;
  auto begin() const { return accesses_.begin(); }
  auto end() const { return accesses_.end(); }

 private:
  std::vector<Access> accesses_;
  std::unordered_map<const Storage*, size_t> places_;
};

/// Whether a statement at any depth stores to the storage, or updates it.
bool writes_to(const Block& block, const StoragePtr& storage);

/// Each output or allocation that a statement, or one inside it, touches or names, once, in order of first use.
std::vector<Access> accesses_of(const Stmt& stmt);

/// Lets `change` edit the storage and the indices of each access that a statement makes itself, not in its blocks.
void change_accesses(Stmt& stmt, const std::function<void(StoragePtr&, std::vector<Expr>&)>& change);

}  // namespace weft::ir::loop
