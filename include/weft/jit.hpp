// From a pipeline to a Callable, to a Buffer, or to text.
#pragma once

#include <weft/callable.hpp>
#include <weft/ir/validate.hpp>
#include <weft/pipeline.hpp>

namespace weft {
namespace detail {

inline const ir::Pipeline& validated(const AnyPipeline& pipeline, ir::Caller caller = ir::Caller::compile) {
  ir::validate(pipeline.ir(), caller);
  return pipeline.ir();
}

template <IsBackend Backend>
AnyCallable compile(const ir::Pipeline& pipeline, const Options& options) {
  return make_callable(pipeline.name, parameters_of(pipeline), Backend::compile(pipeline, options));
}

/// Every compiled backend's library defines it.
WEFT_API std::string loop_nest(const ir::Pipeline& pipeline);

template <class... Buffers, size_t N>
std::tuple<Buffers...> allocate_each(std::type_identity<std::tuple<Buffers...>>, const std::array<int64_t, N>& extents,
                                     const Location& where) {
  return {Buffers(extents, where)...};
}

}  // namespace detail

/// Compiles the definitions, schedules and constant Buffers as they are now.
template <IsBackend Backend>
AnyCallable jit(const AnyPipeline& pipeline, const Options& options = {}) {
  return detail::compile<Backend>(detail::validated(pipeline), options);
}

template <IsBackend Backend, class Signature>
Callable<Signature> jit(const Pipeline<Signature>& pipeline, const Options& options = {}) {
  return jit<Backend>(static_cast<const AnyPipeline&>(pipeline), options).template as<Signature>();
}

/// Computes a Func that depends on no Param or Input, from 0 up. A tuple-valued one gives a `std::tuple` of Buffers.
template <IsBackend Backend, class T, int N>
auto realize(const Func<T, N>& func, const std::type_identity_t<detail::ListOf<int64_t, N>>& extents,
             const Options& options = {}, ir::Location where = ir::Location::current()) {
  const AnyPipeline pipeline(func.name(), {}, {func}, where);
  const AnyCallable call = detail::compile<Backend>(detail::validated(pipeline, ir::Caller::realize), options);
  auto results = detail::allocate_each(detail::ArgumentsFor<Func<T, N>>{}, extents.items, where);
  std::apply(call, results);
  if constexpr (detail::Scalar<T>) {
    return std::get<0>(results);
  } else {
    return results;
  }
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
