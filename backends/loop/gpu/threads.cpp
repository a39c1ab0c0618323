#include "loop/arith/linear.hpp"
#include "loop/gpu/block_sums.hpp"
#include "loop/gpu/launch.hpp"
#include "loop/gpu/passes.hpp"
#include "loop/passes/passes.hpp"

#include <algorithm>
#include <unordered_set>

namespace weft::ir::loop {
namespace {

constexpr int lavapipe_lanes = 16;
// A loop whose extent has no known bound gets so many blocks or threads, which stride over it.
constexpr int64_t striding_blocks = 64;
constexpr int64_t striding_inner_threads = 32;
constexpr int64_t striding_outer_threads = 4;

/// Loops of one kind, outermost first.
using Nest = std::vector<Stmt*>;

bool has_loop(const Stmt& stmt, LoopKind kind) {
  return holds_within(stmt, [&](const Stmt& inner) { return is_loop(inner, kind); });
}

/// Whether all the threads of a block must run a statement together.
bool is_collective(const Stmt& stmt) {
  const auto needs_block = [&](const Stmt& inner) {
    const auto* allocation = inner.as<Allocate>();
    const bool is_shared = &inner != &stmt && allocation != nullptr && allocation->memory == Memory::gpu_shared;
    return is_shared || is_loop(inner, LoopKind::gpu_thread);
  };
  return !is_loop(stmt, LoopKind::gpu_thread) && holds_within(stmt, needs_block);
}

/// What a block's threads may have touched since the last barrier.
struct Pending {
  Uses uses;
  bool any_shared_memory = false;

  void add(const Pending& other) {
    for (const Access& use : other.uses) uses.add(use);
    any_shared_memory |= other.any_shared_memory;
  }
};

std::string name_of(const Stmt& loop) { return loop.as<For>()->variable->variable->name; }

Expr extent_of(const For& loop) { return Linear(loop.end - loop.begin).to_expr(); }

/// Gives the iteration numbered `id` to this thread. With a `stride`, also every so many after it.
void distribute(Stmt& stmt, const Expr& id, const Expr& stride = {}) {
  For loop = std::move(*stmt.as<For>());
  const Expr first = fresh_variable("first");
  const Expr extent = fresh_variable("extent");
  const Expr round = stride ? fresh_variable("round") : Expr();
  loop.body.insert(loop.body.begin(), {Let{loop.variable, stride ? first + id + round * stride : first + id}});
  Block block{{Let{first, loop.begin}}, {Let{extent, extent_of(loop)}}};
  if (stride) {
    block.push_back(
        {For{round, index(0), (extent - id + stride - 1) / stride, LoopKind::serial, std::move(loop.body)}});
  } else {
    block.push_back({If{lt(id, extent), std::move(loop.body)}});
  }
  stmt.node = Produce{.body = std::move(block)};
}

Stmt only_if(const Expr& condition, Stmt stmt) {
  const Origin where = stmt.where;
  If guarded{condition};
  guarded.then_body.push_back(std::move(stmt));
  return {std::move(guarded), where};
}

/// A kernel's only loop that can end early is the While.
void count_in_a_cell(Stmt& stmt) {
  For* const loop = stmt.as<For>();
  if (loop == nullptr || !loop->only_while) return;
  const StoragePtr steps = make_storage("steps", Storage::Kind::scratch, Type::i32, 0);
  const Expr taken = load(steps, {});
  const Expr begin = fresh_variable("begin");
  const Expr extent = fresh_variable("extent");
  While again{both(loop->only_while, lt(cast(Type::index, taken), extent)), std::move(loop->body)};
  again.body.insert(again.body.begin(), {Let{loop->variable, begin + cast(Type::index, taken)}});
  again.body.push_back({Store{steps, {}, taken + 1}});
  Block block{{Let{begin, loop->begin}},
              {Let{extent, loop->end - begin}},
              {Allocate{steps}},
              {Store{steps, {}, zero(Type::i32)}}};
  block.push_back({std::move(again), stmt.where});
  stmt.node = Produce{.body = std::move(block)};
}

/// Makes one statement of each scalar and its uses, where the first thread runs them all, so that it need not be
/// shared.
void group_private_scalars(Block& block) {
  for (auto first = block.begin(); first != block.end(); ++first) {
    const auto* allocation = first->as<Allocate>();
    if (allocation == nullptr || allocation->storage->rank != 0 || allocation->memory != Memory::automatic) continue;
    const auto uses_it = [&](const Stmt& stmt) {
      return std::ranges::count(accesses_of(stmt), allocation->storage, &Access::storage) != 0;
    };
    const auto end = std::find_if(block.rbegin(), std::make_reverse_iterator(first + 1), uses_it).base();
    const auto must_stay = [&](const Stmt& stmt) {
      const bool names = is_a<Let>(stmt) || is_a<Allocate>(stmt) || (is_a<Free>(stmt) && !uses_it(stmt));
      return names || is_collective(stmt) || is_loop(stmt, LoopKind::gpu_thread);
    };
    if (std::any_of(first + 1, end, must_stay)) continue;
    Stmt group{Produce{.body = {first, end}}, first->where};
    first = block.erase(first + 1, end) - 1;
    *first = std::move(group);
  }
}

class ThreadMapper {
 public:
  explicit ThreadMapper(Stmt& stmt) : kernel_(stmt), launch_(*stmt.as<Launch>()) {}

  void run(const DeviceTraits& device) {
    Block& body = launch_.body;
    launch_.threads = 1;
    for_each_stmt(body, count_in_a_cell);
    if (is_loop(body[0], LoopKind::gpu_block)) map_blocks(nest_from(body[0]));
    Pending pending;
    if (is_collective(body[0]) || is_loop(body[0], LoopKind::gpu_thread)) {
      map_block_level(body, pending);
    } else {
      give_to_first_thread(body[0]);
    }
    // Lavapipe fills its vectors with lanes that read only zeros. In a while loop they might use up every iteration.
    if (device.may_cut_loops_short && any_stmt(body, is_a<While>)) {
      launch_.threads = (launch_.threads + lavapipe_lanes - 1) / lavapipe_lanes * lavapipe_lanes;
    }
    rewrite_exprs(body, [&](const Expr& e) { return e == thread_ ? thread_id(launch_.threads) : e; });
    reduce_within_blocks(launch_, device);
  }

 private:
  // Nests.

  Nest nest_from(Stmt& outermost) const {
    const LoopKind kind = outermost.as<For>()->kind;
    Nest nest{&outermost};
    while (Stmt* inner = next_loop(nest.back()->as<For>()->body, *nest.back(), kind)) nest.push_back(inner);
    if (nest.size() > 3)
      kernel_.refuse(nest[3]->where, "the loop over " + name_of(*nest[3]) + " is its kind's fourth, of three");
    return nest;
  }

  /// The one loop of a kind in a block, under nothing but guards. Null if there is none.
  Stmt* next_loop(Block& block, const Stmt& outer, LoopKind kind) const {
    const auto has_kind = [&](const Stmt& stmt) { return has_loop(stmt, kind); };
    const auto holder = std::ranges::find_if(block, has_kind);
    if (holder == block.end()) return nullptr;
    const std::string loops = kind == LoopKind::gpu_block ? "block loops" : "thread loops";
    if (std::ranges::count_if(block, has_kind) > 1 || !is_repeatable_around(block, *holder)) {
      kernel_.refuse(
          holder->where,
          "its " + loops + " do not form one nest inside the loop over " + name_of(outer) +
              ", so they could not wait for each other. Unroll no loop between them, and compute a Func that has " +
              loops + " of its own outside that loop");
    }
    if (is_loop(*holder, kind)) return &*holder;
    if (auto* production = holder->as<Produce>()) return next_loop(production->body, outer, kind);
    auto* guard = holder->as<If>();
    if (guard != nullptr && guard->else_body.empty()) return next_loop(guard->then_body, outer, kind);
    kernel_.refuse(outer.where, "another loop or a branch lies between the loop over " + name_of(outer) + " and the " +
                                    loops + " inside it. Reorder them so that they are adjacent");
  }

  /// What stands beside an inner loop is repeated for each of its iterations, on copies of what it allocates.
  static bool is_repeatable_around(const Block& block, const Stmt& inner) {
    Uses beside;
    std::unordered_set<const Storage*> allocated;
    for (const Stmt& stmt : block) {
      if (&stmt != &inner) beside.add_all(stmt);
      if (const auto* allocation = stmt.as<Allocate>()) allocated.insert(allocation->storage.get());
    }
    const auto is_copied = [&](const Access& use) { return allocated.contains(use.storage.get()); };
    Uses within;
    return std::ranges::none_of(beside, [&](const Access& use) { return use.is_written && !is_copied(use); }) &&
           std::ranges::none_of(within.add_all(inner), [&](const Access& use) {
             return use.is_written && beside.find(use.storage) != nullptr;
           });
  }

  // Blocks.

  /// In terms of what the host knows. Null if it depends on more.
  static Expr extent_on_host(const Stmt& outermost, const For& loop) {
    ExprMap<Expr> values;
    const auto known = [&](const Expr& e) {
      bool is_known = is_pure(e);
      for_each_node(e, [&](const Expr& node) { is_known &= !values.contains(node) || values.at(node); });
      return is_known ? substitute(e, values) : Expr();
    };
    holds_within(outermost, [&](const Stmt& stmt) {
      if (const auto* let = stmt.as<Let>()) values[let->variable] = known(let->value);
      if (const auto* outer = stmt.as<For>()) values[outer->variable] = {};
      return stmt.as<For>() == &loop;
    });
    return known(extent_of(loop));
  }

  void map_blocks(const Nest& nest) {
    for (size_t axis = 0; axis < nest.size(); ++axis) {
      Stmt& stmt = *nest[nest.size() - 1 - axis];
      const int64_t bound = stmt.as<For>()->max_extent;
      const Expr extent = extent_on_host(*nest[0], *stmt.as<For>());
      launch_.grid[axis] = extent ? extent : index(bound > 0 ? bound : striding_blocks);
      distribute(stmt, block_id(axis), extent || bound > 0 ? Expr() : launch_.grid[axis]);
    }
  }

  // Threads.

  void map_threads(Stmt& outermost) {
    const Nest nest = nest_from(outermost);
    make_private(outermost);
    const Origin where = outermost.where;
    int64_t threads = 1;
    std::string shape;
    for (size_t axis = 0; axis < nest.size(); ++axis) {
      Stmt& stmt = *nest[nest.size() - 1 - axis];
      const int64_t bound = stmt.as<For>()->max_extent;
      const int64_t count = bound > 0 ? bound : axis == 0 ? striding_inner_threads : striding_outer_threads;
      shape += (axis == 0 ? "" : " x ") + std::to_string(count);
      if (count > max_gpu_threads / threads) {
        kernel_.refuse(stmt.where,
                       "its thread loops need " + shape + " threads in a block, and the limit is " +
                           std::to_string(max_gpu_threads) + ". Use smaller tiles, or split the loop over " +
                           name_of(stmt),
                       Errc::limit);
      }
      const Expr rest = thread_ / threads;
      distribute(stmt, axis + 1 == nest.size() ? rest : rest % count, bound > 0 ? Expr() : index(count));
      threads *= count;
    }
    outermost = only_if(lt(thread_, index(threads)), std::move(outermost));
    outermost.where = where;
    launch_.threads = std::max(launch_.threads, static_cast<int>(threads));
  }

  void give_to_first_thread(Stmt& stmt) const {
    stmt = only_if(eq(thread_, index(0)), std::move(stmt));
    make_private(stmt);
  }

  /// For code that one thread runs alone.
  void make_private(Stmt& outer) const {
    for_each_block(outer, [&](Block& block) {
      for_each_stmt(block, [&](Stmt& stmt) {
        if (is_loop(stmt, LoopKind::gpu_block)) refuse_block_loop(stmt);
        auto* allocation = stmt.as<Allocate>();
        if (allocation == nullptr) return;
        if (allocation->memory == Memory::gpu_shared) {
          kernel_.refuse(stmt.where,
                         allocation->storage->name +
                             " is to be shared, but belongs to one thread. Store it inside the block loops, "
                             "around the thread loops");
        }
        if (allocation->memory != Memory::heap) allocation->memory = Memory::stack;
      });
    });
  }

  [[noreturn]] void refuse_block_loop(const Stmt& stmt) const {
    kernel_.refuse(stmt.where,
                   "the block loop over " + name_of(stmt) + " is inside a thread loop. Reorder it outwards");
  }

  // Barriers.

  void order_after(Pending& pending, const Uses& next, Block& out) const {
    const auto conflicts = [&](const Access& use) {
      const StoragePtr& memory = holder_of(use.storage);
      if (pending.any_shared_memory && shared_.contains(memory)) return true;
      const Access* earlier = pending.uses.find(memory);
      return earlier != nullptr && (use.is_written || earlier->is_written) && !in_registers_.contains(memory);
    };
    if (std::ranges::any_of(next, conflicts)) {
      out.push_back({Barrier{}});
      pending = {};
    }
    for (const Access& use : next) pending.uses.add({holder_of(use.storage), use.is_written});
  }

  /// All the threads of a block run this together.
  void map_block_level(Block& block, Pending& pending) {
    group_private_scalars(block);
    Block out;
    std::vector<StoragePtr> live;
    for (auto next = block.begin(); next != block.end(); ++next) {
      Stmt& stmt = *next;
      const bool is_control = is_collective(stmt);
      order_after(pending, is_control ? Uses().add_own(stmt) : Uses().add_all(stmt), out);
      if (is_control) {
        map_control(stmt, pending);
      } else if (is_loop(stmt, LoopKind::gpu_thread)) {
        map_threads(stmt);
      } else if (stmt.as<Allocate>() != nullptr) {
        live.push_back(allocate_for_block({next, block.end()}));
      } else if (const auto* free = stmt.as<Free>()) {
        if (std::erase(live, free->storage) > 0) vacate(free->storage);
      } else if (stmt.as<Let>() == nullptr) {
        give_to_first_thread(stmt);
      }
      out.push_back(std::move(stmt));
    }
    for (const StoragePtr& storage : live) vacate(storage);
    block = std::move(out);
  }

  void map_control(Stmt& stmt, Pending& pending) {
    if (stmt.as<While>() != nullptr) {
      kernel_.refuse(stmt.where, "a loop that can end early cannot hold thread loops or shared memory",
                     Errc::unsupported);
    }
    if (is_loop(stmt, LoopKind::vectorized)) kernel_.refuse(stmt.where, "a vector loop cannot hold shared memory");
    Pending before = pending;
    if (stmt.as<For>() != nullptr) {
      // An iteration follows another.
      before.uses.add_all(stmt);
      before.any_shared_memory = true;
    }
    if (stmt.as<Produce>() != nullptr) pending = {};  // it is never skipped
    for_each_block(stmt, [&](Block& body) {
      Pending after = before;
      map_block_level(body, after);
      pending.add(after);
    });
  }

  // The block's memory.

  /// `scope` starts with the allocation. Copies of a block bind the same storage, so each gets a new one here.
  StoragePtr allocate_for_block(std::span<Stmt> scope) {
    Allocate& allocation = *scope[0].as<Allocate>();
    const StoragePtr old = allocation.storage;
    const StoragePtr& storage = allocation.storage = make_storage(old->name, old->kind, old->type, old->rank);
    rename(scope.subspan(1), old, storage);
    if (allocation.memory == Memory::automatic) allocation.memory = Memory::gpu_shared;
    if (allocation.memory == Memory::stack) allocation.memory = Memory::registers;
    if (allocation.memory == Memory::registers) in_registers_.insert(storage);
    if (allocation.memory != Memory::gpu_shared) return storage;
    const auto vacant = std::ranges::find(vacant_, storage->type, &Storage::type);
    if (vacant == vacant_.end()) {
      shared_.emplace(storage, static_cast<int>(shared_.size()) + 1);
    } else {
      heirs_[storage] = *vacant;
      vacant_.erase(vacant);
    }
    allocation.slot = shared_.at(holder_of(storage));
    return storage;
  }

  /// As far as its Free, after which the same storage may be allocated again.
  static void rename(std::span<Stmt> scope, const StoragePtr& from, const StoragePtr& to) {
    for (Stmt& stmt : scope) {
      const bool is_last = is_a<Free>(stmt) && stmt.as<Free>()->storage == from;
      replace_storages({&stmt, 1}, {{from, to}});
      if (is_last) return;
    }
  }

  const StoragePtr& holder_of(const StoragePtr& storage) const {
    const auto found = heirs_.find(storage);
    return found == heirs_.end() ? storage : found->second;
  }

  void vacate(const StoragePtr& storage) {
    if (shared_.contains(holder_of(storage))) vacant_.push_back(holder_of(storage));
  }

  KernelName kernel_;
  Launch& launch_;
  Expr thread_ = fresh_variable("thread");  // stands for thread_id, until the number of threads is known
  std::unordered_set<StoragePtr> in_registers_;
  std::unordered_map<StoragePtr, int> shared_;  // the first storage in each slot
  /// Shared storage that takes over the slot of one whose life has ended, and the first that had that slot.
  std::unordered_map<StoragePtr, StoragePtr> heirs_;
  std::vector<StoragePtr> vacant_;
};

}  // namespace

void map_to_threads(Module& module, const LowerOptions& options) {
  if (!options.device) return;
  for_each_stmt(module.body, [&](Stmt& stmt) {
    if (is_a<Launch>(stmt) && stmt.as<Launch>()->threads == 0) ThreadMapper(stmt).run(*options.device);
  });
}

}  // namespace weft::ir::loop
