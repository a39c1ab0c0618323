// Schedule directives as the user gave them. The front end only appends them to a log; lowering replays it.
#pragma once

#include <weft/ir/node.hpp>

#include <variant>

namespace weft {

/// What a split does when its factor does not divide the extent.
enum class Tail : uint8_t { automatic, guard, round_up, shift_inwards };

/// Where a Func's storage lives.
enum class Memory : uint8_t { automatic, stack, heap, registers, gpu_shared };

namespace ir {

enum class LoopKind : uint8_t { serial, parallel, vectorized, unrolled, gpu_block, gpu_thread };

/// Names a Func without owning it, since a producer's schedule names the consumers that own the producer.
struct FuncName {
  uint64_t id = 0;
  std::string name;
};

/// The root, or a loop of a Func. Stage 0 is the pure definition, and stage i + 1 is update i.
struct Level {
  enum class Kind : uint8_t { inlined, root, loop };
  Kind kind = Kind::inlined;
  FuncName func;
  int stage = -1;  // -1: the last stage that has the loop
  VariablePtr loop;
};

// Directives on one stage. Composite forms (tile, vectorize with a factor, gpu_tile) are recorded as their parts.
// As in Halide, vectorize(x, n) and unroll(x, n) leave x as the outer loop and mark a fresh inner one;
// parallel(x, n) marks x, the outer loop.
struct Split {
  VariablePtr old, outer, inner;
  NodePtr factor;  // i32
  Tail tail = Tail::automatic;
};
struct Fuse {
  VariablePtr inner, outer, fused;
};
struct Reorder {
  std::vector<VariablePtr> innermost_first;
};
struct MarkLoop {
  VariablePtr loop;
  LoopKind kind = LoopKind::serial;
};
struct NeverPartition {
  std::vector<VariablePtr> loops;  // empty: all of them
};
struct Atomic {};
struct Specialize {
  NodePtr condition;
  int branch = 0;  // unique in the Func and above 0: later directives name the new branch by it
  /// The user's own node, by which a second `specialize` finds the branch. `condition` may be a copy that owns less.
  std::weak_ptr<const Node> as_given = {};
};
struct SpecializeFail {
  std::string message;
};
struct ComputeWith {
  Level level;
};
struct Prefetch {
  FuncName image;  // a Func or an Input
  VariablePtr at, from;
  NodePtr offset;  // i32
};
struct RFactor {
  struct Kept {
    VariablePtr reduction, pure;
  };
  std::vector<Kept> kept;               // each adds one dimension, after those of the Func
  std::shared_ptr<Image> intermediate;  // a placeholder
};

// Directives on a whole Func.
struct ComputeAt {
  Level level;
};
struct StoreAt {
  Level level;
};
struct HoistStorage {
  Level level;
};
struct StoreIn {
  Memory memory = Memory::automatic;
};
struct FoldStorage {
  VariablePtr dimension;
  NodePtr factor;  // i32
};
struct ReorderStorage {
  std::vector<VariablePtr> innermost_first;
};
struct AlignStorage {
  VariablePtr dimension;
  NodePtr alignment;  // i32
};
struct Bound {
  VariablePtr dimension;
  NodePtr min, extent;  // i32
};
struct AlignBounds {
  VariablePtr dimension;
  NodePtr modulus, remainder;  // i32
};
struct BoundExtent {
  VariablePtr dimension;
  NodePtr extent;  // i32
};
struct BoundStorage {
  VariablePtr dimension;
  NodePtr extent;  // i32
};
struct Memoize {};
struct TraceLoads {};
struct TraceStores {};
struct Async {};
struct RingBuffer {
  NodePtr slots;  // i32
};
/// `in` and `clone_in`. An Input's log holds only these, and TraceLoads.
struct Wrap {
  std::vector<FuncName> readers;  // empty: every reader that has no wrapper of its own
  bool clone = false;
  std::shared_ptr<Image> wrapper;  // a placeholder
};

struct Directive {
  using Action = std::variant<Split, Fuse, Reorder, MarkLoop, NeverPartition, Atomic, Specialize, ComputeWith, Prefetch,
                              RFactor, ComputeAt, StoreAt, HoistStorage, StoreIn, FoldStorage, ReorderStorage,
                              AlignStorage, Bound, Async, RingBuffer, Wrap, SpecializeFail, AlignBounds, BoundExtent,
                              BoundStorage, Memoize, TraceLoads, TraceStores>;
  Action action;
  const char* name = "";  // as the user spelled it, for messages: "tile", "vectorize"
  Location where;
  int stage = 0;
  int branch = 0;  // 0, or the Specialize::branch that it applies to
};

/// The expressions that an action holds. `Action` is Directive::Action, or that with const.
template <class Action>
auto expressions_in(Action& action) {
  using List = std::vector<decltype(&std::get<Split>(action).factor)>;
  if (auto* split = std::get_if<Split>(&action)) return List{&split->factor};
  if (auto* specialize = std::get_if<Specialize>(&action)) return List{&specialize->condition};
  if (auto* prefetch = std::get_if<Prefetch>(&action)) return List{&prefetch->offset};
  if (auto* fold = std::get_if<FoldStorage>(&action)) return List{&fold->factor};
  if (auto* align = std::get_if<AlignStorage>(&action)) return List{&align->alignment};
  if (auto* bound = std::get_if<Bound>(&action)) return List{&bound->min, &bound->extent};
  if (auto* ring = std::get_if<RingBuffer>(&action)) return List{&ring->slots};
  if (auto* align = std::get_if<AlignBounds>(&action)) return List{&align->modulus, &align->remainder};
  if (auto* bound = std::get_if<BoundExtent>(&action)) return List{&bound->extent};
  if (auto* bound = std::get_if<BoundStorage>(&action)) return List{&bound->extent};
  return List{};
}

/// Where an action holds the placeholder that it made, or null.
template <class Action>
auto* placeholder_in(Action& action) {
  if (auto* rfactor = std::get_if<RFactor>(&action)) return &rfactor->intermediate;
  auto* wrap = std::get_if<Wrap>(&action);
  return wrap != nullptr ? &wrap->wrapper : nullptr;
}

}  // namespace ir
}  // namespace weft
