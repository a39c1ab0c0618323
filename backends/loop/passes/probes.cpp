#include "loop/passes/probes.hpp"

#include "loop/passes/context.hpp"
#include "loop/passes/passes.hpp"
#include "loop/support/plain_text.hpp"

#include <algorithm>
#include <map>
#include <unordered_set>

namespace weft::ir::loop {
namespace {

// In nodes evaluated. A production that is shorter would take little longer than its own probes.
constexpr Number least_work_to_time = 2000;

Stmt probe(const std::string& kind, std::vector<Expr> operands, const std::optional<std::string>& text = {}) {
  const Expr placeholder = make({.op = Op::constant, .type = Type::pointer});
  operands.insert(operands.begin(), placeholder);
  if (text) operands.push_back(placeholder);
  auto function = std::make_shared<ForeignFunction>(ForeignFunction{.symbol = "weft_rt_profile_" + kind});
  for (const Expr& operand : operands) function->parameters.push_back(operand->type);
  return {Let{fresh_variable("probe", Type::i32),
              make({.op = Op::call_extern,
                    .type = Type::i32,
                    .operands = std::move(operands),
                    .foreign = std::move(function),
                    .message = std::make_shared<Message>(Message{.text = text.value_or("")})})}};
}

Expr number(size_t value) { return integer(Type::i32, static_cast<int64_t>(value)); }

/// A Func of a Produce. A tuple has several storages: f_0, f_1 and so on.
struct Member {
  std::string name;
  std::span<const StoragePtr> storages;
};

std::vector<Member> members_of(const Produce& production) {
  std::vector<Member> members;
  for (std::span rest(production.storages); !rest.empty(); rest = rest.subspan(members.back().storages.size())) {
    const std::string& first = rest[0]->name;
    const std::string stem = first.ends_with("_0") ? first.substr(0, first.size() - 2) : first;
    size_t elements = 1;
    while (elements < rest.size() && rest[elements]->name == stem + "_" + std::to_string(elements)) ++elements;
    members.push_back({elements > 1 ? stem : first, rest.first(elements)});
  }
  return members;
}

/// "f + g" for Funcs that share their loops.
std::string name_of(const Produce& production) {
  std::string names;
  for (const Member& member : members_of(production)) names += (names.empty() ? "" : " + ") + member.name;
  return plain_text(names);
}

/// Whether the iterations of a loop are not the work of host threads, one at a time.
bool hides_probes(const Stmt& stmt) {
  if (stmt.as<Launch>() != nullptr || lanes_of(stmt) > 1) return true;
  const auto* loop = stmt.as<For>();
  return loop != nullptr && loop->kind != LoopKind::serial && loop->kind != LoopKind::parallel;
}

const Produce* named_production(const Stmt& stmt) {
  const auto* production = stmt.as<Produce>();
  return production != nullptr && !production->storages.empty() ? production : nullptr;
}

class Prober {
 public:
  void run(Module& module) {
    learn_arguments(facts_, module);
    survey(module.body, {});
    instrument(module.body, 0);
    Block body = declarations(module.name);
    std::ranges::move(module.body, std::back_inserter(body));
    module.body = std::move(body);
  }

 private:
  /// Passes copy productions and their storage, so a stage is known by its name.
  struct ProbedStage {
    std::string name;
    size_t parent = 0;
    bool is_timed = false;
    std::vector<std::string> storages = {};
  };
  struct Surroundings {
    size_t stage = 0;
    bool repeats = false;
    bool is_hidden = false;
  };

  size_t stage_of(const Produce& production, size_t parent) {
    const auto [found, is_new] = numbers_.try_emplace(name_of(production), stages_.size());
    if (is_new) stages_.push_back({found->first, parent});
    std::vector<std::string>& storages = stages_[found->second].storages;
    for (const StoragePtr& storage : production.storages) {
      if (std::ranges::count(storages, storage->name) == 0) storages.push_back(storage->name);
    }
    return found->second;
  }

  /// In a vector or GPU loop, the constant is not what one thread's stack holds.
  void note_size(const Allocate& allocation, bool is_hidden) {
    Number bytes = is_hidden ? 0 : size_of(allocation.storage->type);
    for (const Allocate::Dimension& dimension : allocation.dimensions)
      bytes *= static_cast<Number>(std::max<int64_t>(constant_of(dimension.extent).value_or(0), 0));
    int64_t& largest = fixed_bytes_[allocation.storage->name];
    if (bytes <= INT32_MAX) largest = std::max(largest, static_cast<int64_t>(bytes));
  }

  static Number own_work(const Stmt& stmt) {
    if (stmt.as<CallStage>() != nullptr || stmt.as<While>() != nullptr || stmt.as<Task>() != nullptr ||
        stmt.as<Launch>() != nullptr)
      return least_work_to_time;
    Number work = 0;
    for_each_expr(stmt, [&](const Expr& root) {
      for_each_node(root, [&](const Expr& e) { work += e->op == Op::call_extern ? least_work_to_time : 1; });
    });
    return work;
  }

  Number survey_loop(const Stmt& stmt, const For& loop, Surroundings around) {
    const auto most = facts_.upper_bound(Linear(loop.end - loop.begin));
    const Facts::Scope scope(facts_);
    facts_.bind_loop(loop.variable, loop.begin, loop.end);
    const Number body = survey(loop.body, {around.stage, true, around.is_hidden || hides_probes(stmt)});
    if (loop.kind == LoopKind::vectorized) return body;
    return most && loop.kind == LoopKind::serial ? body * static_cast<Number>(std::max<int64_t>(*most, 1))
                                                 : least_work_to_time;
  }

  /// Finds the stages, and which to time. Returns the most work that the block may do, as far as that matters.
  Number survey(const Block& block, Surroundings around) {
    const Facts::Scope scope(facts_);
    Number work = 0;
    for (const Stmt& stmt : block) {
      work += own_work(stmt);
      if (const Produce* production = named_production(stmt)) {
        const size_t stage = stage_of(*production, around.stage);
        const Number inside = survey(production->body, {stage, around.repeats, around.is_hidden});
        stages_[stage].is_timed |= !around.is_hidden && (!around.repeats || inside >= least_work_to_time);
        work += inside;
      } else if (const auto* loop = stmt.as<For>()) {
        work += survey_loop(stmt, *loop, around);
      } else {
        // A task costs far more than its probes, however often it runs.
        const bool repeats = stmt.as<Task>() == nullptr && (around.repeats || stmt.as<While>() != nullptr);
        const Surroundings inside{around.stage, repeats, around.is_hidden || hides_probes(stmt)};
        for_each_block(stmt, [&](const Block& inner) { work += survey(inner, inside); });
      }
      if (const auto* allocation = stmt.as<Allocate>()) note_size(*allocation, around.is_hidden);
      learn_after(facts_, stmt);
    }
    return std::min(work, least_work_to_time);
  }

  void add_span(Block& block, size_t stage, size_t runs, bool may_sample) {
    instrument(block, stage);
    block.insert(block.begin(), probe("enter", {number(stage), number(runs), number(may_sample ? 1 : 0)}));
    block.push_back(probe("leave", {}));
  }

  /// The runtime carries the stage into parallel loops. A task may outlive the span that starts it, so it has its own.
  void instrument(Block& block, size_t stage) {
    for (Stmt& stmt : block) {
      auto* task = stmt.as<Task>();
      const bool is_async = task != nullptr && task->body.size() == 1 && named_production(task->body[0]) != nullptr;
      auto* production = (is_async ? task->body[0] : stmt).as<Produce>();
      const size_t own = production == nullptr || production->storages.empty() ? 0 : stage_of(*production, stage);
      if (own != 0 && stages_[own].is_timed) {
        add_span(production->body, own, /*runs=*/1, /*may_sample=*/!is_async);
      } else if (task != nullptr) {
        add_span(task->body, stage, /*runs=*/0, /*may_sample=*/false);
      } else if (!hides_probes(stmt)) {
        for_each_block(stmt, [&](Block& inner) { instrument(inner, stage); });
      }
    }
  }

  Block declarations(const std::string& pipeline) {
    Block block{probe("pipeline", {number(stages_.size())}, plain_text(pipeline))};
    for (size_t i = 0; i < stages_.size(); ++i) {
      size_t counted_in = i;
      while (!stages_[counted_in].is_timed) counted_in = stages_[counted_in].parent;
      block.push_back(probe("stage", {number(counted_in)}, stages_[i].name));
      for (const std::string& storage : stages_[i].storages) {
        if (const auto allocated = fixed_bytes_.find(storage); allocated != fixed_bytes_.end())
          block.push_back(probe("storage", {integer(Type::i64, allocated->second)}, storage));
      }
    }
    return block;
  }

  Facts facts_;
  std::vector<ProbedStage> stages_{{"(outside stages)", 0, true}};
  std::map<std::string, size_t> numbers_;
  std::map<std::string, int64_t> fixed_bytes_;  // by the name of the storage; 0 if its size varies
};

}  // namespace

void name_stages_apart(Module& module) {
  std::vector<std::pair<Member, Location>> funcs;
  std::map<std::string, int> uses;
  std::unordered_set<StoragePtr> seen;
  for_each_stmt(std::as_const(module.body), [&](const Stmt& stmt) {
    if (stmt.as<Produce>() == nullptr) return;
    for (const Member& member : members_of(*stmt.as<Produce>())) {
      if (!seen.insert(member.storages[0]).second) continue;
      ++uses[member.name];
      funcs.emplace_back(member, stmt.where);
    }
  });
  std::unordered_map<StoragePtr, StoragePtr> renamed;
  for (const auto& [member, where] : funcs) {
    if (uses[member.name] == 1 || member.storages[0]->kind != Storage::Kind::scratch) continue;
    const std::string place = where.text();
    std::string name = member.name + " at " + place.substr(place.rfind('/') + 1);
    if (const int repeat = ++uses[name]; repeat > 1) name += " #" + std::to_string(repeat);
    for (const StoragePtr& old : member.storages)
      renamed[old] = make_storage(name + old->name.substr(member.name.size()), old->kind, old->type, old->rank);
  }
  if (!renamed.empty()) replace_storages(module.body, renamed);
}

void add_probes(Module& module) { Prober().run(module); }

}  // namespace weft::ir::loop
