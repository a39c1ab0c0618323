#include "mlir/host/loads.hpp"

#include "mlir/host/lookup.hpp"
#include "mlir/shuffles.hpp"

#include <algorithm>
#include <bit>

namespace weft::ir::emit {
namespace {

constexpr int64_t max_window = 4096;    // elements; what is larger is never worth holding in registers
constexpr int max_shuffled_step = 4;    // at least: a larger step is also shuffled where the vectors are few
constexpr int max_unrolled_lanes = 32;  // of a gather that is made of scalar loads
constexpr int gathered_piece = 8;       // lanes

/// Equal for accesses that differ only in the constant of their base.
Expr family_of(const LaneAccess& access) {
  return loop::load(access.array->storage, {access.base.without_constant().to_expr(), access.offsets});
}

/// Whether the lane's number is all that makes it a vector, and it may be computed again.
bool follows_from_lane(const Expr& e) {
  bool follows = is_pure(e) && !e->has_approximations;
  for_each_node(e, [&](const Expr& node) { follows &= node->op != Op::variable || !varies(node); });
  return follows;
}

int power_of_two_below(int64_t value) { return static_cast<int>(std::bit_floor(static_cast<uint64_t>(value))); }

ValueList load_pieces(Builder& builder, const Lookup& lookup, const Place& start) {
  ValueList pieces;
  for (int64_t i = 0; i < lookup.pieces(); ++i) {
    pieces.push_back(builder.load(start + i * lookup.piece_lanes(), lookup.piece_lanes()));
  }
  return pieces;
}

}  // namespace

void Loads::plan(std::span<const LaneAccess> accesses) {
  if (!planned_.empty()) planned_ = {};
  for (const LaneAccess& access : accesses) {
    if (!access.offsets || (constant_step(kernel_, access) == 1 && !fills_cache_lines(access))) continue;
    const Expr family = family_of(access);
    const IntegerRange constant{access.base.constant(), access.base.constant()};
    if (!family[0]->reads_mutable && !family[1]->reads_mutable && constant.fits(Type::i32)) {
      planned_[family].insert(access.base.constant());
    }
  }
}

Loads::Neighbours Loads::neighbours(const LaneAccess& access, int64_t max_gap) const {
  Neighbours found{access.base.constant(), access.base.constant()};
  const auto family = planned_.empty() || kernel_.mask ? planned_.end() : planned_.find(family_of(access));
  if (family == planned_.end()) return found;
  const std::set<int64_t>& constants = family->second;
  const auto own = constants.find(access.base.constant());
  if (own == constants.end()) return found;
  for (auto next = own; next != constants.end() && *next - found.last <= max_gap; ++next) found.last = *next;
  for (auto next = std::reverse_iterator(own); next != constants.rend() && found.first - *next <= max_gap; ++next) {
    found.first = *next;
  }
  return found;
}

/// Whether any run of so many elements that holds one of the access's own may be read.
bool Loads::may_overrun(const LaneAccess& access, int64_t elements) const {
  return access.array->count && elements * access.array->element_bytes() <= padding_bytes;
}

Value Loads::load(const LaneAccess& access) {
  Builder& builder = kernel_.builder;
  if (!access.offsets) return builder.load(place_of(kernel_, access), 1);
  const std::optional<int64_t> step = constant_step(kernel_, access);
  if (step == 1) {
    const Value value = fills_cache_lines(access) ? realigned(access) : Value();
    return value ? value : dense(access, place_of(kernel_, access));
  }

  const bool permutes_bytes = access.array->element_bytes() == 1 && kernel_.options.target.has(Feature::avx512_vbmi);
  const int most_step = permutes_bytes ? 2 * max_shuffled_step - 1 : max_shuffled_step;
  const bool near = step && *step >= -most_step && *step <= most_step;
  if (const Value value = near ? Value() : transposed(access, 4)) return value;
  if (const Value value = shuffled(access)) return value;
  if (const Value value = looked_up(access)) return value;
  if (const auto maybe = maybe_dense(kernel_, access)) {
    return builder.branch(
        kernel_.values(maybe->condition),
        [&] { return ValueList{dense(access, place_of(kernel_, *access.array, maybe->base))}; },
        [&] {
          return ValueList{access.step ? gathered(access.as_fallback()) : lane_by_lane(access.as_fallback())};
        })[0];
  }
  if (const Value value = transposed(access, 2)) return value;
  return gathered_unless_near(access);
}

Value Loads::dense(const LaneAccess& access, const Place& place) {
  if (!kernel_.mask || may_overrun(access, access.lanes)) return kernel_.builder.load(place, access.lanes);
  if (!has_masked_access(kernel_.options.target, *access.array)) return lane_by_lane(access);
  return kernel_.builder.load(place, access.lanes, kernel_.mask);
}

/// Whether a dense load is of registers as wide as a cache line, whose lanes one instruction can slide.
bool Loads::fills_cache_lines(const LaneAccess& access) const {
  const int bytes = access.array->element_bytes();
  return kernel_.options.target.vector_bytes() == cache_line && bytes >= 4 && (access.lanes * bytes) % cache_line == 0;
}

/// A register that straddles two cache lines takes two loads. So the taps of a stencil are cut from registers that
/// lie side by side, which in an allocation usually start on cache lines.
Value Loads::realigned(const LaneAccess& access) {
  Builder& builder = kernel_.builder;
  const int64_t own = access.base.constant();
  const int width = cache_line / access.array->element_bytes();
  const auto [first, last] = neighbours(access, width / 2);
  if (last - first < 2 || last - first > width) return {};
  const Place place = place_of(kernel_, access) + -own;
  // An argument has no padding, so there the two registers are the first tap and the last.
  const bool padded = static_cast<bool>(access.array->count);
  const int64_t front = padded ? static_cast<int64_t>(scalar::euclidean_div(own, width)) * width : first;
  const int64_t back = padded ? front + width : last;
  if (own == front || own == back) return {};
  std::vector<int64_t> picks;
  for (int64_t at = own; at < own + width; ++at) picks.push_back(at < front + width ? at - front : at - back + width);
  return in_pieces(builder, access.lanes, width, [&](int lane) {
    const Value low = builder.load(place + (front + lane), width);
    return builder.shuffle(low, builder.load(place + (back + lane), width), picks);
  });
}

/// Where neighbours read consecutive elements in each lane, loads each lane's run at once, and transposes.
Value Loads::transposed(const LaneAccess& access, int least_columns) {
  Builder& builder = kernel_.builder;
  const auto [first, last] = neighbours(access, 1);
  const int widest = kernel_.options.target.vector_bytes() / access.array->element_bytes();
  const int columns = std::min({power_of_two_below(last - first + 1), access.lanes & -access.lanes, widest});
  if (columns < least_columns) return {};
  // A small window is cheaper to look up in than the lanes are to take apart.
  if (!access.step && kernel_.facts.range(access.offsets).span() < widest) return {};

  const int64_t own = access.base.constant();
  const int64_t start = std::min(own - (own - first) % columns, last - columns + 1);
  const auto run_of = [&](int lane) {
    return builder.load(place_of_lane(kernel_, access, lane) + (start - own), columns);
  };
  ValueList rows;
  for (int row = 0; row < columns; ++row) {
    rows.push_back(in_pieces(builder, access.lanes, columns, [&](int block) { return run_of(block + row); }));
  }
  return transpose_blocks(builder, rows)[own - start];
}

/// Offsets that are known and close together: loads all that lies between them, and shuffles.
Value Loads::shuffled(const LaneAccess& access) {
  const std::span<const int64_t> offsets = kernel_.facts.lane_values(access.offsets);
  const IntegerRange range = kernel_.facts.range(access.offsets);
  const int per_register = kernel_.options.target.vector_bytes() / access.array->element_bytes();
  const int sparsest = std::clamp(per_register / 2, max_shuffled_step, 2 * max_shuffled_step);
  if (offsets.empty() || !range.fits(Type::i32) || range.span() >= Wide{sparsest} * access.lanes) return {};

  // Relative to the base. What lies between two elements that are read is safe to read.
  auto start = static_cast<int64_t>(range.low);
  auto end = static_cast<int64_t>(range.high) + 1;
  auto length = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(end - start)));
  if (const int64_t step = constant_step(kernel_, access).value_or(0); step > 1) {
    // One load of whole groups serves the neighbours too, and is what becomes ld2 to ld4.
    const auto [first, last] = neighbours(access, step * access.lanes);
    const int64_t before = access.base.constant() - first;
    length = step * access.lanes;
    start = -(before % step);
    end += last - access.base.constant();
    if (start + length > end && end - length >= -before) start = end - length;
  }
  const bool overruns = start + length > end || kernel_.mask;
  const bool whole = !overruns || may_overrun(access, kernel_.mask ? length : start + length - end);
  if (!whole && kernel_.mask) return {};

  Builder& builder = kernel_.builder;
  const Place place = place_of(kernel_, access);
  if (whole) {
    const Value window = builder.load(place + start, static_cast<int>(length));
    return permute(builder, window, access.lanes, [&](int lane) { return offsets[lane] - start; });
  }
  // Two loads that overlap end exactly at the last element.
  const int half = power_of_two_below(end - start);
  std::vector<int64_t> picks;
  for (const int64_t offset : offsets)
    picks.push_back(offset - start < half ? offset - start : offset - end + 2 * half);
  const Value front = builder.load(place + start, half);
  return builder.shuffle(front, builder.load(place + (end - half), half), picks);
}

/// Offsets that lie in a small window, which is loaded as a table: a clamped ramp, `x / 2`, or a real table.
Value Loads::looked_up(const LaneAccess& access) {
  const IntegerRange range = kernel_.facts.range(access.offsets);
  if (!range.fits(Type::i32) || range.span() >= max_window) return {};
  const Array& array = *access.array;
  const Lookup lookup(kernel_.options.target, array.element_bytes(), static_cast<int>(range.span()) + 1, access.lanes);
  if (lookup.cost() > std::max(access.lanes / 2, 1)) return {};

  const auto low = static_cast<int64_t>(range.low);
  bool readable = may_overrun(access, int64_t{lookup.pieces()} * lookup.piece_lanes());
  if (array.count && !readable) {
    Linear from_first = access.base;
    for (size_t d = 0; d < array.mins.size(); ++d) {
      from_first = from_first - kernel_.indices.linear(array.mins[d] * array.strides[d]);
    }
    const IntegerRange bases = kernel_.facts.range(from_first.to_expr());
    readable = bases.low + low >= 0 && bases.high + range.high < kernel_.facts.range(array.count).low;
  }
  if (readable) {
    const ValueList table = load_pieces(kernel_.builder, lookup, place_of(kernel_, access) + low);
    return pick(lookup, table, access.offsets - low);
  }
  const std::optional<Row> row = row_around(access, low);
  if (!row) return {};
  if (kernel_.options.target.has(Feature::masks)) return masked_window(access, lookup, *row, low);
  return shifted_window(access, lookup, *row, low);
}

std::optional<Loads::Row> Loads::row_around(const LaneAccess& access, int64_t low) {
  const int d = access.varying_dimension();
  const int64_t stride = d < 0 ? 0 : kernel_.facts.constant(access.array->strides[d]).value_or(0);
  if (stride <= 0 || stride > max_shuffled_step) return std::nullopt;
  Indices& indices = kernel_.indices;
  const Linear begin = (indices.linear(access.array->mins[d]) - access.dimensions[d].uniform) * stride + -low;
  const Linear end = begin + (indices.linear(access.array->extents[d]) + -1) * stride + 1;
  bool holds_start = false;
  if ((!kernel_.mask || kernel_.first_lane_is_active) && !access.offsets->reads_memory) {
    const Expr in_lane_0 = substitute(access.offsets, {{lane_id(access.lanes), index(0)}});
    holds_start = kernel_.facts.constant(in_lane_0) == low;
  }
  return Row{begin.to_expr(), end.to_expr(), holds_start};
}

Value Loads::masked_window(const LaneAccess& access, const Lookup& lookup, const Row& row, int64_t low) {
  const int lanes = lookup.piece_lanes();
  const Place start = place_of(kernel_, access) + low;
  ValueList table;
  for (int64_t first = 0; first < int64_t{lookup.pieces()} * lanes; first += lanes) {
    const Expr position = lane_id(lanes) + first;
    const Expr inside = row.holds_start ? lt(position, row.end) : both(le(row.begin, position), lt(position, row.end));
    table.push_back(kernel_.builder.load(start + first, lanes, kernel_.values(inside, lanes)));
  }
  return pick(lookup, table, access.offsets - low);
}

/// Slides the window until it lies in the row, if the row is long enough.
Value Loads::shifted_window(const LaneAccess& access, const Lookup& lookup, const Row& row, int64_t low) {
  const int64_t width = int64_t{lookup.pieces()} * lookup.piece_lanes();
  const auto slid = [&] {
    const Expr shift = min(row.holds_start ? index(0) : max(row.begin, index(0)), row.end - width);
    const Place start = place_of(kernel_, *access.array, access.base + kernel_.indices.linear(shift) + low);
    const ValueList table = load_pieces(kernel_.builder, lookup, start);
    return ValueList{lookup.emit(kernel_, table, access.offsets - low - clamp(shift, -width, width))};
  };
  const Expr long_enough = le(index(width), kernel_.indices.linear(row.end - row.begin).to_expr());
  return kernel_.builder.branch(kernel_.values(long_enough), slid,
                                [&] { return ValueList{lane_by_lane(access.as_fallback())}; })[0];
}

Value Loads::pick(const Lookup& lookup, ValueSpan table, const Expr& positions) {
  const std::span<const int64_t> known = kernel_.facts.lane_values(positions);
  if (known.empty()) return lookup.emit(kernel_, table, kernel_.indices.linear(positions).to_expr());
  const Value window = concatenate(kernel_.builder, table, lookup.pieces() * lookup.piece_lanes());
  return kernel_.builder.shuffle(window, window, known);
}

/// Where a row is resampled, the lanes usually lie within two registers of the first. Those of a table's look-up do so
/// only by chance, and the branch would be mispredicted.
Value Loads::gathered_unless_near(const LaneAccess& access) {
  Builder& builder = kernel_.builder;
  const Array& array = *access.array;
  const int d = access.varying_dimension();
  if (d < 0 || access.step || kernel_.mask || kernel_.facts.constant(array.strides[d]) != 1) return gathered(access);
  const Lookup lookup(kernel_.options.target, array.element_bytes(), 2 * access.lanes, access.lanes);
  const bool is_table = access.offsets->reads_memory && array.mins.size() == 1;
  if (is_table || lookup.cost() > access.lanes / 4 || kernel_.options.checked) return gathered(access);

  const int width = lookup.pieces() * lookup.piece_lanes();
  const Value positions = kernel_.values(cast(Type::i32, access.indices[d]), access.lanes);
  const Expr in_lane_0 =
      cast(Type::index, kernel_.values.variable_for(builder.extract(positions, builder.index(0)), Type::i32));
  const Expr first = min(in_lane_0, array.mins[d] + array.extents[d] - width);
  const Expr offsets = cast(Type::u32, kernel_.values.variable_for(positions, Type::i32)) - cast(Type::u32, first);
  const Value all_near = builder.reduce(Binary::bit_and, kernel_.values(lt(offsets, integer(Type::u32, width))));
  const auto from_window = [&] {
    const Linear start = access.base - access.dimensions[d].uniform + kernel_.indices.linear(first);
    const ValueList table = load_pieces(builder, lookup, place_of(kernel_, array, start));
    return ValueList{lookup.emit(kernel_, table, cast(Type::index, offsets))};
  };
  const Value fits = builder.binary(Binary::bit_and, all_near, kernel_.values(le(index(width), array.extents[d])));
  return builder.branch(fits, from_window, [&] { return ValueList{gathered(access)}; })[0];
}

Value Loads::gathered(const LaneAccess& access) {
  Builder& builder = kernel_.builder;
  if (const Expr is_small = access.step ? Expr() : test_for_small_array(kernel_, access)) {
    LaneAccess near = access;
    near.is_in_small_array = true;
    return builder.branch(
        kernel_.values(is_small), [&] { return ValueList{gathered(near)}; },
        [&] { return ValueList{lane_by_lane(access.as_fallback())}; })[0];
  }
  const Array& array = *access.array;
  const bool can_unroll = !kernel_.mask && access.lanes <= max_unrolled_lanes;
  // Evenly spaced addresses cost a scalar load next to nothing, and some processors' microcode makes gathers very slow.
  const bool prefers_loads = can_unroll && access.step;
  if (kernel_.options.target.has(Feature::masks) && (array.element_bytes() >= 4 || array.count) && !prefers_loads) {
    note_lanes(kernel_, access, LanesNote::Kind::gather_instruction);
    // A narrow element is the low part of a word, which the padding lets us read.
    const auto [place, offsets] = scattered(kernel_, access);
    if (array.element_bytes() >= 4) return builder.gather(place, offsets, array.space->element, kernel_.mask);
    return builder.resize(builder.gather(place, offsets, Type::u32, kernel_.mask), 8 * array.element_bytes(), false);
  }
  if (!can_unroll) return lane_by_lane(access);
  note_lanes(kernel_, access, LanesNote::Kind::loads);
  // Each piece is put together before the next is loaded, or the scalars would not fit in the registers.
  const int width = access.lanes % gathered_piece == 0 ? gathered_piece : access.lanes;
  return in_pieces(builder, access.lanes, width, [&](int first) {
    ValueList lanes;
    for (int lane = first; lane < first + width; ++lane)
      lanes.push_back(builder.load(place_of_lane(kernel_, access, lane), 1));
    return builder.from_lanes(lanes);
  });
}

Value Loads::lane_by_lane(const LaneAccess& access) {
  Builder& builder = kernel_.builder;
  note_lanes(kernel_, access, LanesNote::Kind::loads);
  const mlir::Type element = builder.type(access.array->space->element);
  if (access.is_fallback && follows_from_lane(access.offsets)) {
    // A scalar index is far less code than a vector of them in 64 bits.
    return for_each_lane(kernel_, access.lanes, element, [&](Value lane) {
      const Expr number = cast(Type::index, kernel_.values.variable_for(builder.resize(lane, 16, false), Type::u16));
      const Expr offset = substitute(access.offsets, {{lane_id(access.lanes), number}});
      return builder.load(place_of(kernel_, *access.array, access.base + kernel_.indices.linear(offset)), 1);
    });
  }
  const Scattered elements = scattered(kernel_, access);
  return for_each_lane(kernel_, access.lanes, element,
                       [&](Value lane) { return builder.load(elements.lane(builder, lane), 1); });
}

}  // namespace weft::ir::emit
