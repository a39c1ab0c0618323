// Expressions of the loop IR.
//
// Nodes are immutable and interned: two expressions have the same structure exactly when they are the same node. So a
// DAG stays shared through every pass, `==` is one comparison, and a walk must remember the nodes it has seen.
#pragma once

#include <weft/ir/image.hpp>

#include <atomic>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace weft::ir::loop {

/// A scalar argument, a loop counter or a `let`. Its address is its identity; the name is only a label.
/// Copies of a block may bind the same Variable, as long as their scopes do not overlap.
struct Variable {
  std::string name;
  Type type = Type::index;
  uint64_t serial = 0;  // grows with each new Variable or Storage, which gives an order that every run repeats
  int lanes = 1;
};

/// An array: a buffer argument, a constant or an allocation. Its address is its identity.
struct Storage {
  enum class Kind : uint8_t { input, output, constant, scratch };
  std::string name;
  Kind kind = Kind::scratch;
  Type type = Type::i32;
  int rank = 0;
  uint64_t serial = 0;
};
inline bool is_writable(const Storage& s) {
  return s.kind == Storage::Kind::output || s.kind == Storage::Kind::scratch;
}
using StoragePtr = std::shared_ptr<const Storage>;
StoragePtr make_storage(std::string name, Storage::Kind kind, Type type, int rank);

using ForeignPtr = std::shared_ptr<const ForeignFunction>;

/// Makes a `print` a traced load or store, which goes to the call's tracer if it has one. The details are the
/// coordinates, and then the value.
struct TracedAccess {
  std::string label;
  int kind = WEFT_TRACE_LOAD;
  int element = 0;
  bool operator==(const TracedAccess&) const = default;
};

/// What a `require` or an Assert reports, or what a `print` prints. In the text, each "{}" stands for the next detail,
/// and "{{" and "}}" for braces. The text of a failure already starts with the user's file and line.
struct Message {
  Errc code = Errc::requirement_failed;
  std::string text;
  std::optional<TracedAccess> traced = {};
  bool operator==(const Message&) const = default;
};

/// "file:line: " for the start of a Message, or nothing.
std::string place_of(const Location& where);

struct Node;

class Expr {
 public:
  Expr() = default;
  Expr(const Expr& other) noexcept;
  Expr(Expr&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {}
  Expr& operator=(Expr other) noexcept {
    std::swap(node_, other.node_);
    return *this;
  }
  ~Expr();

  const Node* operator->() const { return node_; }
  const Node* get() const { return node_; }
  explicit operator bool() const { return node_ != nullptr; }
  bool operator==(const Expr&) const = default;
  /// An operand.
  const Expr& operator[](size_t i) const;

 private:
  friend class Interner;
  const Node* node_ = nullptr;
};

/// What tells one node from another.
struct NodeFields {
  Op op = Op::constant;
  Type type = Type::index;
  uint64_t bits = 0;
  std::vector<Expr> operands = {};
  std::shared_ptr<const Variable> variable = {};  // variable
  StoragePtr storage = {};                        // load, and the fields of an argument
  ForeignPtr foreign = {};                        // call_extern
  std::shared_ptr<const Message> message = {};    // require and print
};

struct Node : NodeFields {
  size_t hash = 0;     // differs from run to run: never let it decide an order
  uint32_t depth = 1;  // of the longest path to a leaf
  int lanes = 1;       // above 1 if it holds a lane_id, or a variable that names a vector
  // These hold if they hold for any operand.
  bool reads_memory = false;
  bool reads_mutable = false;  // loads from an output or an allocation, so its value holds for one statement only
  bool has_effects = false;    // require, print or call_extern
  bool has_approximations = false;

 private:
  friend class Expr;
  friend class Interner;
  mutable std::atomic<uint32_t> references_{1};
  mutable const Node* next_in_bucket_ = nullptr;
};

inline Expr::Expr(const Expr& other) noexcept : node_(other.node_) {
  if (node_ != nullptr) node_->references_.fetch_add(1, std::memory_order_relaxed);
}
inline const Expr& Expr::operator[](size_t i) const { return node_->operands[i]; }

struct ExprHash {
  size_t operator()(const Expr& e) const { return e->hash; }
};
template <class T>
using ExprMap = std::unordered_map<Expr, T, ExprHash>;
using ExprSet = std::unordered_set<Expr, ExprHash>;

/// Whether it may be evaluated early, twice or never without anyone being able to tell.
inline bool is_pure(const Expr& e) { return !e->reads_memory && !e->has_effects; }

inline bool varies(const Expr& e) { return e->lanes > 1; }

/// Whether the operation itself is marked `approximate`.
inline bool is_approximate(const NodeFields& node) { return may_be_approximate(node.op) && node.bits == approximate; }

/// Whether it is a print whose last operand says where to print.
inline bool is_conditional_print(const NodeFields& node) {
  return node.op == Op::print && node.bits == conditional_print;
}
inline std::span<const Expr> print_details(const NodeFields& print) {
  return std::span(print.operands).subspan(1, print.operands.size() - (is_conditional_print(print) ? 2 : 1));
}

/// Deeper expressions are refused with Errc::limit.
inline constexpr uint32_t max_expression_depth = 250'000;

// Constructors. None of them simplifies or checks types.
Expr make(NodeFields fields);
Expr make(Op op, Type type, std::vector<Expr> operands);
/// The same operation on other operands.
Expr with_operands(const Expr& e, std::vector<Expr> operands);
/// The same float operation, marked `approximate`.
Expr approximated(const Expr& e);
Expr fresh_variable(std::string name, Type type = Type::index, int lanes = 1);
/// An integer or boolean constant, wrapped to its type.
Expr integer(Type type, int64_t value);
inline Expr index(int64_t value) { return integer(Type::index, value); }
inline Expr boolean(bool value) { return integer(Type::boolean, value ? 1 : 0); }
/// An f32 or f64 constant.
Expr real(Type type, double value);
inline Expr lane_id(int lanes) { return make({.op = Op::lane_id, .bits = static_cast<uint64_t>(lanes)}); }
Expr load(StoragePtr storage, std::vector<Expr> indices);
/// `field` is buffer_min, buffer_extent, buffer_stride, device_offset or device_stride.
Expr buffer_field(Op field, StoragePtr storage, int dimension);
/// Returns `e` itself if it has the type already.
Expr cast(Type type, const Expr& e);

inline Expr operator+(const Expr& a, const Expr& b) { return make(Op::add, a->type, {a, b}); }
inline Expr operator-(const Expr& a, const Expr& b) { return make(Op::sub, a->type, {a, b}); }
inline Expr operator*(const Expr& a, const Expr& b) { return make(Op::mul, a->type, {a, b}); }
inline Expr operator/(const Expr& a, const Expr& b) { return make(Op::div, a->type, {a, b}); }
inline Expr operator%(const Expr& a, const Expr& b) { return make(Op::mod, a->type, {a, b}); }
inline Expr operator+(const Expr& a, int64_t b) { return a + integer(a->type, b); }
inline Expr operator-(const Expr& a, int64_t b) { return a - integer(a->type, b); }
inline Expr operator*(const Expr& a, int64_t b) { return a * integer(a->type, b); }
inline Expr operator/(const Expr& a, int64_t b) { return a / integer(a->type, b); }
inline Expr operator%(const Expr& a, int64_t b) { return a % integer(a->type, b); }
inline Expr min(const Expr& a, const Expr& b) { return make(Op::min, a->type, {a, b}); }
inline Expr max(const Expr& a, const Expr& b) { return make(Op::max, a->type, {a, b}); }
inline Expr eq(const Expr& a, const Expr& b) { return make(Op::eq, Type::boolean, {a, b}); }
inline Expr ne(const Expr& a, const Expr& b) { return make(Op::ne, Type::boolean, {a, b}); }
inline Expr lt(const Expr& a, const Expr& b) { return make(Op::lt, Type::boolean, {a, b}); }
inline Expr le(const Expr& a, const Expr& b) { return make(Op::le, Type::boolean, {a, b}); }
inline Expr both(const Expr& a, const Expr& b) { return make(Op::bit_and, Type::boolean, {a, b}); }
inline Expr either(const Expr& a, const Expr& b) { return make(Op::bit_or, Type::boolean, {a, b}); }
inline Expr negate(const Expr& a) { return make(Op::bit_not, Type::boolean, {a}); }
inline Expr select(const Expr& c, const Expr& a, const Expr& b) { return make(Op::select, a->type, {c, a, b}); }

/// The value of an integer or boolean constant, unless it is a u64 above the range of int64_t.
std::optional<int64_t> constant_of(const Expr& e);
inline bool is_constant(const Expr& e, int64_t value) { return constant_of(e) == value; }

/// The bits of a node that `is_foldable`, where `bits_of_operand(i)` gives those of operand i.
template <class OperandBits>
uint64_t fold(const NodeFields& node, const OperandBits& bits_of_operand) {
  std::array<Type, 3> types{};
  std::array<uint64_t, 3> bits{};
  for (size_t i = 0; i < node.operands.size(); ++i) {
    types[i] = node.operands[i]->type;
    bits[i] = bits_of_operand(i);
  }
  return evaluate(node.op, node.type, types.data(), bits.data());
}

/// Calls `visit` once for each distinct node, operands first. It does not recurse.
void for_each_node(std::span<const Expr> roots, const std::function<void(const Expr&)>& visit);
inline void for_each_node(const Expr& root, const std::function<void(const Expr&)>& visit) {
  for_each_node(std::span(&root, 1), visit);
}

/// Rebuilds expressions from the leaves up. `rule` sees each distinct node once, with its operands already rewritten.
class Rewriter {
 public:
  explicit Rewriter(std::function<Expr(const Expr&)> rule) : rule_(std::move(rule)) {}
  Expr operator()(const Expr& e);

 private:
  std::function<Expr(const Expr&)> rule_;
  ExprMap<Expr> done_;
};

/// Replaces variables, or other leaves, all at once.
Expr substitute(const Expr& e, const ExprMap<Expr>& replacements);

/// Whether `part` occurs in `e`.
bool contains(const Expr& e, const Expr& part);
bool contains_any(const Expr& e, const ExprSet& parts);

/// A total order that depends only on structure and on the order in which variables were made.
bool comes_before(const Expr& a, const Expr& b);

}  // namespace weft::ir::loop
