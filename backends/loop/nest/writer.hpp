// Appends statements to a module, and keeps the Plan's facts true of the place being written.
#pragma once

#include "loop/plan/function.hpp"

namespace weft::ir::loop {

inline constexpr size_t max_loop_nesting = 64;

/// A loop or a condition around the place being written.
struct Enclosure {
  Expr condition;  // null for a loop
  Expr variable, begin, end;
  LoopKind kind = LoopKind::serial;

  bool is_loop() const { return !condition; }
};

class Writer {
 public:
  explicit Writer(Plan& plan) : plan_(plan), block_(&plan.module.body) {}

  Plan& plan() const { return plan_; }
  Block& block() const { return *block_; }
  const std::vector<Enclosure>& enclosures() const { return enclosures_; }
  bool is_inside(LoopKind kind) const { return std::ranges::count(enclosures_, kind, &Enclosure::kind) != 0; }

  void add(Stmt::Variant stmt, Origin where = {}) { block_->push_back({std::move(stmt), where}); }
  /// Adds an Assert, unless the condition is proved.
  void check(const Expr& condition, Errc code, const std::string& text, std::vector<Expr> details = {});

  /// Binds a new variable to the value.
  Expr let(const Expr& value, const std::string& label);
  /// The simplified value if that is a simple sum, else a name for it.
  Expr name(const Expr& value, const std::string& label);
  /// Like `name`, but tries harder to find a constant.
  Expr name_size(const Expr& value, const std::string& label);
  /// Replaces the names bound inside more than `depth` enclosures by their values.
  Expr expanded(const Expr& e, size_t depth) const;

  Block nested(const std::function<void()>& write);
  Block nested(const Enclosure& enclosure, const std::function<void()>& write);
  /// Writes under an If, unless the condition is decided.
  void when(const Expr& condition, const std::function<void()>& write, const std::function<void()>& otherwise = {});

 private:
  struct Binding {
    Expr value;
    size_t depth;
  };

  Plan& plan_;
  Block* block_;
  std::vector<Enclosure> enclosures_;
  ExprMap<Binding> bindings_;   // by variable
  ExprMap<Expr> names_;         // by value, for those in scope
  std::vector<Expr> in_scope_;  // the keys of names_, oldest first
};

}  // namespace weft::ir::loop
