// From a pipeline to a Callable, to a Buffer, or to text.
#pragma once

#include <weft/callable.hpp>

#include <weft/pipeline.hpp>

namespace weft {
namespace detail {

/// The recorded pipeline, once it has passed `ir::validate`. `is_realized` changes only the advice in a message.
WEFT_API const ir::Pipeline& validated(const AnyPipeline& pipeline, bool is_realized = false);

WEFT_API std::shared_ptr<const Compiled> package(const ir::Pipeline& pipeline,
                                                 std::shared_ptr<const Executable> executable);

template <IsBackend Backend>
std::shared_ptr<const Compiled> compile(const ir::Pipeline& pipeline, const Options& options) {
  return package(pipeline, Backend::compile(pipeline, options));
}

/// Every compiled backend's library defines it.
WEFT_API std::string loop_nest(const ir::Pipeline& pipeline);

template <class... Buffers, size_t N>
auto fill_new(std::shared_ptr<const Compiled> compiled, std::type_identity<std::tuple<Buffers...>> /*outputs*/,
              const std::array<int64_t, N>& extents, const Location& where) {
  const Callable<void(Buffers...)> call(std::move(compiled));
  const auto fill = [&](const Buffers&... results) {
    call(results...);
    return std::tuple(results...);
  };
  return fill(Buffers(extents, where)...);
}

}  // namespace detail

/// Compiles the definitions, schedules and constant Buffers as they are now.
template <IsBackend Backend>
AnyCallable jit(const AnyPipeline& pipeline, const Options& options = {}) {
  return AnyCallable(detail::compile<Backend>(detail::validated(pipeline), options));
}

template <IsBackend Backend, class Signature>
Callable<Signature> jit(const Pipeline<Signature>& pipeline, const Options& options = {}) {
  return Callable<Signature>(detail::compile<Backend>(detail::validated(pipeline), options));
}

/// Computes a Func that depends on no Param or Input, from 0 up. A tuple-valued one gives a `std::tuple` of Buffers.
template <IsBackend Backend, class T, int N>
auto realize(const Func<T, N>& func, const std::type_identity_t<detail::ListOf<int64_t, N>>& extents,
             const Options& options = {}, ir::Location where = ir::Location::current()) {
  const AnyPipeline pipeline(func.name(), {}, {func}, where);
  auto results = detail::fill_new(detail::compile<Backend>(detail::validated(pipeline, true), options),
                                  detail::ArgumentsFor<Func<T, N>>{}, extents.items, where);
  if constexpr (detail::Scalar<T>) {
    return std::get<0>(results);
  } else {
    return results;
  }
}

template <IsBackend Backend, class T, int N, std::integral I>
auto realize(const Func<T, N>& func, const std::vector<I>& extents, const Options& options = {},
             ir::Location where = ir::Location::current()) {
  if (extents.size() != N) {
    ir::fail(Errc::bad_argument, where,
             detail::printed("realize: %s has %d dimensions, but %zu extents are given", func.name().c_str(), N,
                             extents.size()));
  }
  std::array<I, N> all{};
  for (size_t d = 0; d < all.size(); ++d) all[d] = extents[d];
  return realize<Backend>(func, all, options, where);
}

template <IsBackend Backend, class T>
auto realize(const Func<T, 0>& func, ir::Location where = ir::Location::current()) {
  return realize<Backend>(func, {}, {}, where);
}

/// The loops that the schedule makes. It needs a compiled backend's library.
inline std::string loop_nest(const AnyPipeline& pipeline) { return detail::loop_nest(detail::validated(pipeline)); }

template <IsBackend Backend>
std::string to_mlir(const AnyPipeline& pipeline, const Options& options = {}) {
  return Backend::to_mlir(detail::validated(pipeline), options);
}

template <IsBackend Backend>
std::string to_llvm(const AnyPipeline& pipeline, const Options& options = {}) {
  return Backend::to_llvm(detail::validated(pipeline), options);
}

template <IsBackend Backend>
std::string to_assembly(const AnyPipeline& pipeline, const Options& options = {}) {
  return Backend::to_assembly(detail::validated(pipeline), options);
}

}  // namespace weft
