#include "loop/gpu/block_sums.hpp"

#include "loop/gpu/launch.hpp"

#include <algorithm>
#include <unordered_set>

namespace weft::ir::loop {
namespace {

constexpr size_t most_totals = 16;

class BlockReducer {
 public:
  BlockReducer(Launch& launch, const DeviceTraits& device)
      : launch_(launch), widest_(std::max(device.subgroup_bits, 32)), thread_(thread_id(launch.threads)) {}

  void run() {
    find_other_uses();
    redirect(launch_.body, {});
    if (totals_.empty()) return;
    Block before, after, by_first;
    for (const Total& total : totals_) {
      const Type type = total.own->type, stored = total.target.storage->type;
      const Expr nothing = cast(type, identity_of(total.target.op, stored));
      const StoragePtr shared = make_storage(total.own->name + "_in_block", Storage::Kind::scratch, type, 0);
      append(before, {{Allocate{.storage = total.own, .memory = Memory::stack}},
                      {Allocate{.storage = shared, .memory = Memory::gpu_shared}},
                      {Store{total.own, {}, nothing}},
                      {If{is_first(), {{Store{shared, {}, nothing}}}}}});
      after.push_back({Accumulate{shared, {}, total.target.op, load(total.own, {}), true}});
      // A block that took no step may lie outside the target.
      Accumulate last = total.target;
      const Expr all = load(shared, {});
      last.value = cast(stored, all);
      const Type bits = unsigned_type(type);
      by_first.push_back({If{ne(reinterpret(bits, all), reinterpret(bits, nothing)), {{last, total.where}}}});
    }
    before.push_back({Barrier{}});
    append(before, std::move(launch_.body));
    append(before, std::move(after));
    append(before, {{Barrier{}}, {If{is_first(), std::move(by_first)}}});
    launch_.body = std::move(before);
  }

 private:
  struct Total {
    Accumulate target;
    StoragePtr own;
    Origin where;
  };
  /// The kernel's names: each with a value that is the same in the whole block, or with null.
  using Names = ExprMap<Expr>;

  Expr is_first() const { return eq(thread_, index(0)); }

  /// An accumulation may be put off only if nothing else in the kernel could tell.
  void find_other_uses() {
    std::unordered_map<StoragePtr, Op> operations;
    for_each_stmt(std::as_const(launch_.body), [&](const Stmt& stmt) {
      if (const auto* allocation = stmt.as<Allocate>()) watched_.insert(allocation->storage);
      if (const auto* store = stmt.as<Store>()) watched_.insert(store->storage);
      const auto* update = stmt.as<Accumulate>();
      if (update != nullptr &&
          (!update->atomic || operations.try_emplace(update->storage, update->op).first->second != update->op))
        watched_.insert(update->storage);
    });
    for_each_node(all_expressions(launch_.body), [&](const Expr& e) {
      if (e->op == Op::load) watched_.insert(e->storage);
    });
  }

  Expr for_whole_block(const Expr& e, const Names& names) const {
    bool is_alike = is_pure(e);
    for_each_node(e,
                  [&](const Expr& node) { is_alike &= node != thread_ && (!names.contains(node) || names.at(node)); });
    return is_alike ? substitute(e, names) : Expr();
  }

  void redirect(Block& block, Names names) {
    for (Stmt& stmt : block) {
      if (const auto* let = stmt.as<Let>()) names[let->variable] = for_whole_block(let->value, names);
      if (const auto* loop = stmt.as<For>()) names[loop->variable] = {};
      if (auto* update = stmt.as<Accumulate>()) redirect(*update, stmt.where, names);
      for_each_block(stmt, [&](Block& inner) { redirect(inner, names); });
    }
  }

  void redirect(Accumulate& update, const Origin& where, const Names& names) {
    // A narrow integer's total has 32 bits, whose low ones come out the same.
    const Type stored = update.storage->type;
    const bool widens = is_integer(stored) && bits_of(stored) < 32 && update.op != Op::saturating_add;
    const Type type = widens ? integer_type(is_signed(stored), 4) : stored;
    if (watched_.contains(update.storage) || bits_of(type) < 32 || bits_of(type) > widest_ || type == Type::index)
      return;
    Accumulate target{update.storage, {}, update.op, {}, true};
    for (const Expr& each : update.indices) {
      if (!target.indices.emplace_back(for_whole_block(each, names))) return;
    }
    auto total = std::ranges::find_if(totals_, [&](const Total& each) {
      return each.target.storage == target.storage && each.target.indices == target.indices;
    });
    if (total == totals_.end() && totals_.size() == most_totals) return;
    if (total == totals_.end())
      total = totals_.insert(
          total, {target, make_storage(update.storage->name + "_total", Storage::Kind::scratch, type, 0), where});
    update = {total->own, {}, update.op, cast(type, update.value), false, update.lanes};
  }

  Launch& launch_;
  int widest_;  // bits. Atomics of 64 in shared memory are a feature that a Vulkan device may lack
  Expr thread_;
  std::unordered_set<StoragePtr> watched_;
  std::vector<Total> totals_;
};

}  // namespace

void reduce_within_blocks(Launch& launch, const DeviceTraits& device) {
  const auto is_atomic = [](const Stmt& stmt) { return is_a<Accumulate>(stmt) && stmt.as<Accumulate>()->atomic; };
  if (launch.threads > 1 && any_stmt(launch.body, is_atomic)) BlockReducer(launch, device).run();
}

}  // namespace weft::ir::loop
