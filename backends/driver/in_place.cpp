#include "driver/in_place.hpp"

#include <weft/loop/memo_calls.hpp>

#include "loop/automatic/overlay.hpp"
#include "loop/in_place/pairs.hpp"
#include "loop/in_place/writing.hpp"
#include "loop/lower.hpp"
#include "loop/support/guard.hpp"

namespace weft::ir::driver {
namespace {

struct Lowered {
  loop::Module module;
  std::vector<weft_argument_pair> pairs;
  size_t pairs_without_repeats = 0;  // how many there would be if no point came twice
};

Lowered lower_and_pair(const Pipeline& pipeline, const loop::LowerOptions& options) {
  Lowered lowered;
  loop::LowerOptions watching = options;
  watching.after_pass = [&](const loop::Module& module) {
    if (options.after_pass) options.after_pass(module);
    if (module.last_pass != loop::pass_names().front()) return;
    run_pass("in place", [&] {
      lowered.pairs_without_repeats = pairs_in_place(module, loop::Repeats::assumed_absent).size();
      if (lowered.pairs_without_repeats > 0) lowered.pairs = pairs_in_place(module, loop::Repeats::disproved);
    });
  };
  lowered.module = loop::run_passes(pipeline, watching);
  return lowered;
}

Pipeline with_guarded_outputs(const Pipeline& pipeline) {
  Pipeline copy = loop::automatic::with_overlay(pipeline, {});
  for (const ImagePtr& output : copy.outputs) {
    for (Directive& directive : std::const_pointer_cast<Image>(output)->schedule) {
      auto* split = std::get_if<Split>(&directive.action);
      if (split != nullptr && split->tail != Tail::round_up) split->tail = Tail::guard;
    }
  }
  return copy;
}

/// Nothing if the schedule needs its own tails, as it may for a constant size. A call in place then makes a copy.
std::optional<Lowered> lower_guarded(const Pipeline& pipeline, loop::LowerOptions options) {
  options.after_pass = {};
  try {
    return lower_and_pair(with_guarded_outputs(pipeline), options);
  } catch (const Error& error) {
    if (error.code() != Errc::bad_schedule && error.code() != Errc::limit) throw;
    return std::nullopt;
  }
}

/// Nothing if the module may fail after it has written. Else it is made to announce that, where that matters.
std::optional<native::InPlace> prepare(Lowered& lowered) {
  if (lowered.pairs.empty()) return std::nullopt;
  loop::Writing writing = writing_of(lowered.module);
  if (writing.may_fail) return std::nullopt;
  if (writing.follows_work) announce_writing(lowered.module);
  return native::InPlace{lowered.pairs, std::nullopt, writing.follows_work, std::move(writing.allocations)};
}

/// A second kernel would number its memoized productions from 0 again, and find the first one's entries.
bool is_worth_guarding(const Lowered& lowered) {
  return lowered.pairs_without_repeats > lowered.pairs.size() && !writing_of(lowered.module).may_fail &&
         !memoizes(lowered.module);
}

}  // namespace

void lower_with_in_place(const Pipeline& pipeline, const loop::LowerOptions& options, native::Variant& variant) {
  // Checks may fail, probes are effects, and a device has copies of its own.
  if (options.checked || options.profile || options.device) {
    variant.module = loop::run_passes(pipeline, options);
    return;
  }
  Lowered own = lower_and_pair(pipeline, options);
  std::optional<Lowered> guarded = is_worth_guarding(own) ? lower_guarded(pipeline, options) : std::nullopt;
  if (guarded && guarded->pairs.size() > own.pairs.size()) variant.in_place = prepare(*guarded);
  if (variant.in_place) {
    variant.in_place->module = std::move(guarded->module);
  } else {
    variant.in_place = prepare(own);
  }
  variant.module = std::move(own.module);
}

}  // namespace weft::ir::driver
