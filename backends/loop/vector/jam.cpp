#include "loop/vector/jam.hpp"

#include "loop/ir/accesses.hpp"
#include "loop/passes/passes.hpp"

namespace weft::ir::loop {
namespace {

constexpr int wanted_chains = 4;   // an addition takes up to so many cycles
constexpr size_t max_nodes = 250;  // of all the copies together, without their indices

bool holds_loop(const Stmt& stmt) { return holds_within(stmt, is_a<For>); }

class Jam {
 public:
  Jam(const For& loop, const Target& target) : loop_(loop), target_(target), own_names_{loop.variable} {
    for_each_stmt(loop.body, [&](const Stmt& stmt) {
      if (const auto* let = stmt.as<Let>()) own_names_.insert(let->variable);
      if (const auto* allocation = stmt.as<Allocate>()) own_storage_.insert(allocation->storage.get());
    });
  }

  /// 1 unless it is both right and useful.
  int copies(Wide most_iterations) {
    if (own_storage_.empty() || !can_zip(loop_.body, false) || reads_its_results() || chains_ == 0) return 1;
    int copies = wanted_chains / chains_;
    while (copies > 1 && (copies > most_iterations || copies * nodes_ > max_nodes)) copies /= 2;
    return std::max(copies, 1);
  }

  For jammed(int copies) const {
    const Expr group = fresh_variable(loop_.variable->variable->name);
    std::vector<Block> bodies;
    for (int i = 0; i < copies; ++i) {
      const Expr counter = loop_.begin + group * copies + i;
      bodies.push_back(copy_for(i == 0 ? counter : min(counter, loop_.end - 1)));
    }
    return {group, index(0), (loop_.end - loop_.begin + (copies - 1)) / copies, LoopKind::serial,
            zipped(std::move(bodies))};
  }

 private:
  bool is_result(const Stmt& stmt) const {
    return is_a<Store>(stmt) && !own_storage_.contains(stmt.as<Store>()->storage.get());
  }

  /// Whether the copies would all take the same path to each loop, and would store their results in order.
  bool can_zip(const Block& block, bool is_in_loop) {
    bool run_has_results = false;
    int chains = 0;
    for (const Stmt& stmt : block) {
      const auto is_simple = [](const Stmt& s) {
        const bool is_known = is_a<Let>(s) || is_a<Store>(s) || is_a<Allocate>(s) || is_a<Free>(s) || is_a<If>(s) ||
                              is_a<Produce>(s) ||
                              (is_loop(s, LoopKind::serial) && s.as<For>()->may_partition && !s.as<For>()->only_while);
        return is_known && !has_effects(s);
      };
      if (holds_within(stmt, std::not_fn(is_simple))) return false;
      if (holds_loop(stmt)) {
        run_has_results = false;
        if (!can_zip_around(stmt, is_in_loop)) return false;
        continue;
      }
      if (holds_within(stmt, [&](const Stmt& s) { return is_result(s); }) && !std::exchange(run_has_results, true)) {
        if (is_in_loop || std::exchange(has_results_, true)) return false;
      }
      holds_within(stmt, [&](const Stmt& s) {
        for_each_node(roots_of(s),
                      [&](const Expr& e) { nodes_ += varies(e) && e->type != Type::index ? weight_of(e) : 0; });
        chains += is_in_loop ? registers_carried_by(s) : 0;
        return false;
      });
    }
    chains_ = std::max(chains_, chains);
    return true;
  }

  bool can_zip_around(const Stmt& stmt, bool is_in_loop) {
    const auto differs = [&](const Expr& e) { return varies(e) || !is_pure(e) || contains_any(e, own_names_); };
    bool can = std::ranges::none_of(roots_of(stmt), differs);
    for_each_block(stmt, [&](const Block& inner) { can = can && can_zip(inner, is_in_loop || is_a<For>(stmt)); });
    return can;
  }

  static size_t weight_of(const Expr& e) { return is_transcendental(e->op) ? 20 : 1; }

  int registers_carried_by(const Stmt& stmt) const {
    const auto* store = stmt.as<Store>();
    if (store == nullptr || !is_float(store->value->type) || !varies(store->value)) return 0;
    if (!contains(store->value, load(store->storage, store->indices))) return 0;
    return (store->value->lanes * size_of(store->value->type) + target_.vector_bytes() - 1) / target_.vector_bytes();
  }

  bool reads_its_results() const {
    bool found = false;
    for_each_node(all_expressions(loop_.body), [&](const Expr& e) {
      found |= e->op == Op::load && !own_storage_.contains(e->storage.get()) && writes_to(loop_.body, e->storage);
    });
    return found;
  }

  /// The body for one value of the counter, with names and storage of its own.
  Block copy_for(const Expr& counter) const {
    Block body = loop_.body;
    ExprMap<Expr> names{{loop_.variable, counter}};
    std::unordered_map<StoragePtr, StoragePtr> storages;
    for_each_stmt(body, [&](Stmt& stmt) {
      if (auto* let = stmt.as<Let>()) {
        const Expr name = variable_for(let->variable->variable->name, let->variable);
        let->variable = names.try_emplace(let->variable, name).first->second;
      } else if (const auto* allocation = stmt.as<Allocate>()) {
        const Storage& old = *allocation->storage;
        storages[allocation->storage] = make_storage(old.name, old.kind, old.type, old.rank);
      }
    });
    rewrite_exprs(body, [&](const Expr& e) { return e->op == Op::variable && names.contains(e) ? names.at(e) : e; });
    replace_storages(body, storages);
    return body;
  }

  /// Of blocks that have one shape: each run between two loops in turn, and each loop once.
  static Block zipped(std::vector<Block> blocks) {
    Block out;
    for (size_t first = 0; first < blocks[0].size();) {
      const auto run = std::span(blocks[0]).subspan(first);
      const auto length = static_cast<size_t>(std::ranges::find_if(run, holds_loop) - run.begin());
      for (Block& block : blocks) std::ranges::move(std::span(block).subspan(first, length), std::back_inserter(out));
      if (length == 0) out.push_back(zipped_at(blocks, first));
      first += std::max<size_t>(length, 1);
    }
    return out;
  }

  static Stmt zipped_at(std::vector<Block>& blocks, size_t position) {
    std::array<std::vector<Block>, 2> arms;
    std::vector<StoragePtr> produced;
    for (Block& block : blocks) {
      size_t arm = 0;
      for_each_block(block[position], [&](Block& inner) { arms.at(arm++).push_back(std::move(inner)); });
      if (const auto* production = block[position].as<Produce>()) {
        std::ranges::copy_if(production->storages, std::back_inserter(produced),
                             [&](const StoragePtr& each) { return std::ranges::count(produced, each) == 0; });
      }
    }
    Stmt stmt = std::move(blocks[0][position]);
    size_t arm = 0;
    for_each_block(stmt, [&](Block& inner) { inner = zipped(std::move(arms.at(arm++))); });
    if (auto* production = stmt.as<Produce>()) production->storages = std::move(produced);
    return stmt;
  }

  const For& loop_;
  const Target& target_;
  ExprSet own_names_;
  std::unordered_set<const Storage*> own_storage_;
  bool has_results_ = false;
  int chains_ = 0;  // the most accumulators of any loop inside, in registers
  size_t nodes_ = 0;
};

/// Only the loop that is nearest around a reduction's storage is a candidate.
bool allocates(const Block& block) {
  return std::ranges::any_of(block, [](const Stmt& stmt) {
    bool found = is_a<Allocate>(stmt);
    if (!is_a<For>(stmt)) for_each_block(stmt, [&](const Block& inner) { found |= allocates(inner); });
    return found;
  });
}

/// Whether it jammed a loop in the block.
bool jam_in(Block& block, const Target& target, StructuralFacts& facts, Indices& indices) {
  bool has_jammed = false;
  for (Stmt& stmt : block) {
    if (is_a<Launch>(stmt) || lanes_of(stmt) > 1) continue;
    bool inside = false;
    for_each_block(stmt, [&](Block& inner) { inside |= jam_in(inner, target, facts, indices); });
    has_jammed |= inside;
    auto* loop = stmt.as<For>();
    if (inside || !is_loop(stmt, LoopKind::serial) || !is_pure(loop->begin) || !is_pure(loop->end) ||
        loop->only_while || !allocates(loop->body))
      continue;
    Jam jam(*loop, target);
    const int copies = jam.copies(facts.range(indices.linear(loop->end - loop->begin).to_expr()).high);
    if (copies > 1) *loop = jam.jammed(copies);
    has_jammed |= copies > 1;
  }
  return has_jammed;
}

}  // namespace

void jam_reductions(Block& block, const Target& target, StructuralFacts& facts, Indices& indices) {
  jam_in(block, target, facts, indices);
}

}  // namespace weft::ir::loop
