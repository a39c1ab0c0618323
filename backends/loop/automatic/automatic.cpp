#include "loop/automatic/automatic.hpp"

#include <weft/ir/walk.hpp>

#include "loop/automatic/steps.hpp"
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

}  // namespace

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
