// A scan reads what its last iteration stored. Keeping that value in a register takes the trip through memory off the
// loop's critical path.
#include "lower/arith/interval.hpp"
#include "lower/passes/passes.hpp"

namespace weft::ir::loop {
namespace {

// More would not fit in registers.
constexpr size_t most_carried_stores = 16;

/// A store that runs once in every iteration, alone or as the whole of a full vector loop.
struct PlainStore {
  Stmt* stmt = nullptr;
  Store* store = nullptr;
  For* lanes = nullptr;
};

std::optional<PlainStore> as_plain_store(Stmt& stmt) {
  if (auto* store = stmt.as<Store>()) return PlainStore{&stmt, store};
  auto* loop = stmt.as<For>();
  const bool is_full_vector = loop != nullptr && loop->kind == LoopKind::vectorized && is_constant(loop->begin, 0) &&
                              is_constant(loop->end, loop->max_extent);
  if (!is_full_vector || loop->body.size() != 1 || loop->body[0].as<Store>() == nullptr) return std::nullopt;
  return PlainStore{&stmt, loop->body[0].as<Store>(), loop};
}

class Carrier {
 public:
  explicit Carrier(For& loop) : loop_(loop) {}

  /// Rewrites the loop, and returns what must run before it, if it runs at all.
  Block run() {
    if (loop_.kind != LoopKind::serial || loop_.body.size() > most_carried_stores) return {};
    for (Stmt& stmt : loop_.body) {
      const auto plain = as_plain_store(stmt);
      const auto is_fixed = [](const Expr& at) { return !at->reads_memory && !at->has_effects; };
      if (!plain || !std::ranges::all_of(plain->store->indices, is_fixed)) return {};
      stores_.push_back(*plain);
    }
    std::vector<Expr> carried(stores_.size());
    std::ranges::transform(stores_, carried.begin(), [&](const PlainStore& plain) { return carried_load(plain); });
    Block prelude;
    Block body;
    for (size_t i = 0; i < stores_.size(); ++i) {
      if (carried[i]) {
        carry(stores_[i], carried[i], prelude, body);
      } else {
        body.push_back(*stores_[i].stmt);
      }
    }
    loop_.body = std::move(body);
    return prelude;
  }

 private:
  std::vector<Expr> indices_at(const Store& store, const Expr& iteration) {
    std::vector<Expr> indices;
    for (const Expr& at : store.indices) indices.push_back(simplify_(substitute(at, {{loop_.variable, iteration}})));
    return indices;
  }

  /// The load, in a store's value, of what the same store wrote one iteration ago, if nothing else can write there.
  Expr carried_load(const PlainStore& plain) {
    const std::vector<Expr> now = indices_at(*plain.store, loop_.variable);
    const std::vector<Expr> before = indices_at(*plain.store, loop_.variable - 1);
    Expr previous = load(plain.store->storage, before);
    if (!contains(plain.store->value, previous) || !are_apart(plain, now, plain, before)) return {};
    const bool is_alone = std::ranges::all_of(stores_, [&](const PlainStore& other) {
      return &other == &plain || other.store->storage != plain.store->storage ||
             (are_apart(plain, now, other, other.store->indices) &&
              are_apart(plain, before, other, other.store->indices));
    });
    return is_alone ? previous : Expr();
  }

  Interval across_lanes(const PlainStore& plain, const Expr& at) {
    ExprMap<Interval> lanes;
    if (plain.lanes != nullptr) lanes[plain.lanes->variable] = {index(0), plain.lanes->end - 1};
    return IntervalFinder(facts_, no_contents_, std::move(lanes))(at);
  }

  bool are_apart(const PlainStore& a, const std::vector<Expr>& a_at, const PlainStore& b,
                 const std::vector<Expr>& b_at) {
    for (size_t d = 0; d < a_at.size(); ++d) {
      const Interval p = across_lanes(a, a_at[d]);
      const Interval q = across_lanes(b, b_at[d]);
      if (!p.is_bounded() || !q.is_bounded() || p.inexact || q.inexact) continue;
      if (simplify_.proves(lt(p.hi, q.lo)) || simplify_.proves(lt(q.hi, p.lo))) return true;
    }
    return false;
  }

  void carry(const PlainStore& plain, const Expr& previous, Block& prelude, Block& body) {
    const Store& store = *plain.store;
    const StoragePtr last = make_storage(store.storage->name + "_last", Storage::Kind::scratch, previous->type, 1);
    const Expr lane = plain.lanes != nullptr ? plain.lanes->variable : index(0);
    const Expr held = load(last, {lane});
    const auto add = [&](Block& out, Block statements) {
      if (plain.lanes == nullptr) {
        out.insert(out.end(), statements.begin(), statements.end());
      } else {
        out.push_back(*plain.stmt);
        out.back().as<For>()->body = std::move(statements);
      }
    };
    prelude.push_back({Allocate{last, {{index(0), plain.lanes != nullptr ? plain.lanes->end : index(1)}}}});
    add(prelude, {{Store{last, {lane}, load(store.storage, indices_at(store, loop_.begin - 1))}}});
    const Expr value = Rewriter([&](const Expr& e) { return e == previous ? held : e; })(store.value);
    add(body, {{Store{last, {lane}, value}, plain.stmt->where},
               {Store{store.storage, store.indices, held}, plain.stmt->where}});
  }

  For& loop_;
  std::vector<PlainStore> stores_;
  Facts facts_;
  Simplifier simplify_{facts_};
  const ContentBounds no_contents_;
};

void carry_in(Block& block) {
  for (Stmt& stmt : block) {
    auto* loop = stmt.as<For>();
    // Inside a vector loop, each lane would need storage of its own.
    if (loop == nullptr || loop->kind != LoopKind::vectorized) for_each_block(stmt, carry_in);
    if (loop == nullptr || loop->begin->reads_mutable || loop->begin->has_effects || loop->end->has_effects) continue;
    Block carried = Carrier(*loop).run();
    if (carried.empty()) continue;
    const Expr runs = lt(loop->begin, loop->end);
    carried.push_back(std::move(stmt));
    stmt = {If{runs, std::move(carried)}};
  }
}

}  // namespace

void carry_scans(Module& module) { carry_in(module.body); }

}  // namespace weft::ir::loop
