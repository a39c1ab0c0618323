// Checks a backend and a schedule against Interp, on the caller's own data.
#pragma once

#include <weft/jit.hpp>

namespace weft {

struct VerifyOptions {
  /// Those that the pipeline is shipped with.
  Options options = {};
  /// The error allowed in a float, as a share of its output's largest finite magnitude. By default 0 where the language
  /// promises exact floats, and otherwise 1e-4, or one step of a 16-bit float.
  std::optional<double> tolerance = {};
};

/// It tests true if the backend and Interp agree.
struct [[nodiscard]] Verdict {
  /// Empty if they agree.
  std::string message = {};
  /// The output that differs, and its first point that does, dimension 0 fastest.
  std::string output = {};
  std::vector<int32_t> coordinates = {};

  explicit operator bool() const noexcept { return message.empty(); }
};

namespace detail {

/// Names the first pass whose output is wrong. The name is empty if every pass is right.
using PassFinder = std::string (*)(const ir::Pipeline& pipeline, const Options& options, const Judge& is_right);

/// `unit` is the backend's, if it says what it has.
WEFT_API Verdict verify(const ir::Pipeline& pipeline, const Compiled& compiled, const VerifyOptions& options,
                        std::span<const AnyArgument> arguments, std::optional<ir::FloatUnit> unit,
                        PassFinder find_pass);

}  // namespace detail

/// Calls the pipeline on a backend, which writes the outputs or throws as any call does, and compares with Interp.
template <IsBackend Backend>
Verdict verify(const AnyPipeline& pipeline, const VerifyOptions& options, const std::vector<AnyArgument>& arguments) {
  const ir::Pipeline& recorded = detail::validated(pipeline);
  detail::PassFinder find_pass = nullptr;
  if constexpr (requires { &Backend::first_wrong_pass; }) find_pass = &Backend::first_wrong_pass;
  std::optional<ir::FloatUnit> unit;
  if constexpr (requires { &Backend::float_unit; }) unit = Backend::float_unit(options.options);
  return detail::verify(recorded, *detail::compile<Backend>(recorded, options.options), options, arguments, unit,
                        find_pass);
}

template <IsBackend Backend, std::same_as<AnyPipeline> P, std::convertible_to<AnyArgument>... A>
Verdict verify(const P& pipeline, const VerifyOptions& options, const A&... arguments) {
  return verify<Backend>(pipeline, options, std::vector<AnyArgument>{arguments...});
}

template <IsBackend Backend, class... A>
Verdict verify(const Pipeline<void(A...)>& pipeline, const VerifyOptions& options,
               const std::type_identity_t<A>&... arguments) {
  return verify<Backend>(static_cast<const AnyPipeline&>(pipeline), options, std::vector<AnyArgument>{arguments...});
}

template <IsBackend Backend, class P, std::convertible_to<AnyArgument>... A>
Verdict verify(const P& pipeline, const A&... arguments) {
  return verify<Backend>(pipeline, VerifyOptions{}, arguments...);
}

}  // namespace weft
