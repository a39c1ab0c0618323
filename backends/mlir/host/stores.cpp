#include "mlir/host/stores.hpp"

#include "mlir/shuffles.hpp"

#include <algorithm>
#include <bit>

namespace weft::ir::emit {
namespace {

constexpr size_t max_held = 64;
constexpr int max_interleaved = 8;
constexpr int max_unrolled_lanes = 32;  // of a scatter that is made of scalar stores

Value reversed(Builder& builder, Value vector) {
  const int lanes = Builder::lanes(vector);
  return permute(builder, vector, lanes, [&](int lane) { return lanes - 1 - lane; });
}

}  // namespace

void Stores::store(const LaneAccess& access, Value value) {
  flush_before(access);
  const std::optional<int64_t> step = constant_step(kernel_, access);
  const bool strided = access.step && step.value_or(2) > 1;
  const bool stays_put =
      std::ranges::none_of(access.indices, [](const Expr& e) { return e->reads_mutable || e->has_effects; });
  if (!strided || !stays_put || kernel_.options.checked) {
    store_alone(access, value);
    return;
  }
  held_.push_back({access, place_of(kernel_, access), kernel_.builder.broadcast(value, access.lanes)});
  // A full set of columns goes at once, which frees its registers.
  const int widest = kernel_.options.target.vector_bytes() / access.array->element_bytes();
  const int64_t full = step && *step <= max_interleaved ? *step : std::min(access.lanes, widest);
  store_run(take_run(held_.back(), full));
  if (held_.size() >= max_held) flush();
}

void Stores::flush_before(const LaneAccess& access) {
  const auto conflicts = [&](const Held& held) {
    return held.access.array == access.array && !kernel_.indices.are_disjoint(held.access.indices, access.indices);
  };
  if (std::ranges::any_of(held_, conflicts)) flush();
}

void Stores::flush() {
  while (!held_.empty()) store_run(take_run(held_.front(), 1));
}

/// Removes the stores at consecutive offsets around `member`, if there are at least so many.
std::vector<Stores::Held> Stores::take_run(const Held& member, size_t least) {
  const LaneAccess like = member.access;
  const auto at = [&](int64_t distance) {
    return std::ranges::find_if(held_, [&](const Held& held) {
      const LaneAccess& other = held.access;
      return other.array == like.array && other.offsets == like.offsets && other.base == like.base + distance;
    });
  };
  int64_t first = 0;
  int64_t end = 1;
  while (at(first - 1) != held_.end()) --first;
  while (at(end) != held_.end()) ++end;
  std::vector<Held> run;
  if (static_cast<size_t>(end - first) < least) return run;
  for (int64_t distance = first; distance < end; ++distance) {
    const auto found = at(distance);
    run.push_back(std::move(*found));
    held_.erase(found);
  }
  return run;
}

void Stores::store_run(std::span<const Held> run) {
  if (run.empty()) return;
  const LaneAccess& access = run[0].access;
  const Target& target = kernel_.options.target;
  const int64_t step = constant_step(kernel_, access).value_or(max_interleaved + 1);
  const bool needs_mask = kernel_.mask || static_cast<int64_t>(run.size()) < step;
  if (step <= max_interleaved && static_cast<int64_t>(run.size()) <= step &&
      (!needs_mask || target.has(Feature::masks))) {
    store_interleaved(run, static_cast<int>(step));
    return;
  }
  const auto widest = static_cast<size_t>(target.vector_bytes() / access.array->element_bytes());
  const auto dividing = static_cast<size_t>(access.lanes & -access.lanes);
  const size_t columns = kernel_.mask ? 1 : std::min({std::bit_floor(run.size()), dividing, widest});
  if (columns > 1) {
    store_transposed(run.first(columns));
  } else {
    store_alone(access, run[0].value);
  }
  store_run(run.subspan(columns));
}

void Stores::store_interleaved(std::span<const Held> run, int step) {
  Builder& builder = kernel_.builder;
  const int lanes = run[0].access.lanes;
  const auto count = static_cast<int>(run.size());
  ValueList columns(step, run[0].value);
  for (int i = 0; i < count; ++i) columns[i] = run[i].value;
  Value mask;
  if (kernel_.mask || count < step) {
    const mlir::Type flags = builder.type(Type::boolean, lanes);
    std::vector<int64_t> picks;
    picks.reserve(static_cast<size_t>(step) * lanes);
    for (int i = 0; i < step * lanes; ++i) picks.push_back(i % step < count ? i / step : lanes);
    mask = builder.shuffle(kernel_.mask ? kernel_.mask : builder.constant(flags, 1), builder.constant(flags, 0), picks);
  }
  builder.store(run[0].place, interleave(builder, columns), mask);
}

void Stores::store_transposed(std::span<const Held> run) {
  Builder& builder = kernel_.builder;
  const LaneAccess& access = run[0].access;
  const auto width = static_cast<int>(run.size());
  ValueList columns;
  for (const Held& held : run) columns.push_back(held.value);
  const ValueList rows = transpose_blocks(builder, columns);
  for (int lane = 0; lane < access.lanes; ++lane) {
    builder.store(place_of_lane(kernel_, access, lane), slice(builder, rows[lane % width], lane - lane % width, width));
  }
}

void Stores::store_alone(const LaneAccess& access, Value value) {
  Builder& builder = kernel_.builder;
  if (!access.offsets) {
    const auto store = [&](const Place& place, Value lane) { builder.store(place, builder.extract(value, lane)); };
    for_each_element(access, Builder::lanes(value), store);
    return;
  }
  value = builder.broadcast(value, access.lanes);
  const std::optional<int64_t> step = constant_step(kernel_, access);
  if (kernel_.mask && !has_masked_access(kernel_.options.target, *access.array)) {
    store_lane_by_lane(access, value);
  } else if (step == 1) {
    store_dense(access, place_of(kernel_, access), value, kernel_.mask);
  } else if (step == -1) {
    const Value mask = kernel_.mask ? reversed(builder, kernel_.mask) : Value();
    store_dense(access, place_of(kernel_, access) + (1 - access.lanes), reversed(builder, value), mask);
  } else if (const auto maybe = maybe_dense(kernel_, access)) {
    const auto side_by_side = [&] {
      store_dense(access, place_of(kernel_, *access.array, maybe->base), value, kernel_.mask);
      return ValueList();
    };
    builder.branch(kernel_.values(maybe->condition), side_by_side, [&] {
      access.step ? store_scattered(access.as_fallback(), value) : store_lane_by_lane(access.as_fallback(), value);
      return ValueList();
    });
  } else {
    store_scattered(access, value);
  }
}

void Stores::store_dense(const LaneAccess& access, const Place& place, Value value, Value mask) {
  Builder& builder = kernel_.builder;
  const Array& array = *access.array;
  const bool is_private = array.private_to == builder.function_level();
  if (mask && is_private && int64_t{access.lanes} * array.element_bytes() <= padding_bytes) {
    // A masked store would keep an accumulator out of registers.
    builder.store(place, builder.select(mask, value, builder.load(place, access.lanes)));
  } else {
    builder.store(place, value, mask);
  }
}

void Stores::store_scattered(const LaneAccess& access, Value value) {
  Builder& builder = kernel_.builder;
  if (kernel_.mask || access.lanes > max_unrolled_lanes) {
    store_lane_by_lane(access, value);
    return;
  }
  note_lanes(kernel_, access, LanesNote::Kind::stores);
  for (int lane = 0; lane < access.lanes; ++lane) {
    builder.store(place_of_lane(kernel_, access, lane), builder.extract(value, builder.index(lane)));
  }
}

void Stores::store_lane_by_lane(const LaneAccess& access, Value value) {
  Builder& builder = kernel_.builder;
  note_lanes(kernel_, access, LanesNote::Kind::stores);
  for_each_element(access, access.lanes,
                   [&](const Place& place, Value lane) { builder.store(place, builder.extract(value, lane)); });
}

void Stores::for_each_element(const LaneAccess& access, int lanes,
                              llvm::function_ref<void(const Place&, Value)> update) {
  const Scattered elements = access.offsets ? scattered(kernel_, access) : Scattered{place_of(kernel_, access), {}};
  for_each_lane(kernel_, lanes, {}, [&](Value lane) {
    update(elements.offsets ? elements.lane(kernel_.builder, lane) : elements.place, lane);
    return Value();
  });
}

}  // namespace weft::ir::emit
