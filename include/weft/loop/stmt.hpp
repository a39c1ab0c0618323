// Statements and modules of the loop IR. A module is complete after every pass: no pass keeps a side table.
//
// Statements are plain values, and a name that one binds is in scope to the end of its block, as in Python.
// Within one statement, all loads happen before the store. Either side of a `select` may be evaluated.
//
// After the pass "vectorize", a statement that holds a vector runs in all of its lanes at once. An If on a vector, or a
// For whose end is one, masks the lanes, and skips its block if none is left. There a statement that holds no vector
// runs once.
#pragma once

#include <weft/loop/expr.hpp>

#include <variant>

namespace weft::ir::loop {

struct Stmt;
using Block = std::vector<Stmt>;

/// `extent` coordinates from `min`, both of type index. An extent below 1 is empty.
struct Span {
  Expr min, extent;
};

struct Let {
  Expr variable;
  Expr value;
};

struct Store {
  StoragePtr storage;
  std::vector<Expr> indices;
  Expr value;
};

/// `storage[indices] = op(storage[indices], value)`, in any order, where vector lanes may name the same element.
struct Accumulate {
  StoragePtr storage;
  std::vector<Expr> indices;
  Op op = Op::add;  // add, mul, min, max, bit_and, bit_or, bit_xor, or an unsigned saturating_add
  Expr value;
  bool atomic = false;  // other threads may name the same element too
  int lanes = 1;        // so many contribute, even if none of its expressions is a vector
};

inline constexpr int64_t max_vector_width = 1024;

constexpr bool is_gpu(LoopKind kind) { return kind == LoopKind::gpu_block || kind == LoopKind::gpu_thread; }

/// Runs the body for each `variable` in [begin, end), all of type index. The bounds are evaluated once.
///
/// The iterations of a parallel, vectorized or GPU loop are independent, but for Accumulate, and for stores of one
/// value to one place. Running them in order is always right. A vectorized loop may hold any serial code.
struct For {
  Expr variable;
  Expr begin, end;
  LoopKind kind = LoopKind::serial;
  Block body;
  /// Vectorized and unrolled loops: a constant that `end - begin` never exceeds. The loop may be shorter, or empty.
  int64_t max_extent = 0;
  bool may_partition = true;
  /// Of a serial or an unrolled loop, or null: a condition that is tested before each iteration. It has no effects and
  /// does not use `variable`, so once it is false the loop is over. If it is a vector it masks the lanes, and the loop
  /// is over when none is left.
  Expr only_while = {};
};

/// Scripts and kernels have these.
struct While {
  Expr condition;
  Block body;
};

struct If {
  Expr condition;
  Block then_body;
  Block else_body;
};

/// Dense, uninitialized storage that lives to the end of the block, or to a Free in the same block.
struct Allocate {
  struct Dimension {
    Expr min, extent;
    /// Until the fold pass: if not 0, the dimension is a ring of this many slots, and its min and extent are unused.
    int64_t fold = 0;
  };
  StoragePtr storage;
  std::vector<Dimension> dimensions;
  /// The dimensions from the innermost in memory to the outermost. Empty means 0, 1, 2...
  std::vector<int> order = {};
  Memory memory = Memory::automatic;
  /// A promise about the innermost loop around the storage's Produce: an iteration writes no element that the last
  /// `run_ahead` iterations read. So a writer need not wait for that many of the latest readers.
  int run_ahead = 0;
  /// In a kernel: shared allocations of one type that have the same slot, other than 0, use the same memory.
  int slot = 0;
};

struct Free {
  StoragePtr storage;
};

/// Marks the statements that compute a Func, or several that share their loops. It only runs its body, in a scope.
struct Produce {
  std::vector<StoragePtr> storages;
  Block body;
  bool async = false;  // until the fork pass makes a Task of it
};

struct Assert {
  Expr condition;
  Message message;
  std::vector<Expr> details = {};
};

/// The entry check: each buffer argument must cover a box, else out_of_bounds. `required` stops here and reports the
/// boxes. A module has at most one, and only Let, Assert and If come before it or around it.
struct Needs {
  struct Need {
    StoragePtr storage;
    std::vector<Span> box;
    std::string readers;  // who needs it, for the message
  };
  std::vector<Need> needs;
};

/// A hint to fetch the cache line of one element. The indices may lie outside the storage.
struct Prefetch {
  StoragePtr storage;
  std::vector<Expr> indices;
};

/// Calls an extern stage. A result other than 0 is extern_failed.
struct CallStage {
  /// A scalar, or part of a storage that is passed as a `weft_buffer*`.
  struct Argument {
    Expr scalar = {};
    StoragePtr storage = {};
    std::vector<Expr> corner = {};  // the indices of the first element, one per dimension of the storage
    std::vector<Span> box = {};     // the mins and extents that the callee sees, for the leading dimensions
    bool written = false;
  };
  ForeignPtr function;
  std::vector<Argument> arguments;
  std::string label;  // the Func and its place in the user's source, for the message
};

/// The tokens of the latest `depth` tasks that were put on it. It starts with tokens that are done.
struct Chain {
  std::string name;
  int depth = 1;
};
using ChainPtr = std::shared_ptr<const Chain>;

/// Age 0 is the latest token of the chain.
struct Token {
  ChainPtr chain;
  int age = 0;
};

/// Brings a chain into scope. It is used only by the thread that declares it: not from inside a Task or a parallel
/// loop that lies in its scope. Its latest token is awaited before the block ends.
struct DeclareChain {
  ChainPtr chain;
};

/// Starts the body once the tasks in `after` have finished, and puts its token on `chain`. `after` holds the chain's
/// own latest token, so a token stands for all the earlier tasks of its chain too. Variables are captured by value.
struct Task {
  ChainPtr chain;
  std::vector<Token> after;
  Block body;
};

struct Await {
  std::vector<Token> tokens;
};

/// Runs a kernel on the GPU. At first the body is a nest of GPU loops, and `threads` is 0. From the pass "threads" on,
/// each thread of each block runs the whole body, and tells itself from the others by thread_id and block_id. An
/// allocation in `gpu_shared` memory or in `registers` is then one for the block, and any other is one for each thread.
struct Launch {
  /// The device's copy of a storage, as one dimension. An argument's element lies at its device_offset, plus a
  /// device_stride for each step from a min. Constants and allocations are dense.
  struct View {
    StoragePtr flat, source;
  };
  /// A u32 that the host computes for the body.
  struct Word {
    Expr variable, value;
  };
  std::string stage;  // for messages
  int threads = 0;
  std::array<Expr, 3> grid = {index(1), index(1), index(1)};
  std::vector<View> views = {};
  std::vector<Word> words = {};
  Block body;
};

inline constexpr int max_gpu_threads = 1024;

/// Waits for all the threads of the block, which must all reach it.
struct Barrier {};

/// Keeps the host's and the device's copy of a storage in step. A Launch fetches what it needs by itself.
struct Copy {
  enum class Kind : uint8_t {
    to_host,     // the host is about to use it
    host_wrote,  // the device's copy is out of date
  };
  StoragePtr storage;
  Kind kind = Kind::to_host;
};

/// Where a statement comes from. Passes copy it with the statement. It is not part of the structure.
struct Origin : Location {
  Origin() = default;
  Origin(const Location& place) : Location(place) {}

  int func = -1;       // among the stored Funcs, producers first
  int stage = -1;      // of that Func: 0 for its pure definition, and then its updates
  int statement = -1;  // for a tool that follows single statements through later passes
};

struct Stmt {
  using Variant = std::variant<Let, Store, Accumulate, For, While, If, Allocate, Free, Produce, Assert, Needs, Prefetch,
                               CallStage, DeclareChain, Task, Await, Launch, Barrier, Copy>;
  Variant node;
  Origin where = {};

  template <class T>
  const T* as() const {
    return std::get_if<T>(&node);
  }
  template <class T>
  T* as() {
    return std::get_if<T>(&node);
  }
};

/// A scalar (`variable`) or a buffer (`storage`).
struct Argument {
  Expr variable = {};
  StoragePtr storage = {};
  Layout layout = {};
};

/// Data that is compiled in: dense, dimension 0 innermost.
struct Constant {
  struct Dimension {
    int32_t min = 0, extent = 0;
  };
  StoragePtr storage;
  std::vector<Dimension> dimensions;
  std::shared_ptr<const std::vector<std::byte>> bytes;
};

struct Module {
  std::string name;
  std::vector<Argument> arguments;
  std::vector<Constant> constants;
  Block body;
  std::string last_pass;  // empty for a script written by hand, which goes through every pass after "loops"
  Location where;
};

/// A visitor for std::visit, made of lambdas.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

/// The expressions that a statement evaluates itself: not those in its blocks, nor the variable that it binds.
void for_each_expr(Stmt& stmt, const std::function<void(Expr&)>& visit);
void for_each_expr(const Stmt& stmt, const std::function<void(const Expr&)>& visit);

/// The same, without the unused min and extent of a ring.
std::vector<Expr> roots_of(const Stmt& stmt);

/// The blocks directly inside a statement.
void for_each_block(Stmt& stmt, const std::function<void(Block&)>& visit);
void for_each_block(const Stmt& stmt, const std::function<void(const Block&)>& visit);

/// Every statement at any depth, each before those inside it.
void for_each_stmt(Block& block, const std::function<void(Stmt&)>& visit);
void for_each_stmt(const Block& block, const std::function<void(const Stmt&)>& visit);

/// Each distinct node of a module once, with the first statement that holds it.
void for_each_node(const Module& module, const std::function<void(const Expr&, const Stmt&)>& visit);

/// Whether `test` holds for a statement at any depth.
bool any_stmt(const Block& block, const std::function<bool(const Stmt&)>& test);

/// The same, or for the statement itself.
bool holds_within(const Stmt& stmt, const std::function<bool(const Stmt&)>& test);

/// In how many lanes the statement itself runs.
int lanes_of(const Stmt& stmt);

inline bool is_loop(const Stmt& stmt, LoopKind kind) {
  return stmt.as<For>() != nullptr && stmt.as<For>()->kind == kind;
}
inline bool has_loop(const Block& block, LoopKind kind) {
  return any_stmt(block, [&](const Stmt& stmt) { return is_loop(stmt, kind); });
}

inline bool has_flat_views(const Stmt& stmt) {
  return stmt.as<Launch>() != nullptr && !stmt.as<Launch>()->views.empty();
}

/// Of nested vector loops, the inner one gets the lanes, and the outer one makes several vectors.
inline bool must_unroll(const For& loop) {
  return loop.kind == LoopKind::unrolled ||
         (loop.kind == LoopKind::vectorized && has_loop(loop.body, LoopKind::vectorized));
}

/// Applies a Rewriter's rule to every expression at any depth.
void rewrite_exprs(Block& block, const std::function<Expr(const Expr&)>& rule);

}  // namespace weft::ir::loop
