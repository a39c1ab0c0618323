#include "loop/automatic/body.hpp"

#include "loop/automatic/algorithm.hpp"

#include <cmath>

namespace weft::ir::loop::automatic {
namespace {

// In cycles.
constexpr double vector_instruction = 0.5, scalar_instruction = 0.35;
constexpr double vector_load = 0.6, scalar_load = 0.5, gathered_lane = 0.8;
constexpr double transposed_vector = 3.5, sum_of_lanes = 8;

constexpr double usual_lanes = 32;
constexpr double longest_shuffled_stride = 8, unknown_stride = 1e6;
constexpr double heavy_weight = 8;  // such an operation may branch, which keeps it in its loop

/// In simple instructions.
double weight_of(const Expr& e) {
  if (e->operands.empty() || e->type == Type::index || e[0]->type == Type::index) return 0;
  if (e->op == Op::pow) return e[1]->op == Op::constant ? 2 : 60;
  if (is_transcendental(e->op)) return (e->op == Op::exp ? 14 : 24) * (e->type == Type::f64 ? 1.5 : 1);
  if (e->op == Op::sqrt || e->op == Op::hypot) return 7;
  if (e->op != Op::div && e->op != Op::mod) return e->op == Op::call_extern || e->op == Op::print ? 100 : 1;
  if (is_float(e->type)) return 6;
  return e[1]->op == Op::constant && size_of(e->type) < 8 ? 3 : 100;
}

}  // namespace

size_t Body::add_variable(BodyVariable variable) {
  if (const size_t known = number_of(variable.variable); known != none) return known;
  motions.bind(variable.variable, variables.size(), variable.span);
  moving_[variable.variable] = only(variables.size());
  variables.push_back(std::move(variable));
  return variables.size() - 1;
}

size_t Body::number_of(const Expr& variable) const {
  const auto found = std::ranges::find(variables, variable, &BodyVariable::variable);
  return found == variables.end() ? none : static_cast<size_t>(found - variables.begin());
}

Access Body::access_of(const Expr& load_node, Part* source, size_t reduction) {
  Access access{.source = source, .load = load_node, .reduction = reduction};
  for (const Expr& index : load_node->operands)
    access.variables |= access.indices.emplace_back(motions.of(index)).variables();
  return access;
}

void Body::add(std::span<const Expr> roots, size_t reduction, const std::function<Part*(const Expr&)>& source_of) {
  counted_.resize(reductions.size());
  for_each_node(roots, [&](const Expr& e) {
    if (e->operands.empty() && e->op != Op::load) return;
    if (!counted_[reduction].insert(e).second) return;
    Variables moving = 0;
    for (const Expr& operand : e->operands) moving |= moving_[operand];
    moving_[e] = moving;
    in_order_.emplace_back(e, reduction);
    if (e->op == Op::select && e->reads_memory && is_pure(e[0])) note_periods(e[0]);
    if (e->op == Op::load) {
      if (Part* source = source_of(e)) accesses.push_back(access_of(e, source, reduction));
    } else if (const double weight = weight_of(e); weight > 0) {
      operations_.push_back({moving, reduction, weight, std::max(size_of(e->type), size_of(e[0]->type))});
    }
  });
}

void Body::note_periods(const Expr& condition) {
  constexpr int64_t longest_period = 4;
  for_each_node(condition, [&](const Expr& e) {
    const int64_t period = e->op == Op::mod ? constant_divisor(e).value_or(0) : 0;
    if (period > 1 && period <= longest_period) periods[Linear(e[0]).without_constant().to_expr()] = period;
  });
}

void Body::add_store(const Expr& place) { accesses.emplace_back(access_of(place, &owner, 0)).is_store = true; }

Body::Mark Body::mark() const {
  return {in_order_.size(), operations_.size(), accesses.size(), reductions.size(), variables.size()};
}

void Body::roll_back(const Mark& mark) {
  for (const auto& [e, reduction] : std::span(in_order_).subspan(mark.nodes)) counted_[reduction].erase(e);
  in_order_.resize(mark.nodes);
  operations_.resize(mark.operations);
  accesses.resize(mark.accesses);
  reductions.resize(mark.reductions);
  variables.resize(mark.variables);
}

/// What does not move in a loop is computed outside it.
double Body::repeats(Variables moving, size_t reduction) const {
  while (reduction != none && (moving & reductions[reduction].axes) == 0) reduction = reductions[reduction].parent;
  return reduction == none ? 1 : reductions[reduction].steps;
}

bool Body::can_have_own_lanes(size_t reduction) const {
  constexpr double fewest_lanes = 8;
  const Reduction& each = reductions[reduction];
  if (each.first_axis == none || variables[each.first_axis].span.extent() < fewest_lanes) return false;
  const bool is_its_only_place = reduction == 0 || each.part->is_read_by_one_body();
  return each.part->role == Part::Role::free && is_its_only_place &&
         each.part->updates[static_cast<size_t>(each.stage->number)].sums_into_one_place &&
         std::ranges::count(reductions, reduction, &Reduction::parent) == 0;
}

size_t Body::lane_in(const Lanes& lanes, size_t reduction) const {
  if (!lanes.are_along_reductions) return lanes.variable;
  return can_have_own_lanes(reduction) ? reductions[reduction].first_axis : none;
}

double Body::share_of_register(size_t lane, int bytes) const {
  const double extent = variables[lane].span.extent();
  const double full = static_cast<double>(target_.vector_bytes()) / bytes;
  if (extent >= full) return 1 / full;
  // A short loop takes one vector if its extent is a power of two, and else two.
  return (std::exp2(std::floor(std::log2(extent))) == extent ? 1 : 2) / extent;
}

double Body::cost(const Lanes& lanes, const Operation& operation) const {
  const size_t lane = lane_in(lanes, operation.reduction);
  const double count = repeats(operation.variables, operation.reduction);
  const bool is_hoisted = count == 1 && operation.weight < heavy_weight;
  if (lane == none) return operation.variables == 0 ? 0 : count * operation.weight * scalar_instruction;
  if ((operation.variables & only(lane)) == 0)
    return is_hoisted
               ? 0
               : count * operation.weight * scalar_instruction / std::min(usual_lanes, variables[lane].span.extent());
  return count * operation.weight * vector_instruction * share_of_register(lane, operation.bytes);
}

double Body::stride(const Access& access, size_t variable) {
  double total = 0;
  for (size_t d = 0; d < access.indices.size(); ++d) {
    const Motion& index = access.indices[d];
    const double slope = std::max(std::abs(index.slope(variable)), (index.shuffled & only(variable)) != 0 ? 0.5 : 0);
    // A Func whose layout is still open can be laid out for this reader.
    const std::vector<double>& strides = access.source->strides;
    if (slope != 0) total += slope * (strides.empty() ? 1 : strides[d] == 0 ? unknown_stride : strides[d]);
    if ((index.gathered & only(variable)) != 0) total += unknown_stride;
  }
  return total;
}

bool Body::is_far(double stride) { return stride > longest_shuffled_stride; }

/// For each point, of an access whose lanes lie in different rows.
double Body::cost_across_rows(const Access& access, size_t lane) const {
  const auto is_gathered = [&](const Motion& index) { return (index.gathered & only(lane)) != 0; };
  const bool is_scanned = access.source == &owner && (access.variables & reductions[0].axes) != 0;
  if (is_scanned || std::ranges::any_of(access.indices, is_gathered)) return gathered_lane * (is_scanned ? 0.75 : 1);
  const double share = share_of_register(lane, size_of(access.load->type));
  double best = gathered_lane;
  for (size_t other = 0; other < variables.size(); ++other) {
    const bool is_free = variables[other].kind == BodyVariable::Kind::free;
    if (other == lane || variables[other].span.extent() < longest_shuffled_stride) continue;
    if (stride(access, other) == 1)
      best = std::min(best, transposed_vector * std::max(share, 4.0 / target_.vector_bytes()));
    const bool can_be_packed =
        is_free && (access.variables & only(other)) == 0 && repeats(access.variables, access.reduction) > 1;
    if (can_be_packed) best = std::min(best, 2 * vector_load * share);
  }
  return best;
}

double Body::cost(const Lanes& lanes, const Access& access) const {
  const size_t lane = lane_in(lanes, access.reduction);
  const double count = repeats(access.variables, access.reduction);
  if (lane == none) return access.variables == 0 ? 0 : count * scalar_load;
  if ((access.variables & only(lane)) == 0)
    return count == 1 ? 0 : count * scalar_load / std::min(usual_lanes, variables[lane].span.extent());
  const double step = stride(access, lane);
  // Loads are transposed in larger pieces than stores.
  if (is_far(step)) return count * cost_across_rows(access, lane) * (access.is_store ? 2 : 1);
  return count * vector_load * (step == 1 ? 1 : 1 + step) * share_of_register(lane, size_of(access.load->type));
}

double Body::cost(const Lanes& lanes, const Mark& since) const {
  double total = 0;
  for (const Operation& operation : std::span(operations_).subspan(since.operations)) total += cost(lanes, operation);
  for (const Access& access : std::span(accesses).subspan(since.accesses))
    total += access.is_inlined ? 0 : cost(lanes, access);
  for (size_t r = since.reductions; r < reductions.size() && lanes.are_along_reductions; ++r) {
    const size_t parent = reductions[r].parent;
    if (can_have_own_lanes(r)) total += sum_of_lanes * (parent == none ? 1 : reductions[parent].steps);
  }
  return total;
}

double Body::shared_cost(size_t lane, size_t rows, size_t reduction) const {
  const auto is_shared = [&](const auto& each) {
    return each.reduction == reduction && (each.variables & (only(lane) | only(rows))) == only(lane) &&
           (each.variables & reductions[reduction].axes) != 0;
  };
  double total = 0;
  for (const Operation& operation : operations_) total += is_shared(operation) ? cost({lane}, operation) : 0;
  for (const Access& access : accesses) total += is_shared(access) && !access.is_inlined ? cost({lane}, access) : 0;
  return total;
}

double Body::points() const {
  double total = 1;
  for (const BodyVariable& each : variables) total *= each.kind == BodyVariable::Kind::free ? each.span.extent() : 1;
  return total;
}

Spans Body::spans() const {
  Spans all;
  all.reserve(variables.size());
  for (const BodyVariable& each : variables) all.push_back(each.span);
  return all;
}

bool Body::any_node(const std::function<bool(const Expr&)>& test) const {
  return std::ranges::any_of(in_order_, [&](const auto& each) { return test(each.first); });
}

bool Body::calls_out() const {
  return any_node([](const Expr& e) { return e->op == Op::call_extern || e->op == Op::print; });
}

int Body::widest(size_t variable) const {
  int bytes = 1;
  for (const Operation& each : operations_)
    bytes = std::max(bytes, (each.variables & only(variable)) != 0 ? each.bytes : 1);
  return bytes;
}

}  // namespace weft::ir::loop::automatic
