// Decides, readers first, whether each Func is inlined or stored. By then all its reads are known, so both can be
// priced.
#include "loop/automatic/steps.hpp"

#include <cmath>

namespace weft::ir::loop::automatic {
namespace {

constexpr size_t largest_body = 500;    // operations, beyond which inlining stops
constexpr size_t largest_trial = 4000;  // the same, for what is worth pricing

struct Prices {
  double fixed_cost_of_storing;  // cycles
  double cost_of_stored_vector;  // cycles, beyond its store and its loads
  double long_reduction;         // steps, which are worth sharing among threads
};
constexpr Prices on_cpu{100, 1.5, 1 << 16};
// A GPU does far more arithmetic in the time of a launch, or of a trip through memory.
constexpr Prices on_gpu{20'000, 8, 1 << 10};

bool is_copy(const Function& function) {
  const auto is_read = [](const Expr& value) {
    return value->op == Op::constant || (value->op == Op::load && std::ranges::all_of(value->operands, is_pure));
  };
  return function.stages.size() == 1 && std::ranges::all_of(function.stages[0].values, is_read);
}

/// Whether two reads in its steps each ignore a long dimension that the other follows, as in a matrix product.
bool is_contraction(const Part& part) {
  constexpr double long_enough = 16;
  if (part.bodies.size() != 2 || part.bodies[1].reductions[0].steps < long_enough) return false;
  const Body& body = part.bodies[1];
  Variables long_and_free = 0;
  for (size_t v = 0; v < body.variables.size(); ++v) {
    if (body.variables[v].kind == BodyVariable::Kind::free && body.variables[v].span.extent() >= long_enough / 2)
      long_and_free |= only(v);
  }
  const auto has_more = [&](const Access& a, const Access& b) {
    return (a.variables & body.reductions[0].axes) != 0 && (a.variables & long_and_free & ~b.variables) != 0;
  };
  return std::ranges::any_of(body.accesses, [&](const Access& a) {
    return std::ranges::any_of(body.accesses, [&](const Access& b) { return has_more(a, b) && has_more(b, a); });
  });
}

class Storer {
 public:
  explicit Storer(Algorithm& algorithm) : algorithm_(algorithm) {}

  void run() {
    size_arguments(algorithm_);
    for (auto part = algorithm_.parts.rbegin(); part != algorithm_.parts.rend(); ++part) {
      if (part->uses.empty() && !part->function->is_output) continue;
      if (!part->function->is_output) size_from_uses(algorithm_, *part);
      if (part->role != Part::Role::given) decide(*part);
    }
  }

 private:
  /// Tells each source of the reads that a Body has gained.
  static void publish(Body& body, size_t first_access) {
    for (size_t i = first_access; i < body.accesses.size(); ++i) {
      if (body.accesses[i].source != &body.owner) body.accesses[i].source->uses.push_back({&body, i});
    }
  }

  using Marks = std::vector<std::pair<Body*, Body::Mark>>;

  Marks inline_everywhere(Part& part) {
    Marks marks;
    std::unordered_set<const Body*> marked;
    for (const Use& use : part.uses) {
      if (marked.insert(use.body).second) marks.emplace_back(use.body, use.body->mark());
      count_as_inlined(algorithm_, part, use);
    }
    return marks;
  }

  double cost_of_box(const Part& part) const {
    double total = prices_.fixed_cost_of_storing +
                   volume(part.box) * part.bytes() * prices_.cost_of_stored_vector / algorithm_.target().vector_bytes();
    for (const Body& body : part.bodies) total += body.points() * body.cost(body.likely_lanes, Body::Mark{});
    return total;
  }

  static double cost_of_loads(const Part& part) {
    double total = 0;
    for (const Use& use : part.uses) total += use.body->points() * use.body->cost(use.body->likely_lanes, *use);
    return total;
  }

  /// Assumed sizes can make one reader outweigh the rest, so each is also judged alone, by the part that it reads.
  bool is_dear_to_one_reader(const Part& part, const Marks& marks, double computed_once) const {
    constexpr double plainly_more = 2.5;
    if (algorithm_.sizes->are_known() || !part.could_be_stored) return false;
    return std::ranges::any_of(marks, [&](const auto& each) {
      const auto& [body, mark] = each;
      Spans box;
      double loads = 0;
      for (const Use& use : part.uses) {
        if (use.body != body) continue;
        for (size_t d = 0; d < use->indices.size(); ++d)
          d < box.size() ? void(box[d] = hull(box[d], use->indices[d].whole)) : box.push_back(use->indices[d].whole);
        loads += body->cost(body->likely_lanes, *use);
      }
      const double stored = computed_once * volume(box) / volume(part.box) / body->points() + loads;
      return body->cost(body->likely_lanes, mark) * share_of_lanes(part, *body) > plainly_more * stored;
    });
  }

  /// Under a select on `x % n`, each remainder gets vectors of its own. What is read at `x / n` is then computed once.
  static double share_of_lanes(const Part& part, const Body& body) {
    const size_t lane = body.likely_lanes.variable;
    if (lane == none || !body.periods.contains(body.variables[lane].variable)) return 1;
    double share = 1 / static_cast<double>(body.periods.at(body.variables[lane].variable));
    for (const Use& use : part.uses) {
      for (const Motion& index : use->indices)
        share = std::max(share, use.body == &body ? std::abs(index.slope(lane)) : 0);
    }
    return std::min(share, 1.0);
  }

  /// Only a stored Func can have several threads work on one of its points.
  bool wants_threads(const Part& part) const {
    return std::ranges::any_of(part.bodies, [&](const Body& body) {
      const double steps = body.reductions[0].steps;
      const bool may_regroup = part.updates[static_cast<size_t>(body.stage.number)].may_regroup;
      return may_regroup && steps >= prices_.long_reduction && body.points() < 2 * algorithm_.request.threads;
    });
  }

  static const char* why_always_stored(const Part& part) {
    const Function& function = *part.function;
    if (part.role == Part::Role::stored_by_user || function.is_output) return "";
    if (function.is_viewed) return "an extern stage reads or writes it";
    if (function.is_traced() && part.role == Part::Role::free) return "it is traced";
    return part.has_bound() && part.role == Part::Role::free ? "it has a bound" : nullptr;
  }

  /// Why it is stored, or null. It may leave the Func inlined, in which case `marks` tell where.
  const char* why_stored(Part& part, Marks& marks) {
    const char* const always = why_always_stored(part);
    part.must_be_stored = always != nullptr;
    if (part.must_be_stored) return always;
    if (part.role == Part::Role::inlined_by_user) return nullptr;
    part.reason = "it only copies";
    if (is_copy(*part.function)) return nullptr;
    const Reluctance own = reluctance_to_store(algorithm_, part);
    if (own.factor > part.reluctance.factor) part.reluctance = own;
    const Reluctance& reluctance = part.reluctance;
    part.reason = reluctance.reason;
    if (std::isinf(reluctance.factor)) return nullptr;
    part.could_be_stored = reluctance.factor == 1;
    const auto patience = static_cast<size_t>(std::min(reluctance.factor, 32.0));
    size_t size = 0;
    for (const Body& body : part.bodies) size += body.size();
    if (size * part.uses.size() > largest_trial * patience) return "inlined, it would make too much code";
    if (part.could_be_stored && std::ranges::any_of(part.bodies, &Body::calls_out))
      return "it calls out, which keeps it on one thread";
    if (part.could_be_stored && wants_threads(part)) return "its reduction is long enough to share among threads";
    if (part.could_be_stored && is_contraction(part) && !part.is_read_point_by_point())
      return "it needs a register tile, which its readers cannot give it";
    const double computed_once = cost_of_box(part);
    const double stored = computed_once + cost_of_loads(part);
    marks = inline_everywhere(part);
    double inlined = 0;
    bool is_too_large = false;
    for (const auto& [body, mark] : marks) {
      inlined += body->points() * body->cost(body->likely_lanes, mark) * share_of_lanes(part, *body);
      is_too_large |= body->size() > largest_body * patience && size > 4;
    }
    if (is_too_large && inlined * 4 > stored) return "inlined, it would make too much code";
    bool stores =
        inlined > stored + computed_once * (reluctance.factor - 1) || is_dear_to_one_reader(part, marks, computed_once);
    if (part.could_be_stored) stores ^= algorithm_.is_reversed(Tweak::Kind::storing, part, inlined / stored);
    if (part.could_be_stored || inlined <= stored)
      part.reason = "computing it where it is read costs less than storing it";
    return stores ? "computing it where it is read would cost more" : nullptr;
  }

  /// A reduction keeps its sums in registers only while it is computed for a few points, so a copy of it is stored.
  Part& hand_over_to_copy(Part& part) {
    Part& copy = part.wake_copy();
    copy.uses = std::exchange(part.uses, {});
    for (const Use& use : copy.uses) use->source = &copy;
    part.could_be_stored = true;
    add_bodies(algorithm_, copy);
    part.reason = "it is reduced in registers, and stored through " + copy.name();
    return copy;
  }

  void decide(Part& part) {
    add_bodies(algorithm_, part);
    Marks marks;
    const char* const reason = why_stored(part, marks);
    if (reason != nullptr) {
      for (const auto& [body, mark] : std::exchange(marks, {})) body->roll_back(mark);
      const bool is_copied = part.copy != nullptr && part.pure_dimensions() == part.function->rank() &&
                             !wants_threads(part) && !std::ranges::any_of(part.bodies, &Body::calls_out);
      Part& stored = is_copied ? hand_over_to_copy(part) : part;
      stored.is_stored = true;
      stored.reason = reason;
      for (Body& body : stored.bodies) publish(body, 0);
      if (!is_copied) return;
    }
    part.bodies.clear();
    if (marks.empty()) marks = inline_everywhere(part);
    for (const auto& [body, mark] : marks) publish(*body, mark.accesses);
    for (const Use& use : part.uses) use->is_inlined = true;
  }

  Algorithm& algorithm_;
  const Prices& prices_ = algorithm_.request.lowering.device ? on_gpu : on_cpu;
};

}  // namespace

void choose_storage(Algorithm& algorithm) { Storer(algorithm).run(); }

}  // namespace weft::ir::loop::automatic
