// What Funcs and Inputs share: indexing, shapes, layouts and wrappers. Also Input, and Buffers as constants.
#pragma once

#include <weft/buffer.hpp>
#include <weft/lang/stage.hpp>

namespace weft {
namespace detail {

template <class T, size_t>
using Repeated = T;

/// The IR's types for T, or for each element of a tuple.
template <class T>
inline constexpr std::array element_types{type_of<T>};
template <class... T>
inline constexpr std::array element_types<std::tuple<T...>>{type_of<T>...};

template <class T>
inline constexpr bool is_storable = Scalar<T> && !std::is_const_v<T>;
template <class... T>
inline constexpr bool is_storable<std::tuple<T...>> = sizeof...(T) > 0 && (Scalar<T> && ...);

template <size_t N, class... I>
inline constexpr bool are_indices = sizeof...(I) == N && (Fits<I, int32_t> && ...);
template <size_t N, class I>
inline constexpr bool are_indices<N, std::array<I, N>> = Fits<I, int32_t>;

/// One Func, several in braces, or a vector of them.
struct Readers {
  template <std::convertible_to<Reader> F, std::convertible_to<Reader>... More>
  Readers(const F& func, const More&... more) : list{func, more...} {}
  template <std::convertible_to<Reader> F>
  Readers(const std::vector<F>& funcs) : list(funcs.begin(), funcs.end()) {}
  std::vector<Reader> list;
};

/// An Input, or a Func with no definition yet.
WEFT_API std::shared_ptr<ir::Image> declare_image(ir::Image::Kind kind, std::string_view name,
                                                  std::span<const Type> types, int rank, const Location& where);
/// One Image for all uses of a Buffer, so that a backend copies it once.
WEFT_API ir::ImagePtr constant_image(const weft_buffer& view, const std::shared_ptr<const void>& owner,
                                     const Location& where);
/// A read of element 0. If `where` is not known, the indices give it.
WEFT_API NodePtr load(const ir::ImagePtr& image, Terms indices, const Location& where);
WEFT_API NodePtr shape_of(const ir::ImagePtr& image, Op field, int d, const Location& where);
WEFT_API Var dimension_of(const ir::Image& image, size_t d, const Location& where);
WEFT_API void declare_any_stride(ir::Image& image, int d, const Location& where);
WEFT_API void declare_interleaved(ir::Image& image, int channels, const Location& where);

namespace opaque {

template <class Self, class Element, class T, class Dimensions>
class ImageHandle;

/// Indexing gives an `Element`.
template <class Self, class Element, class T, size_t... D>
class ImageHandle<Self, Element, T, std::index_sequence<D...>> {
  static constexpr size_t N = sizeof...(D);

 public:
  using value_type = T;
  static constexpr int rank = N;

  // A handle is never empty, so a move copies.
  ImageHandle(const ImageHandle&) = default;
  ImageHandle& operator=(const ImageHandle&) = default;
  ~ImageHandle() = default;

  Element operator()(const Repeated<Index, D>&... indices, Location where = Location::current()) const {
    return Element(FromNode{}, load(image_, std::array<Term, N>{indices.value...}, where));
  }
  template <Fits<int32_t> I>
  Element operator()([[maybe_unused]] const std::array<I, N>& indices, Location where = Location::current()) const {
    return Element(FromNode{}, load(image_, std::array<Term, N>{term(indices[D])...}, where));
  }
  template <class... I>
    requires(!are_indices<N, I...>)
  void operator()(const I&...) const = delete;  // needs one index per dimension, each an integer that int32_t holds

  const std::string& name() const noexcept { return image_->name; }

  /// The Vars that name the dimensions in a schedule.
  std::array<Var, N> args([[maybe_unused]] Location where = Location::current()) const {
    return {dimension_of(*image_, D, where)...};
  }

  // The shape of the Buffer that a call gives. A Func has one only as an output.
  Expr<int32_t> min(int d, Location where = Location::current()) const {
    return wrap<int32_t>(shape_of(image_, Op::buffer_min, d, where));
  }
  Expr<int32_t> extent(int d, Location where = Location::current()) const {
    return wrap<int32_t>(shape_of(image_, Op::buffer_extent, d, where));
  }
  Expr<int64_t> stride(int d, Location where = Location::current()) const {
    return wrap<int64_t>(shape_of(image_, Op::buffer_stride, d, where));
  }
  Expr<int32_t> width(Location where = Location::current()) const
    requires(N > 0)
  {
    return extent(0, where);
  }
  Expr<int32_t> height(Location where = Location::current()) const
    requires(N > 1)
  {
    return extent(1, where);
  }
  Expr<int32_t> channels(Location where = Location::current()) const
    requires(N > 2)
  {
    return extent(2, where);
  }

  /// Declares that a Buffer with any stride in dimension `d` runs directly.
  const Self& any_stride(int d, Location where = Location::current()) const {
    declare_any_stride(*image_, d, where);
    return self();
  }

  /// Declares that the last dimension has stride 1 and extent `count`, and dimension 0 has stride `count`.
  const Self& interleaved(int count, Location where = Location::current()) const
    requires(N >= 2)
  {
    declare_interleaved(*image_, count, where);
    return self();
  }

  /// A copy with a schedule of its own, through which `readers` read this one.
  Func<T, rank> in(const Readers& readers, Location where = Location::current()) const {
    return {FromNode{}, Recorder({image_}, "in", where).wrap(readers.list, false)};
  }
  /// The same, for every reader that has no wrapper of its own.
  Func<T, rank> in(Location where = Location::current()) const {
    return {FromNode{}, Recorder({image_}, "in", where).wrap_for_all()};
  }

  /// Reports each element that is read to the Context's tracer, or prints it if there is none.
  const Self& trace_loads(Location where = Location::current()) const {
    Recorder({image_}, "trace_loads", where).trace_loads();
    return self();
  }

  /// The recorded form, for backends.
  const std::shared_ptr<ir::Image>& image() const noexcept { return image_; }

 private:
  friend Self;
  explicit ImageHandle(std::shared_ptr<ir::Image> image) : image_(std::move(image)) {}

  const Self& self() const { return static_cast<const Self&>(*this); }

  std::shared_ptr<ir::Image> image_;
};

}  // namespace opaque
using opaque::ImageHandle;

template <class T, int N>
struct StagedBuffer<Buffer<T, N>> {
  using Value = std::remove_const_t<T>;

  static ir::ImagePtr image(const Buffer<T, N>& buffer, const Location& where) {
    static_cast<void>(buffer.data(where));  // refuses a default Buffer, and one on a device
    return constant_image(buffer.native(), BufferAccess::owner(buffer), where);
  }

  template <Fits<int32_t>... I>
    requires(sizeof...(I) == N)
  static Expr<Value> at(const Buffer<T, N>& buffer, const I&... indices) {
    return wrap<Value>(load(image(buffer, {}), {{term(indices)...}}, {}));
  }
  template <Fits<int32_t> I>
  static Expr<Value> at(const Buffer<T, N>& buffer, const std::array<I, size_t{N}>& indices) {
    return std::apply([&](const auto&... each) { return at(buffer, each...); }, indices);
  }
};

template <int N>
using Dimensions = std::make_index_sequence<(N > 0 ? N : 0)>;

}  // namespace detail

/// An array argument of a pipeline. It holds no data: each call gives a Buffer.
template <class T, int N>
class Input : public detail::ImageHandle<Input<T, N>, Expr<T>, T, detail::Dimensions<N>>,
              public detail::from_halide::InputSpellings {
  static_assert(N >= 0 && N <= WEFT_MAX_RANK, "weft: an Input has from 0 to WEFT_MAX_RANK dimensions");
  static_assert(!std::is_const_v<T>, "weft: write Input<T, N> without const");
  using Handle = detail::ImageHandle<Input, Expr<T>, T, detail::Dimensions<N>>;

 public:
  Input(ir::Location where = ir::Location::current()) : Input("input", where) {}
  explicit Input(std::string_view name, ir::Location where = ir::Location::current())
      : Handle(detail::declare_image(ir::Image::Kind::input, name, detail::element_types<T>, N, where)) {}
  Input(detail::FromNode, std::shared_ptr<ir::Image> image) : Handle(std::move(image)) {}
};

}  // namespace weft
