// Builds the task graph.
//
// The loops around an async production run on the issuing thread. Inside them, each piece of work becomes a task, so
// that the issuer never waits for one piece before it can start the next. Every task has a chain of its own, and waits
// for the latest task of each chain that it conflicts with. Edges only point backwards in program order, so there is no
// cycle, and one thread is always enough. Outside loops, work that is not async runs on the issuer, after an Await.
//
//   rows = allocate(..., run_ahead=2)                 rows_done = chain(); out_done = chain(depth=3)
//   for y in range(n):                                for y in range(n):
//       with produce(rows, asynchronous=True):  ->        with task(rows_done, after=[rows_done[0], out_done[2]]):
//           rows[y % 4] = ...                                 rows[y % 4] = ...
//       out[y] = rows[y % 4] + ...                        with task(out_done, after=[rows_done[0], out_done[0]]):
//                                                             out[y] = rows[y % 4] + ...
//                                                     wait(out_done[0])
//
// The reader waits for the latest writer. The writer would wait for the latest reader, but `run_ahead` promises that it
// touches nothing that the last two read, so it waits for the third latest.
#include "loop/ir/accesses.hpp"
#include "loop/passes/passes.hpp"

#include <algorithm>
#include <deque>
#include <unordered_set>

namespace weft::ir::loop {
namespace {

/// Whether `test` holds for a statement that this thread reaches: not one in a parallel loop or in a task.
bool reaches(const Stmt& stmt, bool (*test)(const Stmt&)) {
  if (test(stmt)) return true;
  const auto* loop = stmt.as<For>();
  if (stmt.as<Task>() != nullptr || (loop != nullptr && loop->kind == LoopKind::parallel)) return false;
  bool found = false;
  for_each_block(stmt, [&](const Block& block) {
    found = found || std::ranges::any_of(block, [&](const Stmt& inner) { return reaches(inner, test); });
  });
  return found;
}

bool is_async(const Stmt& stmt) { return stmt.as<Produce>() != nullptr && stmt.as<Produce>()->async; }

/// Whether the issuer runs the statement itself, because later statements need what it binds or decides.
bool is_control(const Stmt& stmt) {
  return stmt.as<Let>() != nullptr || stmt.as<Allocate>() != nullptr || stmt.as<Free>() != nullptr ||
         stmt.as<Assert>() != nullptr || stmt.as<Needs>() != nullptr;
}

/// Where the work that starts at `first` ends. It takes in the whole life of storage that no async stage touches, which
/// the issuer would otherwise have to wait for. Returns `first` if the statement is not work.
size_t end_of_work(const Block& block, size_t first) {
  std::unordered_set<const Storage*> live;
  bool binds_names = false;
  for (size_t i = first; i < block.size(); ++i) {
    const Stmt& stmt = block[i];
    const auto* free = stmt.as<Free>();
    if (reaches(stmt, is_async)) return first;
    if (const auto* allocation = stmt.as<Allocate>()) live.insert(allocation->storage.get());
    if (i == first && live.empty() && is_control(stmt)) return first;
    if (free != nullptr) live.erase(free->storage.get());
    binds_names |= stmt.as<Let>() != nullptr;
    if (live.empty() && !binds_names) return i + 1;
  }
  return block.size();
}

/// The tasks that one statement issues.
struct TaskSite {
  std::shared_ptr<Chain> chain;
  std::vector<Access> accesses;
  std::vector<StoragePtr> produces;
  bool is_async = false;
  const Block* block = nullptr;  // the one it stands in, in the input
};

/// A loop that issues tasks, or a block outside all such loops. Its tasks are all awaited when it ends.
struct TaskScope {
  const TaskScope* outer = nullptr;
  const Block* loop_body = nullptr;
  std::deque<TaskSite> sites;
};

bool conflicts(const Access& a, const Access& b) { return a.storage == b.storage && (a.is_written || b.is_written); }

class Forker {
 public:
  /// For the body of a function, a task or a parallel loop.
  void fork_thread(Block& block) { block = fork_outside_loops(std::move(block), nullptr); }

 private:
  /// Forks the threads that start inside a statement.
  void fork_inner_threads(Stmt& stmt) {
    if (auto* allocation = stmt.as<Allocate>()) run_ahead_[allocation->storage.get()] = allocation->run_ahead;
    for_each_block(stmt, [&](Block& block) { fork_thread(block); });
  }

  Block fork_outside_loops(Block block, const TaskScope* outer) {
    TaskScope scope{outer};
    Block out;
    for (Stmt& stmt : block) {
      if (is_async(stmt)) {
        const TaskSite& site = scope.sites.emplace_back(site_for({&stmt, 1}, block));
        out.push_back({DeclareChain{site.chain}});
        out.push_back(task_for(site, {std::move(stmt)}, scope));
      } else if (!reaches(stmt, is_async)) {
        await_before(stmt, scope, out);
        fork_inner_threads(stmt);
        out.push_back(std::move(stmt));
      } else if (stmt.as<For>() != nullptr || stmt.as<While>() != nullptr) {
        fork_loop(std::move(stmt), scope, out);
      } else {
        await_for_expressions(stmt, scope, out);
        for_each_block(stmt, [&](Block& inner) { inner = fork_outside_loops(std::move(inner), &scope); });
        out.push_back(std::move(stmt));
      }
    }
    await_all(scope, out);
    return out;
  }

  void fork_loop(Stmt stmt, const TaskScope& outer, Block& out) {
    if (stmt.as<While>() != nullptr) {
      // Its condition may read what any task writes, so nothing is left running across an iteration.
      await_before(stmt, outer, out);
      fork_inner_threads(stmt);
      out.push_back(std::move(stmt));
      return;
    }
    For& loop = *stmt.as<For>();
    loop.kind = LoopKind::serial;
    loop.max_extent = 0;
    await_for_expressions(stmt, outer, out);
    TaskScope scope{&outer, &loop.body};
    find_sites(loop.body, scope);
    for (const TaskSite& site : scope.sites) out.push_back({DeclareChain{site.chain}});
    size_t next_site = 0;
    loop.body = fork_inside_loop(loop.body, scope, next_site);
    out.push_back(std::move(stmt));
    await_all(scope, out);
  }

  /// Tasks wait for later statements of earlier iterations too, so a loop's sites are all found first.
  static void find_sites(const Block& block, TaskScope& scope) {
    for (size_t i = 0; i < block.size();) {
      const size_t end = is_async(block[i]) ? i + 1 : end_of_work(block, i);
      if (end > i) {
        scope.sites.push_back(site_for(std::span(block).subspan(i, end - i), block));
      } else if (block[i].as<For>() == nullptr && block[i].as<While>() == nullptr) {
        for_each_block(block[i], [&](const Block& inner) { find_sites(inner, scope); });
      }
      i = std::max(end, i + 1);
    }
  }

  Block fork_inside_loop(Block& block, const TaskScope& scope, size_t& next_site) {
    Block out;
    std::vector<StoragePtr> live;
    for (size_t i = 0; i < block.size();) {
      const size_t end = is_async(block[i]) ? i + 1 : end_of_work(block, i);
      if (end > i) {
        const auto work = std::span(block).subspan(i, end - i);
        auto [body, frees] = without_outer_frees(work);
        out.push_back(task_for(scope.sites[next_site++], std::move(body), scope));
        for (Stmt& free : frees) add_control(std::move(free), scope, live, out);
      } else if (block[i].as<For>() != nullptr || block[i].as<While>() != nullptr) {
        fork_loop(std::move(block[i]), scope, out);
      } else {
        for_each_block(block[i], [&](Block& inner) { inner = fork_inside_loop(inner, scope, next_site); });
        add_control(std::move(block[i]), scope, live, out);
      }
      i = std::max(end, i + 1);
    }
    std::vector<Access> freed;
    freed.reserve(live.size());
    for (const StoragePtr& storage : live) freed.push_back({storage, true});
    await_conflicts(freed, scope, out);
    return out;
  }

  void add_control(Stmt stmt, const TaskScope& scope, std::vector<StoragePtr>& live, Block& out) {
    if (const auto* allocation = stmt.as<Allocate>()) {
      live.push_back(allocation->storage);
      run_ahead_[allocation->storage.get()] = allocation->run_ahead;
    }
    if (const auto* free = stmt.as<Free>()) {
      std::erase(live, free->storage);
      await_before(stmt, scope, out);
    }
    await_for_expressions(stmt, scope, out);
    out.push_back(std::move(stmt));
  }

  /// Storage is freed by the thread that allocated it.
  static std::pair<Block, Block> without_outer_frees(std::span<Stmt> work) {
    std::pair<Block, Block> parts;
    std::unordered_set<const Storage*> own;
    for (Stmt& stmt : work) {
      if (const auto* allocation = stmt.as<Allocate>()) own.insert(allocation->storage.get());
      const auto* free = stmt.as<Free>();
      (free != nullptr && !own.contains(free->storage.get()) ? parts.second : parts.first).push_back(std::move(stmt));
    }
    return parts;
  }

  static TaskSite site_for(std::span<const Stmt> work, const Block& block) {
    TaskSite site{.is_async = is_async(work[0]), .block = &block};
    for (const Stmt& stmt : work) {
      std::ranges::copy(accesses_of(stmt), std::back_inserter(site.accesses));
      if (const auto* production = stmt.as<Produce>())
        std::ranges::copy(production->storages, std::back_inserter(site.produces));
    }
    const auto last_write =
        std::find_if(site.accesses.rbegin(), site.accesses.rend(), std::mem_fn(&Access::is_written));
    const std::string name = site.is_async && !site.produces.empty()
                                 ? site.produces[0]->name
                                 : (last_write == site.accesses.rend() ? "work" : last_write->storage->name);
    site.chain = std::make_shared<Chain>(Chain{name + "_done"});
    return site;
  }

  /// How old a token of `other` the site may wait for, if it must wait for one at all.
  std::optional<int> age_to_wait_for(const TaskSite& site, const TaskSite& other, const TaskScope& scope) const {
    // Work that is not async keeps its order.
    if (&site == &other || (!site.is_async && !other.is_async)) return 0;
    // Ages count iterations only if both run in every one.
    const bool in_step = site.block == scope.loop_body && other.block == scope.loop_body;
    std::optional<int> age;
    for (const Access& mine : site.accesses) {
      for (const Access& theirs : other.accesses) {
        if (!conflicts(mine, theirs)) continue;
        const auto promise = run_ahead_.find(mine.storage.get());
        const bool may_run_ahead = in_step && !theirs.is_written && promise != run_ahead_.end() &&
                                   std::ranges::count(site.produces, mine.storage) != 0 &&
                                   comes_first(site, other, scope);
        age = std::min(age.value_or(INT32_MAX), may_run_ahead ? promise->second : 0);
      }
    }
    return age;
  }

  static bool comes_first(const TaskSite& a, const TaskSite& b, const TaskScope& scope) {
    return &*std::ranges::find_if(scope.sites, [&](const TaskSite& s) { return &s == &a || &s == &b; }) == &a;
  }

  Stmt task_for(const TaskSite& site, Block body, const TaskScope& scope) {
    Task task{site.chain};
    for (const TaskScope* visible = &scope; visible != nullptr; visible = visible->outer) {
      for (const TaskSite& other : visible->sites) {
        const auto age = age_to_wait_for(site, other, scope);
        if (!age) continue;
        task.after.push_back({other.chain, *age});
        other.chain->depth = std::max(other.chain->depth, *age + 1);
      }
    }
    const Origin where = body[0].where;
    if (site.is_async) body[0].as<Produce>()->async = false;
    fork_thread(body);
    task.body = std::move(body);
    return {std::move(task), where};
  }

  static void await_conflicts(const std::vector<Access>& accesses, const TaskScope& scope, Block& out) {
    Await await;
    for (const TaskScope* visible = &scope; visible != nullptr; visible = visible->outer) {
      for (const TaskSite& site : visible->sites) {
        if (std::ranges::find_first_of(accesses, site.accesses, conflicts) != accesses.end())
          await.tokens.push_back({site.chain});
      }
    }
    if (!await.tokens.empty()) out.push_back({std::move(await)});
  }

  static bool has_tasks(const TaskScope* scope) {
    return scope != nullptr && (!scope->sites.empty() || has_tasks(scope->outer));
  }

  static void await_before(const Stmt& stmt, const TaskScope& scope, Block& out) {
    if (!has_tasks(&scope)) return;
    const auto* free = stmt.as<Free>();
    await_conflicts(free != nullptr ? std::vector<Access>{{free->storage, true}} : accesses_of(stmt), scope, out);
  }

  static void await_for_expressions(const Stmt& stmt, const TaskScope& scope, Block& out) {
    for_each_expr(stmt, [&](const Expr& e) {
      if (e->reads_mutable) await_before({Let{{}, e}}, scope, out);
    });
  }

  static void await_all(const TaskScope& scope, Block& out) {
    Await await;
    for (const TaskSite& site : scope.sites) await.tokens.push_back({site.chain});
    if (!await.tokens.empty()) out.push_back({std::move(await)});
  }

  std::unordered_map<const Storage*, int> run_ahead_;
};

}  // namespace

bool issues_tasks(const Stmt& stmt) {
  return reaches(stmt, [](const Stmt& inner) { return inner.as<Task>() != nullptr; });
}

void fork_tasks(Module& module) {
  if (any_stmt(module.body, is_async)) Forker().fork_thread(module.body);
}

}  // namespace weft::ir::loop
