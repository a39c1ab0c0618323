// Replaces each read of a Func that gets no storage by its definition, or by a local copy if it has updates.
#include "loop/plan/notes.hpp"
#include "loop/plan/steps.hpp"

namespace weft::ir::loop {
namespace {

constexpr size_t max_inlined_nodes = 4'000'000;
constexpr size_t max_local_copies = 4096;

/// One spelling for each sum, so that f(x + 1 - 1) and f(x) are one call and chains of stencils stay small.
Expr canonical_index(const Expr& e) {
  if (e->op != Op::cast || e[0]->type != Type::i32) return e;
  const Expr sum = Linear(e[0]).to_expr(Type::i32);
  return sum->op == Op::cast && sum[0]->type == Type::index ? sum[0] : cast(Type::index, sum);
}

class Inliner {
 public:
  explicit Inliner(Plan& plan) : plan_(plan) {}

  void run() {
    for (Function& function : plan_.functions) store_what_externs_read(function);
    for (Function* output : plan_.outputs) visit(*output);
  }

 private:
  static bool is_stored(const Function& f) { return f.is_output || f.compute.is_given() || f.local_to != nullptr; }

  /// A C function needs real buffers, so what it reads or writes is stored even if it was not placed.
  void store_what_externs_read(Function& function) {
    if (function.stages.empty() || !function.stages[0].extern_call) return;
    std::vector<Function*> viewed = sources_of(plan_, function.stages[0].values);
    viewed.push_back(&function);
    for (Function* source : viewed) {
      source->is_viewed = true;
      if (source->is_func() && !is_stored(*source)) source->compute.level.kind = Level::Kind::root;
    }
  }

  void visit(Function& function) {
    if (!visited_.insert(&function).second) return;
    if (!function.is_func()) {
      plan_.given.push_back(&function);
      return;
    }
    for (PlannedStage& stage : function.stages) inline_into(stage);
    for (PlannedStage& stage : function.stages) {
      for (Function* source : sources_of(plan_, stage.expressions())) {
        if (source == &function) continue;
        source->readers.push_back(&stage);
        visit(*source);
      }
    }
    plan_.stored.push_back(&function);
  }

  void inline_into(PlannedStage& stage) {
    stage_ = &stage;
    local_copies_.clear();
    if (!calls_.empty()) calls_ = ExprMap<Expr>();
    Rewriter rewrite([&](const Expr& e) { return expand(e); });
    stage.rewrite(std::ref(rewrite));
    for (Expr& index : stage.indices) index = canonical_index(index);
    for (ReductionAxis& axis : stage.domain) {
      if (axis.is_ragged) axis.min = canonical_index(axis.min);
    }
    // A read that was only an argument which its callee ignores is gone, and so is the need for its local copy.
    const std::vector<Function*> sources = sources_of(plan_, stage.expressions());
    std::erase_if(stage.locals, [&](Function* local) { return std::ranges::count(sources, local) == 0; });
  }

  /// Rewrites one node whose operands are done.
  Expr expand(const Expr& e) {
    if (++nodes_ > max_inlined_nodes) {
      fail(Errc::limit, stage_->where,
           "inlining makes " + stage_->name() + " too large; store some of the Funcs it reads, with compute_root()");
    }
    if (e->op == Op::cast && e[0]->op == Op::cast && e[0]->type == Type::index) return cast(e->type, e[0][0]);
    if (e->op != Op::load) return e;
    std::vector<Expr> indices;
    for (const Expr& index : e->operands) indices.push_back(canonical_index(index));
    Expr read = with_operands(e, std::move(indices));
    Function& source = plan_.owner(e->storage);
    if (!source.is_func() || is_stored(source)) return read;
    if (const auto found = calls_.find(read); found != calls_.end()) return found->second;
    Expr value = source.stages.size() == 1 ? value_of(source, read) : redirect(read, source, local_copy(source, read));
    calls_.emplace(read, value);
    tell(InlineNote{*stage_, source, read});
    return value;
  }

  static void refuse_if_unplaced(const Directive* directive, const Function& function) {
    if (directive == nullptr) return;
    refuse(*directive, function.name +
                           " is inlined, so this would have no effect; place it with compute_root() or "
                           "compute_at()");
  }

  Expr value_of(const Function& source, const Expr& read) {
    refuse_if_unplaced(source.needs_placement, source);
    refuse_if_unplaced(source.needs_loops, source);
    const PlannedStage& definition = source.stages[0];
    const auto element = std::ranges::find(source.storages, read->storage) - source.storages.begin();
    return Rewriter([&](const Expr& e) {
      const auto argument = e->op == Op::variable ? std::ranges::find(definition.pure, e) : definition.pure.end();
      return argument == definition.pure.end() ? expand(e)
                                               : read[static_cast<size_t>(argument - definition.pure.begin())];
    })(definition.values[static_cast<size_t>(element)]);
  }

  Function& local_copy(const Function& source, const Expr& read) {
    refuse_if_unplaced(source.needs_placement, source);
    const Expr point = load(source.storages[0], read->operands);
    if (const auto found = local_copies_.find(point); found != local_copies_.end()) return *found->second;
    if (++copies_ > max_local_copies) {
      fail(Errc::limit, source.where,
           "inlining makes too many copies of " + source.name + "; store it with compute_root()");
    }
    for (const PlannedStage& stage : source.stages) refuse_if_unplaced(stage.compute_with, source);
    Function& copy = plan_.add_copy(source);
    copy.local_to = stage_;
    stage_->locals.push_back(&copy);
    local_copies_.emplace(point, &copy);
    return copy;
  }

  Plan& plan_;
  PlannedStage* stage_ = nullptr;
  std::unordered_set<const Function*> visited_;
  ExprMap<Expr> calls_;
  ExprMap<Function*> local_copies_;
  size_t nodes_ = 0, copies_ = 0;
};

}  // namespace

void inline_functions(Plan& plan) { Inliner(plan).run(); }

}  // namespace weft::ir::loop
