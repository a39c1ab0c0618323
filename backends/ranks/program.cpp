// A collective call: the ranks agree on it, find or make its plan, and follow that.
#include <weft/ir/format.hpp>

#include "loop/support/plain_text.hpp"
#include "ranks/arrays.hpp"
#include "ranks/report.hpp"

#include <algorithm>
#include <mutex>

namespace weft::detail::ranks {
namespace {

/// A call's arguments, once they are known to suit the pipeline.
struct Call {
  Call() = default;
  Call(const Origin& origin, std::span<const Argument> arguments) {
    std::vector<ArgumentType> types;
    for (const Argument& argument : arguments) types.push_back(argument.type);
    const Compiled signature{origin.pipeline.name, origin.parameters, nullptr};
    check(check_types(&signature, types, true));
    for (const Argument& argument : arguments) add(origin.parameters[slots.size()], argument);
    check_tuples(origin);
    for (size_t output = origin.pipeline.inputs.size(); output < slots.size(); ++output) {
      for (size_t other = origin.pipeline.inputs.size(); other < output; ++other) {
        if (memories[other].data == memories[output].data && may_overlap(memories[other], memories[output]))
          throw Error(Errc::bad_argument, "the outputs " + origin.parameters[other].name + " and " +
                                              origin.parameters[output].name + " overlap");
      }
      for (size_t input = 0; input < origin.pipeline.inputs.size(); ++input)
        is_in_place |= memories[input].data != nullptr && may_overlap(memories[input], memories[output]);
    }
  }

  /// A fact to a line, as `shapes` and `scalars` have them.
  std::string describe(const Origin& origin) const {
    std::string text = "the pipeline " + ir::loop::plain_text(origin.pipeline.name) +
                       printed(" with the fingerprint %016" PRIx64 "\n", origin.hash);
    for (size_t i = 0; i < origin.parameters.size(); ++i) {
      const Slot& slot = slots[i];
      text += ir::loop::plain_text(slot.name);
      if (origin.parameters[i].role != Role::scalar) {
        text += slot.array != nullptr ? " as " + text_of(*slot.array) : " as a Buffer over " + text_of(slot.whole());
      } else if (slot.type != Type::pointer) {
        text += " = " + format_value(slot.type, slot.bits);
      }
      text += '\n';
    }
    return text;
  }

  /// Collective. The rank that holds the element tells the others.
  void add_size(const GivenSize& size, const Names& names, const Group& group) {
    const size_t number = names.slots.at(size.read->image->id);
    const Slot& source = slots[number];
    Box point;
    for (const NodePtr& index : size.read->operands) point.push_back({evaluate(index, names, slots), 1});
    if (!contains(source.whole(), point)) throw_uncovered(source, point);
    auto bits = std::numeric_limits<int64_t>::min();
    if (contains(source.own(), point))
      bits = static_cast<int64_t>(load_bits(source.type, cropped(memories[number], point).data));
    group.maximum({&bits, 1});
    slots.push_back({source.name, source.type, static_cast<uint64_t>(bits)});
    memories.emplace_back();
    scalars << bits;
  }

  Slots slots;
  std::vector<View> memories;
  Hash shapes, scalars;
  bool is_in_place = false;

 private:
  void add(const Parameter& parameter, const Argument& argument) {
    Slot& slot = slots.emplace_back(Slot{parameter.name, parameter.type});
    View& memory = memories.emplace_back();
    if (parameter.role == Role::scalar) {
      slot.bits = load_bits(slot.type, argument.pointer);
      if (slot.type != Type::pointer) scalars << slot.bits;
      return;
    }
    const auto* const buffer = static_cast<const weft_buffer*>(argument.pointer);
    require_on_host(buffer, parameter.name);
    memory = view_of(*buffer);
    slot.array = argument.array;
    slot.dims = slot.array != nullptr ? dense_dims(slot.array->whole) : memory.dims;
    shapes << slot.whole() << (slot.array != nullptr ? slot.array->hash : 0);
  }

  void check_tuples(const Origin& origin) const {
    for (size_t first = origin.pipeline.inputs.size(); const ImagePtr& output : origin.pipeline.outputs) {
      for (const Slot& element : std::span(slots).subspan(first, output->types.size())) {
        if (element.whole() != slots[first].whole())
          throw Error(Errc::bad_argument, "the elements of the tuple " + output->name + " have different shapes");
      }
      first += output->types.size();
    }
  }
};

/// Holds a call to this rank's share of its node, unless its Context says otherwise.
class ThreadLimit {
 public:
  ThreadLimit(weft_context& context, int threads) : context_(context), given_(context.max_threads) {
    if (given_ == 0 && context.executor.submit == nullptr) context.max_threads = threads;
  }
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;
  ~ThreadLimit() { context_.max_threads = given_; }

 private:
  weft_context& context_;
  int32_t given_;
};

void compute(const Phase& phase, const Piece& piece, const Call& call, weft_context& context) {
  std::vector<View> buffers;
  for (const auto& [memory, box] : piece.places) buffers.push_back(cropped(call.memories[memory], box));
  for (size_t i = 0; i < piece.windows.size(); ++i) {
    for (size_t d = 0; d < buffers[i].dims.size(); ++d) buffers[i].dims[d].min = piece.windows[i].box[d].min;
  }
  // A rank's part of a reduction is one slice of the parts of all.
  for (size_t i = piece.windows.size(); i < buffers.size() && phase.makes_part; ++i) buffers[i].dims.pop_back();
  run_phase(phase, call.slots, &context, std::move(buffers));
}

/// A rank that fails still sends and receives, so that no other waits for it.
void take_step(const Phase& phase, const Step& step, const Call& call, const Group& group, weft_context& context) {
  std::optional<Error> failure;
  const std::unique_ptr<Traffic> traffic = step.inputs.start(group, call.memories);
  for (const bool has_waited : {false, true}) {
    if (has_waited) step.inputs.finish(*traffic, call.memories);
    for (const Piece& piece : step.pieces) {
      if (piece.waits != has_waited || failure) continue;
      traffic->advance();
      failure = attempt([&] { compute(phase, piece, call, context); });
    }
  }
  agree(group, failure);
  step.outputs.run(group, call.memories);
}

}  // namespace

class Program {
 public:
  Program(const ir::Pipeline& pipeline, const Options& options, Compiler compiler) {
    failure_ = attempt([&] {
      origin_ = std::make_unique<Origin>(pipeline, options, compiler);
      // Otherwise the phases depend on the first call.
      if (origin_->sweeps.all.empty() && !origin_->has_turned_patches) phases_for(*origin_, {});
    });
  }

  void run(const Group& group, weft_context& context, std::span<const Argument> arguments, const char* refusal) {
    const std::scoped_lock lock(mutex_);
    Call call;
    const Plan& plan = plan_for(group, arguments, refusal, "a call", call);
    for (const Slot& added : plan.added_slots) call.memories.push_back({nullptr, added.type, added.dims});
    call.memories.resize(plan.memories);
    for (const auto& [memory, offset, type, dims] : plan.scratch)
      call.memories[memory] = {static_cast<char*>(scratch_.data) + offset, type, dims};
    const ThreadLimit limit(context, group.threads);
    const Phases& phases = *plan.phases;
    for (size_t i = 0; i < plan.steps.size(); ++i) {
      take_step(phases.all[i], plan.steps[i], call, group, context);
      for (size_t element = 0; i < phases.reductions.size() && element < phases.reductions[i].types.size(); ++element) {
        const View& parts = call.memories[phases.reductions[i].share + 1 + element];
        group.all_gather(parts.data, static_cast<size_t>(count_points(parts.dims) / group.size * size_of(parts.type)));
      }
    }
  }

  Explanation explain(const Group& group, std::span<const Argument> arguments, const char* refusal) {
    const std::scoped_lock lock(mutex_);
    Call call;
    const Plan& plan = plan_for(group, arguments, refusal, "an explanation", call);
    return report_on(plan, call.slots, group);
  }

 private:
  struct Kept {
    Plan plan;
    uint64_t made_for = 0, scalars = 0;  // those that it was made for, and the last that it served
    bool is_in_place = false;
  };

  std::shared_ptr<const Phases> phases_for(const Origin& origin, const std::vector<size_t>& combined) {
    std::shared_ptr<const Phases>& phases = phases_[{&origin, combined}];
    if (!phases) phases = std::make_shared<Phases>(compile_phases(origin, combined));
    return phases;
  }

  static Slots with_added_slots(Slots slots, const Plan& plan) {
    slots.insert(slots.end(), plan.added_slots.begin(), plan.added_slots.end());
    return slots;
  }

  /// Most Params move no region, so new values seldom need a new plan.
  bool serves(Kept& kept, const Call& call, const Group& group) const {
    if (kept.is_in_place != call.is_in_place) return false;
    if (kept.scalars == call.scalars.value()) return true;
    bool does = false;
    attempt([&] { does = kept.plan.serves(with_added_slots(call.slots, kept.plan), group); });
    if (does) kept.scalars = call.scalars.value();
    return does;
  }

  const Plan& plan_for(const Group& group, std::span<const Argument> arguments, const char* refusal,
                       const char* purpose, Call& call) {
    Intent intent;
    const std::optional<Error> failure = failure_ ? failure_ : attempt([&] {
      if (refusal != nullptr) throw Error(Errc::bad_argument, origin_->pipeline.name + ": " + refusal);
      call = Call(*origin_, arguments);
      intent = {(Hash() << purpose << origin_->hash << call.shapes.value() << call.scalars.value()).value(),
                [&] { return purpose + ("\n" + call.describe(*origin_)); }};
    });
    if (failure || !origin_->sizes.empty()) agree(group, failure, intent);
    for (const GivenSize& size : origin_->sizes) call.add_size(size, origin_->names, group);
    const uint64_t key = (Hash(call.shapes) << group.rank << group.size).value();
    const auto found = plans_.find(key);
    const bool has_plan = found != plans_.end() && serves(found->second, call, group);
    // A rank may have its plan from a call with other ranks and other Params, and must then not send by it.
    if (!agree(group, {}, intent, has_plan ? found->second.made_for | 1 : 0) || !has_plan) replan(key, call, group);
    const Plan& plan = plans_.at(key).plan;
    call.slots = with_added_slots(std::move(call.slots), plan);
    return plan;
  }

  /// A select narrows what is read only where its coordinates are plain. Elsewhere the updates stay as they are.
  Plan new_plan(const Call& call, const Group& group) {
    const auto plan_from = [&](const Origin& origin) {
      return make_plan(
          origin, [&](const auto& combined) { return phases_for(origin, combined); }, call.slots, group,
          call.is_in_place);
    };
    try {
      return plan_from(*origin_);
    } catch (const Error&) {
      if (!origin_->has_turned_patches) throw;
    }
    collectively(group, [&] {
      if (!with_updates_)
        with_updates_ = std::make_unique<Origin>(origin_->as_given, origin_->options, origin_->compiler, false);
    });
    return plan_from(*with_updates_);
  }

  void replan(uint64_t key, const Call& call, const Group& group) {
    constexpr size_t most_plans = 64;
    plans_.erase(key);
    if (plans_.size() >= most_plans) plans_.clear();
    Plan plan = new_plan(call, group);
    collectively(group, [&] { reserve_scratch(plan.scratch_bytes); });
    plans_[key] = {std::move(plan), call.scalars.value(), call.scalars.value(), call.is_in_place};
  }

  /// All plans share it. Its pages are untouched until a call needs them.
  void reserve_scratch(size_t bytes) {
    if (scratch_.data != nullptr && bytes <= scratch_bytes_) return;
    std::array<weft_dim, 1> one{{{0, 1, 1}}};
    scratch_ = allocate_dense(one, bytes, origin_->pipeline.where);
    scratch_bytes_ = bytes;
  }

  std::unique_ptr<const Origin> origin_, with_updates_;
  std::optional<Error> failure_;
  std::mutex mutex_;
  std::map<std::pair<const Origin*, std::vector<size_t>>, std::shared_ptr<const Phases>> phases_;
  std::map<uint64_t, Kept> plans_;
  Allocation scratch_;
  size_t scratch_bytes_ = 0;
};

std::shared_ptr<Program> prepare(const ir::Pipeline& pipeline, const Options& options, Compiler compiler) {
  return std::make_shared<Program>(pipeline, options, compiler);
}

void run(Program* program, const Group& group, weft_context* context, std::span<const Argument> arguments,
         const char* refusal) {
  if (program == nullptr) return collectively(group, [] { check(default_callable()); });
  weft_context own{};
  program->run(group, context != nullptr ? *context : own, arguments, refusal);
}

Explanation explain(Program& program, const Group& group, std::span<const Argument> arguments, const char* refusal) {
  return program.explain(group, arguments, refusal);
}

}  // namespace weft::detail::ranks
