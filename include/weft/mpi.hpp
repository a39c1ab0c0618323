// Arrays that are spread over the ranks of an MPI communicator, and pipelines that run on them. See docs/mpi.md.
// Link MPI and a compiled backend's package. Unless a comment says otherwise, each function is collective.
#pragma once

#include <weft/detail/standard.hpp>
// The check above comes first.
#include <weft/detail/mpi_group.hpp>
#include <weft/interface.hpp>

namespace weft::detail::ranks {
class Given;
}

namespace weft::mpi {

/// A shared handle to an array of which each rank holds one box.
template <class T, int N>
class Array {
  static_assert(N > 0 && !std::is_const_v<T>, "weft: an Array has dimensions, and elements that are not const");
  using Group = detail::ranks::MpiGroup;

 public:
  /// Tests false.
  Array() = default;

  /// Allocates zeroed blocks, which are chosen so that their faces are small. Arrays of one shape get the same.
  Array(MPI_Comm comm, const detail::ListOf<int64_t, N>& extents)
      : distribution_(detail::ranks::distribute(Group::of(comm), detail::type_of<T>, extents.items)) {
    detail::ranks::collectively(*distribution_->group, [&] { local_ = buffer_over(distribution_->own()); });
  }

  /// Each rank gives its block, in the whole array's coordinates. Together they must fill a box, with no overlap.
  static Array wrap(MPI_Comm comm, const Buffer<T, N>& block) {
    const weft_buffer own = block.native();
    Array array;
    array.distribution_ = detail::ranks::join_blocks(Group::of(comm), block ? &own : nullptr);
    array.local_ = block;
    return array;
  }

  /// A new Array with the shape and the elements of a .npy file.
  static Array load(MPI_Comm comm, const std::string& path) {
    const std::vector<int64_t> found = detail::ranks::extents_in_file(*Group::of(comm), path, N);
    std::array<int64_t, N> extents{};
    std::ranges::copy(found, extents.begin());
    const Array array(comm, extents);
    array.read(path);
    return array;
  }

  // These are not collective.
  explicit operator bool() const noexcept { return distribution_ != nullptr; }
  /// This rank's block, in the whole array's coordinates. It may be empty.
  Buffer<T, N> local() const { return local_; }
  int32_t min(int d) const { return span(d).min; }
  int32_t extent(int d) const { return span(d).extent; }
  int32_t width() const { return extent(0); }
  int32_t height() const { return extent(1); }
  int32_t channels() const { return extent(2); }

  /// Sets each element from the root's Buffer, which covers the Array. Other ranks may give a default one.
  void scatter(const Buffer<const T, N>& whole, int root = 0) const {
    const weft_buffer source = whole.native();
    detail::ranks::move_whole(distribution(), own(), root, whole ? &source : nullptr, false);
  }

  /// All the elements, on the root. Other ranks get a default Buffer.
  Buffer<T, N> gather(int root = 0) const {
    Buffer<T, N> whole;
    detail::ranks::collectively(*distribution().group, [&] {
      if (distribution_->group->rank == root) whole = buffer_over(distribution_->whole);
    });
    const weft_buffer destination = whole.native();
    detail::ranks::move_whole(*distribution_, own(), root, &destination, true);
    return whole;
  }

  /// A path that ends in .npy is NumPy's format. Any other file holds just the elements, dimension 0 innermost.
  void read(const std::string& path) const { detail::ranks::read_array(distribution(), own(), path); }
  /// An earlier file is replaced only once the new one is complete.
  void write(const std::string& path) const { detail::ranks::write_array(distribution(), own(), path); }

 private:
  friend class detail::ranks::Given;

  static Buffer<T, N> buffer_over(const detail::ranks::Box& box) {
    std::array<int32_t, N> sides{};
    for (int d = 0; d < N; ++d) sides[d] = box[d].extent;
    Buffer<T, N> buffer(sides);
    for (int d = 0; d < N; ++d) buffer = buffer.translated(d, box[d].min);
    return buffer;
  }

  const detail::ranks::Distribution& distribution() const {
    if (!distribution_) throw Error(Errc::bad_argument, "this is a default Array: give it a communicator and a shape");
    return *distribution_;
  }
  detail::ranks::Span span(int d) const {
    if (d >= 0 && d < N) return distribution().whole[static_cast<size_t>(d)];
    throw Error(Errc::bad_argument, detail::printed("an Array of rank %d has no dimension %d", N, d));
  }
  detail::ranks::View own() const { return detail::ranks::view_of(local_.native()); }

  detail::ranks::DistributionPtr distribution_;
  Buffer<T, N> local_;
};

}  // namespace weft::mpi

namespace weft::detail::ranks {

/// A scalar, a Buffer or an Array.
class Given {
 public:
  template <std::convertible_to<AnyArgument> A>
  Given(const A& plain) : local_(plain) {}
  template <class T, int N>
  Given(const mpi::Array<T, N>& array) : local_(array.local_), array_(array.distribution_) {}

  Argument argument() const { return {local_.type(), local_.pointer(), array_.get()}; }

 private:
  AnyArgument local_;
  DistributionPtr array_;
};

/// What may stand for a Buffer of a signature.
template <class B>
struct GivenBuffer : Given {
  template <class T>
    requires std::convertible_to<Buffer<T, B::rank>, B>
  GivenBuffer(const Buffer<T, B::rank>& buffer) : Given(buffer) {}
  GivenBuffer(const mpi::Array<typename B::value_type, B::rank>& array) : Given(array) {}
};
template <class A>
using GivenFor = std::conditional_t<Scalar<A>, A, GivenBuffer<A>>;

/// The arguments of a call, and the ranks that make it: those of its Arrays, or else all.
struct CallOfGroup {
  explicit CallOfGroup(std::span<const Given> given) {
    require_mpi();
    for (const Given& each : given) {
      const Distribution* const array = arguments.emplace_back(each.argument()).array;
      if (array == nullptr) continue;
      const auto own = std::static_pointer_cast<const MpiGroup>(array->group);
      if (!group) group = own;
      if (!group->has_same_ranks(*own)) refusal = "its Arrays are on communicators with different ranks";
    }
    if (!group) group = MpiGroup::of(MPI_COMM_WORLD);
  }

  std::vector<Argument> arguments;
  std::shared_ptr<const MpiGroup> group;
  const char* refusal = nullptr;
};

template <IsBackend Backend>
std::shared_ptr<Program> prepare_for(const ir::Pipeline& pipeline, const Options& options) {
  Compiler compiler{[](const ir::Pipeline& each, const Options& how) -> std::shared_ptr<const Executable> {
    return Backend::compile(each, how);
  }};
  if constexpr (requires { &Backend::schedule; })
    compiler.schedule = [](const ir::Pipeline& each, const Options& how) { return Backend::schedule(each, how, {}); };
  return prepare(pipeline, options, compiler);
}

inline void call(Program* program, weft_context* context, std::initializer_list<Given> given) {
  const CallOfGroup call(given);
  run(program, *call.group, context, call.arguments, call.refusal);
}

}  // namespace weft::detail::ranks

namespace weft::mpi {

/// A compiled pipeline that checks the types of its arguments at each call.
class AnyCallable {
 public:
  AnyCallable() = default;
  explicit AnyCallable(std::shared_ptr<detail::ranks::Program> program) : program_(std::move(program)) {}
  explicit operator bool() const noexcept { return program_ != nullptr; }

  template <std::convertible_to<detail::ranks::Given>... A>
  void operator()(const A&... arguments) const {
    detail::ranks::call(program_.get(), nullptr, {arguments...});
  }
  template <std::convertible_to<detail::ranks::Given>... A>
  void operator()(Context& context, const A&... arguments) const {
    detail::ranks::call(program_.get(), context.native(), {arguments...});
  }

 private:
  std::shared_ptr<detail::ranks::Program> program_;
};

template <class Signature>
class Callable;

/// A compiled pipeline that takes an Array or a Buffer wherever the ordinary one takes a Buffer.
template <class... A>
class Callable<void(A...)> {
 public:
  Callable() = default;
  explicit Callable(std::shared_ptr<detail::ranks::Program> program) : program_(std::move(program)) {}
  explicit operator bool() const noexcept { return program_ != nullptr; }

  void operator()(const detail::ranks::GivenFor<A>&... arguments) const {
    detail::ranks::call(program_.get(), nullptr, {arguments...});
  }
  void operator()(Context& context, const detail::ranks::GivenFor<A>&... arguments) const {
    detail::ranks::call(program_.get(), context.native(), {arguments...});
  }

 private:
  std::shared_ptr<detail::ranks::Program> program_;
};

/// It is not collective. What it cannot compile is thrown by the first call, so that every rank hears of it.
template <IsBackend Backend>
AnyCallable jit(const AnyPipeline& pipeline, const Options& options = {}) {
  return AnyCallable(detail::ranks::prepare_for<Backend>(pipeline.ir(), options));
}

template <IsBackend Backend, class Signature>
Callable<Signature> jit(const Pipeline<Signature>& pipeline, const Options& options = {}) {
  return Callable<Signature>(detail::ranks::prepare_for<Backend>(pipeline.ir(), options));
}

/// The bytes that each rank would send in a call, and why any needs a whole Array. Nothing is computed.
template <class Backend = Cpu, std::convertible_to<detail::ranks::Given>... A>
Explanation explain(const AnyPipeline& pipeline, const Options& options, const A&... arguments) {
  const std::initializer_list<detail::ranks::Given> given{arguments...};
  const detail::ranks::CallOfGroup call(given);
  return detail::ranks::explain(*detail::ranks::prepare_for<Backend>(pipeline.ir(), options), *call.group,
                                call.arguments, call.refusal);
}

template <class Backend = Cpu, std::convertible_to<detail::ranks::Given>... A>
Explanation explain(const AnyPipeline& pipeline, const A&... arguments) {
  return mpi::explain<Backend>(pipeline, Options{}, arguments...);
}

}  // namespace weft::mpi
