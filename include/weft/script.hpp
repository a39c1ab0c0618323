// Weft Script: the loop IR as a subset of Python, in both directions. See docs/script.md.
#pragma once

#include <weft/detail/standard.hpp>
// The check above comes first.
#include <weft/aot.hpp>
#include <weft/detail/script_module.hpp>

namespace weft {
namespace detail {

/// A min and an extent for each dimension, and the place of the call.
template <int N, class = Dimensions<2 * N>>
struct StageBox;
template <int N, size_t... I>
struct StageBox<N, std::index_sequence<I...>> {
  StageBox(const Repeated<Index, I>&... each, ir::Location where = ir::Location::current())
      : nodes{each.node()...}, where(where) {}
  std::vector<ir::NodePtr> nodes;
  ir::Location where;
};

template <class A>
ScriptArgument script_argument(const A& given, const ir::Location& where) {
  if constexpr (std::is_same_v<A, RegionRead>) {
    return {given.argument};
  } else if constexpr (IsImage<A>) {
    return {{.image = image_of(given, where)}};
  } else {
    return {{.scalar = coerce(term(given), value_type_of<A>, where)}, !Staged<A>};
  }
}

}  // namespace detail

namespace script {

/// The IR after the pass named `pass`. By default, after the last.
template <class Backend>
Module lower(const AnyPipeline& pipeline, std::string_view pass = {}, const Options& options = {}) {
  return Backend::Scripts::lower(detail::validated(pipeline), pass, options);
}

/// Runs the passes that follow the module's last, through the one named `pass`. By default, through all of them.
template <class Backend>
Module lower(const Module& module, std::string_view pass = {}, const Options& options = {}) {
  return Backend::Scripts::lower(module, pass, options);
}

/// Runs the passes that remain, and compiles. A parsed module has its accesses checked, unless `options.trusted`.
template <class Backend>
AnyCallable jit(const Module& module, const Options& options = {}) {
  return detail::make_callable(module.name(), module.parameters(), Backend::Scripts::compile(module, options));
}

/// Throws bad_argument if the module has another signature.
template <class Backend, class Signature>
Callable<Signature> jit(const Module& module, const Options& options = {}) {
  return script::jit<Backend>(module, options).template as<Signature>();
}

/// A Func that a script computes, always over the whole of `box`: `{min, extent, min, extent...}`.
///
/// The script's last arguments are its outputs, one for each element of T, and `arguments` are the rest. Each is a
/// scalar, an Input or a Buffer as a whole, or `reads(image, first, last)`.
template <class T, int N, class... Arguments>
Func<T, N> stage(const Module& module, const detail::StageBox<N>& box, const Arguments&... arguments) {
  const Func<T, N> func(module.name(), box.where);
  detail::define_script_stage(*func.image(), module, box.nodes, {detail::script_argument(arguments, box.where)...},
                              box.where);
  return func;
}

}  // namespace script

template <class Backend>
std::string to_mlir(const script::Module& module, const Options& options = {}) {
  return Backend::Scripts::to_mlir(module, options);
}

template <class Backend>
std::string to_llvm(const script::Module& module, const Options& options = {}) {
  return Backend::Scripts::to_llvm(module, options);
}

template <class Backend>
std::string to_assembly(const script::Module& module, const Options& options = {}) {
  return Backend::Scripts::to_assembly(module, options);
}

namespace aot {

/// Writes `NAME.o` and `NAME.h`. A parsed module has its accesses checked, unless `options.trusted`.
template <class Backend>
void write(const script::Module& module, const Destination& destination = {}, Options options = {}) {
  if (!destination.target.empty()) options.target = destination.target;
  const detail::Library library = Backend::Scripts::to_library(module, options);
  detail::write_libraries({&library, 1}, destination.directory.string());
}

}  // namespace aot
}  // namespace weft
