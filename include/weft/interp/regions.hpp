// The box that a call would read of each array, found without running anything.
#pragma once

#include <weft/interp/interval.hpp>
#include <weft/interp/program.hpp>

namespace weft::detail::interp {

class RegionFinder {
  using Intervals = std::vector<NumberInterval>;

 public:
  RegionFinder(const Program& program, Arguments arguments)
      : program_(program), arguments_(arguments), facts_(program.arrays.size()) {
    for (size_t array = 0; array < facts_.size(); ++array) find_values(array);
    for (const size_t output : program.outputs) need_output(output);
    for (size_t array = facts_.size(); array-- > 0;) {
      const std::vector<StageCode>& stages = program.arrays[array].stages;
      for (size_t level = stages.size(); facts_[array].is_needed && level-- > 0;) need_reads(array, stages[level]);
    }
  }

  /// Where an index has no bound, it is checked as it runs, and the answer is the range of the Buffer that was given.
  void report(weft_dim* const* regions) const {
    for (size_t i = 0; i < program_.parameters.size(); ++i) {
      if (regions[i] == nullptr) continue;
      for (int d = 0; d < program_.parameters[i].rank; ++d)
        regions[i][d] = answer(i, static_cast<size_t>(d), regions[i][d].stride);
    }
  }

 private:
  struct NodeSummary {
    Intervals values;  // of each tuple element, anywhere
    Intervals box;
    bool is_needed = false;
  };

  Dim answer(size_t argument, size_t d, int64_t stride) const {
    for (size_t array = 0; array < facts_.size(); ++array) {
      if (program_.arrays[array].argument != argument || !facts_[array].is_needed) continue;
      const NumberInterval& range = facts_[array].box[d];
      const Dim& given = arguments_.buffer(argument).dims[d];
      if (range.high - range.low >= INT32_MAX) return {given.min, given.extent, stride};
      return {static_cast<int32_t>(range.low), static_cast<int32_t>(range.high - range.low + 1), stride};
    }
    return {0, 0, stride};
  }

  void find_values(size_t index) {
    const Array& array = program_.arrays[index];
    Intervals& values = facts_[index].values;
    if (array.stages.size() == 1 && array.stages[0].foreign == none) {
      values = pick(ranges_in(array.stages[0], Intervals(array.rank, whole_range(Type::i32))), array.stages[0].values);
    } else {
      for (const Type type : array.types) values.push_back(whole_range(type));
    }
  }

  void need_output(size_t array) {
    const Dims dims = dims_of(arguments_.buffer(program_.arrays[array].argument));
    Intervals box;
    for (const Dim& dim : dims) box.push_back({static_cast<Bound>(dim.min), static_cast<Bound>(last_of(dim))});
    need(array, box);
  }

  void need(size_t array, const Intervals& box) {
    NodeSummary& facts = facts_[array];
    for (const NumberInterval& range : box) {
      if (range.low > range.high) return;
    }
    if (!std::exchange(facts.is_needed, true)) facts.box = box;
    for (size_t d = 0; d < box.size(); ++d) facts.box[d] = hull(facts.box[d], box[d]);
  }

  /// What an update touches of its own Func is needed of the stages before it.
  void need_reads(size_t array, const StageCode& stage) {
    const Intervals ranges = ranges_in(stage, facts_[array].box);
    bool runs = true;
    for (size_t a = 0; a < stage.axes(); ++a) runs = runs && ranges[stage.bounds[2 * a + 1]].high >= 1;
    need_steps(stage, ranges, runs ? stage.steps.size() : stage.bounds_end);
    if (runs) need(array, pick(ranges, stage.indices));
    for (const Passing& passing : stage.passings) {
      Intervals box = pick(ranges, passing.first);
      for (size_t d = 0; d < box.size(); ++d) box[d].high = ranges[passing.last[d]].high;
      if (passing.array != none) need(passing.array, box);
    }
  }

  /// Goes from each value to its operands, with the box of the variables in which it is used. A select narrows that.
  void need_steps(const StageCode& stage, const Intervals& ranges, size_t end) {
    const Intervals whole(ranges.begin(), ranges.begin() + static_cast<ptrdiff_t>(stage.indices.size() + stage.axes()));
    std::vector<std::optional<Intervals>> uses(stage.code.size());
    for (const Registers* roots : {&stage.bounds, &stage.predicates, &stage.stops, &stage.indices, &stage.values}) {
      for (const Register r : *roots) uses[r] = whole;
    }
    for (size_t step = end; step-- > 0;) {
      const Instruction& instruction = stage.code[stage.steps[step]];
      const std::optional<Intervals> box = stage.foreign != none ? whole : uses[stage.steps[step]];
      if (!box) continue;
      if (instruction.op == Op::load || instruction.op == Op::load_self)
        need(instruction.source, pick(is_same(*box, whole) ? ranges : ranges_in(stage, *box), instruction.operands));
      const bool narrows = instruction.op == Op::select && instruction.bits != ir::covers_both_sides;
      for (size_t i = 0; i < instruction.operands.size(); ++i) {
        const Register operand = instruction.operands[i];
        if (stage.code[operand].op < Op::load) continue;
        add_use(uses[operand], narrows && i > 0 ? where_it_may_be(stage, instruction.operands[0], i == 1, *box) : box);
      }
    }
  }

  static bool is_same(const Intervals& a, const Intervals& b) {
    return std::ranges::equal(a, b, [](const auto& p, const auto& q) { return p.low == q.low && p.high == q.high; });
  }

  static void add_use(std::optional<Intervals>& known, const std::optional<Intervals>& more) {
    if (!known) known = more;
    for (size_t v = 0; more && v < more->size(); ++v) (*known)[v] = hull((*known)[v], (*more)[v]);
  }

  /// Cuts from both ends of each variable, by bisection, the values at which a condition cannot be `value`.
  std::optional<Intervals> where_it_may_be(const StageCode& stage, Register condition, bool value,
                                           Intervals box) const {
    const auto is_possible = [&] { return may_be(stage, ranges_in(stage, box), condition, value); };
    if (!is_possible()) return std::nullopt;
    if (!compares_coordinates(stage, condition)) return box;
    for (NumberInterval& range : box) {
      const NumberInterval given = range;
      const auto end_from = [&](Bound near, Bound far) {
        for (Bound toward = far < near ? -1 : 1; near != far;) {
          const Bound middle = near + std::trunc((far - near) / 2);
          range = {std::min(near, middle), std::max(near, middle)};
          is_possible() ? far = middle : near = middle + toward;
        }
        return near;
      };
      const Bound low = end_from(given.low, given.high);
      const Bound high = end_from(given.high, low);
      range = {low, high};
    }
    return box;
  }

  static bool compares_coordinates(const StageCode& stage, Register condition, int depth = 12) {
    const Instruction& instruction = stage.code[condition];
    if (condition < stage.indices.size() + stage.axes()) return true;
    if (depth == 0 || instruction.op == Op::load || instruction.op == Op::load_self) return false;
    return std::ranges::any_of(instruction.operands,
                               [&](Register operand) { return compares_coordinates(stage, operand, depth - 1); });
  }

  static bool may_be(const StageCode& stage, const Intervals& ranges, Register condition, bool value, int depth = 8) {
    const Instruction& test = stage.code[condition];
    if (ranges[condition].is_point()) return (ranges[condition].low != 0) == value;
    const auto part = [&](size_t i, bool wanted) { return may_be(stage, ranges, test.operands[i], wanted, depth - 1); };
    if (depth == 0) return true;
    if (test.op == Op::bit_not) return part(0, !value);
    if (test.op == (value ? Op::bit_and : Op::bit_or)) return part(0, value) && part(1, value);
    if (test.op == (value ? Op::bit_or : Op::bit_and)) return part(0, value) || part(1, value);
    if (!ir::is_comparison(test.op) || !ir::is_integer(stage.code[test.operands[0]].type)) return true;
    const NumberInterval& a = ranges[test.operands[0]];
    const NumberInterval& b = ranges[test.operands[1]];
    if (test.op == Op::lt) return value ? a.low < b.high : a.high >= b.low;
    if (test.op == Op::le) return value ? a.low <= b.high : a.high > b.low;
    return (test.op == Op::eq) != value || (a.low <= b.high && b.low <= a.high);
  }

  static Intervals pick(const Intervals& ranges, const Registers& registers) {
    Intervals picked;
    for (const Register r : registers) picked.push_back(ranges[r]);
    return picked;
  }

  /// The range of each register, where the pure Vars lie in `box`. The box may go on to the axes.
  Intervals ranges_in(const StageCode& stage, const Intervals& box) const {
    Intervals ranges = box;
    for (size_t r = box.size(); r < stage.code.size(); ++r) {
      ranges.push_back(point_interval(stage.code[r].type, arguments_.value_of(stage.code[r])));
    }
    const auto run = [&](size_t begin, size_t end) {
      for (size_t step = begin; step < end; ++step)
        ranges[stage.steps[step]] = range_of(stage, stage.code[stage.steps[step]], ranges);
    };
    run(0, stage.bounds_end);
    for (size_t a = 0; a < stage.axes() && box.size() == stage.indices.size(); ++a) {
      const NumberInterval& min = ranges[stage.bounds[2 * a]];
      const Bound last = min.high + std::max(ranges[stage.bounds[2 * a + 1]].high - 1, Bound{0});
      ranges[box.size() + a] = last <= INT32_MAX ? NumberInterval{min.low, last} : whole_range(Type::i32);
    }
    run(stage.bounds_end, stage.steps.size());
    return ranges;
  }

  NumberInterval range_of(const StageCode& stage, const Instruction& instruction, const Intervals& ranges) const {
    switch (instruction.op) {
      case Op::load: return facts_[instruction.source].values[instruction.bits];
      case Op::load_self:
      case Op::call_extern: return whole_range(instruction.type);
      case Op::require: return ranges[instruction.operands[1]];
      case Op::print: return ranges[instruction.operands[0]];
      default: break;
    }
    std::vector<Type> types;
    for (const Register r : instruction.operands) types.push_back(stage.code[r].type);
    return IntervalRule(instruction.op, instruction.type, types, pick(ranges, instruction.operands)).result();
  }

  const Program& program_;
  Arguments arguments_;
  std::vector<NodeSummary> facts_;
};

}  // namespace weft::detail::interp
