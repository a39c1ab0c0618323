// The box of each Part in numbers, and which of its dimensions are so short that they are unrolled.
#include "loop/automatic/steps.hpp"
#include "loop/plan/indices.hpp"

#include <cmath>

namespace weft::ir::loop::automatic {
namespace {

constexpr int64_t most_unrolled = 4;
constexpr int64_t most_unrolled_cases = 16;  // where selects on the coordinate fold away
constexpr int64_t assumed_channels = 3;

/// In elements, where a layout or a requirement fixes them.
std::vector<double> strides_of_argument(Plan& plan, const Function& function) {
  std::vector<double> strides(function.rank());
  const auto argument = std::ranges::find(plan.module.arguments, function.storages[0], &Argument::storage);
  const Layout layout = argument == plan.module.arguments.end() ? Layout{} : argument->layout;
  if (strides.empty()) return strides;
  if (layout.interleaved != 0) strides.back() = 1;
  if ((layout.any_stride & 1U) == 0) strides[0] = std::max(layout.interleaved, 1);
  for (size_t d = 0; d < strides.size() && function.kind != Image::Kind::constant; ++d) {
    const Expr stride = cast(Type::i64, buffer_field(Op::buffer_stride, function.storages[0], static_cast<int>(d)));
    if (const auto fixed = constant_of(plan.simplify(stride))) strides[d] = std::abs(static_cast<double>(*fixed));
  }
  return strides;
}

class Boxes {
 public:
  explicit Boxes(Algorithm& algorithm)
      : plan_(algorithm.plan), sizes_(*algorithm.sizes), may_guess_(algorithm.may_guess) {}

  /// A dimension that is only compared with constants, or that comes third and is only passed on, holds channels.
  static int64_t guessed_channels(const Part& part, size_t d) {
    const DimensionHazards& use = part.hazards.dimensions[d];
    const bool is_channel = part.function->rank() > 1 && !use.is_moved && (d >= 2 || !use.is_indexed);
    return is_channel && use.cases > 0 && use.cases <= most_unrolled_cases ? use.cases : 0;
  }

  void size_output(Part& part) {
    const Function& function = *part.function;
    for (size_t d = 0; d < function.rank(); ++d) {
      const bool is_interleaved = d > 0 && part.strides[d] == 1 && d + 1 == function.rank();
      const int64_t channels = guessed_channels(part, d);
      const DimensionHazards& use = part.hazards.dimensions[d];
      const int64_t likely = channels > 0              ? channels
                             : use.longest > 0         ? use.longest
                             : d >= 2 && !use.is_moved ? assumed_channels
                                                       : 0;
      if (!sizes_.are_known() && !is_interleaved && likely > 0) sizes_.assume(function, d, likely);
      const std::optional<Span> fixed = bound_of(function.dimensions[d]);
      part.box.push_back(fixed.value_or(sizes_.span(function, d)));
      part.follows_output.push_back(!fixed);
      const bool is_proved = fixed && constant_of(function.dimensions[d].bound_extent);
      if (!is_proved && !(may_guess_ && (sizes_.are_known() || is_interleaved || channels > 0))) continue;
      if (unroll_if_short(part, d, part.box[d])) part.is_guessed |= !is_proved;
    }
    if (!sizes_.are_known()) size_by_scatter(part);
    // Channels that come first lie side by side.
    if (!part.unrolled.empty() && part.unrolled[0].dimension == 0 && function.rank() > 1 && part.strides[0] == 1 &&
        part.strides[1] == 0) {
      part.strides[1] = static_cast<double>(part.unrolled[0].count);
      part.is_guessed = part.has_guessed_stride = true;
    }
  }

  /// An Input that is only read at a few fixed places in dimension 0 likely has just those, side by side.
  void guess_stride(Part& part) {
    constexpr double longest = 8;
    if (part.strides.size() < 2 || part.strides[0] != 1 || part.strides[1] != 0) return;
    const Expr stride = buffer_field(Op::buffer_stride, part.function->storages[0], 1);
    const double likely = sizes_.are_known() ? sizes_.value(stride).value_or(0) : part.box[0].hi + 1;
    if (likely < (sizes_.are_known() ? 1 : 2) || likely > longest || part.box[1].extent() < longest) return;
    part.strides[1] = likely;
    part.has_guessed_stride = true;
  }

  /// An output that data is scattered to is likely as large as the data's range.
  void size_by_scatter(Part& part) {
    for (size_t d = 0; d < part.box.size(); ++d) {
      const auto scatters = [&](const PlannedStage& stage) { return stage.indices[d]->reads_memory; };
      if (std::ranges::none_of(part.function->stages, scatters) || part.function->dimensions[d].bound_min) continue;
      const Span assumed = std::exchange(part.box[d], {});
      widen_by_updates(part);
      if (part.box[d].extent() > assumed.extent()) part.box[d] = assumed;
    }
  }

  std::optional<Span> bound_of(const StorageDimension& dimension) {
    if (!dimension.bound_min) return std::nullopt;
    const double first = sizes_.value(dimension.bound_min).value_or(0);
    return Span{first,
                first + std::max(sizes_.value(dimension.bound_extent, Sizes::Role::limit).value_or(1024), 1.0) - 1};
  }

  static bool unroll_if_short(Part& part, size_t d, const Span& span) {
    const DimensionHazards& use = part.hazards.dimensions[d];
    const auto count = static_cast<int64_t>(std::min(span.extent(), 1e9));
    int64_t copies = count;
    for (const Unrolled& each : part.unrolled) copies *= each.count;
    if (count > (use.cases > 0 ? most_unrolled_cases : most_unrolled) || copies > most_unrolled_cases) return false;
    // The taps of a filter that is being summed would take the registers that rows make better use of.
    if (part.has_updates() && use.is_moved && use.cases == 0 && count > 1) return false;
    if (!part.function->is_pure_in(d) || std::abs(span.lo) > INT32_MAX / 2) return false;
    part.unrolled.push_back({d, static_cast<int64_t>(span.lo), count});
    return true;
  }

  void size_from_uses(Part& part) {
    const Function& function = *part.function;
    for (size_t d = 0; d < function.rank(); ++d) {
      Span span = part.uses[0]->indices[d].whole;
      bool follows = false;
      bool is_constant = true;
      for (const Use& use : part.uses) {
        const Range range = plan_.facts.range(use->load[d]);
        span = hull(span, use->indices[d].whole);
        follows |= moves_with_output(*use.body, use->indices[d]);
        is_constant &= range.hi - range.lo < most_unrolled_cases && !use->load[d]->reads_memory;
      }
      const std::optional<Span> fixed = bound_of(function.dimensions[d]);
      part.box.push_back(fixed.value_or(span));
      part.follows_output.push_back(follows && !fixed);
      if (!function.is_func() || !(fixed ? constant_of(function.dimensions[d].bound_extent).has_value() : is_constant))
        continue;
      if (!unroll_if_short(part, d, part.box[d])) continue;
      part.is_guessed |= std::ranges::any_of(part.uses, [&](const Use& use) {
        const Part& reader = use.body->owner;
        return reader.is_guessed &&
               std::ranges::count(reader.unrolled, part.unrolled.back().count, &Unrolled::count) != 0;
      });
    }
    widen_by_updates(part);
  }

  /// An update may touch more of its Func than the readers need.
  void widen_by_updates(Part& part) {
    const Function& function = *part.function;
    for (size_t s = function.stages.size(); s-- > 1;) {
      const PlannedStage& stage = function.stages[s];
      Motions motions(plan_, sizes_);
      IntervalFinder bounds(plan_.facts, plan_.contents, sample_intervals(stage));
      for (size_t d = 0; d < function.rank(); ++d) {
        if (stage.pure[d]) motions.bind(stage.pure[d], 0, part.box[d]);
      }
      for (size_t a = 0; a < stage.domain.size(); ++a)
        motions.bind(stage.domain[a].variable, 1, part.updates[s].axes[a]);
      for (size_t d = 0; d < function.rank(); ++d) {
        // What has no bounds is left out where it falls outside the box.
        if (!stage.pure[d] && !function.dimensions[d].bound_min && bounds(stage.indices[d]).is_bounded())
          part.box[d] = hull(part.box[d], motions.of(stage.indices[d]).whole);
      }
    }
  }

 private:
  Plan& plan_;
  Sizes& sizes_;
  bool may_guess_;
};

}  // namespace

void size_arguments(Algorithm& algorithm) {
  for (Part& part : algorithm.parts) {
    if (part.role == Part::Role::given || part.function->is_output)
      part.strides = strides_of_argument(algorithm.plan, *part.function);
    if (part.function->is_output) Boxes(algorithm).size_output(part);
  }
}

void size_from_uses(Algorithm& algorithm, Part& part) {
  Boxes(algorithm).size_from_uses(part);
  if (part.function->kind == Image::Kind::input) Boxes(algorithm).guess_stride(part);
}

}  // namespace weft::ir::loop::automatic
