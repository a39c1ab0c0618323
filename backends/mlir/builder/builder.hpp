// Makes MLIR operations. Only its implementation includes the dialects, which are slow to compile.
//
// An operation without effects is made once, in the outermost open block where its operands exist. So callers ask for
// what they need where they need it, and no later pass has to share or hoist.
#pragma once

#include <weft/error.hpp>
#include <weft/ir/type.hpp>
#include <weft/options.hpp>

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/ADT/StringMap.h>
#include <mlir/IR/Value.h>

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mlir {
class OpBuilder;
}

namespace weft::ir::emit {

using mlir::Value;
using ValueList = llvm::SmallVector<Value, 4>;
using ValueSpan = llvm::ArrayRef<Value>;

enum class Unary : uint8_t {
  abs,
  popcount,
  leading_zeros,
  trailing_zeros,
  fneg,
  fabs,
  sqrt,
  floor,
  ceil,
  trunc,
  round,
  freeze
};
enum class Binary : uint8_t {
  add,
  sub,
  mul,
  udiv,
  urem,
  bit_and,
  bit_or,
  bit_xor,
  shl,
  lshr,
  ashr,
  smin,
  smax,
  umin,
  umax,
  fadd,
  fsub,
  fmul,
  fdiv,
  fmin,  // of a NaN and a number, the number
  fmax,
};
/// `fne` holds for NaN; the other comparisons of floats do not.
enum class Compare : uint8_t { eq, ne, slt, sle, ult, ule, feq, fne, flt, fle };
enum class Convert : uint8_t {
  sext,
  zext,
  trunc,
  fpext,
  fptrunc,
  sitofp,
  uitofp,
  fptosi,
  fptoui,
  bitcast,
  to_pointer,
  from_pointer
};

/// `constant + factor * value + ...`, all i64.
struct Sum {
  llvm::SmallVector<std::pair<Value, int64_t>, 4> terms = {};
  int64_t constant = 0;
};

/// The half-open range from the largest of `begins` to the smallest of `ends`.
struct LoopBounds {
  std::vector<Sum> begins, ends;
};

/// Memory that aliases no other Space.
struct Space {
  std::string name;  // unique in the module
  Type element = Type::u8;
  bool immutable = false;
  uint64_t last_write = 0;  // on the Builder's clock
};

/// The element at `origin + offset`.
struct Place {
  Space* space = nullptr;
  Value origin;
  Sum offset;

  Place operator+(int64_t elements) const {
    Place moved = *this;
    moved.offset.constant = static_cast<int64_t>(static_cast<uint64_t>(offset.constant) + elements);
    return moved;
  }
};

/// An argument of a C function. `type` tells how the C ABI extends it.
struct CallArgument {
  Value value;
  Type type = Type::i64;
};

class Builder {
 public:
  /// Opens the kernel.
  Builder(mlir::MLIRContext& context, std::string_view kernel_name);
  /// Has no module of its own, and makes only values, `inside` another's blocks.
  explicit Builder(mlir::MLIRContext& context);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder();
  /// Closes the kernel, and gives the module to the caller.
  mlir::Operation* finish();

  void set_location(const Location& where);

  // Types. One lane is a scalar. An index or a pointer of the loop IR is an i64, and f16 and bf16 are i16.
  mlir::Type type(Type type, int lanes = 1) const;
  mlir::Type integer_type(int bits, int lanes = 1) const;
  mlir::Type half_type(int lanes) const;
  mlir::Type pointer_type() const;
  static mlir::Type with_lanes(mlir::Type type, int lanes);
  static int lanes(Value value);
  static int bits(Value value);  // of one lane

  // Arithmetic. Operands have one type, but a select's condition may be a scalar.
  /// In every lane. An integer is sign-extended or truncated, and a float is given by its encoding.
  Value constant(mlir::Type type, int64_t bits);
  Value constant(mlir::Type type, std::span<const int64_t> lanes);
  Value index(int64_t value) { return constant(type(Type::index), value); }
  Value unary(Unary op, Value a);
  /// Floats round exactly as written, unless they `may_reassociate`.
  Value binary(Binary op, Value a, Value b, bool may_reassociate = false);
  Value compare(Compare op, Value a, Value b);
  Value select(Value condition, Value a, Value b);
  Value fma(Value a, Value b, Value c);
  Value convert(Convert op, Value a, mlir::Type to);
  /// Extends or truncates the lanes of an integer.
  Value resize(Value a, int bits, bool has_sign);
  /// Calls an LLVM intrinsic that has no effects, with up to five operands.
  Value intrinsic(std::string_view name, mlir::Type result, ValueSpan operands);
  Value sum(const Sum& sum);

  // Vectors.
  /// A vector is returned as it is.
  Value broadcast(Value a, int lanes);
  /// Picks from the lanes of `a` and then those of `b`, which has the same type. -1 picks nothing in particular.
  Value shuffle(Value a, Value b, std::span<const int64_t> picks);
  Value extract(Value vector, Value lane);
  Value from_lanes(ValueSpan lanes);
  /// Combines the lanes, in any order.
  Value reduce(Binary op, Value vector);

  // Arrays.
  Value address(const Place& place);
  /// With a mask, an inactive lane touches no memory and loads 0.
  Value load(const Place& place, int lanes, Value mask = {});
  void store(const Place& place, Value value, Value mask = {});
  Value gather(const Place& place, Value offsets, Type element, Value mask);
  /// One instruction, where hardware has it. Returns false, having made nothing, where it does not.
  bool atomic_update(const Place& place, Binary op, Value value);
  void atomic_update(const Place& place, llvm::function_ref<Value(Value old)> update);
  /// Returns false, having made nothing, if the current block has that prefetch already.
  bool prefetch(const Place& place);
  void fill(const Place& place, Value bytes, uint8_t pattern);
  /// Says that any mutable Space may have been written.
  void forget_loads() { last_unknown_write_ = ++clock_; }

  // Plain memory.
  Value advance(Value pointer, Type element, Value count);
  Value read(mlir::Type type, Value pointer);
  /// Reads memory that is always there and never changes.
  Value read_argument(mlir::Type type, Value pointer);
  void write(Value value, Value pointer);
  Value null_pointer();
  Value is_null(Value pointer);
  /// Memory that lasts as long as the kernel or closure. 256 bytes or more are aligned to a cache line.
  Value stack(int64_t bytes);
  /// The same, for use in the current block alone.
  Value local_stack(int64_t bytes) { return stack_at(level(), bytes); }
  /// Stack memory that holds its content only until the next temporary is asked for.
  Value temporary(uint64_t bytes);
  /// Stack memory that is set to `initial` just before the block that is open at `level + 1`.
  Value stack_cell(int level, Value initial);
  /// Read-only bytes. 256 or more are aligned to a cache line.
  Value global(std::string_view bytes);
  Value c_string(const std::string& text) { return global({text.c_str(), text.size() + 1}); }

  // Calls. `result` is null for void.
  Value call(const std::string& symbol, mlir::Type result, llvm::ArrayRef<CallArgument> arguments);
  /// Calls a function of the module, which `body` fills at the first call. It has no effects and is seldom needed.
  Value call_rarely(const std::string& name, ValueSpan arguments, llvm::function_ref<Value(ValueSpan)> body);
  /// Of something that the linker supplies.
  Value address_of(const std::string& symbol);
  Value kernel_arguments() const;
  /// The same before any was repacked.
  Value given_arguments();
  Value frame();
  Value done_token();
  void unwind();
  void finish_early();

  // Control. Each body returns the values that it carries on.
  using LoopBody = llvm::function_ref<ValueList(Value counter, ValueSpan carried)>;
  using BranchBody = llvm::function_ref<ValueList()>;
  ValueList loop(const LoopBounds& bounds, ValueSpan carried, LoopBody body);
  void parallel_loop(const LoopBounds& bounds, llvm::function_ref<void(Value counter)> body);
  ValueList while_loop(ValueSpan carried, llvm::function_ref<Value(ValueSpan)> condition,
                       llvm::function_ref<ValueList(ValueSpan)> body);
  ValueList branch(Value condition, BranchBody then_body, BranchBody else_body);
  void when(Value condition, llvm::function_ref<void()> body);
  /// The same condition, with a hint that it seldom holds.
  Value unlikely(Value condition);
  Value task(ValueSpan after, llvm::function_ref<void()> body);
  void await(Value token);

  /// Works at the end of a block that exists, or before its terminator. Nothing is hoisted out of such a block.
  void inside(mlir::Block& block, llvm::function_ref<void()> body);

  /// For an operation that has no function here.
  mlir::OpBuilder here() const;
  mlir::Location location() const;

  /// How deep the current block is. The kernel's own is at 0.
  int level() const { return static_cast<int>(scopes_.size()) - 1; }
  int function_level() const { return scopes_.back().function; }
  /// Of a value that is available.
  int level_of(Value value) const { return levels_.lookup(value.getParentBlock()); }
  /// Whether the innermost loop or closure does not change a value.
  bool is_invariant(Value value) const { return level_of(value) < scopes_.back().loop; }
  /// Whether a value that was made earlier may be used here.
  bool available(Value value) const;
  /// Whether a loop with these bounds is an affine one.
  bool is_affine(const LoopBounds& bounds) const;

 private:
  enum class ScopeKind : uint8_t { function, loop, branch };
  /// A block that is being filled. Its operation is made when it is complete, so the end of every open block is the
  /// place just before the blocks inside it.
  struct Scope {
    mlir::Block* block = nullptr;
    std::unique_ptr<mlir::Block> owned = {};  // null for a block that was given to `inside`
    ScopeKind kind = ScopeKind::function;
    int function = 0;  // the level of the kernel or closure around it
    int loop = 0;      // the level of the innermost loop body in that function, or else of the function
    Value affine_counter = {};
    Value frame = {};
    ValueList prefetched = {};
    std::map<uint64_t, Value> temporaries = {};  // by size
  };
  /// What tells an operation from others.
  using Key = std::array<uintptr_t, 8>;
  struct KeyInfo {
    static Key getEmptyKey() { return {0}; }        // NOLINT(readability-identifier-naming): DenseMap's names
    static Key getTombstoneKey() { return {1}; }    // NOLINT(readability-identifier-naming)
    static unsigned getHashValue(const Key& key) {  // NOLINT(readability-identifier-naming)
      return llvm::hash_combine_range(key.begin(), key.end());
    }
    static bool isEqual(const Key& a, const Key& b) { return a == b; }  // NOLINT(readability-identifier-naming)
  };
  using Maker = llvm::function_ref<Value(mlir::OpBuilder&)>;
  struct AffineAccess;
  struct AffineBound;

  mlir::OpBuilder at(int level) const;
  Value shared(const Key& key, int level, Maker make);
  Value pure(const void* operation, uintptr_t detail, mlir::Type result, ValueSpan operands, Maker make);
  template <class Operation, class... Extra>
  Value pure(mlir::Type result, ValueSpan operands, uintptr_t detail, const Extra&... arguments);
  static std::optional<int64_t> constant_of(Value value);

  Sum outermost_first(const Sum& sum) const;
  Value pointer_to(const Place& place, const Sum& offset);
  AffineAccess affine_access(const Place& place);
  Value affine_counter(Value value) const;
  bool is_affine(const Sum& sum) const;
  AffineBound affine_bound(const std::vector<Sum>& sums);
  Value scf_bound(const std::vector<Sum>& sums, Binary combine);
  Value to_index(Value value);
  Value open_loop(ScopeKind kind, bool affine, ValueSpan carried);
  mlir::Block& open(ScopeKind kind, ValueSpan arguments = {});
  std::unique_ptr<mlir::Block> close();
  Value call_at(int level, const std::string& symbol, mlir::Type result, llvm::ArrayRef<CallArgument> arguments);
  Value stack_at(int level, int64_t bytes);
  Value frame_of(int function);
  Value marker(int level, std::string_view name, mlir::Type result);

  mlir::MLIRContext& context_;
  mlir::Operation* module_ = nullptr;
  mlir::Operation* kernel_ = nullptr;
  mlir::Attribute location_;
  Value given_arguments_;
  std::vector<Scope> scopes_;
  llvm::DenseMap<mlir::Block*, int> levels_;  // of the open blocks
  llvm::DenseMap<Key, Value, KeyInfo> made_;
  llvm::StringMap<mlir::Operation*> functions_;
  llvm::StringMap<Value> globals_;  // by content
  uint64_t clock_ = 0;
  uint64_t last_unknown_write_ = 0;
};

}  // namespace weft::ir::emit
