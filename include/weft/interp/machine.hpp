// Evaluates Funcs on demand, one point at a time, with no recursion.
//
// An update is run once for each value of its pure Vars, over its whole RDom, and what it writes lies over the stages
// before it. A stage that needs a value that is not there yet waits on a stack. Funcs form no cycle, so a stage is on
// that stack at most once, and one set of registers per stage is enough.
#pragma once

#include <weft/detail/float_environment.hpp>
#include <weft/detail/thrown.hpp>
#include <weft/interp/program.hpp>
#include <weft/interp/table.hpp>
#include <weft/ir/format.hpp>

namespace weft::detail::interp {

class Executor {
 public:
  Executor(const Program& program, Arguments arguments, weft_context* context)
      : program_(program), arguments_(arguments), context_(context) {
    for (size_t array = 0; array < program.arrays.size(); ++array) {
      first_runs_.push_back(runs_.size());
      for (size_t stage = 0; stage < program.arrays[array].stages.size(); ++stage)
        runs_.push_back(make_run(array, stage));
    }
  }

  /// Throws the failure that the value depends on, if there is one.
  uint64_t demand(size_t array, const Point& point, size_t element) {
    Value value;
    while (!look_up(array, program_.arrays[array].stages.size(), point, element, value)) {
      while (!stack_.empty()) {
        if (resume(runs_[stack_.back()])) stack_.pop_back();
      }
    }
    if (value.fault != 0) report(faults_[value.fault - 1]);
    return value.bits;
  }

  void check_not_cancelled() const {
    if (context_ != nullptr && __atomic_load_n(&context_->cancelled, __ATOMIC_ACQUIRE) != 0) {
      program_.fail(Errc::cancelled, "the call was cancelled");
    }
  }

 private:
  /// An array argument of an extern stage, while it is filled.
  struct Gathered {
    std::array<Dim, WEFT_MAX_RANK> dims{};
    Allocation memory;
    weft_buffer view{};
    Point next{};
    bool has_more = false;
  };

  /// The state of one stage.
  struct Run {
    size_t array;
    size_t level;  // 0 for the pure definition
    const StageCode& stage;
    Table values;
    Table slices;  // of an update: the values of its pure Vars that it has run for
    std::vector<Value> registers = {};

    // While it is on the stack.
    Point point{};
    size_t next_step = 0;
    bool has_begun = false;
    std::vector<Gathered> gathered = {};
  };

  /// A failed `require`, or a point outside a buffer. Most are never reported, so the text is made late.
  struct Fault {
    const Run* run = nullptr;
    const Instruction* requirement = nullptr;
    size_t array = none;
    std::vector<uint64_t> details = {};
  };

  Run make_run(size_t index, size_t level) const {
    const Array& array = program_.arrays[index];
    Run run{index, level, array.stages[level], Table(array.rank, array.types.size()), Table(array.rank, 1)};
    for (const Instruction& instruction : run.stage.code) run.registers.push_back({arguments_.value_of(instruction)});
    return run;
  }

  /// The value after the first `levels` stages of a Func. False if a stage has been pushed that must finish first.
  bool look_up(size_t array, size_t levels, const Point& point, size_t element, Value& result) {
    for (size_t level = levels; level-- > 0;) {
      Run& run = runs_[first_runs_[array] + level];
      if (level > 0) {
        Point slice{};
        for (size_t d = 0; d < run.stage.indices.size(); ++d) slice[d] = run.stage.is_pure(d) ? point[d] : 0;
        const Value* const outcome = run.slices.find(slice);
        if (outcome == nullptr) return push(run, slice);
        result = *outcome;
        if (result.fault != 0) return true;
      }
      if (const Value* const values = run.values.find(point)) {
        result = values[element];
        return true;
      }
    }
    return push(runs_[first_runs_[array]], point);
  }

  bool push(Run& run, const Point& point) {
    check_not_cancelled();
    run.point = point;
    run.next_step = 0;
    run.has_begun = false;
    for (size_t d = 0; d < run.stage.indices.size(); ++d) run.registers[d].bits = bits_of_value(point[d]);
    stack_.push_back(first_runs_[run.array] + run.level);
    return false;
  }

  /// The same as look_up, for the finished values of any array.
  bool read(const Run& reader, size_t index, const Point& point, size_t element, Value& result) {
    const Array& array = program_.arrays[index];
    if (!array.stages.empty()) return look_up(index, array.stages.size(), point, element, result);
    const weft_buffer buffer = arguments_.data_of(array);
    bool is_inside = true;
    for (size_t d = 0; d < array.rank; ++d) is_inside = is_inside && covers(buffer.dims[d], point[d]);
    result =
        is_inside ? Value{ir::load_bits(array.types[0], address_of(buffer, point))} : outside(reader, index, point);
    return true;
  }

  bool read_own(Run& run, const Point& point, size_t element, Value& result) {
    if (escapes_output(run, point)) {
      result = outside(run, run.array, point);
    } else if (const Value* const written = run.values.find(point)) {
      result = written[element];
    } else {
      return look_up(run.array, run.level, point, element, result);
    }
    return true;
  }

  /// An output must cover what its updates touch.
  bool escapes_output(const Run& run, const Point& point) const {
    const Array& array = program_.arrays[run.array];
    for (size_t d = 0; array.argument != none && d < array.rank; ++d) {
      if (!run.stage.is_pure(d) && !covers(arguments_.buffer(array.argument).dims[d], point[d])) return true;
    }
    return false;
  }

  // Stages. Each of these returns false to wait, and is then called again.

  bool resume(Run& run) {
    if (run.level > 0) return resume_update(run);
    if (!run_steps(run, run.stage.steps.size())) return false;
    if (run.stage.foreign != none) return resume_extern(run);
    store(run, run.point);
    return true;
  }

  static void store(Run& run, const Point& point) {
    for (size_t i = 0; i < run.stage.values.size(); ++i) run.values.set(point, i, run.registers[run.stage.values[i]]);
  }

  bool resume_update(Run& run) {
    const StageCode& stage = run.stage;
    if (!run_steps(run, stage.bounds_end)) return false;
    uint32_t fault = first_fault(run, stage.bounds);
    bool has_more = fault == 0 && (std::exchange(run.has_begun, true) || start_axes(run));
    for (; has_more; has_more = fault == 0 && advance_axes(run)) {
      if (!run_steps(run, stage.predicates_end)) return false;
      if (is_excluded(run)) continue;
      fault = first_fault(run, stage.predicates);
      bool has_stopped = false;
      for (size_t i = 0; i < stage.stops.size() && fault == 0 && !has_stopped; ++i) {
        if (!run_steps(run, stage.stop_ends[i])) return false;
        fault = run.registers[stage.stops[i]].fault;
        has_stopped = run.registers[stage.stops[i]].bits != 0;
      }
      if (fault != 0 || has_stopped) break;
      if (!run_steps(run, stage.steps.size())) return false;
      fault = write(run);
    }
    run.slices.set(run.point, 0, {0, fault});
    return true;
  }

  /// A fault in where it writes spoils the whole slice, and is returned.
  uint32_t write(Run& run) {
    if (const uint32_t fault = first_fault(run, run.stage.indices)) return fault;
    const Point point = point_at(run, run.stage.indices);
    if (escapes_output(run, point)) return outside(run, run.array, point).fault;
    store(run, point);
    return 0;
  }

  static bool is_excluded(const Run& run) {
    bool excluded = false;
    for (const Register r : run.stage.predicates) excluded |= run.registers[r].fault == 0 && run.registers[r].bits == 0;
    return excluded;
  }

  /// False if the RDom is empty.
  static bool start_axes(Run& run) {
    for (size_t a = 0; a < run.stage.axes(); ++a) {
      if (value_of_bits<int32_t>(run.registers[run.stage.bounds[2 * a + 1]].bits) < 1) return false;
      run.registers[run.stage.indices.size() + a] = run.registers[run.stage.bounds[2 * a]];
    }
    return true;
  }

  /// False after the last point.
  bool advance_axes(Run& run) const {
    check_not_cancelled();
    run.next_step = run.stage.bounds_end;
    for (size_t a = 0; a < run.stage.axes(); ++a) {
      uint64_t& coordinate = run.registers[run.stage.indices.size() + a].bits;
      const uint64_t min = run.registers[run.stage.bounds[2 * a]].bits;
      coordinate = ir::scalar::wrap(Type::i32, coordinate + 1);
      if (static_cast<uint32_t>(coordinate - min) < run.registers[run.stage.bounds[2 * a + 1]].bits) return true;
      coordinate = min;
    }
    return false;
  }

  /// The function is asked for one point, and is given exactly what that point is declared to read.
  bool resume_extern(Run& run) {
    const std::vector<Passing>& passings = run.stage.passings;
    if (!std::exchange(run.has_begun, true)) run.gathered = std::vector<Gathered>(passings.size());
    for (size_t i = 0; i < passings.size(); ++i) {
      uint32_t fault = 0;
      if (passings[i].scalar != none) {
        fault = run.registers[passings[i].scalar].fault;
      } else if (!gather(run, passings[i], run.gathered[i], fault)) {
        return false;
      }
      if (fault == 0) continue;
      for (size_t e = 0; e < program_.arrays[run.array].types.size(); ++e) run.values.set(run.point, e, {0, fault});
      return true;
    }
    program_.foreigns[run.stage.foreign].script ? call_script(run) : call_extern_stage(run);
    return true;
  }

  /// A script computes its whole box at once, so a later call is for a point outside it.
  void call_script(Run& run) {
    const Array& array = program_.arrays[run.array];
    if (const uint32_t fault = first_fault(run, run.stage.box)) report(faults_[fault - 1]);
    std::array<Dim, WEFT_MAX_RANK> dims{};
    const std::span box(dims.data(), array.rank);
    const auto bound = [&](size_t i) { return value_of_bits<int32_t>(run.registers[run.stage.box[i]].bits); };
    for (size_t d = 0; d < array.rank; ++d) {
      set_range(box[d], bound(2 * d), std::max(bound(2 * d + 1), 0), run.stage.where);
    }
    for (size_t d = 0; d < array.rank; ++d) {
      if (covers(box[d], run.point[d])) continue;
      ir::fail(Errc::out_of_bounds, run.stage.where,
               "the script stage " + array.name + " is needed at " + describe(run.point, static_cast<int>(array.rank)) +
                   ", but its box is " + describe(box));
    }
    std::vector<void*> arguments;
    for (size_t i = 0; i < run.gathered.size(); ++i) {
      const Register scalar = run.stage.passings[i].scalar;
      arguments.push_back(scalar != none ? static_cast<void*>(&run.registers[scalar].bits) : &run.gathered[i].view);
    }
    std::vector<Allocation> memory;
    std::vector<weft_buffer> outputs(array.types.size());
    for (size_t e = 0; e < outputs.size(); ++e) {
      memory.push_back(allocate_dense(box, static_cast<size_t>(ir::size_of(array.types[e])), run.stage.where));
      outputs[e] = weft_wrap(memory[e].data, static_cast<weft_type>(array.types[e]), static_cast<int32_t>(array.rank),
                             dims.data());
      arguments.push_back(&outputs[e]);
    }
    const Status status = program_.foreigns[run.stage.foreign].script->run(context_, arguments.data());
    if (!status) throw Error(status.code(), status.message());
    for_each_point(box, [&](const Point& point) {
      for (size_t e = 0; e < outputs.size(); ++e) {
        run.values.set(point, e, {ir::load_bits(array.types[e], address_of(outputs[e], point))});
      }
    });
  }

  bool gather(const Run& run, const Passing& passing, Gathered& into, uint32_t& fault) {
    fault = first_fault(run, passing.first);
    if (fault == 0) fault = first_fault(run, passing.last);
    if (fault == 0 && into.memory.data == nullptr) allocate_box(run, passing, into);
    while (fault == 0 && into.has_more) {
      Value value;
      if (!read(run, passing.array, into.next, 0, value)) return false;
      fault = value.fault;
      ir::store_bits(element_type(into.view), address_of(into.view, into.next), value.bits);
      into.has_more = advance(into.next, dims_of(into.view));
    }
    return true;
  }

  void allocate_box(const Run& run, const Passing& passing, Gathered& into) const {
    const Array& source = program_.arrays[passing.array];
    const Point last = point_at(run, passing.last);
    into.next = point_at(run, passing.first);
    for (size_t d = 0; d < source.rank; ++d) {
      set_range(into.dims[d], into.next[d], last[d] < into.next[d] ? 0 : int64_t{last[d]} - into.next[d] + 1,
                run.stage.where);
    }
    into.memory = allocate_dense({into.dims.data(), source.rank}, static_cast<size_t>(ir::size_of(source.types[0])),
                                 run.stage.where);
    into.view = weft_wrap(into.memory.data, static_cast<weft_type>(source.types[0]), static_cast<int32_t>(source.rank),
                          into.dims.data());
    into.has_more = count_points(dims_of(into.view)) != 0;
  }

  void call_extern_stage(Run& run) {
    const Array& array = program_.arrays[run.array];
    std::array<Dim, WEFT_MAX_RANK> box{};
    for (size_t d = 0; d < array.rank; ++d) box[d] = {run.point[d], 1, 1};
    std::vector<uint64_t> results(array.types.size());
    std::vector<weft_buffer> outputs(array.types.size());
    std::vector<uint64_t> arguments;
    for (size_t i = 0; i < run.gathered.size(); ++i) {
      const Register scalar = run.stage.passings[i].scalar;
      arguments.push_back(scalar != none ? run.registers[scalar].bits : bits_of_value(&run.gathered[i].view));
    }
    for (size_t e = 0; e < outputs.size(); ++e) {
      outputs[e] =
          weft_wrap(&results[e], static_cast<weft_type>(array.types[e]), static_cast<int32_t>(array.rank), box.data());
      arguments.push_back(bits_of_value(&outputs[e]));
    }
    if (const uint64_t status = call(run.stage.foreign, arguments.data())) {
      ir::fail(Errc::extern_failed, run.stage.where,
               "the extern stage " + array.name + " failed: " + program_.foreigns[run.stage.foreign].symbol +
                   " returned " + ir::format_value(Type::i32, status));
    }
    for (size_t e = 0; e < outputs.size(); ++e)
      run.values.set(run.point, e, {ir::load_bits(array.types[e], &results[e])});
  }

  // Instructions.

  bool run_steps(Run& run, size_t end) {
    for (; run.next_step < end; ++run.next_step) {
      const Register target = run.stage.steps[run.next_step];
      if (!execute(run, run.stage.code[target], run.registers[target])) return false;
    }
    return true;
  }

  bool execute(Run& run, const Instruction& instruction, Value& result) {
    const Register* const operands = instruction.operands.data();
    const Value* const registers = run.registers.data();
    if (instruction.op == Op::select || instruction.op == Op::require) {
      const Value& condition = registers[operands[0]];
      result = condition.fault != 0           ? condition
               : condition.bits != 0          ? registers[operands[1]]
               : instruction.op == Op::select ? registers[operands[2]]
                                              : fault({&run, &instruction, none, bits_at(run, instruction.operands)});
      return true;
    }
    result = {0, first_fault(run, instruction.operands)};
    if (result.fault != 0) return true;
    switch (instruction.op) {
      case Op::load:
        return read(run, instruction.source, point_at(run, instruction.operands), instruction.bits, result);
      case Op::load_self: return read_own(run, point_at(run, instruction.operands), instruction.bits, result);
      case Op::call_extern: result.bits = call(instruction.source, bits_at(run, instruction.operands).data()); break;
      case Op::print: result.bits = print(run, instruction); break;
      default: result.bits = compute(run, instruction);
    }
    return true;
  }

  static uint64_t compute(const Run& run, const Instruction& instruction) {
    std::array<Type, 3> types{};
    std::array<uint64_t, 3> bits{};
    for (size_t i = 0; i < instruction.operands.size(); ++i) {
      types[i] = run.stage.code[instruction.operands[i]].type;
      bits[i] = run.registers[instruction.operands[i]].bits;
    }
    return ir::evaluate(instruction.op, instruction.type, types.data(), bits.data());
  }

  uint64_t call(size_t index, const uint64_t* arguments) const {
    const Foreign& foreign = program_.foreigns[index];
    const DefaultFloatEnvironment environment;  // the extern may change it
    try {
      return foreign.invoke(foreign.address, arguments);
    } catch (...) {
      program_.fail(Errc::extern_failed, describe_exception_from(foreign.symbol));
    }
  }

  static uint64_t print(const Run& run, const Instruction& instruction) {
    const std::vector<uint64_t> operands = bits_at(run, instruction.operands);
    if (instruction.bits == ir::conditional_print && operands.back() == 0) return operands[0];
    std::fputs((message_of(run.stage, instruction, operands, 1) + "\n").c_str(), stderr);
    return operands[0];
  }

  static uint32_t first_fault(const Run& run, const Registers& registers) {
    for (const Register r : registers) {
      if (run.registers[r].fault != 0) return run.registers[r].fault;
    }
    return 0;
  }

  static Point point_at(const Run& run, const Registers& registers) {
    Point point{};
    for (size_t d = 0; d < registers.size(); ++d) point[d] = value_of_bits<int32_t>(run.registers[registers[d]].bits);
    return point;
  }

  static std::vector<uint64_t> bits_at(const Run& run, const Registers& registers) {
    std::vector<uint64_t> bits(registers.size());
    for (size_t i = 0; i < bits.size(); ++i) bits[i] = run.registers[registers[i]].bits;
    return bits;
  }

  // Failures.

  Value fault(Fault fault) {
    faults_.push_back(std::move(fault));
    return {0, static_cast<uint32_t>(faults_.size())};
  }

  Value outside(const Run& run, size_t array, const Point& point) {
    return fault({&run, nullptr, array, {point.data(), point.data() + program_.arrays[array].rank}});
  }

  static std::string message_of(const StageCode& stage, const Instruction& instruction,
                                std::span<const uint64_t> operands, size_t first_detail) {
    std::vector<Type> types;
    for (const Register r : instruction.operands) types.push_back(stage.code[r].type);
    return ir::format_message(instruction.message, std::span(types).subspan(first_detail),
                              operands.subspan(first_detail));
  }

  [[noreturn, gnu::cold]] void report(const Fault& fault) const {
    if (const Instruction* const failed = fault.requirement) {
      ir::fail(Errc::requirement_failed, failed->where, message_of(fault.run->stage, *failed, fault.details, 2));
    }
    const Array& array = program_.arrays[fault.array];
    Point point{};
    for (size_t d = 0; d < array.rank; ++d) point[d] = value_of_bits<int32_t>(fault.details[d]);
    const bool is_output = !array.stages.empty();
    std::string message = is_output ? "the output " : array.argument != none ? "the input " : "the constant ";
    message.append(array.name).append(" is needed at ").append(describe(point, static_cast<int>(array.rank)));
    message.append(", but the buffer covers ").append(describe(dims_of(arguments_.data_of(array))));
    message.append(is_output ? ". It is needed by an update of " : ". It is needed by ")
        .append(program_.path_to(fault.run->array));
    message.append(" at ").append(fault.run->stage.where.text());
    program_.fail(
        Errc::out_of_bounds,
        message.append(is_output ? ". Pass an output that covers what its updates touch"
                                 : ". Pass a larger buffer, or add a boundary condition such as repeat_edge"));
  }

  const Program& program_;
  Arguments arguments_;
  weft_context* context_;
  std::vector<Run> runs_;
  std::vector<size_t> first_runs_;  // one per array
  std::vector<size_t> stack_;
  std::vector<Fault> faults_;
};

}  // namespace weft::detail::interp
