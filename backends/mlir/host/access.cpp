#include "mlir/host/access.hpp"

#include <algorithm>

namespace weft::ir::emit {
namespace {

/// A constant stride keeps the terms apart, so that neighbours differ only in the constant. Any other is applied
/// to the innermost counter by itself, so that all rows share one product and the rest leaves the loop.
Linear scaled(HostKernel& kernel, const Linear& position, const Expr& stride) {
  if (const auto factor = kernel.facts.constant(stride)) return position * *factor;
  const Expr& counter = kernel.innermost.counter;
  const int64_t slope = counter ? position.coefficient_of(counter) : 0;
  if (slope == 0) return kernel.indices.linear(position.to_expr() * stride);
  return kernel.indices.linear(counter * stride) * slope +
         kernel.indices.linear(position.without(counter).to_expr() * stride);
}

/// Offsets that are equally spaced, however they were written, become a multiple of the lane.
LaneSplit normalized(HostKernel& kernel, const LaneSplit& parts) {
  if (parts.varying.terms().empty()) return parts;
  const Expr offsets = parts.varying.to_expr();
  if (const auto same = kernel.facts.constant(offsets)) return {parts.uniform + *same, {}};
  const auto step = kernel.indices.step_of(offsets);
  if (!step) return parts;
  const Expr lane = lane_id(offsets->lanes);
  return {parts.uniform + kernel.facts.lane_values(offsets)[0], Linear::of({lane, *step})};
}

std::optional<int64_t> step_in(const Linear& varying, int lanes) {
  if (varying.terms().empty()) return 0;
  if (varying.terms().size() != 1 || varying.terms()[0].atom != lane_id(lanes)) return std::nullopt;
  return varying.terms()[0].coefficient;
}

}  // namespace

int LaneAccess::varying_dimension() const {
  const auto is_varying = [](const LaneSplit& parts) { return !parts.varying.terms().empty(); };
  if (std::ranges::count_if(dimensions, is_varying) != 1) return -1;
  return static_cast<int>(std::ranges::find_if(dimensions, is_varying) - dimensions.begin());
}

LaneAccess describe(HostKernel& kernel, Array& array, const std::vector<Expr>& indices) {
  LaneAccess access{.array = &array, .indices = indices, .where = kernel.where};
  for (const Expr& each : indices) access.lanes = std::max(access.lanes, each->lanes);
  Linear offsets;
  std::optional<Linear> step = Linear{};
  for (size_t d = 0; d < indices.size(); ++d) {
    const LaneSplit& parts = access.dimensions.emplace_back(normalized(kernel, kernel.indices.split(indices[d])));
    access.base = access.base + scaled(kernel, parts.uniform, array.strides[d]);
    if (parts.varying.terms().empty()) continue;
    offsets = offsets + scaled(kernel, parts.varying, array.strides[d]);
    const auto own_step = step_in(parts.varying, access.lanes);
    step = step && own_step ? std::optional(*step + kernel.indices.linear(array.strides[d]) * *own_step) : std::nullopt;
  }
  access.base = access.base + offsets.constant();
  offsets = offsets.without_constant();
  if (offsets.terms().empty()) return access;
  access.offsets = offsets.to_expr();
  if (step) access.step = step->to_expr();
  return access;
}

Place place_of(HostKernel& kernel, const Array& array, const Linear& offset) {
  return {array.space, array.origin, kernel.values.sum(offset)};
}

namespace {

/// Whether the offsets are a multiple of one load of an input, whose lanes lie at known distances.
bool is_read_directly(HostKernel& kernel, const Expr& offsets) {
  const Linear& sum = kernel.indices.linear(offsets);
  if (sum.terms().size() != 1 || offsets->reads_mutable || kernel.mask || kernel.options.checked) return false;
  Expr value = sum.terms()[0].atom;
  while (value->op == Op::cast && is_integer(value[0]->type)) value = value[0];
  return value->op == Op::load && !value->has_effects &&
         std::ranges::all_of(value->operands, [&](const Expr& position) {
           const Expr varying = kernel.indices.split(position).varying.to_expr();
           return !position->reads_memory && (!varies(position) || !kernel.facts.lane_values(varying).empty());
         });
}

}  // namespace

Place place_of_lane(HostKernel& kernel, const LaneAccess& access, int lane) {
  if (access.step) return place_of(kernel, *access.array, access.base + kernel.indices.linear(access.step) * lane);
  const std::span<const int64_t> known = kernel.facts.lane_values(access.offsets);
  if (!known.empty()) return place_of(kernel, access) + known[lane];
  // To load a lane's index again costs less than to take it out of a vector.
  if (is_read_directly(kernel, access.offsets)) {
    const Expr offset = substitute(access.offsets, {{lane_id(access.lanes), index(lane)}});
    return place_of(kernel, *access.array, access.base + kernel.indices.linear(offset));
  }
  return scattered(kernel, access).lane(kernel.builder, kernel.builder.index(lane));
}

std::optional<int64_t> constant_step(HostKernel& kernel, const LaneAccess& access) {
  return access.step ? kernel.facts.constant(access.step) : std::nullopt;
}

void note_lanes(HostKernel& kernel, const LaneAccess& access, LanesNote::Kind kind) {
  if (!Listener<LanesNote>::is_present()) return;
  using Cause = LanesNote::Cause;
  const std::optional<int64_t> step = access.offsets ? constant_step(kernel, access) : 0;
  bool is_from_data = false;
  if (!step) {
    // A load that was bound to a name is a variable that differs between lanes.
    for_each_node(access.offsets, [&](const Expr& e) {
      const bool is_value = e->op == Op::load || e->op == Op::variable;
      is_from_data |= is_value && varies(e);
    });
  }
  const Cause cause = step           ? (step == 1 && kernel.mask ? Cause::mask : Cause::stride)
                      : access.step  ? Cause::unknown_stride
                      : is_from_data ? Cause::data
                                     : Cause::pattern;
  tell(LanesNote{access.where, kind, access.array->storage->name, cause, step.value_or(0), access.is_fallback});
}

void check_bounds(HostKernel& kernel, const Array& array, const std::vector<Expr>& indices, const char* verb,
                  const Expr& only_if) {
  if (indices.empty()) return;
  Expr inside = boolean(true);
  std::vector<Expr> details;
  for (size_t d = 0; d < indices.size(); ++d) {
    // The test is made on the very parts that the address is made of, so it holds even if an index has wrapped.
    const LaneSplit& parts = kernel.indices.split(indices[d]);
    const Expr first = parts.uniform.to_expr();
    const Expr offsets = parts.varying.to_expr();
    const Expr extent = cast(Type::u64, max(array.extents[d], index(0)));
    const auto holds = [&](const Expr& offset) { return lt(cast(Type::u64, first - array.mins[d] + offset), extent); };
    // Under a mask, the first and the last lane may not count.
    if (kernel.mask || kernel.facts.lane_values(offsets).empty() || !kernel.facts.range(offsets).fits(Type::i32)) {
      inside = both(inside, holds(offsets));
      details.push_back(first + offsets);
    } else {
      const Expr low = index(static_cast<int64_t>(kernel.facts.range(offsets).low));
      const Expr high = index(static_cast<int64_t>(kernel.facts.range(offsets).high));
      inside = both(inside, both(holds(low), holds(high)));
      details.push_back(first + select(holds(low), high, low));
    }
  }
  for (size_t d = 0; d < indices.size(); ++d) {
    details.push_back(array.mins[d]);
    details.push_back(array.mins[d] + array.extents[d] - 1);
  }
  const Expr condition = is_constant(only_if, 1) ? inside : either(inside, negate(only_if));
  emit_check(kernel, condition, bounds_message(*array.storage, verb, kernel.where), details);
}

Place Scattered::lane(Builder& builder, Value number) const {
  Place result = place;
  const Value offset = builder.extract(offsets, number);
  result.offset.terms.emplace_back(builder.resize(offset, 64, true), 1);
  return result;
}

namespace {

/// An element from which 32 bits reach every lane's, if one is known.
std::optional<Linear> nearby_start(HostKernel& kernel, const LaneAccess& access) {
  const Array& array = *access.array;
  if (!access.offsets || kernel.facts.range(access.offsets).fits(Type::i32)) return access.base;
  // An element that exists is near the start of its row, however wide the range of its index.
  const int d = access.varying_dimension();
  if (d >= 0 && kernel.facts.range(array.extents[d] * array.strides[d]).fits(Type::i32)) {
    const Linear to_start = kernel.indices.linear(array.mins[d]) - access.dimensions[d].uniform;
    return access.base + scaled(kernel, to_start, array.strides[d]);
  }
  if (!access.is_in_small_array) return std::nullopt;
  Linear first;
  for (size_t i = 0; i < array.mins.size(); ++i)
    first = first + kernel.indices.linear(array.mins[i] * array.strides[i]);
  return first;
}

}  // namespace

Scattered scattered(HostKernel& kernel, const LaneAccess& access) {
  const std::optional<Linear> near = nearby_start(kernel, access);
  const Linear start = near.value_or(access.base);
  const Linear relative = (access.offsets ? kernel.indices.linear(access.offsets) : Linear()) + access.base - start;
  return {place_of(kernel, *access.array, start),
          kernel.values(cast(near ? Type::i32 : Type::index, relative.to_expr()), access.lanes)};
}

Expr test_for_small_array(HostKernel& kernel, const LaneAccess& access) {
  if (nearby_start(kernel, access) || kernel.options.checked) return {};
  const Array& array = *access.array;
  Expr span = index(0);
  for (size_t d = 0; d < array.mins.size(); ++d)
    span = span + unary(Op::abs, array.strides[d]) * (array.extents[d] - 1);
  return le(span, index(INT32_MAX));
}

std::optional<MaybeDense> maybe_dense(HostKernel& kernel, const LaneAccess& access) {
  const int d = access.varying_dimension();
  if (d < 0 || kernel.options.checked) return std::nullopt;
  const Expr& stride = access.array->strides[d];
  const bool unknown_stride = d == 0 && !access.array->count && !kernel.facts.constant(stride);
  if (!unknown_stride && kernel.facts.constant(stride) != 1) return std::nullopt;
  const auto ramp = kernel.indices.as_ramp(access.indices[d], access.lanes);
  if (!ramp) return std::nullopt;
  const Linear others = access.base - scaled(kernel, access.dimensions[d].uniform, stride);
  return MaybeDense{both(ramp->condition, eq(stride, index(1))), others + kernel.indices.linear(ramp->first)};
}

bool has_masked_access(const Target& target, const Array& array) {
  return target.has(Feature::masks) || (target.has(Feature::avx2) && array.element_bytes() >= 4);
}

}  // namespace weft::ir::emit
