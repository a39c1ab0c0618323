// Tuning changes one of the planner's decisions at a time, so every candidate is legal. It keeps a change only if the
// outputs are the same, and the calls are faster when the two take turns.
#include "driver/tune.hpp"

#include <weft/detail/scratch.hpp>
#include <weft/ir/walk.hpp>

#include "driver/cache.hpp"
#include "driver/compile.hpp"
#include "loop/support/files.hpp"
#include "loop/support/large_stack.hpp"
#include "loop/support/plain_text.hpp"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstring>
#include <set>

namespace weft::ir::driver {
namespace {

using loop::automatic::Proposal;
using loop::automatic::Tweak;

constexpr double least_gain = 1.03, hopeless_loss = 1.5;
constexpr int fewest_turns = 5, most_turns = 41;
constexpr double seconds_for_turns = 0.05;
constexpr double shortest_timing = 2e-4;  // quicker calls are timed in batches
constexpr double tolerance_of_fast_floats = 1e-4;

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

const weft_buffer* buffer_in(const AnyArgument& argument) {
  return argument.type().role == detail::Role::scalar ? nullptr : static_cast<const weft_buffer*>(argument.view());
}

/// Which plan to ask for.
struct Choices {
  bool has_hints = true;
  std::vector<Tweak> tweaks = {};

  std::vector<std::string> packed() const {
    return {has_hints ? "hints" : "", {reinterpret_cast<const char*>(tweaks.data()), tweaks.size() * sizeof(Tweak)}};
  }
  static Choices unpacked(const std::vector<std::string>& parts) {
    Choices choices{!parts.at(0).empty(), std::vector<Tweak>(parts.at(1).size() / sizeof(Tweak))};
    std::copy_n(parts[1].data(), choices.tweaks.size() * sizeof(Tweak), reinterpret_cast<char*>(choices.tweaks.data()));
    return choices;
  }
};

Proposal propose(const Pipeline& pipeline, const Request& wanted, std::span<const AnyArgument> arguments,
                 const Choices& choices) {
  loop::automatic::Request request = planning_for(wanted);
  if (choices.has_hints) request.examples = loop::automatic::examples_of(arguments);
  request.tweaks = choices.tweaks;
  Proposal proposal;
  detail::on_large_stack([&] { proposal = loop::automatic::propose(pipeline, request); });
  return proposal;
}

/// The user's inputs, and outputs of its own.
class Call {
 public:
  Call(const Pipeline& pipeline, std::span<const AnyArgument> arguments)
      : pointers_(detail::pointers_to(arguments, false)) {
    outputs_.reserve(arguments.size());
    for (size_t i = 0; i < arguments.size(); ++i) {
      const weft_buffer* buffer = buffer_in(arguments[i]);
      if (buffer != nullptr && buffer->device != nullptr)
        throw Error(Errc::bad_argument, "tune takes Buffers on the host");
      if (i >= pipeline.inputs.size()) pointers_[i] = &outputs_.emplace_back(*buffer, false).view;
    }
  }

  /// The seconds that one call takes.
  double time(const Executable& executable, int calls = 1) const {
    const double start = now();
    for (int i = 0; i < calls; ++i) detail::check(executable.run(nullptr, pointers_.data()));
    return (now() - start) / calls;
  }

  /// `tolerance` is a share of an output's largest magnitude.
  bool agrees_with(const Call& other, double tolerance) const {
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (!are_alike(outputs_[i].view, other.outputs_[i].view, tolerance)) return false;
    }
    return true;
  }

 private:
  static bool are_alike(const weft_buffer& a, const weft_buffer& b, double tolerance) {
    const Type type = detail::element_type(a);
    double largest = 0;
    double worst = 0;
    bool are_same = true;
    detail::for_each_point(detail::dims_of(a), [&](const detail::Point& point) {
      const uint64_t p = load_bits(type, detail::address_of(a, point));
      const uint64_t q = load_bits(type, detail::address_of(b, point));
      const bool is_loose =
          is_float(type) && tolerance > 0 && std::isfinite(scalar::to_double(type, p) - scalar::to_double(type, q));
      if (is_loose) largest = std::max(largest, std::abs(scalar::to_double(type, p)));
      if (is_loose) worst = std::max(worst, std::abs(scalar::to_double(type, p) - scalar::to_double(type, q)));
      are_same &= p == q || is_loose || (is_float(type) && scalar::is_nan(type, p) && scalar::is_nan(type, q));
    });
    return are_same && worst <= tolerance * largest;
  }

  std::vector<void*> pointers_;
  std::vector<detail::Scratch> outputs_;  // never grows past its first capacity, since `pointers_` points into it
};

struct Candidate {
  Choices choices;
  Proposal proposal;
  std::shared_ptr<const Executable> executable = {};
};

class Tuner {
 public:
  Tuner(const Pipeline& pipeline, const Options& options, double seconds, std::span<const AnyArgument> arguments)
      : pipeline_(pipeline),
        options_(options),
        arguments_(arguments),
        budget_(seconds),
        right_(pipeline, arguments),
        trial_(pipeline, arguments) {
    const bool has_fast_floats = std::ranges::any_of(ImageOrder(pipeline.outputs), [&](const Image* image) {
      return image->float_mode.value_or(options.float_mode) == FloatMode::fast;
    });
    tolerance_ = has_fast_floats ? tolerance_of_fast_floats : 0;
  }

  ~Tuner() {
    if (shows_progress_ && tried_ > 0) std::fputc('\n', stderr);
  }
  Tuner(const Tuner&) = delete;
  Tuner& operator=(const Tuner&) = delete;

  Candidate run() {
    Candidate first{{}, propose(pipeline_, {options_}, arguments_, {})};
    if (!has_time()) return first;
    is_new(first.proposal.pipeline);
    first.executable = compile(first.proposal.pipeline, {options_});
    longest_step_ = now() - start_;
    call_seconds_ = right_.time(*first.executable);
    if (!has_time()) return first;
    call_seconds_ = trial_.time(*first.executable);
    // A pipeline whose outputs differ from call to call gives no way to check a candidate.
    if (!trial_.agrees_with(right_, tolerance_)) return first;
    longest_step_ = now() - start_;
    best_ = first;
    consider({false});
    for (bool has_gained = true; has_gained;) {
      has_gained = false;
      for (const Tweak& tweak : std::vector(best_.proposal.alternatives)) {
        Choices choices = best_.choices;
        choices.tweaks.push_back(tweak);
        has_gained |= consider(choices);
      }
    }
    // Of many candidates, some win by luck. So the winner meets the first once more.
    const bool has_changed = best_.executable != first.executable;
    return has_changed && gain(*best_.executable, *first.executable) > 1 ? best_ : first;
  }

 private:
  /// For one more candidate, and for the last comparison.
  bool has_time() const {
    return now() - start_ + longest_step_ + 4 * fewest_turns * call_seconds_ + seconds_for_turns < budget_;
  }

  bool is_new(const Pipeline& scheduled) {
    Digest digest{};
    detail::on_large_stack([&] { digest = fingerprint_of(scheduled, options_, LlvmTarget(options_.target)).digest; });
    return seen_.insert(digest).second;
  }

  /// The median, over some turns, of how many times as fast the first is.
  double gain(const Executable& challenger, const Executable& holder) const {
    const int calls = static_cast<int>(std::clamp(shortest_timing / call_seconds_, 1.0, 1000.0));
    std::vector<double> ratios;
    for (const double start = now();
         ratios.size() < most_turns && (ratios.size() < fewest_turns || now() - start < seconds_for_turns);) {
      const double held = trial_.time(holder, calls);
      ratios.push_back(held / trial_.time(challenger, calls));
      if (ratios.size() == 2 && std::ranges::max(ratios) * hopeless_loss < 1) break;
    }
    std::ranges::sort(ratios);
    return ratios[ratios.size() / 2];
  }

  /// Whether it became the best.
  bool consider(const Choices& choices) {
    if (!has_time()) return false;
    const double start = now();
    Candidate candidate{choices, propose(pipeline_, {options_}, arguments_, choices)};
    if (!candidate.proposal.refusal.empty() || !is_new(candidate.proposal.pipeline)) return false;
    double gained = 0;
    try {
      candidate.executable = compile(candidate.proposal.pipeline, {options_});
      const Call fresh(pipeline_, arguments_);
      const bool is_in_time = fresh.time(*candidate.executable) < 4 * hopeless_loss * call_seconds_ + seconds_for_turns;
      if (!fresh.agrees_with(right_, tolerance_)) {
        throw Error(Errc::internal,
                    "tune: two schedules of " + pipeline_.name +
                        " gave different outputs. Unless an Extern is the cause, this is a bug in Weft");
      }
      longest_step_ = std::max(longest_step_, now() - start);
      if (is_in_time) gained = gain(*candidate.executable, *best_.executable);
    } catch (const Error& error) {
      // A larger tile or a wider vector may be more than there is room for.
      if (error.code() != Errc::limit && error.code() != Errc::out_of_memory) throw;
    }
    if (gained > least_gain) {
      total_gain_ *= gained;
      best_ = std::move(candidate);
    }
    ++tried_;
    show_progress();
    return gained > least_gain;
  }

  void show_progress() const {
    if (!shows_progress_) return;
    std::fprintf(stderr, "\rTuning %s: %.0f of %.0f s, %d schedules tried, %.2f times as fast ",
                 loop::plain_text(pipeline_.name).c_str(), now() - start_, budget_, tried_, total_gain_);
  }

  const Pipeline& pipeline_;
  const Options& options_;
  std::span<const AnyArgument> arguments_;
  double start_ = now();
  double budget_;
  Call right_, trial_;
  double tolerance_ = 0;
  double longest_step_ = 0, call_seconds_ = 0;
  std::set<Digest> seen_;
  Candidate best_;
  double total_gain_ = 1;
  int tried_ = 0;
  bool shows_progress_ = isatty(STDERR_FILENO) != 0;
};

/// A longer budget may find more, so it is part of the key.
Digest key_of_tuning(const Pipeline& pipeline, const Options& options, double seconds,
                     std::span<const AnyArgument> arguments) {
  std::vector<int64_t> premises{threads_here(), std::bit_cast<int64_t>(seconds), Target(options.target).cache_bytes(2)};
  for (const auto& [dims, bits] : loop::automatic::examples_of(arguments)) {
    for (const weft_dim& dim : dims) premises.insert(premises.end(), {dim.min, dim.extent, dim.stride});
    premises.push_back(static_cast<int64_t>(bits));
  }
  Digest key{};
  detail::on_large_stack([&] { key = fingerprint_of(pipeline, options, LlvmTarget(options.target), premises).digest; });
  return key;
}

}  // namespace

Pipeline schedule(const Pipeline& pipeline, const Request& request, std::span<const AnyArgument> arguments) {
  return propose(pipeline, request, arguments, {}).pipeline;
}

Pipeline tune(const Pipeline& pipeline, const Options& options, double seconds,
              std::span<const AnyArgument> arguments) {
  if (!(seconds >= 0))
    fail(Errc::bad_argument, pipeline.where, "tune: the budget for " + pipeline.name + " is negative");
  std::optional<CacheEntry> entry;
  if (const std::string directory = environment("WEFT_CACHE_DIR"); !directory.empty()) {
    entry.emplace(directory, key_of_tuning(pipeline, options, seconds, arguments));
    if (const auto saved = entry->load())
      return propose(pipeline, {options}, arguments, Choices::unpacked(*saved)).pipeline;
  }
  const Candidate best = Tuner(pipeline, options, seconds, arguments).run();
  if (entry) entry->store(best.choices.packed());
  return best.proposal.pipeline;
}

}  // namespace weft::ir::driver
