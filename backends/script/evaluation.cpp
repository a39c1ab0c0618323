#include "script/evaluation.hpp"

#include <weft/ir/format.hpp>
#include <weft/loop/conventions.hpp>
#include <weft/loop/memo_calls.hpp>

#include "script/call_foreign.hpp"
#include "script/thread_block.hpp"

#include <algorithm>
#include <cstdlib>
#include <deque>

namespace weft::ir::script {
namespace {

using loop::Block;
using loop::Stmt;

/// Ends the call, which has either recorded its failure or answered a query.
struct Stop {};

struct PendingTask {
  const Block* body = nullptr;
  Environment environment;
  std::vector<std::shared_ptr<PendingTask>> after;
  bool is_done = false;
  bool is_wanted = false;
};
using TaskPtr = std::shared_ptr<PendingTask>;

class Evaluation final : ThreadRunner {
 public:
  Evaluation(const loop::Module& module, const Tapes& tapes, loop::Order order, weft_frame* frame)
      : module_(module), tapes_(tapes), order_(order), frame_(frame) {}

  void run(void* const* arguments) {
    is_query_ = weft_rt_is_query(frame_) != 0;
    if (is_query_ && !any_stmt(module_.body, [](const Stmt& s) { return s.as<loop::Needs>() != nullptr; })) return;
    environment_ = {std::vector<Value>(tapes_.variable_count()),
                    std::vector<std::shared_ptr<const EvaluatedArray>>(tapes_.storage_count())};
    for (size_t i = 0; i < module_.arguments.size(); ++i)
      bind(module_.arguments[i], arguments[i], weft_rt_given_arguments(frame_)[i]);
    for (const loop::Constant& constant : module_.constants) bind(constant);
    block(module_.body);
  }

 private:
  using Lanes = std::vector<uint32_t>;

  static constexpr size_t max_pending_tasks = 64;

  Value& variable(const loop::Expr& e) { return environment_.variables[tapes_.slot(e) + (varies(e) ? lane_ : 0)]; }
  std::shared_ptr<const EvaluatedArray>& array(const loop::StoragePtr& storage) {
    return environment_.arrays[tapes_.slot(storage)];
  }

  void bind(const loop::Argument& argument, const void* value, const void* given) {
    if (argument.variable) {
      variable(argument.variable) = {load_bits(argument.variable->type, value)};
      return;
    }
    const auto& buffer = *static_cast<const weft_buffer*>(value);
    EvaluatedArray view{
        argument.storage.get(), static_cast<std::byte*>(buffer.data), {}, static_cast<const weft_buffer*>(given)->dims};
    for (const weft_dim& d : std::span(buffer.dims, static_cast<size_t>(buffer.rank))) {
      view.dimensions.push_back({d.min, d.extent, d.stride});
    }
    bind(argument.storage, std::move(view));
  }

  void bind(const loop::StoragePtr& storage, EvaluatedArray made) {
    if (tapes_.has_launches()) made.stale = std::make_shared<Staleness>();
    array(storage) = std::make_shared<const EvaluatedArray>(std::move(made));
  }

  void bind(const loop::Constant& constant) {
    EvaluatedArray view{constant.storage.get(), const_cast<std::byte*>(constant.bytes->data()), {}};
    int64_t stride = constant.bytes->empty() ? 0 : 1;
    for (const loop::Constant::Dimension& d : constant.dimensions) {
      view.dimensions.push_back({d.min, d.extent, stride});
      stride *= d.extent;
    }
    bind(constant.storage, std::move(view));
  }

  [[noreturn]] void stop(Errc code, const std::string& message) const {
    weft_rt_fail(frame_, static_cast<int32_t>(code), escape_braces(message).c_str(), "", nullptr);
    throw Stop{};
  }

  [[noreturn]] void fail_here(Errc code, const std::string& message) const override {
    const Location& where = stmt_->where.known() ? stmt_->where : module_.where;
    stop(code, where.known() ? where.text() + ": " + message : message);
  }

  static void check(int32_t status) {
    if (status != 0) throw Stop{};
  }

  /// The bits of a value that must be one that was written.
  uint64_t known(const Value& value, const char* use) const {
    if (value.unwritten == nullptr) return value.bits;
    fail_here(Errc::out_of_bounds,
              std::string(use) + " depends on an uninitialized element of '" + value.unwritten->name + "'");
  }
  int64_t bound(const Value& value) const { return static_cast<int64_t>(known(value, "a bound")); }

  int64_t offset(const EvaluatedArray& array, std::span<const Value> indices, const char* access) const {
    uint64_t sum = 0;  // may wrap only in an empty array, where some dimension then refuses
    for (size_t i = 0; i < indices.size(); ++i) {
      const EvaluatedArray::Dimension& d = array.dimensions[i];
      const auto index = static_cast<int64_t>(indices[i].bits);
      const scalar::Wide place = d.is_ring ? scalar::euclidean_mod(index, d.extent) : scalar::Wide{index} - d.min;
      if (place < 0 || place >= d.extent) {
        fail_here(Errc::out_of_bounds, std::string(access) + " '" + array.storage->name +
                                           "' is out of bounds: dimension " + std::to_string(i) + " has min " +
                                           std::to_string(d.min) + " and extent " + std::to_string(d.extent) +
                                           ", but the index is " + std::to_string(index));
      }
      sum += static_cast<uint64_t>(place) * static_cast<uint64_t>(d.stride);
    }
    return static_cast<int64_t>(sum);
  }

  static const Storage* first_unwritten(std::span<const Value> values) {
    const auto found = std::ranges::find_if(values, &Value::unwritten);
    return found == values.end() ? nullptr : found->unwritten;
  }

  /// Fails where a real host or device would see an old copy.
  void touch(const EvaluatedArray& array, bool writes) const {
    if (!array.stale) return;
    if (is_in_kernel_ ? array.stale->on_device : array.stale->on_host) {
      fail_here(Errc::bad_schedule, "'" + array.storage->name + "' is out of date here: it needs " +
                                        (is_in_kernel_ ? "host_wrote()" : "to_host()") + " first");
    }
    (is_in_kernel_ ? array.stale->on_host : array.stale->on_device) |= writes;
  }

  Value read(const EvaluatedArray& array, std::span<const Value> indices) const {
    touch(array, false);
    const int64_t at = offset(array, indices, "a load from");
    if (array.written && !array.written.get()[at]) return {0, array.storage};
    return {load_bits(array.storage->type, array.address(at)), first_unwritten(indices)};
  }

  void write(const EvaluatedArray& array, std::span<const Value> indices, const Value& value) const {
    for (const Value& index : indices) known(index, "the place of a store");
    touch(array, true);
    const int64_t at = offset(array, indices, "a store to");
    if (array.written) {
      array.written.get()[at] = value.unwritten == nullptr;
    } else {
      known(value, "a value stored in an output");
    }
    store_bits(array.storage->type, array.address(at), value.bits);
  }

  static std::string format(const loop::Message& message, std::span<const loop::Expr> details,
                            std::span<const Value> values) {
    std::vector<Type> types;
    std::vector<uint64_t> bits;
    for (size_t i = 0; i < details.size(); ++i) {
      types.push_back(details[i]->type);
      bits.push_back(values[i].bits);
    }
    return format_message(message.text, types, bits);
  }

  void trace(const loop::Node& node, std::span<const Value> x) const {
    std::string letters;
    std::vector<uint64_t> words;
    for (size_t i = 1; i < x.size(); ++i) {
      const Type type = node.operands[i]->type;
      letters += loop::letter_of(type);
      words.push_back(is_float(type) ? std::bit_cast<uint64_t>(scalar::to_double(type, x[i].bits)) : x[i].bits);
    }
    const auto& [label, kind, element] = *node.message->traced;
    check(weft_rt_trace(frame_, label.c_str(), kind, element, static_cast<int32_t>(node.operands.back()->type),
                        node.message->text.c_str(), letters.c_str(), words.data()));
  }

  Value effect(const loop::Node& node, std::span<const Value> x) const {
    const std::span<const loop::Expr> operands = node.operands;
    if (node.op == Op::require) {
      if (x[0].unwritten != nullptr) return {x[1].bits, x[0].unwritten};
      if (x[0].bits == 0) stop(node.message->code, format(*node.message, operands.subspan(2), x.subspan(2)));
      return x[1];
    }
    if (node.op == Op::print && node.message->traced) {
      trace(node, x);
      return x[0];
    }
    if (node.op == Op::print) {
      if (loop::is_conditional_print(node) && x.back().bits == 0) return x[0];
      weft_rt_print(escape_braces(format(*node.message, operands.subspan(1), x.subspan(1))).c_str(), "", nullptr);
      return x[0];
    }
    std::vector<uint64_t> bits;
    for (const Value& value : x) bits.push_back(value.bits);
    return {call_foreign(*node.foreign, bits.data()), first_unwritten(x)};
  }

  Value step(const loop::Node& node, uint32_t slot, std::span<const Value> x) const {
    const auto dimension = [&] { return environment_.arrays[slot]->dimensions[node.bits]; };
    switch (node.op) {
      case Op::constant: return {node.bits};
      case Op::variable: return environment_.variables[slot + (node.lanes > 1 ? lane_ : 0)];
      case Op::buffer_min: return {static_cast<uint64_t>(dimension().min)};
      case Op::buffer_extent: return {static_cast<uint64_t>(dimension().extent)};
      case Op::buffer_stride: return {static_cast<uint64_t>(environment_.arrays[slot]->given[node.bits].stride)};
      case Op::lane_id: return {node.lanes > 1 ? lane_ : 0};
      case Op::thread_id: return {static_cast<uint64_t>(thread_)};
      case Op::block_id: return {static_cast<uint64_t>(block_[node.bits])};
      case Op::device_offset: return {static_cast<uint64_t>(environment_.arrays[slot]->flat_offset())};
      case Op::device_stride: return {static_cast<uint64_t>(dimension().stride)};
      case Op::load_self:
      case Op::load: return read(*environment_.arrays[slot], x);
      case Op::select: return x[0].unwritten != nullptr ? Value{x[2].bits, x[0].unwritten} : x[x[0].bits != 0 ? 1 : 2];
      case Op::require:
      case Op::print:
      case Op::call_extern: return effect(node, x);
      case Op::cast... Op::le:
      case Op::bit_and... last_math_function: break;
    }
    return {fold(node, [&](size_t i) { return x[i].bits; }), first_unwritten(x)};
  }

  /// The values of a statement's expressions. They last until the next statement's.
  std::span<const Value> values(const Stmt& stmt) { return values(stmt, tapes_.of(stmt)); }
  std::span<const Value> values(const Stmt& stmt, const Tape& tape) {
    stmt_ = &stmt;
    registers_.resize(std::max(registers_.size(), tape.steps.size()));
    const auto gather = [&](std::span<const uint32_t> from) {
      gathered_.resize(std::max(gathered_.size(), from.size()));
      for (size_t i = 0; i < from.size(); ++i) gathered_[i] = registers_[from[i]];
      return std::span<const Value>(gathered_.data(), from.size());
    };
    for (size_t i = 0; i < tape.steps.size(); ++i) {
      const Tape::Step& s = tape.steps[i];
      registers_[i] = step(*s.node, s.slot, gather({tape.operands.data() + s.first_operand, s.node->operands.size()}));
    }
    return gather(tape.results);
  }

  void execute(const Stmt& stmt) {
    const Tape& tape = tapes_.of(stmt);
    if (const auto* counted = stmt.as<loop::For>(); counted != nullptr && counted->only_while)
      return execute_while_going(stmt, tape);
    if (tape.lanes > 1) return execute_in_lanes(stmt, tape);
    const std::span<const Value> x = values(stmt, tape);
    std::visit([&](const auto& s) { this->statement(s, x); }, stmt.node);
  }

  Lanes lanes_for(const Tape& tape) const {
    Lanes lanes = active_lanes_;
    for (int lane = 0; active_lanes_.empty() && lane < tape.lanes; ++lane) lanes.push_back(static_cast<uint32_t>(lane));
    return lanes;
  }

  /// The values of each lane in turn.
  std::vector<Value> values_in(const Lanes& lanes, const Stmt& stmt, const Tape& tape) {
    std::vector<Value> all;
    for (const uint32_t lane : lanes) {
      lane_ = lane;
      std::ranges::copy(values(stmt, tape), std::back_inserter(all));
    }
    return all;
  }

  /// A For that has `only_while`. Its values are its begin, its end and that condition.
  void execute_while_going(const Stmt& stmt, const Tape& tape) {
    const loop::For& counted = *stmt.as<loop::For>();
    const Lanes lanes = lanes_for(tape);
    const std::vector<Value> at_first = values_in(lanes, stmt, tape);
    for (int64_t step = bound(at_first[0]);; ++step) {
      check(weft_rt_poll(frame_));
      const std::vector<Value> now = values_in(lanes, stmt, tape);
      const auto goes_on = [&](size_t i) {
        return step < bound(at_first[(3 * i) + 1]) && known(now[(3 * i) + 2], "a condition") != 0;
      };
      variable(counted.variable) = {static_cast<uint64_t>(step)};
      if (tape.lanes > 1 ? !masked(counted.body, lanes, goes_on) : !goes_on(0)) return;
      if (tape.lanes == 1) block(counted.body);
    }
  }

  /// Every lane loads before any stores.
  void execute_in_lanes(const Stmt& stmt, const Tape& tape) {
    const Lanes lanes = lanes_for(tape);
    const std::vector<Value> all = values_in(lanes, stmt, tape);
    const auto of_lane = [&](size_t i) {
      return std::span<const Value>(all).subspan(i * tape.results.size(), tape.results.size());
    };
    if (const auto* branch = stmt.as<loop::If>()) {
      masked(branch->then_body, lanes, [&](size_t i) { return known(all[i], "a condition") != 0; });
      masked(branch->else_body, lanes, [&](size_t i) { return all[i].bits == 0; });
    } else if (const auto* counted = stmt.as<loop::For>()) {
      for (int64_t step = bound(all[0]);; ++step) {
        check(weft_rt_poll(frame_));
        variable(counted->variable) = {static_cast<uint64_t>(step)};
        if (!masked(counted->body, lanes, [&](size_t i) { return step < bound(of_lane(i)[1]); })) break;
      }
    } else {
      for (size_t i = 0; i < lanes.size(); ++i) {
        lane_ = lanes[i];
        std::visit([&](const auto& s) { this->statement(s, of_lane(i)); }, stmt.node);
      }
    }
  }

  /// Runs a block in each `lanes[i]` for which `is_active(i)`. Returns whether there is one.
  bool masked(const Block& body, const Lanes& lanes, const std::function<bool(size_t)>& is_active) {
    Lanes active;
    for (size_t i = 0; i < lanes.size(); ++i) {
      if (is_active(i)) active.push_back(lanes[i]);
    }
    if (active.empty()) return false;
    std::swap(active, active_lanes_);
    block(body);
    std::swap(active, active_lanes_);
    return true;
  }

  void block(const Block& body) {
    for (const Stmt& stmt : body) execute(stmt);
    for (const Stmt& stmt : body) {
      if (const auto* allocate = stmt.as<loop::Allocate>()) array(allocate->storage).reset();
    }
  }

  void statement(const loop::Let& s, std::span<const Value> x) { variable(s.variable) = x[0]; }
  void statement(const loop::Store& s, std::span<const Value> x) {
    write(*array(s.storage), x.first(x.size() - 1), x.back());
  }
  void statement(const loop::Free& s, std::span<const Value> /*x*/) { array(s.storage).reset(); }
  void statement(const loop::Produce& s, std::span<const Value> /*x*/) { block(s.body); }
  void statement(const loop::Prefetch& /*s*/, std::span<const Value> /*x*/) {}

  void statement(const loop::Accumulate& s, std::span<const Value> x) {
    const std::span<const Value> indices = x.first(x.size() - 1);
    const std::array operands{read(*array(s.storage), indices), x.back()};
    const std::array types{s.storage->type, s.storage->type};
    const std::array bits{operands[0].bits, operands[1].bits};
    write(*array(s.storage), indices,
          {ir::evaluate(s.op, types[0], types.data(), bits.data()), first_unwritten(operands)});
  }

  void statement(const loop::For& s, std::span<const Value> x) {
    const int64_t begin = bound(x[0]);
    const int64_t end = bound(x[1]);
    if ((s.kind == LoopKind::vectorized || s.kind == LoopKind::unrolled) && scalar::Wide{end} - begin > s.max_extent) {
      fail_here(Errc::out_of_bounds, "the loop over '" + s.variable->variable->name + "' runs from " +
                                         std::to_string(begin) + " to " + std::to_string(end) +
                                         ", which exceeds its max_extent of " + std::to_string(s.max_extent));
    }
    const bool backwards = order_ == loop::Order::contrary && s.kind == LoopKind::parallel;
    const uint32_t slot = tapes_.slot(s.variable);
    for (int64_t i = begin; i < end; ++i) {
      check(weft_rt_poll(frame_));
      environment_.variables[slot] = {static_cast<uint64_t>(backwards ? end - 1 - (i - begin) : i)};
      block(s.body);
    }
  }

  void statement(const loop::While& s, std::span<const Value> x) {
    for (const Stmt& self = *stmt_; known(x[0], "a condition") != 0; x = values(self)) {
      check(weft_rt_poll(frame_));
      block(s.body);
    }
  }

  void statement(const loop::If& s, std::span<const Value> x) {
    block(known(x[0], "a condition") != 0 ? s.then_body : s.else_body);
  }

  void statement(const loop::Allocate& s, std::span<const Value> x) {
    EvaluatedArray made{s.storage.get(), nullptr, {}};
    std::vector<int64_t> extents;
    for (const loop::Allocate::Dimension& d : s.dimensions) {
      made.dimensions.push_back(d.fold != 0
                                    ? EvaluatedArray::Dimension{0, d.fold, 0, true}
                                    : EvaluatedArray::Dimension{bound(x[0]), std::max<int64_t>(bound(x[1]), 0)});
      if (d.fold == 0) x = x.subspan(2);
      extents.push_back(made.dimensions.back().extent);
    }
    void* const memory =
        weft_rt_allocate(frame_, size_of(s.storage->type), s.storage->rank, extents.data(), s.storage->name.c_str());
    if (memory == nullptr) throw Stop{};
    made.data = static_cast<std::byte*>(memory);
    made.memory = std::shared_ptr<void>(memory, [frame = frame_](void* p) { weft_rt_release(frame, p); });
    uint64_t count = 1;
    for (size_t i = 0; i < extents.size(); ++i) {
      EvaluatedArray::Dimension& d = made.dimensions[s.order.empty() ? i : static_cast<size_t>(s.order[i])];
      d.stride = static_cast<int64_t>(count);
      count *= static_cast<uint64_t>(d.extent);
    }
    // Unlike a vector, calloc leaves the pages of a large allocation untouched.
    made.written = std::shared_ptr<bool>(static_cast<bool*>(std::calloc(count + 1, sizeof(bool))), std::free);
    if (!made.written) throw std::bad_alloc();
    bind(s.storage, std::move(made));
  }

  void statement(const loop::Assert& s, std::span<const Value> x) const {
    if (known(x[0], "a condition") == 0) stop(s.message.code, format(s.message, s.details, x.subspan(1)));
  }

  void statement(const loop::Needs& s, std::span<const Value> x) const {
    for (const loop::Needs::Need& need : s.needs) {
      std::vector<int64_t> box;
      for (const Value& value : x.first(2 * need.box.size())) box.push_back(bound(value));
      x = x.subspan(box.size());
      const auto argument = std::ranges::find(module_.arguments, need.storage, &loop::Argument::storage);
      check(weft_rt_need(frame_, static_cast<int32_t>(argument - module_.arguments.begin()), box.data(),
                         need.readers.c_str()));
    }
    if (is_query_) throw Stop{};
  }

  /// The part of an array that an extern stage sees. `x` is its corner, then a min and an extent for each dimension.
  weft_buffer view(const loop::CallStage::Argument& a, std::span<const Value> x, std::vector<weft_dim>& dims) {
    const EvaluatedArray& whole = *array(a.storage);
    touch(whole, a.written);
    const std::span<const Value> corner = x.first(a.corner.size());
    std::vector<Value> last(corner.begin(), corner.end());
    for (size_t d = 0; d < a.box.size(); ++d) {
      const int64_t extent = std::clamp<int64_t>(bound(x[corner.size() + (2 * d) + 1]), 0, INT32_MAX);
      dims.push_back({static_cast<int32_t>(bound(x[corner.size() + (2 * d)])), static_cast<int32_t>(extent),
                      whole.dimensions[d].stride});
      last[d].bits += static_cast<uint64_t>(extent - 1);
    }
    const auto at = [&](int64_t first) {
      return weft_wrap(whole.address(first), static_cast<weft_type>(a.storage->type), static_cast<int32_t>(dims.size()),
                       dims.data());
    };
    if (std::ranges::find(dims, 0, &weft_dim::extent) != dims.end()) return at(0);
    const int64_t first = offset(whole, corner, "an extern stage's part of");
    int64_t expected_last = first;
    for (const weft_dim& d : dims) expected_last += (d.extent - 1) * d.stride;
    if (offset(whole, last, "an extern stage's part of") != expected_last) {
      fail_here(Errc::out_of_bounds, "an extern stage's part of '" + a.storage->name + "' wraps around its ring");
    }
    if (a.written && whole.written) mark_written(whole.written.get() + first, dims);
    return at(first);
  }

  static void mark_written(bool* first, std::span<const weft_dim> dims) {
    if (dims.empty()) *first = true;
    for (int32_t i = 0; !dims.empty() && i < dims.back().extent; ++i) {
      mark_written(first + (i * dims.back().stride), dims.first(dims.size() - 1));
    }
  }

  void statement(const loop::CallStage& s, std::span<const Value> x) {
    if (as_memo_call(s)) return;  // so each memoized Func is computed every time
    std::deque<std::vector<weft_dim>> dims;
    std::deque<weft_buffer> buffers;
    std::vector<uint64_t> bits;
    for (const loop::CallStage::Argument& a : s.arguments) {
      bits.push_back(a.scalar ? known(x[0], "an argument")
                              : reinterpret_cast<uintptr_t>(&buffers.emplace_back(view(a, x, dims.emplace_back()))));
      x = x.subspan(a.scalar ? 1 : a.corner.size() + (2 * a.box.size()));
    }
    if (const auto result = static_cast<int32_t>(call_foreign(*s.function, bits.data())); result != 0) {
      stop(Errc::extern_failed,
           s.label + ": the extern stage '" + s.function->symbol + "' returned " + std::to_string(result));
    }
  }

  void statement(const loop::Copy& s, std::span<const Value> /*x*/) {
    if (const auto& stale = array(s.storage)->stale)
      (s.kind == loop::Copy::Kind::to_host ? stale->on_host : stale->on_device) = false;
  }

  void statement(const loop::Barrier& /*s*/, std::span<const Value> /*x*/) {}

  void statement(const loop::Launch& s, std::span<const Value> x) {
    const std::array grid{bound(x[0]), bound(x[1]), bound(x[2])};
    for (size_t i = 0; i < s.words.size(); ++i) variable(s.words[i].variable) = x[grid.size() + i];
    for (const auto& [flat, source] : s.views)
      array(flat) = std::make_shared<const EvaluatedArray>(array(source)->flat_view(*flat));
    is_in_kernel_ = true;
    if (s.threads == 0) {
      block(s.body);
    } else if (std::ranges::min(grid) > 0) {
      ThreadBlock threads(*this, tapes_, environment_, s.threads, order_ == loop::Order::contrary);
      for (block_[2] = 0; block_[2] < grid[2]; ++block_[2]) {
        for (block_[1] = 0; block_[1] < grid[1]; ++block_[1]) {
          for (block_[0] = 0; block_[0] < grid[0]; ++block_[0]) threads.run(s.body);
        }
      }
    }
    is_in_kernel_ = false;
    for (const loop::Launch::View& view : s.views) array(view.flat).reset();
  }

  void run(int thread, Environment& environment, std::span<const Stmt> statements) override {
    check(weft_rt_poll(frame_));
    thread_ = thread;
    std::swap(environment, environment_);
    for (const Stmt& stmt : statements) execute(stmt);
    std::swap(environment, environment_);
  }

  std::vector<int64_t> bounds(int thread, Environment& environment, const Stmt& stmt) override {
    check(weft_rt_poll(frame_));
    thread_ = thread;
    std::swap(environment, environment_);
    std::vector<int64_t> all;
    for (const Value& value : values(stmt)) all.push_back(bound(value));
    std::swap(environment, environment_);
    return all;
  }

  void statement(const loop::DeclareChain& s, std::span<const Value> /*x*/) { chains_[s.chain.get()].clear(); }

  std::vector<TaskPtr> tasks(const std::vector<loop::Token>& tokens) {
    std::vector<TaskPtr> found;
    for (const loop::Token& token : tokens) {
      const std::deque<TaskPtr>& chain = chains_[token.chain.get()];
      if (std::cmp_less(token.age, chain.size())) found.push_back(chain[static_cast<size_t>(token.age)]);
    }
    return found;
  }

  void statement(const loop::Task& s, std::span<const Value> /*x*/) {
    if (order_ == loop::Order::written) {
      block(s.body);
      return;
    }
    const auto task = std::make_shared<PendingTask>(PendingTask{&s.body, environment_, tasks(s.after)});
    std::deque<TaskPtr>& chain = chains_[s.chain.get()];
    chain.push_front(task);
    if (std::cmp_greater(chain.size(), s.chain->depth)) chain.pop_back();
    pending_.push_back(task);
    if (pending_.size() > max_pending_tasks) finish({task});
  }

  void statement(const loop::Await& s, std::span<const Value> /*x*/) { finish(tasks(s.tokens)); }

  /// Runs these tasks, and those that they come after, but no others.
  void finish(const std::vector<TaskPtr>& goals) {
    for (const TaskPtr& goal : goals) goal->is_wanted = true;
    for (auto task = pending_.rbegin(); task != pending_.rend(); ++task) {
      for (const TaskPtr& earlier : (*task)->after) earlier->is_wanted |= (*task)->is_wanted;
    }
    const auto is_due = [](const TaskPtr& task) {
      return task->is_wanted &&
             std::ranges::all_of(task->after, [](const TaskPtr& earlier) { return earlier->is_done; });
    };
    while (true) {
      const auto newest = std::find_if(pending_.rbegin(), pending_.rend(), is_due);
      if (newest == pending_.rend()) return;
      const TaskPtr task = std::move(*newest);
      pending_.erase(std::next(newest).base());
      run_task(*task);
    }
  }

  void run_task(PendingTask& task) {
    Environment outer = std::exchange(environment_, std::move(task.environment));
    std::vector<TaskPtr> outer_pending = std::exchange(pending_, {});
    auto outer_chains = std::exchange(chains_, {});
    block(*task.body);
    chains_ = std::move(outer_chains);
    pending_ = std::move(outer_pending);
    environment_ = std::move(outer);
    task.after.clear();
    task.is_done = true;
  }

  const loop::Module& module_;
  const Tapes& tapes_;
  loop::Order order_;
  weft_frame* frame_;
  bool is_query_ = false;
  const Stmt* stmt_ = nullptr;
  Environment environment_;
  Lanes active_lanes_;  // empty if there is no mask
  uint32_t lane_ = 0;
  bool is_in_kernel_ = false;
  int thread_ = 0;
  std::array<int64_t, 3> block_{};
  std::vector<Value> registers_, gathered_;
  std::unordered_map<const loop::Chain*, std::deque<TaskPtr>> chains_;  // the latest task first
  std::vector<TaskPtr> pending_;                                        // of the thread that is running, oldest first
};

}  // namespace

void evaluate(const loop::Module& module, const Tapes& tapes, loop::Order order, weft_frame* frame,
              void* const* arguments) noexcept {
  const auto record = [&](Errc code, const std::string& message) {
    weft_rt_fail(frame, static_cast<int32_t>(code), escape_braces(message).c_str(), "", nullptr);
  };
  try {
    Evaluation(module, tapes, order, frame).run(arguments);
  } catch (const Stop&) {
    return;
  } catch (const Error& error) {
    record(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    record(Errc::out_of_memory, "the evaluator ran out of memory");
  }
}

}  // namespace weft::ir::script
