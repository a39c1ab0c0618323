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

template <class I, size_t N>
std::array<NodePtr, N> index_nodes(const std::array<I, N>& indices, const Location& where) {
  std::array<NodePtr, N> nodes;
  for (size_t d = 0; d != N; ++d) nodes[d] = node_as<int32_t>(indices[d], where);
  return nodes;
}

/// A Func of any type, as a reader in `in` and `clone_in`.
struct Reader {
  template <class T, int N>
  Reader(const Func<T, N>& func) : name(name_of(*func.image())) {}
  ir::FuncName name;
};

inline void declare_interleaved(ir::Image& image, int channels, const Location& where) {
  if (channels < 1) ir::fail(Errc::bad_definition, where, "interleaved on " + image.name + ": there must be a channel");
  image.layout.interleaved = channels;
}

template <class Self, class Element, class T, class Dimensions>
class ImageHandle;

/// Indexing gives an `Element`, which `Self::at` makes.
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
    return self().at({indices.node...}, where);
  }
  template <Fits<int32_t> I>
  Element operator()(const std::array<I, N>& indices, Location where = Location::current()) const {
    return self().at(index_nodes(indices, where), where);
  }
  template <class... I>
    requires(!are_indices<N, I...>)
  void operator()(const I&...) const = delete;  // needs one index per dimension, each an integer that int32_t holds

  const std::string& name() const noexcept { return image_->name; }

  /// The Vars that name the dimensions in a schedule.
  std::array<Var, N> args(Location where = Location::current()) const {
    if (!ir::is_defined(*image_))
      ir::fail(Errc::bad_definition, where, name() + " has no definition yet, and so no Vars");
    return {Var(FromNode{}, ir::read(image_->variables[D]))...};
  }

  // The shape of the Buffer that a call gives. A Func has one only as an output.
  Expr<int32_t> min(int d, Location where = Location::current()) const {
    return wrap<int32_t>(ir::buffer_field(Op::buffer_min, image_, d, where));
  }
  Expr<int32_t> extent(int d, Location where = Location::current()) const {
    return wrap<int32_t>(ir::buffer_field(Op::buffer_extent, image_, d, where));
  }
  Expr<int64_t> stride(int d, Location where = Location::current()) const {
    return wrap<int64_t>(ir::buffer_field(Op::buffer_stride, image_, d, where));
  }

  /// Declares that a Buffer with any stride in dimension `d` runs directly.
  const Self& any_stride(int d, Location where = Location::current()) const {
    ir::check_dimension(*image_, d, where);
    image_->layout.any_stride |= 1U << d;
    return self();
  }

  /// Declares that the last dimension has stride 1 and extent `channels`, and dimension 0 has stride `channels`.
  const Self& interleaved(int channels, Location where = Location::current()) const
    requires(N >= 2)
  {
    declare_interleaved(*image_, channels, where);
    return self();
  }

  /// A copy with a schedule of its own, through which `readers` read this one.
  Func<T, rank> in(const std::vector<Reader>& readers, Location where = Location::current()) const {
    return wrapper("in", readers, false, where);
  }
  Func<T, rank> in(const Reader& reader, Location where = Location::current()) const {
    return in(std::vector{reader}, where);
  }
  Func<T, rank> in(std::initializer_list<Reader> readers, Location where = Location::current()) const {
    return in(std::vector(readers), where);
  }
  /// The same, for every reader that has no wrapper of its own.
  Func<T, rank> in(Location where = Location::current()) const {
    return {FromNode{}, Recorder({image_}, "in", where).wrap({}, false)};
  }

  /// The recorded form, for backends.
  const std::shared_ptr<ir::Image>& image() const noexcept { return image_; }

 protected:
  Func<T, rank> wrapper(const char* directive, std::span<const Reader> readers, bool clone,
                        const Location& where) const {
    const Recorder recorder({image_}, directive, where);
    if (readers.empty()) recorder.refuse("the list of readers is empty");
    std::vector<ir::FuncName> names;
    for (const Reader& reader : readers) names.push_back(reader.name);
    return {FromNode{}, recorder.wrap(std::move(names), clone)};
  }

 private:
  friend Self;
  explicit ImageHandle(std::shared_ptr<ir::Image> image) : image_(std::move(image)) {}

  const Self& self() const { return static_cast<const Self&>(*this); }

  std::shared_ptr<ir::Image> image_;
};

inline bool is_same_view(const ir::Image& image, const weft_buffer& view, const std::shared_ptr<const void>& owner) {
  const ir::ConstantData& known = image.constant;
  bool same = known.data == view.data && known.owner == owner && image.types[0] == element_type(view) &&
              image.rank == view.rank;
  for (int d = 0; same && d < view.rank; ++d) same = std::memcmp(&known.dims[d], &view.dims[d], sizeof(Dim)) == 0;
  return same;
}

/// One Image for all uses of a Buffer, so that a backend copies it once.
inline ir::ImagePtr constant_image(const weft_buffer& view, const std::shared_ptr<const void>& owner,
                                   const Location& where) {
  thread_local std::vector<std::weak_ptr<const ir::Image>> live;
  std::erase_if(live, [](const auto& entry) { return entry.expired(); });
  for (const auto& entry : live) {
    ir::ImagePtr image = entry.lock();
    if (image && is_same_view(*image, view, owner)) return image;
  }
  const Dims dims = dims_of(view);
  const auto image = ir::make_image(ir::Image::Kind::constant, "table", {{element_type(view)}}, dims.size(), where);
  image->constant = {view.data, {dims.begin(), dims.end()}, owner};
  live.emplace_back(image);
  return image;
}

template <class T, int N>
ir::ImagePtr image_of(const Buffer<T, N>& buffer, const Location& where) {
  static_cast<void>(buffer.data(where));  // refuses a default Buffer, and one on a device
  return constant_image(buffer.native(), BufferAccess::owner(buffer), where);
}

template <NamedImage I>
ir::ImagePtr image_of(const I& handle, const Location& /*where*/) {
  return handle.image();
}

template <class T, int N>
struct StagedBuffer<Buffer<T, N>> {
  using Value = std::remove_const_t<T>;

  template <Fits<int32_t>... I>
  static Expr<Value> at(const Buffer<T, N>& buffer, const I&... indices) {
    return load(buffer, coerce_all({term(indices)...}, Type::i32));
  }
  template <Fits<int32_t> I>
  static Expr<Value> at(const Buffer<T, N>& buffer, const std::array<I, size_t{N}>& indices) {
    return load(buffer, index_nodes(indices, {}));
  }

 private:
  static Expr<Value> load(const Buffer<T, N>& buffer, std::span<const NodePtr> indices) {
    const Location where = ir::place_of(indices);
    return wrap<Value>(ir::load(image_of(buffer, where), indices, 0, where));
  }
};

template <int N>
using Dimensions = std::make_index_sequence<(N > 0 ? N : 0)>;

}  // namespace detail

/// An array argument of a pipeline. It holds no data: each call gives a Buffer.
template <class T, int N>
class Input : public detail::ImageHandle<Input<T, N>, Expr<T>, T, detail::Dimensions<N>> {
  static_assert(N >= 0 && N <= WEFT_MAX_RANK, "weft: an Input has from 0 to WEFT_MAX_RANK dimensions");
  static_assert(!std::is_const_v<T>, "weft: write Input<T, N> without const");
  using Handle = detail::ImageHandle<Input, Expr<T>, T, detail::Dimensions<N>>;
  friend Handle;

 public:
  Input(ir::Location where = ir::Location::current()) : Input("input", where) {}
  explicit Input(std::string name, ir::Location where = ir::Location::current())
      : Handle(ir::make_image(ir::Image::Kind::input, std::move(name), detail::element_types<T>, N, where)) {
    this->image()->variables = ir::fresh_dimensions(N, where);
  }

 private:
  Expr<T> at(const std::array<ir::NodePtr, N>& indices, const ir::Location& where) const {
    return detail::wrap<T>(ir::load(this->image(), indices, 0, where));
  }
};

}  // namespace weft
