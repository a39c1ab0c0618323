#include "check.hpp"

#include <weft/weft.hpp>

#include "arguments.hpp"
#include "backends.hpp"
#include "externs.hpp"
#include "in_place.hpp"

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <functional>

namespace weft::random {
namespace {

using Kind = Outcome::Kind;

/// Counts the bytes that a call holds, and fills them with junk when they are taken and when they are given back.
class CountingAllocator {
 public:
  weft_allocator native() { return {allocate, release, &held_}; }
  int64_t held() const { return held_; }

 private:
  static void* allocate(void* user, size_t bytes, size_t alignment) {
    void* memory = nullptr;
    if (bytes > size_t{1} << 30 || posix_memalign(&memory, std::max(alignment, sizeof(void*)), bytes) != 0)
      return nullptr;
    static_cast<std::atomic<int64_t>*>(user)->fetch_add(static_cast<int64_t>(bytes), std::memory_order_relaxed);
    return std::memset(memory, 0x5b, bytes);
  }
  static void release(void* user, void* memory, size_t bytes) {
    static_cast<std::atomic<int64_t>*>(user)->fetch_sub(static_cast<int64_t>(bytes), std::memory_order_relaxed);
    explicit_bzero(memory, bytes);
    std::free(memory);
  }

  std::atomic<int64_t> held_{0};
};

/// A refusal of the schedule, of a size or of the arguments' shapes. Any other failure of a generated case is a fault:
/// its inputs cover what is required, its requirements hold, and its indices are bounded.
Outcome failure(const std::string& label, Errc code, const std::string& message) {
  const auto says = [&](const char* words) { return message.find(words) != std::string::npos; };
  const bool is_about_shapes = code == Errc::out_of_bounds && (says(" is needed over ") || says(" is bounded to ") ||
                                                               says("bound_extent: ") || says(" overflows 32 bits"));
  const bool is_beyond_device = code == Errc::unsupported && says("the GPU kernel of ");
  if (is_beyond_device || says("no branch is taken") || code == Errc::bad_schedule || code == Errc::limit ||
      is_about_shapes)
    return {Kind::refused, message};
  return {Kind::bad_error, label + ": " + message};
}

Outcome run_once(const ir::Pipeline& pipeline, const Call& call, const Subject& subject, int threads,
                 const Arguments& expected, Mode mode) {
  const std::string label = subject.label + (threads > 0 ? ", " + std::to_string(threads) + " threads" : "");
  const Arguments arguments(pipeline, call);
  CountingAllocator allocator;
  Context context;
  context.set_allocator(allocator.native()).set_max_threads(threads).set_tracer([](const weft_trace_event&) {});
  allow_delays(mode == Mode::async ? 12 : 0);
  const Status status = subject.executable->run(context.native(), arguments.pointers());
  allow_delays(0);
  if (allocator.held() != 0)
    return {Kind::leak, label + ": " + std::to_string(allocator.held()) + " bytes are still held"};
  if (!status) return failure(label, status.code(), status.message());
  const auto difference = arguments.difference(expected, mode != Mode::aot);
  return difference ? Outcome{Kind::wrong_value, label + ": " + *difference} : Outcome{};
}

Outcome check_call(const ir::Pipeline& pipeline, Call call, const std::vector<Subject>& all, const Executable& oracle,
                   Mode mode) {
  if (const Status status = fit_inputs(pipeline, *all[0].executable, call); !status) {
    return failure("required", status.code(), status.message());
  }
  const Arguments expected(pipeline, call);
  const Status oracle_status = oracle.run(nullptr, expected.pointers());
  Outcome refusal;
  for (const Subject& subject : all) {
    for (const int threads : mode == Mode::async ? std::vector{1, 2, 8} : std::vector{0}) {
      Outcome outcome = run_once(pipeline, call, subject, threads, expected, mode);
      // As the condition of a select whose two sides are the same.
      if (oracle_status.code() == Errc::out_of_bounds &&
          oracle_status.message().find(" is needed at ") != std::string::npos &&
          (outcome.kind == Kind::agreed || outcome.kind == Kind::wrong_value))
        return {Kind::refused, "Interp reads what lowering simplifies away"};
      if (!oracle_status && (outcome.kind == Kind::agreed || outcome.kind == Kind::wrong_value)) {
        return {Kind::bad_error, subject.label + " ran, but the oracle failed: " + oracle_status.message()};
      }
      if (outcome.is_fault()) return outcome;
      if (outcome.kind == Kind::refused) refusal = outcome;
    }
  }
  return refusal;
}

/// Inputs are just as large as the pipeline as written needs. Where that takes a call, the planner's schedule must too.
Outcome check_planned(const ir::Pipeline& pipeline, Mode mode, const std::vector<Call>& calls, const Options& options) {
  // On Vulkan an index that comes through floats narrows no region, under any schedule.
  const uint64_t seed = calls[0].data_seed;
  const Subject written{"as written", mode == Mode::automatic_vulkan
                                          ? subjects(pipeline, Mode::vulkan, seed)[0].executable
                                          : as_written(pipeline, seed)};
  const auto oracle = Interp::compile(pipeline, options);
  std::optional<Subject> subject;
  Outcome refusal;
  for (Call call : calls) {
    if (const Status status = fit_inputs(pipeline, *written.executable, call); !status) {
      refusal = failure("required", status.code(), status.message());
      continue;
    }
    try {
      if (!subject) subject = planned(pipeline, mode, call);
    } catch (const Error& error) {
      return {Kind::bad_error, std::string("only the planner's schedule is refused: ") + error.what()};
    }
    const Arguments expected(pipeline, call);
    // Interp evaluates an index that its Func ignores, and so may need more than compiled code does.
    Status oracle_status = oracle->run(nullptr, expected.pointers());
    if (oracle_status.code() == Errc::out_of_bounds)
      oracle_status = written.executable->run(nullptr, expected.pointers());
    Outcome outcome = run_once(pipeline, call, *subject, 0, expected, mode);
    if (outcome.kind == Kind::agreed && oracle_status) continue;
    // A device has limits that the host does not.
    refusal = outcome;
    if (outcome.kind == Kind::refused && outcome.detail.find("the GPU kernel of ") != std::string::npos) continue;
    refusal = run_once(pipeline, call, written, 0, expected, mode);
    if (refusal.kind == Kind::bad_error && outcome.kind == Kind::bad_error) refusal.kind = Kind::refused;
    if (refusal.kind == Kind::refused) continue;
    if (!oracle_status) return {Kind::bad_error, "the oracle failed: " + oracle_status.message()};
    return outcome.is_fault()
               ? outcome
               : Outcome{Kind::bad_error, "only the planner's schedule refuses a call: " + outcome.detail};
  }
  return refusal;
}

bool has_math_functions(const ir::Pipeline& pipeline) {
  return std::ranges::any_of(ir::ImageOrder(pipeline.outputs), [](const ir::Image* image) {
    return std::ranges::any_of(ir::nodes_of(*image), [](const auto& node) { return ir::is_transcendental(node->op); });
  });
}

/// Such a Func reads more than the generator allowed for, and `required` cannot say so of reads that data decides.
bool is_read_past_guess(const ir::Pipeline& pipeline, const Call& call, const Outcome& outcome) {
  const std::function<bool(const ir::Directive&)> enlarges = [&](const ir::Directive& directive) {
    const auto* wrap = std::get_if<ir::Wrap>(&directive.action);
    const auto* split = std::get_if<ir::Split>(&directive.action);
    return std::holds_alternative<ir::AlignBounds>(directive.action) ||
           std::holds_alternative<ir::Bound>(directive.action) ||
           std::holds_alternative<ir::BoundExtent>(directive.action) ||
           (split != nullptr && split->tail == Tail::round_up) ||
           (wrap != nullptr && std::ranges::any_of(wrap->wrapper->schedule, enlarges));
  };
  const auto is_enlarged = [&](const ir::Image* image) { return std::ranges::any_of(image->schedule, enlarges); };
  return outcome.kind == Kind::bad_error && outcome.detail.ends_with("clamp the index") &&
         std::ranges::any_of(call.shapes, &Shape::may_grow) &&
         std::ranges::any_of(ir::ImageOrder(pipeline.outputs), is_enlarged);
}

}  // namespace

Outcome check(const ir::Pipeline& pipeline, Mode mode, const std::vector<Call>& calls) try {
  const uint64_t seed = calls.at(0).data_seed;
  const Options options = options_for(mode, seed);
  if (regroups_floats(pipeline, options)) return {Kind::refused, "the schedule regroups floats, as it may"};
  if ((mode == Mode::evaluator || mode == Mode::passes) && has_math_functions(pipeline))
    return {Kind::refused, "the evaluator has math functions of its own"};
  if (mode == Mode::automatic || mode == Mode::automatic_evaluated || mode == Mode::automatic_vulkan ||
      mode == Mode::automatic_cuda || mode == Mode::automatic_portable)
    return check_planned(pipeline, mode, calls, options);
  std::vector<Subject> all = subjects(pipeline, mode, seed);
  const auto oracle = mode == Mode::aot              ? all[0].executable
                      : has_math_functions(pipeline) ? unscheduled(pipeline, options)
                                                     : Interp::compile(pipeline, options);
  const Subject unchecked = mode == Mode::cpu ? all.back() : all[0];  // checked code makes a copy in place
  if (const auto overlapping = in_place(pipeline, unchecked.executable))
    all.push_back({unchecked.label + ", in place", overlapping});
  Outcome result;
  for (const Call& call : calls) {
    Outcome outcome = check_call(pipeline, call, all, *oracle, mode);
    if (is_read_past_guess(pipeline, call, outcome)) outcome = {Kind::refused, "an enlarged Func reads past an Input"};
    if (outcome.is_fault()) return outcome;
    if (outcome.kind == Kind::refused) result = outcome;
  }
  return result;
} catch (const Error& error) {
  return failure("compiling", error.code(), error.what());
} catch (const RoundTripFailure& error) {
  return {Kind::round_trip, error.what()};
} catch (const std::exception& error) {
  return {Kind::bad_error, error.what()};
}

}  // namespace weft::random
