// Inlining a chain of stencils stays small, because reads at equal sums are one. A boundary condition between two
// stencils defeats that, since clamp(clamp(x + 1) - 1) is not x:
//
//   f1(x) = f0(clamp(x - 1)) + f0(clamp(x)) + f0(clamp(x + 1))      3 reads
//   f2(x) = f1(clamp(x - 1)) + f1(clamp(x)) + f1(clamp(x + 1))      9 reads, and so on
//
// Where such a chain would grow too large, the Func behind the edge is stored at the root. That changes no value.
#include "loop/plan/steps.hpp"

namespace weft::ir::loop {
namespace {

constexpr double most_reads = 64;
constexpr int least_edges = 2;  // behind one edge, reads merge

bool is_inlined(const Function& f) { return f.is_func() && !f.is_output && !f.compute.is_given(); }

bool bends(const Expr& index) {
  bool found = false;
  for_each_node(index, [&](const Expr& e) { found |= is_extreme(e->op) || e->op == Op::mod || e->op == Op::select; });
  return found;
}

/// What inlining makes of one point of a Func.
struct Expansion {
  double reads = 0;          // at most
  int edges = 0;             // the most that lie on the way to one read
  bool needs_loops = false;  // it reads a Func that is computed inside some loop
};

class Budget {
 public:
  explicit Budget(Plan& plan) : plan_(plan) {
    for (const Function& function : plan.functions) {
      for (const Expr& read : reads_of(function)) {
        if (std::ranges::any_of(read->operands, [](const Expr& i) { return i->reads_memory || i->has_effects; }))
          mark_read_by_data(plan.owner(read->storage));
      }
    }
  }

  const Expansion& of(Function& function) {
    if (const auto found = expansions_.find(&function); found != expansions_.end()) return found->second;
    Expansion all;
    for (const Expr& read : reads_of(function)) {
      Function& source = plan_.owner(read->storage);
      const bool is_edge = std::ranges::any_of(read->operands, bends);
      if (is_edge && is_too_large(source)) source.compute.level.kind = Level::Kind::root;
      const Expansion stored{1, 0, source.compute.level.kind == Level::Kind::loop};
      const Expansion& whole = of(source);
      const Expansion& inner = is_inlined(source) ? whole : stored;
      all.reads += std::max(inner.reads, 1.0);
      all.edges = std::max(all.edges, inner.edges + (is_edge ? 1 : 0));
      all.needs_loops |= inner.needs_loops;
    }
    return expansions_[&function] = all;
  }

 private:
  std::vector<Expr> reads_of(const Function& function) const {
    std::vector<Expr> reads;
    for (const PlannedStage& stage : function.stages) {
      for_each_node(stage.expressions(), [&](const Expr& e) {
        if (e->op == Op::load && &plan_.owner(e->storage) != &function) reads.push_back(e);
      });
    }
    return reads;
  }

  /// Such an index may have no bounds, which only an inlined Func allows.
  void mark_read_by_data(const Function& function) {
    if (!is_inlined(function) || !read_by_data_.insert(&function).second) return;
    for (const Expr& read : reads_of(function)) mark_read_by_data(plan_.owner(read->storage));
  }

  bool is_too_large(Function& function) {
    if (!is_inlined(function) || read_by_data_.contains(&function)) return false;
    const Expansion& expansion = of(function);
    return expansion.reads > most_reads && expansion.edges >= least_edges && !expansion.needs_loops;
  }

  Plan& plan_;
  std::unordered_map<const Function*, Expansion> expansions_;
  std::unordered_set<const Function*> read_by_data_;
};

}  // namespace

void store_runaway_chains(Plan& plan) {
  Budget budget(plan);
  for (Function* output : plan.outputs) budget.of(*output);
}

}  // namespace weft::ir::loop
