// What a schedule does, stage by stage. It needs a compiled backend's library.
#pragma once

#include <weft/jit.hpp>

namespace weft {

/// The same report in two forms. Both are for people, and their wording may change.
struct Explanation {
  std::string text;
  /// One page that needs no other file.
  std::string html;
};

namespace detail {

/// `arguments` is null if there are none to go by.
WEFT_API Explanation explain(const ir::Pipeline& pipeline, const Options& options,
                             const std::vector<AnyArgument>* arguments);

}  // namespace detail

/// Counts for Buffers of an assumed size, which the report states. What depends on a Param is left uncounted.
inline Explanation explain(const AnyPipeline& pipeline, const Options& options = {}) {
  return detail::explain(detail::validated(pipeline), options, nullptr);
}

/// Counts for the arguments of a real call, and tells which it would repack. Nothing runs, and nothing is written.
inline Explanation explain(const AnyPipeline& pipeline, const Options& options,
                           const std::vector<AnyArgument>& arguments) {
  return detail::explain(detail::validated(pipeline), options, &arguments);
}

template <std::convertible_to<AnyArgument> First, std::convertible_to<AnyArgument>... Rest>
Explanation explain(const AnyPipeline& pipeline, const Options& options, const First& first, const Rest&... rest) {
  return explain(pipeline, options, std::vector<AnyArgument>{first, rest...});
}

template <std::convertible_to<AnyArgument> First, std::convertible_to<AnyArgument>... Rest>
Explanation explain(const AnyPipeline& pipeline, const First& first, const Rest&... rest) {
  return explain(pipeline, Options{}, first, rest...);
}

}  // namespace weft
