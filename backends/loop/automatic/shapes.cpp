// Chooses the innermost loops of each stored stage, and the layout of its Func. Producers come first, so that the
// layout of all that a stage reads is known.
#include "loop/automatic/steps.hpp"

#include <bit>
#include <cmath>

namespace weft::ir::loop::automatic {
namespace {

using Kind = BodyVariable::Kind;

constexpr double fewest_lanes = 4;
constexpr double fewest_rows = 8;          // for a register tile or a transpose
constexpr double least_shared = 0.2;       // of a stage's cost, for a register tile
constexpr double least_gain = 0.75;        // for a later variable to take the lanes from an earlier one
constexpr double cost_of_transposing = 3;  // cycles for each vector
constexpr int64_t many_loads = 8;
constexpr int64_t most_lanes = 128, most_gathered_lanes = 32;
constexpr size_t largest_tiled_body = 100, largest_widened_body = 150;

int64_t power_of_two_within(double most) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::clamp(most, 1.0, 1024.0))));
}

std::vector<Lanes> candidates_for(const Body& body) {
  std::vector<Lanes> candidates;
  const Freedoms& freedoms = body.owner.updates[static_cast<size_t>(body.stage.number)];
  for (size_t v = 0; v < body.variables.size(); ++v) {
    const bool is_first_axis = v == body.reductions[0].first_axis;
    const bool may = body.variables[v].kind == Kind::free || (is_first_axis && freedoms.first_axis_is_independent);
    if (may && (body.uneven & only(v)) == 0 && body.variables[v].span.extent() >= fewest_lanes)
      candidates.push_back({v});
  }
  for (size_t r = 0; r < body.reductions.size(); ++r) {
    if (!body.can_have_own_lanes(r)) continue;
    candidates.push_back({none, true});
    break;
  }
  candidates.emplace_back();
  return candidates;
}

/// What a scatter by data costs in lanes, beyond the stores of scalar code. It is no reason to inline a Func.
double cost_of_scattering(const Body& body, const Lanes& lanes) {
  constexpr double scattered_lane = 3;  // cycles
  const auto is_scattered = [&](const Access& access) {
    return access.is_store && lanes.variable != none && std::ranges::any_of(access.indices, [&](const Motion& index) {
             return (index.gathered & only(lanes.variable)) != 0;
           });
  };
  return scattered_lane * body.reductions[0].steps *
         static_cast<double>(std::ranges::count_if(body.accesses, is_scattered));
}

Shape cheapest_lanes(const Body& body) {
  Shape best{.cost = std::numeric_limits<double>::infinity()};
  for (const Lanes& lanes : candidates_for(body)) {
    // Each unrolled case computes only its own part.
    const double cost = body.cost(lanes, Body::Mark{}) / static_cast<double>(std::max<int64_t>(body.cases, 1)) +
                        cost_of_scattering(body, lanes);
    if (cost < (lanes.are_along_reductions ? 1 : least_gain) * best.cost) best = {.lanes = lanes, .cost = cost};
  }
  return best;
}

void choose_layout(Part& part, const Target& target) {
  if (!part.strides.empty()) return;
  size_t best = 0;
  double least = std::numeric_limits<double>::infinity();
  for (size_t d = 0; d < part.function->rank() && part.has_free_loops() && !part.function->is_viewed; ++d) {
    if (std::ranges::count(part.unrolled, d, &Unrolled::dimension) != 0) continue;
    part.make_dense(d);
    double total = 0;
    for (const Body& body : part.bodies) total += body.points() * cheapest_lanes(body).cost;
    const auto runs_across = [&](const Use& use) {
      const size_t lane = use.body->likely_lanes.variable;
      return lane != none && Body::is_far(Body::stride(*use, lane));
    };
    if (std::ranges::any_of(part.uses, runs_across))
      total += volume(part.box) * part.bytes() * cost_of_transposing / target.vector_bytes();
    if (total >= least_gain * least) continue;
    least = total;
    best = d;
  }
  part.make_dense(best);
}

class Shaper {
 public:
  Shaper(Algorithm& algorithm, Body& body)
      : algorithm_(algorithm), target_(algorithm.target()), body_(body), shape_(body.shape) {}

  void run() {
    shape_ = cheapest_lanes(body_);
    lane_ = shape_.lanes.variable;
    if (shape_.lanes.are_along_reductions)
      shape_.width = std::min<int64_t>(target_.vector_bytes() / narrowest(), most_lanes);
    if (lane_ == none) return;
    const Access& store = *std::ranges::find(body_.accesses, true, &Access::is_store);
    stays_put_ = (store.variables & body_.reductions[0].axes) == 0;
    choose_width();
    if (body_.variables[lane_].kind == Kind::free && !tile_registers() && !transpose()) {
      interleave_rows();
      keep_in_registers();
    }
    const double extent = body_.variables[lane_].span.extent();
    const double width = algorithm_.scaled(Tweak::Kind::lanes, body_, 0, static_cast<double>(shape_.width));
    shape_.width = std::clamp<int64_t>(power_of_two_within(std::min(width, extent)), 2, most_lanes);
    if (shape_.row_variable == none) return;
    const double rows = algorithm_.scaled(Tweak::Kind::rows, body_, 0, static_cast<double>(shape_.rows));
    shape_.rows =
        static_cast<int64_t>(std::clamp(rows, 1.0, std::min(32.0, body_.variables[shape_.row_variable].span.extent())));
  }

 private:
  bool has_lanes(const Access& access) const {
    const size_t lane = body_.lane_in(shape_.lanes, access.reduction);
    return !access.is_inlined && lane != none && (access.variables & only(lane)) != 0;
  }
  bool is_far(const Access& access) const { return has_lanes(access) && Body::is_far(Body::stride(access, lane_)); }

  int narrowest() const {
    int bytes = 8;
    for (const Access& access : body_.accesses)
      bytes = std::min(bytes, has_lanes(access) ? size_of(access.load->type) : bytes);
    return bytes;
  }
  int widest() const { return std::max(body_.widest(lane_), narrowest()); }

  /// The first of three or more dimensions often is.
  bool may_be_short() const {
    const bool is_one_of_three =
        !algorithm_.sizes->are_known() && body_.owner.function->rank() - body_.owner.unrolled.size() > 2;
    return is_one_of_three || body_.variables[lane_].span.extent() * widest() < 4 * target_.vector_bytes();
  }

  /// Each step of a float sum waits for the last. Where the lanes are too few to hide that, several rows run together.
  void interleave_rows() {
    constexpr int64_t rows = 4;
    const auto waits = [&](const Reduction& each) {
      return each.parent == 0 && each.steps >= fewest_rows && each.stage->has_floats() && fits_registers(*each.part);
    };
    if (!may_be_short() || body_.size() > largest_tiled_body / 2 || std::ranges::none_of(body_.reductions, waits))
      return;
    for (size_t v = 0; v < body_.variables.size() && shape_.row_variable == none; ++v) {
      if (!is_row(v)) continue;
      shape_.row_variable = v;
      shape_.rows = rows;
    }
  }

  /// A register of the narrowest type, and more where each step waits for the last.
  void choose_width() {
    const int64_t register_of_widest = target_.vector_bytes() / widest();
    const bool has_loops =
        std::ranges::any_of(body_.reductions, [](const Reduction& each) { return each.steps >= 12; });

    // A stencil's many loads keep a core busy by themselves, and need the registers.
    const auto loads = std::ranges::count_if(body_.accesses, [&](const Access& access) { return has_lanes(access); });
    int64_t registers = body_.size() > largest_widened_body || (loads >= many_loads && body_.periods.empty()) ? 1 : 2;
    if (has_loops && !may_be_short() && body_.size() <= largest_tiled_body) registers = 4;
    shape_.width = std::clamp<int64_t>(target_.vector_bytes() / narrowest(), registers * register_of_widest,
                                       4 * register_of_widest);
    if (std::ranges::any_of(body_.accesses, [&](const Access& access) { return is_far(access); })) {
      // Each remainder gets vectors of its own.
      const auto period = body_.periods.find(body_.variables[lane_].variable);
      const int64_t phases = period != body_.periods.end() && period->second % 2 == 0 ? 2 : 1;
      const int64_t one = target_.vector_bytes() / std::min(narrowest(), 4);
      shape_.width = phases * std::min({shape_.width, one, most_gathered_lanes});
    }
  }

  /// Whether a Func with updates can be computed for a whole block of this stage.
  bool fits_registers(const Part& part) const {
    const auto has_lanes = [&](const Motion& index) { return index.slope(lane_) != 0; };
    return part.could_be_stored && !part.hazards.calls_out && part.is_read_point_by_point() &&
           std::ranges::any_of(part.uses[0]->indices, has_lanes);
  }

  /// One that is read at several channels shares its work among them only if they are computed together.
  void keep_in_registers() {
    for (const Reduction& each : std::span(body_.reductions).subspan(1)) {
      const bool has_channels = !each.part->unrolled.empty() || !body_.owner.unrolled.empty();
      if (each.parent == 0 && (has_channels || shape_.row_variable != none) &&
          std::ranges::count(shape_.in_registers, each.part) == 0 && fits_registers(*each.part))
        shape_.in_registers.push_back(each.part);
    }
  }

  /// Where the steps of a reduction load the same vectors for several rows, as in a matrix product.
  bool tile_registers() {
    size_t best = none;
    double most = least_shared * shape_.cost;
    for (size_t r = 0; r < body_.reductions.size() && body_.size() <= largest_tiled_body; ++r) {
      const Reduction& reduction = body_.reductions[r];
      const bool can = r == 0 ? stays_put_ : reduction.parent == 0 && fits_registers(*reduction.part);
      for (size_t v = 0; v < body_.variables.size() && can && reduction.steps >= fewest_rows; ++v) {
        const double shared = is_row(v) ? body_.shared_cost(lane_, v, r) : 0;
        if (shared <= most) continue;
        most = shared;
        best = r;
        shape_.row_variable = v;
      }
    }
    if (best == none) return false;
    int64_t channels = 1;
    for (const Unrolled& each : body_.reductions[best].part->unrolled) channels *= each.count;
    const int64_t vectors = channels > 2 ? 1 : 2;
    const int64_t accumulators = target_.vector_registers() >= 32 ? 16 : 12;
    shape_.width = vectors * target_.vector_bytes() / widest();
    shape_.rows = std::max<int64_t>(
        accumulators / (vectors * channels * std::ssize(body_.reductions[best].part->function->storages)), 1);
    shape_.cost -= most * (1 - 1 / static_cast<double>(shape_.rows));
    keep_in_registers();
    choose_packed(best);
    return true;
  }

  bool is_row(size_t v) const {
    return v != lane_ && body_.variables[v].kind == Kind::free && body_.variables[v].span.extent() >= fewest_rows;
  }

  /// A copy's box is just what is read, so it needs no more of its source. It takes all the reader's reads of it.
  void choose_packed(size_t reduction) {
    constexpr double fewest_steps = 32;
    for (size_t i = 0; i < body_.accesses.size(); ++i) {
      const Access& access = body_.accesses[i];
      const Function& source = *access.source->function;
      if (!has_lanes(access) || access.source == &body_.owner ||
          (source.kind != Image::Kind::input && access.source->role != Part::Role::free))
        continue;
      const auto is_alike = [&](const Access& other) {
        return other.source != access.source || is_packable(other, access, reduction);
      };
      const auto is_listed = [&](size_t packed) { return body_.accesses[packed].source == access.source; };
      const bool pays = is_far(access) || body_.reductions[reduction].steps >= fewest_steps;
      const auto is_elsewhere = [&](const Use& use) { return use.body != &body_ && &use.body->owner == &body_.owner; };
      if (pays && std::ranges::all_of(body_.accesses, is_alike) && std::ranges::none_of(shape_.packed, is_listed) &&
          std::ranges::none_of(access.source->uses, is_elsewhere))
        shape_.packed.push_back(i);
    }
  }

  bool is_packable(const Access& access, const Access& first, size_t reduction) const {
    if (access.reduction != reduction || (access.variables & only(shape_.row_variable)) != 0) return false;
    int lane_dimensions = 0;
    for (size_t d = 0; d < access.indices.size(); ++d) {
      const Motion& index = access.indices[d];
      const auto is_variable = [&](const LinearTerm& term) {
        return body_.number_of(term.atom) != none && std::abs(term.coefficient) <= 4;
      };
      const Linear gap = Linear(access.load[d]).minus(Linear(first.load[d]));
      if (!gap.is_constant() || std::abs(gap.constant()) > 16 ||
          !std::ranges::all_of(Linear(access.load[d]).terms(), is_variable))
        return false;
      if (index.slope(lane_) != 0) lane_dimensions += index.slope(lane_) == 1 ? 1 : 2;
    }
    return lane_dimensions == 1;
  }

  /// Where lanes lie in different rows, and another free variable runs along those, a block of both is a transpose.
  bool transpose() {
    for (const Access& access : body_.accesses) {
      const bool is_in_loop = (access.variables & body_.reductions[access.reduction].axes) != 0;
      for (size_t v = 0;
           v < body_.variables.size() && is_far(access) && !is_in_loop && body_.size() <= largest_tiled_body; ++v) {
        if (!is_row(v) || Body::stride(access, v) != 1) continue;
        shape_.row_variable = v;
        shape_.rows = std::min<int64_t>(shape_.width, body_.size() > 12 ? 4 : 16);
        shape_.transposes = true;
        return true;
      }
    }
    return false;
  }

  Algorithm& algorithm_;
  const Target& target_;
  Body& body_;
  Shape& shape_;
  size_t lane_ = none;
  bool stays_put_ = true;  // all the steps of its own domain update one element
};

}  // namespace

void choose_shapes(Algorithm& algorithm) {
  algorithm.has_shapes = true;
  for (Part& part : algorithm.parts) {
    if (!part.is_stored) continue;
    choose_layout(part, algorithm.target());
    if (!part.has_free_loops()) continue;
    for (Body& body : part.bodies) choose_shape(algorithm, body);
  }
}

void choose_shape(Algorithm& algorithm, Body& body) { Shaper(algorithm, body).run(); }

}  // namespace weft::ir::loop::automatic
