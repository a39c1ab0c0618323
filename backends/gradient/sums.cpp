#include "gradient/sums.hpp"

namespace weft::ir::calculus {
namespace {

using Kind = Coordinate::Kind;

constexpr int lanes_of_row = 16, lanes_of_block = 64, steps_of_block = 256;
constexpr int64_t shortest_in_lanes = 64;

Es expressions_of(const Sum& sum) {
  Es all = sum.conditions;
  all.push_back(sum.value);
  return all;
}

void substitute_in(Sum& sum, const Replacements& values) {
  sum.targets = substituted(sum.targets, values);
  sum.conditions = substituted(sum.conditions, values);
  sum.value = substituted(sum.value, values);
}

class Summer {
 public:
  Summer(const Frame& frame, std::string name) : frame_(frame), name_(std::move(name)) {}

  ImagePtr run(Sum sum) {
    if (has_rows_of_their_own(sum)) flatten_rows(sum);
    if (sum.targets != sum.point || frame_.is_ragged() || !pays_in_lanes(sum)) return define(name_, sum);
    return sum.over.size() > 1 ? by_columns(sum) : by_lanes(sum);
  }

 private:
  NewImage define(const std::string& name, const Sum& sum) const {
    const Type type = sum.value->type;
    NewImage func = new_func(*frame_.owner, name, sum.point, {zero(type)});
    const bool scatters = sum.targets != sum.point;
    Step step{sum.targets,
              {own_read(type, sum.targets, 0) + (scatters ? sum.value : under(sum.conditions, sum.value))}};
    step.where = frame_.where;
    if (scatters) step.predicates = sum.conditions;
    for (const Coordinate& each : sum.over) step.axes.push_back({each.variable, each.range.lo, each.range.extent()});
    add_step(*func, std::move(step));
    return func;
  }

  // A float sum is one chain of additions. Where that would run along memory, partial sums give it lanes and threads.

  /// A matrix product is better left whole, for a register tile.
  static bool pays_in_lanes(const Sum& sum) {
    const Coordinate& row = sum.over[0];
    if (!sum.runs_along_rows || constant_of(row.range.extent()).value_or(INT32_MAX) < shortest_in_lanes ||
        sum.point.size() + 2 > WEFT_MAX_RANK)
      return false;
    bool is_along_memory = false;
    std::vector<uint32_t> dimensions_of_reads;
    for (const E& e : NodeOrder(expressions_of(sum))) {
      if (e->op != Op::load || !mentions(e, row.variable)) continue;
      is_along_memory |= mentions(e->operands[0], row.variable);
      uint32_t& used = dimensions_of_reads.emplace_back();
      for (size_t d = 0; d < sum.point.size(); ++d) used |= mentions(e, sum.point[d]) ? 1U << d : 0;
    }
    for (const uint32_t a : dimensions_of_reads) {
      if (std::ranges::any_of(dimensions_of_reads, [&](uint32_t b) { return (a & ~b) != 0 && (b & ~a) != 0; }))
        return false;
    }
    return is_along_memory;
  }

  /// The partial sums have the `kept` coordinates as their first dimensions.
  ImagePtr in_two_steps(Sum partial, const std::vector<Coordinate>& kept) const {
    Sum total{partial.point, partial.point};
    Es at;
    for (const Coordinate& each : kept) {
      total.over.push_back({renamed({each.variable})[0], each.range});
      partial.point.insert(partial.point.begin() + std::ssize(at), each.variable);
      at.push_back(total.over.back().variable);
    }
    append(at, total.point);
    partial.targets = partial.point;
    total.value = read_of(define(name_ + "_partial", partial), at);
    return define(name_, total);
  }

  ImagePtr by_columns(Sum sum) const {
    const Coordinate column = sum.over[0];
    sum.over.erase(sum.over.begin());
    return in_two_steps(std::move(sum), {column});
  }

  ImagePtr by_lanes(Sum sum) const {
    const Coordinate row = sum.over[0];
    const bool has_blocks = sum.point.empty();
    const E lanes = integer(has_blocks ? lanes_of_block : lanes_of_row);
    const E steps = (row.range.extent() + lanes - 1) / lanes;
    std::vector<Coordinate> kept{{new_var("lane", frame_.where), {integer(0), lanes - 1}}};
    Coordinate step{new_var("step", frame_.where), {integer(0), steps - 1}};
    if (has_blocks) {
      const E size = integer(steps_of_block);
      kept.push_back({new_var("block", frame_.where), {integer(0), (steps - 1) / size}});
      step.range = {kept[1].variable * size, lesser(kept[1].variable * size + size, steps) - 1};
    }
    const Solved place{row, row.range.lo + step.variable * lanes + kept[0].variable};
    sum.value = guarded(under(std::exchange(sum.conditions, {}), sum.value), {&place, 1});
    sum.over = {step};
    return in_two_steps(std::move(sum), kept);
  }

  // The bounds of an axis cannot use another axis. So ragged rows that are all summed over are laid end to end, and
  // each step looks up its row.

  static bool is_row(const Sum& sum, const Coordinate& coordinate) {
    return std::ranges::any_of(sum.over, [&](const Coordinate& each) {
      return mentions(each.range.lo, coordinate.variable) || mentions(each.range.hi, coordinate.variable);
    });
  }
  static bool has_rows_of_their_own(const Sum& sum) {
    return std::ranges::any_of(sum.over, [&](const Coordinate& each) { return is_row(sum, each); });
  }

  static E count_of(std::span<const Coordinate> coordinates) {
    E count = integer(1);
    for (const Coordinate& each : coordinates) count = count * greater(each.range.extent(), integer(0));
    return count;
  }

  /// The point with this number, the first coordinate counting fastest.
  static Replacements numbered(std::span<const Coordinate> coordinates, E number) {
    Replacements values;
    for (const Coordinate& each : coordinates) {
      values[each.variable] = each.range.lo + (&each == &coordinates.back() ? number : number % each.range.extent());
      number = number / each.range.extent();
    }
    return values;
  }

  static Es with(Es point, const E& last) { return point.push_back(last), point; }

  void flatten_rows(Sum& sum) const {
    std::vector<Coordinate> rows, ragged, others;
    for (const Coordinate& each : sum.over)
      (each.kind == Kind::ragged ? ragged : is_row(sum, each) ? rows : others).push_back(each);
    const E row_count = count_of(rows);
    Es shared = sum.point;
    std::erase_if(shared, [&](const E& variable) { return !is_row(sum, {variable}); });
    const ImagePtr starts = starts_of(shared, rows, count_of(ragged));
    const E step = new_var("entry", frame_.where);
    const E row = confined(read_of(row_finder(starts, row_count), with(shared, step)), integer(0), row_count - 1);
    Replacements values = numbered(rows, row);
    for (const Coordinate& each : rows)
      values[each.variable] = confined(values[each.variable], each.range.lo, each.range.hi);
    const Replacements in_row = numbered(ragged, step - read_of(starts, with(shared, row)));
    for (const Coordinate& each : ragged) {
      // The limits change no value, but keep the bounds that the axis had.
      const Interval widest = region_of(frame_, {each.variable}).box[0];
      const E value = substituted(in_row.at(each.variable), values);
      values[each.variable] = widest.is_bounded() ? confined(value, widest.lo, widest.hi) : value;
    }
    substitute_in(sum, values);
    sum.over = others;
    sum.over.push_back({step, {integer(0), read_of(starts, with(shared, row_count)) - 1}, Kind::ragged});
  }

  /// For each row, and one more: how many steps come before it.
  ImagePtr starts_of(const Es& shared, std::span<const Coordinate> rows, const E& length) const {
    const E row = new_var("row", frame_.where);
    const NewImage starts = new_func(*frame_.owner, name_ + "_starts", with(shared, renamed({row})[0]), {integer(0)});
    const E next = own_read(Type::i32, with(shared, row), 0) + substituted(length, numbered(rows, row));
    add_step(*starts, {with(shared, row + 1), {next}, {{row, integer(0), count_of(rows)}}, {}, {}, frame_.where});
    return starts;
  }

  /// The last row that starts no later than a step, by bisection.
  ImagePtr row_finder(const ImagePtr& starts, const E& row_count) const {
    Es point = point_of(*starts);
    const E step = point.back() = new_var("entry", frame_.where);
    const NewImage finder = new_func(*frame_.owner, name_ + "_row", point, {integer(0)});
    const E bits = integer(32) - unary(Op::count_leading_zeros, row_count);
    const E round = new_var("round", frame_.where);
    const E found = own_read(Type::i32, point, 0);
    Es further = point;
    further.back() = confined(found + binary(Op::shift_left, integer(1), bits - 1 - round), integer(0), row_count);
    const E better = blend(at_most(read_of(starts, further), step), further.back(), found);
    add_step(*finder, {point, {better}, {{round, integer(0), bits}}, {}, {}, frame_.where});
    return finder;
  }

  const Frame& frame_;
  std::string name_;
};

}  // namespace

ImagePtr sum_func(const Frame& frame, const std::string& name, Sum sum) {
  return Summer(frame, name).run(std::move(sum));
}

}  // namespace weft::ir::calculus
