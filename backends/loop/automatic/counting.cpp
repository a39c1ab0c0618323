// Counts the definitions of Funcs into Bodies.
#include "loop/automatic/steps.hpp"
#include "loop/plan/indices.hpp"

namespace weft::ir::loop::automatic {
namespace {

constexpr double fewest_lanes = 8;
constexpr Number widest_window = 256;

using Kind = BodyVariable::Kind;

int64_t cases_of(const PlannedStage& stage) {
  constexpr int64_t most_cases = 32;
  const ReductionAxis& axis = stage.domain[0];
  const int64_t extent = stage.is_ragged() || !stage.stops.empty() ? 0 : constant_of(axis.extent).value_or(0);
  bool is_only_compared = extent <= most_cases, is_used = false;
  const auto is_axis = [&](const Expr& e) { return (e->op == Op::cast ? e[0] : e) == axis.variable; };
  for_each_node(stage.expressions(), [&](const Expr& e) {
    if (e->op == Op::cast || std::ranges::none_of(e->operands, is_axis)) return;
    is_used = true;
    is_only_compared &= is_comparison(e->op) &&
                        std::ranges::any_of(e->operands, [](const Expr& each) { return each->op == Op::constant; });
  });
  return is_used && is_only_compared ? extent : 0;
}

class Counter {
 public:
  explicit Counter(Algorithm& algorithm) : algorithm_(algorithm), plan_(algorithm.plan), sizes_(*algorithm.sizes) {}

  /// Counts a stage's expressions, with its pure variables replaced.
  void add_stage(Body& body, const PlannedStage& stage, const ExprMap<Expr>& arguments, size_t reduction) {
    Rewriter replace(
        [&](const Expr& e) { return e->op == Op::variable && arguments.contains(e) ? arguments.at(e) : e; });
    std::vector<Expr> roots = stage.expressions();
    for (Expr& root : roots) root = plan_.simplify(replace(root));
    const bool is_own = &stage == &body.stage;
    for (const ReductionAxis& axis : stage.domain) {
      const bool starts_anywhere = axis.min->reads_memory && plan_.facts.range(axis.min).magnitude() > widest_window;
      if (starts_anywhere) body.uneven |= variables_in(body, replace(axis.min));
    }
    add_guarded(body, roots, reduction, [&](const Expr& read) {
      Part& source = algorithm_.part_of(read);
      return source.function == stage.owner && !is_own ? nullptr : &source;
    });
    if (!is_own) return;
    const std::span<const Expr> indices = std::span(roots).subspan(stage.predicates.size(), stage.indices.size());
    for (const StoragePtr& storage : stage.owner->storages)
      body.add_store(load(storage, {indices.begin(), indices.end()}));
  }

  static Variables variables_in(const Body& body, const Expr& e) {
    Variables found = 0;
    for (size_t v = 0; v < body.variables.size(); ++v) found |= contains(e, body.variables[v].variable) ? only(v) : 0;
    return found;
  }

  /// Also notes under which conditions each new read is chosen.
  void add_guarded(Body& body, std::span<const Expr> roots, size_t reduction,
                   const std::function<Part*(const Expr&)>& source_of) {
    const size_t first = body.accesses.size();
    body.add(roots, reduction, source_of);
    Guards guards;
    guards.add(roots);
    for (Access& access : std::span(body.accesses).subspan(first)) {
      const Expr own = guards.of(access.load)->weakened([](const Literal& literal) {
        return weakened(literal, keeping([](const Expr&) { return true; }));
      });
      access.when = is_constant(own, 1) ? when_ : is_constant(when_, 1) ? own : both(when_, own);
    }
  }

  static void add_axis(Body& body, Reduction& reduction, const BodyVariable& axis) {
    const size_t number = body.add_variable(axis);
    if (axis.kind == Kind::free) return;
    reduction.axes |= only(number);
    reduction.steps *= axis.span.extent();
  }

  static void add_domain(Body& body, Reduction& reduction, bool is_own) {
    const PlannedStage& stage = *reduction.stage;
    const Freedoms& freedoms = reduction.part->updates[static_cast<size_t>(stage.number)];
    for (size_t a = 0; a < stage.domain.size(); ++a) {
      const Kind kind = !is_own ? Kind::inner : freedoms.is_free[a] ? Kind::free : Kind::ordered;
      const ReductionAxis& axis = stage.domain[a];
      const Interval exact = axis.is_ragged ? Interval{} : Interval{axis.min, axis.min + axis.extent - 1};
      add_axis(body, reduction,
               {kind, axis.variable, freedoms.axes[a], axis.label, none, exact, is_open_ended(stage, axis)});
      if (a == 0 && kind != Kind::free) reduction.first_axis = body.number_of(stage.domain[a].variable);
    }
    reduction.runs_everywhere &= stage.predicates.empty() && stage.stops.empty() && !stage.is_ragged();
  }

  void add_body(Part& part, const PlannedStage& stage) {
    Body& body = part.bodies.emplace_back(part, stage, plan_, sizes_, algorithm_.target());
    std::vector<ExprMap<Expr>> copies(1);
    for (size_t d = 0; d < stage.pure.size(); ++d) {
      const auto unrolled = std::ranges::find(part.unrolled, d, &Unrolled::dimension);
      if (unrolled != part.unrolled.end()) {
        copies = with_each_coordinate(copies, stage.pure[d], *unrolled);
      } else if (stage.pure[d]) {
        body.add_variable({Kind::free, stage.pure[d], part.box[d], label_of(stage, d), d});
      }
    }
    Reduction own{&part, &stage};
    add_domain(body, own, true);
    body.reductions.push_back(own);
    if (own.first_axis != none) body.cases = cases_of(stage);
    const auto is_long = [](const BodyVariable& each) {
      return each.kind == Kind::free && each.span.extent() >= fewest_lanes;
    };
    const auto first_long = std::ranges::find_if(body.variables, is_long);
    if (first_long != body.variables.end())
      body.likely_lanes.variable = static_cast<size_t>(first_long - body.variables.begin());
    for (const ExprMap<Expr>& coordinates : copies) add_stage(body, stage, coordinates, 0);
  }

  static std::vector<ExprMap<Expr>> with_each_coordinate(const std::vector<ExprMap<Expr>>& copies, const Expr& variable,
                                                         const Unrolled& unrolled) {
    std::vector<ExprMap<Expr>> more;
    for (const ExprMap<Expr>& copy : copies) {
      for (int64_t i = 0; i < unrolled.count; ++i) more.emplace_back(copy)[variable] = index(unrolled.first + i);
    }
    return more;
  }

  /// A Func with updates is computed at the point, and over all that they touch.
  void inline_updates(Part& part, Body& body, const Expr& read, size_t parent) {
    const Function& function = *part.function;
    for (const PlannedStage& stage : function.stages) {
      const auto is_same = [&](const Reduction& each) { return each.stage == &stage && each.parent == parent; };
      Reduction reduction{
          &part, &stage, parent, 0, none, body.reductions[parent].steps, body.reductions[parent].runs_everywhere};
      ExprMap<Expr> arguments;
      for (size_t d = 0; d < function.rank(); ++d) {
        if (!stage.pure[d]) continue;
        arguments[stage.pure[d]] = function.is_pure_in(d) ? read[d] : swept_variable(part, d);
        if (function.is_pure_in(d)) continue;
        add_axis(body, reduction, {Kind::inner, swept_variable(part, d), part.box[d]});
        reduction.runs_everywhere = false;
      }
      add_domain(body, reduction, false);
      auto known = std::ranges::find_if(body.reductions, is_same);
      const bool has_loops = reduction.axes != 0 || !stage.predicates.empty();
      if (has_loops && known == body.reductions.end()) known = body.reductions.insert(known, reduction);
      add_stage(body, stage, arguments, has_loops ? static_cast<size_t>(known - body.reductions.begin()) : parent);
    }
  }

  Expr swept_variable(Part& part, size_t d) {
    part.swept.resize(part.function->rank());
    Expr& known = part.swept[d];
    if (!known) known = plan_.coordinate("swept");
    return known;
  }

  void inline_use(Part& part, const Use& use) {
    const Expr read = use->load;
    const size_t reduction = use->reduction;
    when_ = use->when;
    if (part.has_updates()) return inline_updates(part, *use.body, read, reduction);
    const Expr value = plan_.simplify(value_at(*part.function, read));
    add_guarded(*use.body, {&value, 1}, reduction, [&](const Expr& e) { return &algorithm_.part_of(e); });
  }

 private:
  Algorithm& algorithm_;
  Plan& plan_;
  Sizes& sizes_;
  Expr when_ = boolean(true);  // the read that is being inlined is chosen
};

}  // namespace

void add_bodies(Algorithm& algorithm, Part& part) {
  for (const PlannedStage& stage : part.function->stages) Counter(algorithm).add_body(part, stage);
}

void count_as_inlined(Algorithm& algorithm, Part& part, const Use& use) { Counter(algorithm).inline_use(part, use); }

}  // namespace weft::ir::loop::automatic
