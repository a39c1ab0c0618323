// From the syntax of an expression to the loop IR: types, the casts that go without saying, and Python's laziness.
#pragma once

#include "loop/ir/spelling.hpp"
#include "script/reader.hpp"

namespace weft::ir::script {

using loop::Block;
using loop::Expr;

class ExprReader : public Reader {
 public:
  using Reader::Reader;

  struct Element {
    loop::StoragePtr storage;
    std::vector<Expr> indices;
  };
  struct Report {
    loop::Message message;
    std::vector<Expr> details;
  };

  /// For a place that says nothing about the type.
  Expr alone(const Syntax& e);
  /// For a place that calls for `type`. `place` names it in an error.
  Expr expected(const Syntax& e, Type type, const std::string& place);
  /// For a name that will be assigned again. An index must never wrap, which nothing shows of a value that a loop
  /// changes, so it becomes an i32.
  Expr first_value(const Syntax& e, const std::string& place);
  /// Brings in the name that a statement gives to an expression of numbers. Each use reads that expression anew.
  void name_constant(const Syntax& statement);
  Expr index(const Syntax& e) { return expected(e, Type::index, "a subscript or a bound"); }
  Expr condition(const Syntax& e);
  /// The value that `target += value` stores, where `current` is the target's.
  Expr updated(const Syntax& statement, const Expr& current);
  Element element(const Syntax& subscript);
  /// `code("text {}", details...)`, or a plain string, or nothing; the last two get the place of `check`.
  Report failure(const Syntax& check, const Syntax* message);

  /// Adds a statement to the block being read. An expression that must skip some of its parts adds statements too.
  void emit(const Syntax& at, loop::Stmt::Variant statement);
  /// Returns the statements that `read` emits.
  Block collect(const std::function<void()>& read);
  /// Emits an allocation of one value.
  loop::StoragePtr allocate_local(const Syntax& at, std::string_view name, Type type);

  /// A local holds one value, so it takes no vector.
  void add_local(const loop::StoragePtr& storage) { locals_.insert(storage); }

  /// An alias that reads what a statement may change holds only until this number grows.
  size_t statement_number() const { return statement_number_; }
  void next_statement() { ++statement_number_; }

 private:
  /// An expression that has been read, unless it is made of literals and so waits for a type.
  struct Operand {
    const Syntax* syntax = nullptr;
    Expr value = {};
  };

  Operand operand(const Syntax& e) { return {&e, e.literal == Syntax::Literal::no ? typed(e) : Expr()}; }
  Expr typed(const Syntax& e);
  Expr literal(const Syntax& e, Type type);
  Expr as_type(const Operand& operand, Type type);
  Expr coerce(const Syntax& at, const Expr& value, Type type, const std::string& place) const;
  void check_narrowing(const Syntax& at, const Expr& value, Type type) const;
  Expr convert(const Syntax& at, const Expr& value, Type type) const;
  Type shared_type(const Syntax& at, std::span<const Operand> operands) const;
  Expr apply(const Syntax& at, Op op, std::vector<Operand> operands);
  Expr infix(const Syntax& at, const Operand& left, const Operand& right);

  void refuse_skipping_lanes(const Syntax& at, const Expr& test) const;

  Expr name(const Syntax& e) const;
  Expr field(const Syntax& e) const;
  Expr unary(const Syntax& e, const Operand& value);
  Expr comparison(const Syntax& e, const Operand& left, size_t symbol);
  Expr short_circuit(const Syntax& at, Op op, const Expr& first, const std::function<Expr()>& read_second);
  /// Where both arms are literals, their place gives the type.
  Expr conditional(const Syntax& e, std::optional<Type> of_literals = {});

  Expr call(const Syntax& e);
  Expr cast_call(const Syntax& e, Type type);
  Expr operation_call(const Syntax& e, const Operation& operation);
  Expr round_to_zero_call(const Syntax& e);
  Expr inverse_call(const Syntax& e);
  /// lane_id and its kin. Null for any other name.
  Expr leaf_call(const Syntax& e) const;
  Expr approx_call(const Syntax& e);
  Expr conversion_call(const Syntax& e);
  Expr effect_call(const Syntax& e);
  Expr extern_call(const Syntax& e);

  Block* block_ = nullptr;
  std::unordered_set<loop::StoragePtr> locals_;
  size_t statement_number_ = 0;
};

}  // namespace weft::ir::script
