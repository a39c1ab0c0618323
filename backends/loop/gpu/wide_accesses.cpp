#include "loop/gpu/wide_accesses.hpp"

#include "loop/arith/structure.hpp"
#include "loop/ir/builders.hpp"

#include <algorithm>
#include <set>

namespace weft::ir::loop {
namespace {

constexpr int64_t widest_access = 16;  // bytes
constexpr uint32_t max_depth = 24;     // the search does not remember nodes

class AlignedCopy {
 public:
  explicit AlignedCopy(Launch& launch) : launch_(launch) {
    facts_.learn(launch.body);
    for (const Launch::Word& word : launch.words) multiples_[word.variable] = 1;
  }

  void run() {
    for (const Launch::View& view : launch_.views) find_vectors(view);
    Expr misalignment;
    ExprMap<Expr> aligned;
    for (const Launch::Word& word : launch_.words) {
      const int64_t multiple = multiples_[word.variable];
      if (multiple == 1) continue;
      const Expr rest = word.variable % multiple;
      misalignment = misalignment ? make(Op::bit_or, Type::u32, {misalignment, rest}) : rest;
      aligned[word.variable] = make(Op::bit_and, Type::u32, {word.variable, integer(Type::u32, -multiple)});
    }
    if (!misalignment) return;
    const auto after_allocations = std::ranges::find_if_not(launch_.body, is_a<Allocate>);
    Block general(after_allocations, launch_.body.end());
    launch_.body.erase(after_allocations, launch_.body.end());
    Block copy = copied(general, std::move(aligned));
    launch_.body.push_back({If{eq(misalignment, zero(Type::u32)), std::move(copy), std::move(general)}});
  }

 private:
  /// The copy gets variables of its own, since more is known of them.
  static Block copied(Block block, ExprMap<Expr> replacements) {
    const auto rename = [&](Expr& variable) {
      variable = replacements.try_emplace(variable, variable_for(variable->variable->name, variable)).first->second;
    };
    for_each_stmt(block, [&](Stmt& stmt) {
      if (auto* let = stmt.as<Let>()) rename(let->variable);
      if (auto* loop = stmt.as<For>()) rename(loop->variable);
    });
    rewrite_exprs(block, [&](const Expr& e) { return replacements.contains(e) ? replacements.at(e) : e; });
    return block;
  }

  void find_vectors(const Launch::View& buffer) {
    ExprMap<std::set<int64_t>> offsets;  // from each base
    const auto note = [&](const Expr& subscript) {
      const Expr& position = subscript[0];
      const std::optional<int64_t> offset = position->op == Op::add ? constant_of(position[1]) : std::nullopt;
      offsets[offset ? position[0] : position].insert(offset.value_or(0));
    };
    for_each_stmt(launch_.body, [&](const Stmt& stmt) {
      const auto* let = stmt.as<Let>();
      if (let != nullptr && let->value->storage == buffer.flat) note(let->value[0]);
      if (const auto* store = stmt.as<Store>(); store != nullptr && store->storage == buffer.flat)
        note(store->indices[0]);
    });
    for (const auto& [base, all] : offsets) {
      for (int64_t lanes = widest_access / size_of(buffer.flat->type); lanes > 1; lanes /= 2) {
        std::vector<Expr> words;
        if (!has_whole_vector(all, lanes) || !is_multiple(base, lanes, words)) continue;
        for (const Expr& word : words) multiples_[word] = std::max(multiples_[word], lanes);
        break;
      }
    }
  }

  static bool has_whole_vector(const std::set<int64_t>& offsets, int64_t lanes) {
    return std::ranges::any_of(offsets, [&](int64_t first) {
      return first % lanes == 0 && std::distance(offsets.find(first), offsets.lower_bound(first + lanes)) == lanes;
    });
  }

  bool is_word(const Expr& e) const { return e->op == Op::cast && multiples_.contains(e[0]); }

  /// Whether `e` is a multiple of `lanes` provided that the words are, which it adds to.
  bool is_multiple(const Expr& e, int64_t lanes, std::vector<Expr>& words) {
    if (facts_.constant(e % lanes) == 0) return true;
    if (is_word(e)) {
      words.push_back(e[0]);
      return true;
    }
    if (e->depth > max_depth) return false;
    switch (e->op) {
      case Op::add:
      case Op::sub:
      case Op::min:
      case Op::max: return is_multiple(e[0], lanes, words) && is_multiple(e[1], lanes, words);
      case Op::mul: return is_multiple(e[is_word(e[1]) ? 1 : 0], lanes, words);  // a stride comes last
      default: return false;
    }
  }

  Launch& launch_;
  StructuralFacts facts_;
  ExprMap<int64_t> multiples_;  // of each word
};

}  // namespace

void add_aligned_copy(Launch& launch) { AlignedCopy(launch).run(); }

}  // namespace weft::ir::loop
