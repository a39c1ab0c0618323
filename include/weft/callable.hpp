// Compiled pipelines. This header needs none of the language.
#pragma once

#include <weft/backend.hpp>
#include <weft/context.hpp>
#include <weft/detail/signature.hpp>

namespace weft {

/// The box of an input that a call would read.
struct Region {
  std::string name;
  /// With the strides of a dense array.
  std::vector<Dim> dims;

  int32_t min(int d) const { return dim(d).min; }
  int32_t extent(int d) const { return dim(d).extent; }

 private:
  const Dim& dim(int d) const {
    if (d >= 0 && d < std::ssize(dims)) return dims[d];
    throw Error(Errc::bad_argument, "the region of " + name + " has no dimension " + std::to_string(d));
  }
};

template <class Signature>
class Callable;

namespace detail {

/// What the copies of a Callable share.
struct Compiled {
  std::string name;
  std::vector<Parameter> parameters;
  std::shared_ptr<const Executable> executable;
};

[[gnu::cold]] inline Status default_callable() {
  return {Errc::bad_argument, "this is a default Callable: assign it the result of jit first"};
}

[[gnu::cold]] inline Status default_buffer(const Compiled& compiled, size_t argument) {
  return {Errc::bad_argument, compiled.name + ": the argument " + compiled.parameters[argument].name +
                                  " is a default Buffer: allocate or borrow data first"};
}

[[gnu::cold, noreturn]] inline void throw_failure(const Status& status) {
  throw Error(status.code(), status.message());
}

inline void check(const Status& status) {
  if (!status) throw_failure(status);
}

template <class B>
class Passed;

/// A Buffer argument. It is only a view, so that a call counts no references.
template <class T, int N>
class Passed<Buffer<T, N>> {
 public:
  template <class U>
    requires std::same_as<U, T> || std::same_as<const U, T>
  Passed(const Buffer<U, N>& buffer) : view_(buffer.native()), defined_(buffer) {}
  /// Null for a default Buffer.
  void* pointer() const { return defined_ ? view() : nullptr; }
  /// A default Buffer is an empty one here.
  void* view() const { return const_cast<weft_buffer*>(&view_); }

 private:
  weft_buffer view_;
  bool defined_;
};

template <class A>
using Argument = std::conditional_t<Scalar<A>, A, Passed<A>>;

template <class A>
void* pointer_to(const A& argument, bool is_query) {
  if constexpr (Scalar<A>) {
    return const_cast<void*>(static_cast<const void*>(&argument));
  } else {
    return is_query ? argument.view() : argument.pointer();
  }
}

template <size_t Count>
Status run(const Compiled* compiled, weft_context* context, std::span<void* const, Count> arguments) {
  if (compiled == nullptr) return default_callable();
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i] == nullptr) return default_buffer(*compiled, i);
  }
  return compiled->executable->run(context, arguments.data());
}

inline std::vector<Region> required(const Compiled* compiled, void* const* arguments) {
  if (compiled == nullptr) throw_failure(default_callable());
  std::vector<Region> regions;
  std::vector<weft_dim*> boxes;
  Dim no_dimensions{};
  for (const Parameter& parameter : compiled->parameters) {
    if (parameter.role == Role::input) regions.push_back({parameter.name, std::vector<Dim>(parameter.rank)});
    boxes.push_back(parameter.role != Role::input ? nullptr
                    : parameter.rank == 0         ? &no_dimensions
                                                  : regions.back().dims.data());
  }
  check(compiled->executable->required(arguments, boxes.data()));
  for (Region& region : regions) make_dense(region.dims);
  return regions;
}

/// At a call, a Buffer that can be written may stand for an input.
inline Status check_types(const Compiled* compiled, std::span<const ArgumentType> given, bool is_call) {
  if (compiled == nullptr) return default_callable();
  const std::vector<Parameter>& parameters = compiled->parameters;
  if (given.size() != parameters.size()) {
    return {Errc::bad_argument, compiled->name + " takes " + std::to_string(parameters.size()) + " arguments " +
                                    describe(parameters) + ", not " + std::to_string(given.size())};
  }
  for (size_t i = 0; i < given.size(); ++i) {
    const ArgumentType wanted = parameters[i].argument_type();
    const bool lends =
        is_call && wanted.role == Role::input && given[i] == ArgumentType{Role::output, wanted.type, wanted.rank};
    if (given[i] == wanted || lends) continue;
    return {Errc::bad_argument, compiled->name + ": the argument " + parameters[i].name + " is " + describe(wanted) +
                                    ", not " + describe(given[i])};
  }
  return {};
}

}  // namespace detail

/// A scalar or a Buffer, for a list of arguments that is made at run time. It shares the Buffer.
class AnyArgument {
 public:
  template <detail::Scalar T>
  AnyArgument(T value) : type_(detail::argument_type_of<T>), bits_(detail::bits_of_value(value)) {}

  template <class T, int N>
  AnyArgument(const Buffer<T, N>& buffer) : type_(detail::argument_type_of<Buffer<T, N>>), defined_(buffer) {
    const auto copy = std::make_shared<Buffer<T, N>>(buffer);
    view_ = copy->native();
    buffer_ = copy;
  }

  // For backends.
  const detail::ArgumentType& type() const noexcept { return type_; }
  void* pointer() const noexcept { return defined_ ? view() : nullptr; }
  void* view() const noexcept { return const_cast<void*>(buffer_ ? static_cast<const void*>(&view_) : &bits_); }

 private:
  detail::ArgumentType type_;
  bool defined_ = true;
  uint64_t bits_ = 0;
  weft_buffer view_{};
  std::shared_ptr<const void> buffer_;
};

namespace detail {

inline std::vector<ArgumentType> types_of(std::span<const AnyArgument> arguments) {
  std::vector<ArgumentType> types;
  for (const AnyArgument& argument : arguments) types.push_back(argument.type());
  return types;
}

inline std::vector<void*> pointers_to(std::span<const AnyArgument> arguments, bool is_query) {
  std::vector<void*> pointers;
  for (const AnyArgument& argument : arguments) pointers.push_back(pointer_to(argument, is_query));
  return pointers;
}

}  // namespace detail

/// A compiled pipeline that checks the types of its arguments at each call. A scalar must have exactly its Param's
/// type.
class AnyCallable {
  using List = const std::vector<AnyArgument>&;

 public:
  /// Tests false.
  AnyCallable() = default;
  explicit AnyCallable(std::shared_ptr<const detail::Compiled> compiled) : compiled_(std::move(compiled)) {}
  template <class Signature>
  AnyCallable(const Callable<Signature>& typed) : compiled_(typed.compiled_) {}

  explicit operator bool() const noexcept { return compiled_ != nullptr; }

  /// Checks the signature once. Throws bad_argument if it is not the pipeline's.
  template <class Signature>
  Callable<Signature> as() const {
    detail::check(detail::check_types(compiled_.get(), detail::Signature<Signature>::types, false));
    return Callable<Signature>(compiled_);
  }

  Status try_call(List arguments) const { return run(nullptr, arguments); }
  Status try_call(Context& context, List arguments) const { return run(context.native(), arguments); }
  template <std::convertible_to<AnyArgument>... A>
  Status try_call(const A&... arguments) const {
    return run(nullptr, {arguments...});
  }
  template <std::convertible_to<AnyArgument>... A>
  Status try_call(Context& context, const A&... arguments) const {
    return run(context.native(), {arguments...});
  }

  void operator()(List arguments) const { detail::check(try_call(arguments)); }
  void operator()(Context& context, List arguments) const { detail::check(try_call(context, arguments)); }
  template <std::convertible_to<AnyArgument>... A>
  void operator()(const A&... arguments) const {
    detail::check(try_call(arguments...));
  }
  template <std::convertible_to<AnyArgument>... A>
  void operator()(Context& context, const A&... arguments) const {
    detail::check(try_call(context, arguments...));
  }

  std::vector<Region> required(List arguments) const {
    detail::check(check_types(arguments));
    return detail::required(compiled_.get(), detail::pointers_to(arguments, true).data());
  }
  template <std::convertible_to<AnyArgument>... A>
  std::vector<Region> required(const A&... arguments) const {
    return required(std::vector<AnyArgument>{arguments...});
  }

 private:
  Status check_types(List arguments) const {
    return detail::check_types(compiled_.get(), detail::types_of(arguments), true);
  }

  Status run(weft_context* context, List arguments) const {
    if (Status status = check_types(arguments); !status) return status;
    return detail::run(compiled_.get(), context, std::span<void* const>(detail::pointers_to(arguments, false)));
  }

  std::shared_ptr<const detail::Compiled> compiled_;
};

/// A compiled pipeline. It is immutable, cheap to copy, and safe to call from many threads.
template <class... A>
class Callable<void(A...)> {
  template <class... Given>
  static constexpr bool accepts = std::is_invocable_v<void(detail::Argument<A>...), Given...> ||
                                  std::is_invocable_v<void(Context&, detail::Argument<A>...), Given...>;

 public:
  /// Tests false.
  Callable() = default;
  /// For backends: the signature is not checked.
  explicit Callable(std::shared_ptr<const detail::Compiled> compiled) : compiled_(std::move(compiled)) {}

  explicit operator bool() const noexcept { return compiled_ != nullptr; }

  void operator()(const detail::Argument<A>&... arguments) const { detail::check(run(nullptr, arguments...)); }
  void operator()(Context& context, const detail::Argument<A>&... arguments) const {
    detail::check(run(context.native(), arguments...));
  }
  template <class... Given>
    requires(!accepts<Given...>)
  void operator()(Given&&...) const = delete;  // needs the pipeline's inputs and then its outputs, each of its own type

  /// The same, but a failure is returned.
  Status try_call(const detail::Argument<A>&... arguments) const { return run(nullptr, arguments...); }
  Status try_call(Context& context, const detail::Argument<A>&... arguments) const {
    return run(context.native(), arguments...);
  }

  /// What a call would read of each Input, in order. Nothing runs, so an input may be a default Buffer.
  std::vector<Region> required(const detail::Argument<A>&... arguments) const {
    const std::array<void*, sizeof...(A)> pointers{detail::pointer_to(arguments, true)...};
    return detail::required(compiled_.get(), pointers.data());
  }

 private:
  friend class AnyCallable;

  Status run(weft_context* context, const detail::Argument<A>&... arguments) const {
    const std::array<void*, sizeof...(A)> pointers{detail::pointer_to(arguments, false)...};
    return detail::run(compiled_.get(), context, std::span(pointers));
  }

  std::shared_ptr<const detail::Compiled> compiled_;
};

namespace detail {

inline AnyCallable make_callable(std::string name, std::vector<Parameter> parameters,
                                 std::shared_ptr<const Executable> executable) {
  return AnyCallable(
      std::make_shared<Compiled>(Compiled{std::move(name), std::move(parameters), std::move(executable)}));
}

/// The elements of a tuple output are named `f_0`, `f_1` and so on.
inline std::vector<Parameter> parameters_of(const ir::Pipeline& pipeline) {
  std::vector<Parameter> parameters;
  for (const ir::PipelineInput& input : pipeline.inputs) {
    parameters.push_back(input.scalar
                             ? Parameter{input.scalar->name, Role::scalar, input.scalar->type, 0}
                             : Parameter{input.image->name, Role::input, input.image->types[0], input.image->rank});
  }
  for (const ir::ImagePtr& output : pipeline.outputs) {
    for (size_t i = 0; i < output->types.size(); ++i) {
      const std::string suffix = output->types.size() == 1 ? "" : "_" + std::to_string(i);
      parameters.push_back({output->name + suffix, Role::output, output->types[i], output->rank});
    }
  }
  return parameters;
}

/// Throws what a call would, for arguments of the wrong types and for a default Buffer.
inline void check_arguments(const ir::Pipeline& pipeline, std::span<const AnyArgument> arguments) {
  const Compiled signature{pipeline.name, parameters_of(pipeline), nullptr};
  check(check_types(&signature, types_of(arguments), true));
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].pointer() == nullptr) throw_failure(default_buffer(signature, i));
  }
}

}  // namespace detail
}  // namespace weft
