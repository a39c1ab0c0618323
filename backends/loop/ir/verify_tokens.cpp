// Follows each thread (the module's body, a task's, or a parallel loop's) in program order, with the set of accesses
// that the tasks it has started may still be making, and for each the tokens that are known to come after it.
#include "loop/ir/verify_tokens.hpp"
#include "loop/ir/accesses.hpp"

#include <algorithm>
#include <map>
#include <unordered_set>

namespace weft::ir::loop {
namespace {

struct TokenUse {
  const Storage* storage = nullptr;
  bool writes = false;
};
/// By Storage::serial.
using Accesses = std::map<uint64_t, TokenUse>;

void add_own_accesses(const Stmt& stmt, Accesses& accesses) {
  const auto add = [&](const StoragePtr& storage, bool writes) {
    TokenUse& access = accesses[storage->serial];
    access = {storage.get(), access.writes || writes};
  };
  std::vector<const Node*> pending;
  std::unordered_set<const Node*> seen;
  const auto follow = [&](const Expr& e) {
    if (e->reads_mutable && seen.insert(e.get()).second) pending.push_back(e.get());
  };
  for_each_expr(stmt, follow);
  while (!pending.empty()) {
    const Node* node = pending.back();
    pending.pop_back();
    if (node->op == Op::load) add(node->storage, false);
    std::ranges::for_each(node->operands, follow);
  }
  if (stmt.as<Prefetch>() != nullptr) return;
  for_each_named_access(stmt, [&](const Access& access) { add(access.storage, access.is_written); });
}

/// What the tasks of one chain may still be doing to one storage. Storage 0 stands for their running at all.
struct Key {
  uint64_t storage = 0;
  int chain = 0;
  bool writes = false;
  auto operator<=>(const Key&) const = default;
};
/// For each chain that has one, the age of its oldest token that is done only once the access is.
using Guards = std::map<int, int>;
using Running = std::map<Key, Guards>;

struct Stop {
  Finding finding;
};

class TokenChecker {
 public:
  explicit TokenChecker(uint64_t max_steps) : steps_left_(max_steps) {}

  void check(const Module& module) {
    if (mark_tasks(module.body)) thread(module.body);
  }

 private:
  /// Notes which statements hold a task or an await.
  bool mark_tasks(const Block& body) {
    bool any = false;
    for (const Stmt& stmt : body) {
      bool has = stmt.as<Task>() != nullptr || stmt.as<Await>() != nullptr;
      for_each_block(stmt, [&](const Block& inner) { has |= mark_tasks(inner); });
      if (has) with_tasks_.insert(&stmt);
      any |= has;
    }
    return any;
  }

  void spend(size_t steps, const Stmt& stmt) {
    if (steps > steps_left_) throw Stop{{&stmt, "there are too many tasks at once to check their order", true}};
    steps_left_ -= steps;
  }

  Running snapshot(const Stmt& stmt) {
    for (const auto& [key, guards] : running_) spend(1 + guards.size(), stmt);
    return running_;
  }

  /// The accesses of a statement and of everything in it.
  const Accesses& summary(const Stmt& stmt) {
    const auto [entry, is_new] = summaries_.try_emplace(&stmt);
    Accesses& accesses = entry->second;
    if (!is_new) return accesses;
    std::vector<uint64_t> local;
    const auto add = [&](const Stmt& inner) {
      spend(1, stmt);
      add_own_accesses(inner, accesses);
      if (const auto* allocate = inner.as<Allocate>(); allocate && &inner != &stmt) {
        local.push_back(allocate->storage->serial);
      }
    };
    add(stmt);
    for_each_block(stmt, [&](const Block& inner) { for_each_stmt(inner, add); });
    for (const uint64_t serial : local) accesses.erase(serial);
    return accesses;
  }

  int id(const ChainPtr& chain) {
    const auto [entry, is_new] = chain_ids_.try_emplace(chain.get(), static_cast<int>(chains_.size()));
    if (is_new) chains_.push_back(chain.get());
    return entry->second;
  }

  /// `slack` more tokens of `slack_chain` count as coming after the access.
  bool is_guarded(const Guards& guards, const std::vector<Token>& tokens, int slack_chain = -1, int slack = 0) {
    return std::ranges::any_of(tokens, [&](const Token& token) {
      const auto guard = guards.find(id(token.chain));
      return guard != guards.end() && token.age <= guard->second + (guard->first == slack_chain ? slack : 0);
    });
  }

  void thread(const Block& body) {
    if (!checking_) return;
    Running outer = std::exchange(running_, {});
    block(body);
    running_ = std::move(outer);
  }

  void block(const Block& body) {
    for (const Stmt& stmt : body) statement(stmt);
    for (const Stmt& stmt : body) {
      if (const auto* allocate = stmt.as<Allocate>()) check_unused(*allocate->storage, stmt, "goes out of scope");
      if (const auto* declare = stmt.as<DeclareChain>()) end_chain(declare->chain, stmt);
    }
  }

  void statement(const Stmt& stmt) {
    spend(1, stmt);
    // Branches may allocate one Storage, each with a promise of its own.
    if (const auto* allocate = stmt.as<Allocate>()) run_ahead_[allocate->storage->serial] = allocate->run_ahead;
    const auto* loop = stmt.as<For>();
    if (const auto* task = stmt.as<Task>()) {
      start(*task, stmt);
    } else if (const auto* await = stmt.as<Await>()) {
      spend(running_.size() * await->tokens.size(), stmt);
      std::erase_if(running_, [&](const auto& entry) { return is_guarded(entry.second, await->tokens); });
    } else if (const auto* free = stmt.as<Free>()) {
      check_unused(*free->storage, stmt, "is freed");
    } else if (!with_tasks_.contains(&stmt)) {
      if (checking_ && !running_.empty()) check_order(summary(stmt), {}, stmt);
    } else if (loop != nullptr && loop->kind == LoopKind::parallel) {
      check_order(summary(stmt), {}, stmt);
      thread(loop->body);
    } else {
      control_flow(stmt);
    }
  }

  void control_flow(const Stmt& stmt) {
    Accesses own;
    add_own_accesses(stmt, own);
    check_order(own, {}, stmt);
    if (const auto* produce = stmt.as<Produce>()) {
      block(produce->body);
    } else if (const auto* branch = stmt.as<If>()) {
      Running other = snapshot(stmt);
      block(branch->then_body);
      std::swap(other, running_);
      block(branch->else_body);
      merge(other);
    } else {
      for_each_block(stmt, [&](const Block& body) { repeat(body, stmt); });
      if (stmt.as<While>() != nullptr) check_order(own, {}, stmt);
    }
  }

  /// An iteration only adds guards to what was running before it. So the worst that any iteration, or the code after
  /// the loop, can meet is what ran before the loop together with what one iteration leaves running.
  void repeat(const Block& body, const Stmt& stmt) {
    const Running before = std::exchange(running_, {});
    const bool checking = std::exchange(checking_, false);
    block(body);
    checking_ = checking;
    spend(before.size(), stmt);
    merge(before);
    if (!checking_) return;
    Running worst = snapshot(stmt);
    block(body);
    running_ = std::move(worst);
  }

  /// Keeps every access of either path, and the guards that hold on both.
  void merge(const Running& other) {
    for (const auto& [key, other_guards] : other) {
      const auto [entry, is_new] = running_.try_emplace(key, other_guards);
      if (is_new) continue;
      Guards common;
      for (const auto& [chain, age] : entry->second) {
        const auto found = other_guards.find(chain);
        if (found != other_guards.end()) common.emplace(chain, std::min(age, found->second));
      }
      entry->second = std::move(common);
    }
  }

  void start(const Task& task, const Stmt& stmt) {
    const Accesses& accesses = summary(stmt);
    check_order(accesses, task.after, stmt);
    if (std::ranges::any_of(task.body, [&](const Stmt& inner) { return with_tasks_.contains(&inner); })) {
      thread(task.body);
    }
    spend((running_.size() * task.after.size()) + accesses.size(), stmt);
    const int chain = id(task.chain);
    for (auto& [key, guards] : running_) {
      if (const auto own = guards.find(chain); own != guards.end()) {
        ++own->second;
      } else if (is_guarded(guards, task.after)) {
        guards.emplace(chain, 0);
      }
    }
    running_[{0, chain, false}] = {{chain, 0}};
    for (const auto& [serial, access] : accesses) running_[{serial, chain, access.writes}] = {{chain, 0}};
  }

  void check_order(const Accesses& accesses, const std::vector<Token>& after, const Stmt& stmt) {
    if (!checking_) return;
    for (const auto& [serial, access] : accesses) {
      for (auto it = running_.lower_bound({serial}); it != running_.end() && it->first.storage == serial; ++it) {
        spend(1 + after.size(), stmt);
        const Key& earlier = it->first;
        if (!earlier.writes && !access.writes) continue;
        if (is_guarded(it->second, after, earlier.chain, earlier.writes ? 0 : run_ahead_[serial])) continue;
        throw Stop{{&stmt, describe_race(access, earlier, stmt.as<Task>() != nullptr)}};
      }
    }
  }

  const std::string& chain_name(const Key& key) const { return chains_[static_cast<size_t>(key.chain)]->name; }

  std::string describe_race(const TokenUse& access, const Key& earlier, bool in_task) const {
    const std::string token = chain_name(earlier) + "[0]";
    return std::string(in_task ? "this task " : "this statement ") + (access.writes ? "writes '" : "reads '") +
           access.storage->name + "' while a task of chain '" + chain_name(earlier) + "' may still be " +
           (earlier.writes ? "writing" : "reading") + " it; " +
           (in_task ? "add " + token + " to its 'after' list" : "put wait(" + token + ") before it");
  }

  void check_unused(const Storage& storage, const Stmt& stmt, const std::string& event) const {
    const auto user = running_.lower_bound({storage.serial});
    if (!checking_ || user == running_.end() || user->first.storage != storage.serial) return;
    const std::string& chain = chain_name(user->first);
    throw Stop{{&stmt, "'" + storage.name + "' " + event + " while a task of chain '" + chain +
                           "' may still be using it; wait(" + chain + "[0]) first"}};
  }

  void end_chain(const ChainPtr& chain, const Stmt& stmt) {
    const int ended = id(chain);
    if (checking_ && running_.contains({0, ended, false})) {
      throw Stop{{&stmt, "chain '" + chain->name +
                             "' may have a task running when its block ends; end the block with wait(" + chain->name +
                             "[0])"}};
    }
    spend(running_.size(), stmt);
    std::erase_if(running_, [&](const auto& entry) { return entry.first.chain == ended; });
    for (auto& [key, guards] : running_) guards.erase(ended);
  }

  Running running_;
  bool checking_ = true;  // false while finding out what one iteration of a loop leaves running
  uint64_t steps_left_;
  std::unordered_set<const Stmt*> with_tasks_;
  std::unordered_map<const Stmt*, Accesses> summaries_;
  std::unordered_map<uint64_t, int> run_ahead_;
  std::unordered_map<const Chain*, int> chain_ids_;
  std::vector<const Chain*> chains_;
};

}  // namespace

std::optional<Finding> find_token_fault(const Module& module, uint64_t max_steps) {
  try {
    TokenChecker(max_steps).check(module);
  } catch (Stop& stop) {
    return std::move(stop.finding);
  }
  return std::nullopt;
}

}  // namespace weft::ir::loop
