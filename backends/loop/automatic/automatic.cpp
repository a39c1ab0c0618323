#include "loop/automatic/automatic.hpp"

#include <weft/callable.hpp>
#include <weft/ir/walk.hpp>

#include "loop/automatic/kernels.hpp"
#include "loop/automatic/steps.hpp"
#include "loop/lower.hpp"
#include "loop/nest/build.hpp"

namespace weft::ir::loop::automatic {
namespace {

void decide_storage(Algorithm& algorithm) {
  pin_feeders(algorithm);
  algorithm.make_indices_exact();
  find_hazards(algorithm);
  choose_storage(algorithm);
}

/// A guess at an output's channels hides what is read at any others. So what may be stored is judged without it too.
std::unique_ptr<Algorithm> with_storage(const Pipeline& pipeline, const Request& request) {
  auto guessing = std::make_unique<Algorithm>(pipeline, request);
  decide_storage(*guessing);
  if (std::ranges::none_of(guessing->parts, &Part::is_guessed)) return guessing;
  Algorithm general(pipeline, request);
  general.may_guess = false;
  decide_storage(general);
  auto careful = std::make_unique<Algorithm>(pipeline, request);
  for (const Part& part : general.parts) {
    careful->parts[part.position].reluctance = part.reluctance;
    const bool is_hidden = !part.uses.empty() && guessing->parts[part.position].uses.empty();
    careful->may_guess &= !(is_hidden && part.must_be_stored);
  }
  decide_storage(*careful);
  return careful;
}

Proposal plan_schedule(const Pipeline& pipeline, const Request& request, bool only_roots) {
  const std::unique_ptr<Algorithm> stored = with_storage(pipeline, request);
  Algorithm& algorithm = *stored;
  if (!only_roots) {
    choose_shapes(algorithm);
    choose_groups(algorithm);
  }
  return {with_directives(pipeline, algorithm), algorithm.alternatives()};
}

/// Finds the highest ambitions that lowering takes.
class KernelPlanner {
 public:
  KernelPlanner(const Pipeline& pipeline, Request request)
      : pipeline_(pipeline), request_(std::move(request)), best_{pipeline} {
    constexpr int blocks_at_once = 2048;
    request_.threads = blocks_at_once;
  }

  Proposal run() && try {
    std::vector<uint32_t> stored;
    for (const auto algorithm = with_storage(pipeline_, request_); const Part& part : algorithm->parts) {
      ambitions_.push_back(Ambition::host);
      if (part.has_free_loops()) stored.push_back(part.position);
    }
    raise(stored, Ambition::any);
    if (!has_plan_) try_ambitions(ambitions_);
    return std::move(best_);
  } catch (const Error& error) {
    return {pipeline_, {}, error.what()};
  }

 private:
  /// Those that cannot be raised are found by halving.
  void raise(std::span<const uint32_t> parts, Ambition wanted) {
    std::vector<Ambition> higher = ambitions_;
    for (const uint32_t part : parts) higher[part] = wanted;
    if (parts.empty() || try_ambitions(higher)) return;
    if (parts.size() > 1) {
      raise(parts.last(parts.size() / 2), wanted);
      raise(parts.first(parts.size() - parts.size() / 2), wanted);
    } else if (wanted == Ambition::any) {
      raise(parts, Ambition::no_sharing);
    }
  }

  bool try_ambitions(const std::vector<Ambition>& ambitions) try {
    const std::unique_ptr<Algorithm> algorithm = with_storage(pipeline_, request_);
    choose_shapes(*algorithm);
    const Pipeline planned = with_kernel_directives(pipeline_, *algorithm, choose_kernels(*algorithm, ambitions));
    // No device or call may turn out to have too little shared memory for it.
    LowerOptions careful = request_.lowering;
    careful.device->max_shared_bytes = std::exchange(careful.device->sure_shared_bytes, 0);
    run_passes(planned, careful, "flatten");
    if (request_.try_on_device) request_.try_on_device(planned);
    best_.pipeline = planned;
    ambitions_ = ambitions;
    return has_plan_ = true;
  } catch (const Error& error) {
    if (best_.refusal.empty()) best_.refusal = error.what();
    return false;
  }

  const Pipeline& pipeline_;
  Request request_;
  std::vector<Ambition> ambitions_;  // of each Part
  Proposal best_;
  bool has_plan_ = false;
};

}  // namespace

std::vector<Example> examples_of(std::span<const AnyArgument> arguments) {
  std::vector<Example> examples;
  for (const AnyArgument& argument : arguments) {
    const auto* buffer = static_cast<const weft_buffer*>(argument.view());
    examples.push_back(argument.type().role == detail::Role::scalar
                           ? Example{{}, load_bits(argument.type().type, argument.view())}
                           : Example{{buffer->dims, buffer->dims + buffer->rank}});
  }
  return examples;
}

bool is_hint(const Directive& directive, const Image& owner, const Pipeline& pipeline) {
  const auto is = [&]<class... Kinds>(const Kinds&...) {
    return (std::holds_alternative<Kinds>(directive.action) || ...);
  };
  const bool is_output =
      std::ranges::any_of(pipeline.outputs, [&](const ImagePtr& each) { return each->id == owner.id; });
  return is(Bound{}, TraceLoads{}, TraceStores{}) || (is_output && is(AlignBounds{}, BoundExtent{}));
}

bool has_directives(const Pipeline& pipeline) {
  const auto has_wrappers = [](const PipelineInput& input) { return !input.wrappers.empty(); };
  return std::ranges::any_of(pipeline.inputs, has_wrappers) ||
         std::ranges::any_of(ImageOrder(pipeline.outputs), [&](const Image* image) {
           return std::ranges::any_of(image->schedule,
                                      [&](const Directive& each) { return !is_hint(each, *image, pipeline); });
         });
}

Proposal propose(const Pipeline& pipeline, const Request& request) {
  if (request.lowering.device) return KernelPlanner(pipeline, request).run();
  std::string refusal;
  for (const bool only_roots : {false, true}) {
    try {
      Proposal proposal = plan_schedule(pipeline, request, only_roots);
      build_loops(proposal.pipeline, request.lowering);
      proposal.refusal = refusal;
      return proposal;
    } catch (const Error& error) {
      if (refusal.empty()) refusal = error.what();
    }
  }
  return {pipeline, {}, refusal};
}

Pipeline as_compiled(const Pipeline& pipeline, Schedule schedule, const Request& request) {
  if (schedule == Schedule::as_written || has_directives(pipeline)) return pipeline;
  return propose(pipeline, request).pipeline;
}

}  // namespace weft::ir::loop::automatic
