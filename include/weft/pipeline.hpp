// Pipelines: outputs, and the order of the arguments that they need.
#pragma once

#include <weft/ir/pipeline.hpp>
#include <weft/lang/func.hpp>

namespace weft {

/// A Param or an Input of any type.
class AnyInput {
 public:
  template <class T>
  AnyInput(const Param<T>& param) : input_{.scalar = param.variable()} {}
  template <class T, int N>
  AnyInput(const Input<T, N>& input) : input_{.image = input.image()} {}

  /// The recorded form, for backends.
  const ir::PipelineInput& input() const noexcept { return input_; }

 private:
  ir::PipelineInput input_;
};

/// A Func of any type.
class AnyOutput {
 public:
  template <class T, int N>
  AnyOutput(const Func<T, N>& func) : func_(func.image()) {}

  /// The recorded form, for backends.
  const ir::ImagePtr& func() const noexcept { return func_; }

 private:
  ir::ImagePtr func_;
};

namespace detail {

namespace opaque {

/// A list that knows the types of the arguments it stands for.
template <class Item, class Arguments>
struct TypedList : std::vector<Item> {};

}  // namespace opaque
using opaque::TypedList;

/// What a call passes for a Param, an Input or an output, as a tuple.
template <class Handle>
struct ArgumentsFor;
template <class T>
struct ArgumentsFor<Param<T>> : std::type_identity<std::tuple<T>> {};
template <class T, int N>
struct ArgumentsFor<Input<T, N>> : std::type_identity<std::tuple<Buffer<const T, N>>> {};
template <class T, int N>
struct ArgumentsFor<Func<T, N>> : std::type_identity<std::tuple<Buffer<T, N>>> {};
template <class... T, int N>
struct ArgumentsFor<Func<std::tuple<T...>, N>> : std::type_identity<std::tuple<Buffer<T, N>...>> {};

template <class Done, class... Rest>
struct Joined : std::type_identity<Done> {};
template <class... A, class... B, class... Rest>
struct Joined<std::tuple<A...>, std::tuple<B...>, Rest...> : Joined<std::tuple<A..., B...>, Rest...> {};

template <class... Handles>
using ArgumentsOf = typename Joined<std::tuple<>, typename ArgumentsFor<Handles>::type...>::type;

struct PipelineAccess;

}  // namespace detail

template <std::convertible_to<AnyInput>... A>
auto inputs(const A&... each) {
  return detail::TypedList<AnyInput, detail::ArgumentsOf<A...>>{std::vector<AnyInput>{each...}};
}
template <class... A>
  requires(!(std::convertible_to<A, AnyInput> && ...))
void inputs(const A&...) = delete;  // each input is a Param or an Input

template <std::convertible_to<AnyOutput>... F>
auto outputs(const F&... each) {
  return detail::TypedList<AnyOutput, detail::ArgumentsOf<F...>>{std::vector<AnyOutput>{each...}};
}
template <class... F>
  requires(!(std::convertible_to<F, AnyOutput> && ...))
void outputs(const F&...) = delete;  // each output is a Func

/// A pipeline whose signature is known only at run time. It shares its Funcs until it is compiled.
class AnyPipeline : public detail::from_halide::PipelineSpellings {
 public:
  WEFT_API AnyPipeline(std::string_view name, const std::vector<AnyInput>& inputs,
                       const std::vector<AnyOutput>& outputs, ir::Location where = ir::Location::current());

  const std::string& name() const noexcept { return recorded_.name; }

  /// A condition on Params and shapes, which each call checks on entry and which compiled code then assumes.
  WEFT_API AnyPipeline& require(const Expr<bool>& condition, std::string message,
                                ir::Location where = ir::Location::current());

  /// The recorded form, for backends.
  const ir::Pipeline& ir() const noexcept { return recorded_; }

 private:
  friend struct detail::PipelineAccess;
  ir::Pipeline recorded_;
};

namespace detail {

struct PipelineAccess {
  /// `recorded` has the same arguments.
  template <class P>
  static P with_ir(P pipeline, ir::Pipeline recorded) {
    static_cast<AnyPipeline&>(pipeline).recorded_ = std::move(recorded);
    return pipeline;
  }
};

}  // namespace detail

template <class Signature>
class Pipeline;

/// `Pipeline{"name", inputs(...), outputs(...)}`
template <class... A>
class Pipeline<void(A...)> : public AnyPipeline {
 public:
  template <class... In, class... Out>
    requires std::same_as<void(In..., Out...), void(A...)>
  Pipeline(std::string_view name, const detail::TypedList<AnyInput, std::tuple<In...>>& inputs,
           const detail::TypedList<AnyOutput, std::tuple<Out...>>& outputs,
           ir::Location where = ir::Location::current())
      : AnyPipeline(name, inputs, outputs, where) {}

  Pipeline& require(const Expr<bool>& condition, std::string message, ir::Location where = ir::Location::current()) {
    AnyPipeline::require(condition, std::move(message), where);
    return *this;
  }
};

template <class... In, class... Out>
Pipeline(std::string_view, detail::TypedList<AnyInput, std::tuple<In...>>,
         detail::TypedList<AnyOutput, std::tuple<Out...>>) -> Pipeline<void(In..., Out...)>;

}  // namespace weft
