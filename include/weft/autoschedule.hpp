// Having Weft write a schedule, and reading what it wrote. See docs/automatic.md.
#pragma once

#include <weft/jit.hpp>
#include <weft/lang/handles.hpp>

#include <chrono>

namespace weft {
namespace detail {

/// Every compiled backend's library defines it.
WEFT_API std::string schedule_source(const ir::Pipeline& pipeline);

template <class P>
concept IsPipeline = std::derived_from<P, AnyPipeline>;

}  // namespace detail

/// A copy of the pipeline in which the Funcs that had no directive have some. The arguments are those of a typical
/// call, or none, and are only hints: the result works at every size. A backend with no scheduler adds no directive.
template <IsBackend Backend, detail::IsPipeline P>
P autoschedule(const P& pipeline, const Options& options, const std::vector<AnyArgument>& arguments) {
  const ir::Pipeline& recorded = detail::validated(pipeline);
  if (!arguments.empty()) detail::check_arguments(recorded, arguments);
  if constexpr (requires { &Backend::schedule; }) {
    return detail::PipelineAccess::with_ir(pipeline, Backend::schedule(recorded, options, arguments));
  } else {
    return pipeline;
  }
}

template <IsBackend Backend, detail::IsPipeline P, std::convertible_to<AnyArgument>... A>
P autoschedule(const P& pipeline, const Options& options, const A&... arguments) {
  return autoschedule<Backend>(pipeline, options, std::vector<AnyArgument>{arguments...});
}

template <IsBackend Backend, detail::IsPipeline P, std::convertible_to<AnyArgument>... A>
P autoschedule(const P& pipeline, const A&... arguments) {
  return autoschedule<Backend>(pipeline, Options{}, arguments...);
}

/// The same, but it times other schedules on these arguments for as long as the budget allows, and keeps the fastest.
/// It writes to none of the Buffers.
template <IsBackend Backend, detail::IsPipeline P>
P tune(const P& pipeline, std::chrono::duration<double> budget, const Options& options,
       const std::vector<AnyArgument>& arguments) {
  const ir::Pipeline& recorded = detail::validated(pipeline);
  detail::check_arguments(recorded, arguments);
  if constexpr (requires { &Backend::tune; }) {
    return detail::PipelineAccess::with_ir(pipeline, Backend::tune(recorded, options, budget.count(), arguments));
  } else {
    return autoschedule<Backend>(pipeline, options, arguments);
  }
}

template <IsBackend Backend, detail::IsPipeline P, std::convertible_to<AnyArgument>... A>
P tune(const P& pipeline, std::chrono::duration<double> budget, const Options& options, const A&... arguments) {
  return tune<Backend>(pipeline, budget, options, std::vector<AnyArgument>{arguments...});
}

template <IsBackend Backend, detail::IsPipeline P, std::convertible_to<AnyArgument>... A>
P tune(const P& pipeline, std::chrono::duration<double> budget, const A&... arguments) {
  return tune<Backend>(pipeline, budget, Options{}, arguments...);
}

/// All the pipeline's directives, as C++ to paste after the algorithm. It needs a compiled backend's library.
inline std::string schedule_source(const AnyPipeline& pipeline) {
  return detail::schedule_source(detail::validated(pipeline));
}

}  // namespace weft
