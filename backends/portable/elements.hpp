// The statements and the expression that touch elements.
#pragma once

#include "portable/stores.hpp"

namespace weft::ir::portable {

class Elements {
 public:
  Elements(Kernel& kernel, const Arrays& arrays) : kernel_(kernel), arrays_(arrays), stores_(kernel) {}

  Value load(const Expr& e);
  void store(const Store& store);
  void accumulate(const Accumulate& update);
  void prefetch(const loop::Prefetch& prefetch);

  /// Makes the stores that wait, if a statement could tell that they have not been made.
  void flush_before(const Stmt& stmt);
  void flush() { stores_.flush(); }

 private:
  Access checked(const StoragePtr& storage, const std::vector<Expr>& indices, const char* verb);
  Value to_memory(const Expr& e);
  Expr from_memory(const Value& value, Type type);
  void accumulate_one(const Accumulate& update, const std::string& element, const std::string& contribution);
  Expr contribution_of_all(const Accumulate& update, int lanes);

  Kernel& kernel_;
  const Arrays& arrays_;
  Stores stores_;
};

}  // namespace weft::ir::portable
