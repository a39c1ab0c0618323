// Recorded expressions: an immutable DAG that the typed front end builds and every backend reads.
#pragma once

#include <weft/error.hpp>
#include <weft/ir/op.hpp>
#include <weft/ir/type.hpp>

#include <atomic>
#include <memory>
#include <string>
#include <vector>

namespace weft::ir {

class ScriptStage;
struct Domain;
struct Image;
struct Node;
using NodePtr = std::shared_ptr<const Node>;

/// A Var, RVar or Param. Its address is its identity; the name is only a label.
struct Variable {
  enum class Kind : uint8_t { pure, reduction, parameter };
  Kind kind = Kind::pure;
  Type type = Type::i32;
  std::string name;
  Location where;
  bool is_point_hash = false;  // stands for a hash of a definition's variables, and is replaced in every Definition
};
using VariablePtr = std::shared_ptr<const Variable>;

/// The `bits` of a boundary condition's select. Its indices are clamped already, so its condition narrows no region.
inline constexpr uint64_t covers_both_sides = 1;

/// A condition that was given to RDom::where or RDom::until.
struct Predicate {
  NodePtr condition;
  bool is_stop = false;  // it is from `until`
  /// Set once a definition or a reduction has taken it. The Funcs that it reads share this.
  std::shared_ptr<std::atomic<bool>> is_taken;
};

/// A C function. `address` is null where only the symbol is known.
struct ForeignFunction {
  std::string symbol;
  void* address = nullptr;
  Type result = Type::i32;
  std::vector<Type> parameters;
  Location where;
  /// Calls a function of this signature. The arguments and the result are bits, as in a constant.
  uint64_t (*invoke)(void* address, const uint64_t* arguments) = nullptr;
  /// Of script::stage: what runs in place of an address.
  std::shared_ptr<const ScriptStage> script = {};
};

struct Node {
  Op op = Op::constant;
  Type type = Type::i32;
  uint64_t bits = 0;
  std::vector<NodePtr> operands;

  VariablePtr variable;                            // variable
  std::shared_ptr<const Domain> domain;            // variable, when it is an axis of an RDom
  std::shared_ptr<const Image> image;              // load, and the buffer_* of an Input
  uint64_t output_id = 0;                          // the buffer_* of an output Func: its Image::id, which owns nothing
  std::shared_ptr<const ForeignFunction> foreign;  // call_extern
  std::string message;  // require and print: each "{}" stands for the next detail, and "{{" and "}}" for braces
  Location where;       // where it is known
  /// An axis of an RDom, until a Definition takes it: the conditions given to `where` and `until` so far. The Domain
  /// cannot hold them, since they may read a Func that owns the Domain.
  std::shared_ptr<std::vector<Predicate>> open_predicates;
};

/// One axis of a reduction domain. Its bounds are i32. In a Definition they may use its pure Vars and read any image,
/// and are evaluated once for each point of those Vars, before its first step.
struct Axis {
  VariablePtr variable;
  NodePtr min, extent;
};

/// The box of an RDom, innermost axis first.
struct Domain {
  std::vector<Axis> axes = {};
  Location where = {};
};

}  // namespace weft::ir
