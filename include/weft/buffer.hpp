// Arrays of run-time data. This header stands alone, and compiles with -fno-exceptions.
#pragma once

#include <weft/runtime.h>
#include <weft/detail/box.hpp>
#include <weft/detail/device_calls.hpp>
#include <weft/detail/scalar_type.hpp>
#include <weft/error.hpp>

#include <concepts>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <utility>

namespace weft {

struct Cpu;
struct Cuda;
struct Interp;
struct Vulkan;

/// {min, extent, stride}. The stride counts elements.
using Dim = weft_dim;

namespace detail {

/// Throws. Without exceptions it returns, and the caller gives a Buffer that tests false.
[[gnu::cold]] inline void refuse([[maybe_unused]] Errc code, [[maybe_unused]] const ir::Location& where,
                                 [[maybe_unused]] const std::string& message) {
#if __cpp_exceptions
  ir::fail(code, where, message);
#endif
}

[[gnu::cold, gnu::noinline]] inline bool refuse_access(bool on_device, const ir::Location& where) {
  refuse(Errc::bad_argument, where,
         on_device ? "the Buffer lives on a device: copy it with to<Cpu>()"
                   : "this is a default Buffer: allocate or borrow data first");
  return false;
}

/// An integer argument, and the place of the call.
struct LocatedInteger {
  template <std::integral I>
  LocatedInteger(I given, ir::Location where = ir::Location::current())
      : value(std::is_unsigned_v<I> && static_cast<int64_t>(given) < 0 ? INT64_MAX : static_cast<int64_t>(given)),
        where(where) {}
  int64_t value;
  ir::Location where;
};

/// Zeroed memory that is aligned to a cache line.
struct Allocation {
  static constexpr size_t alignment = 64;
  std::shared_ptr<void> owner;
  void* data = nullptr;
};

/// Sets the strides of `dims`, and allocates for them. The result has no data after a failure.
[[gnu::noinline]] inline Allocation allocate_dense(std::span<Dim> dims, size_t element_size,
                                                   const ir::Location& where) {
  const int64_t count = make_dense(dims);
  size_t bytes = 0;
  const bool fits = count >= 0 && !__builtin_mul_overflow(static_cast<size_t>(count), element_size, &bytes) &&
                    bytes < (size_t{1} << 47);
  size_t room = bytes + Allocation::alignment;
  void* memory = fits ? std::calloc(room, 1) : nullptr;
  if (memory == nullptr) {
    refuse(Errc::out_of_memory, where, printed("there is no memory for a Buffer over %s", describe(dims).c_str()));
    return {};
  }
  std::shared_ptr<void> owner(memory, [](void* block) { std::free(block); });
  return {std::move(owner), std::align(Allocation::alignment, bytes, memory, room)};
}

/// Sets the min and the extent, if they are valid.
[[gnu::noinline]] inline bool set_range(Dim& dim, int64_t min, int64_t extent, const ir::Location& where) {
  if (min < INT32_MIN || min > INT32_MAX || extent < 0 || extent > INT32_MAX || min + extent - 1 > INT32_MAX) {
    refuse(Errc::bad_argument, where,
           printed("a Buffer cannot have min %" PRId64 " and extent %" PRId64
                   ": an extent is at least 0, and coordinates have 32 bits",
                   min, extent));
    return false;
  }
  dim.min = static_cast<int32_t>(min);
  dim.extent = static_cast<int32_t>(extent);
  return true;
}

/// Sets each element of `to` to the one with its coordinates in `from`, which covers it and may overlap it.
inline bool copy_elements(const weft_buffer& from, const weft_buffer& to, const ir::Location& where) {
  const auto size = static_cast<size_t>(ir::size_of(element_type(to)));
  std::array<Dim, WEFT_MAX_RANK> dims{};
  for (int d = 0; d < to.rank; ++d) dims[d] = to.dims[d];
  const Allocation staging = allocate_dense({dims.data(), static_cast<size_t>(to.rank)}, size, where);
  if (staging.data == nullptr) return false;
  // Rows that are dense on both sides move whole.
  const bool by_row = to.rank > 0 && to.dims[0].stride == 1 && from.dims[0].stride == 1 && to.dims[0].extent > 0;
  const size_t run = by_row ? size * static_cast<size_t>(std::exchange(dims[0].extent, 1)) : size;
  const Dims starts{dims.data(), static_cast<size_t>(to.rank)};
  char* next = static_cast<char*>(staging.data);
  for_each_point(starts,
                 [&](const Point& p) { std::memcpy(std::exchange(next, next + run), address_of(from, p), run); });
  next = static_cast<char*>(staging.data);
  for_each_point(starts, [&](const Point& p) { std::memcpy(address_of(to, p), std::exchange(next, next + run), run); });
  return true;
}

template <class Backend>
concept HostBackend = std::same_as<Backend, Cpu> || std::same_as<Backend, Interp>;
template <class Backend>
concept DeviceBackend = std::same_as<Backend, Cuda> || std::same_as<Backend, Vulkan>;

template <DeviceBackend Backend>
const weft_device* device_of() {
  if constexpr (std::same_as<Backend, Cuda>) {
    return weft_cuda();
  } else {
    return weft_vulkan();
  }
}

/// Takes what one of the device's calls returned.
inline bool succeeded(int32_t status, const weft_device* device, const ir::Location& where) {
  if (status != WEFT_OK) refuse(static_cast<Errc>(status), where, calls_of(device).last_error());
  return status == WEFT_OK;
}

/// Closes the gaps between elements, and keeps the order that the dimensions have in memory.
inline void close_gaps(std::span<Dim> dims) {
  std::array<uint64_t, WEFT_MAX_RANK> steps{};
  for (size_t d = 0; d < dims.size(); ++d) {
    const auto stride = static_cast<uint64_t>(dims[d].stride);
    // A dimension that takes no steps stays behind the one before it.
    const bool takes_steps = stride != 0 && dims[d].extent > 1;
    steps[d] = takes_steps ? (dims[d].stride < 0 ? -stride : stride) : d == 0 ? 0 : steps[d - 1];
  }
  for (size_t d = 0; d < dims.size(); ++d) {
    uint64_t stride = 1;  // it wraps only if the allocation fails
    for (size_t inner = 0; inner < dims.size(); ++inner) {
      if (std::pair(steps[inner], inner) < std::pair(steps[d], d)) stride *= static_cast<uint64_t>(dims[inner].extent);
    }
    dims[d].stride = static_cast<int64_t>(stride);
  }
}

/// Points `view` at new memory on the device, and returns its owner, which is null after a failure.
[[gnu::noinline]] inline std::shared_ptr<void> allocate_on(const weft_device* device, weft_buffer& view,
                                                           const ir::Location& where) {
  if (!succeeded(calls_of(device).allocate(device, &view), device, where)) return {};
  return {view.data, [device, handle = view.device_handle](void* data) {
            weft_buffer memory{data, nullptr, WEFT_U8, 0, device, handle};
            calls_of(device).free(&memory);
          }};
}

/// Wraps the owner of memory that a device borrows, so that it is let go only when no queued work uses the memory.
[[gnu::noinline]] inline std::shared_ptr<const void> outlasting_work(const weft_device* device,
                                                                     std::shared_ptr<const void> owner) {
  if (owner.use_count() == 0) return owner;
  return {nullptr, [device, owner = std::move(owner)](const void* /*unused*/) mutable {
            weft_buffer borrowed{nullptr, nullptr, WEFT_U8, 0, device, 0};
            calls_of(device).free(&borrowed);
            owner.reset();
          }};
}

/// An address on a device, in any of the forms that CUDA gives one.
template <class T>
struct DevicePointer {
  using Untyped = std::conditional_t<std::is_const_v<T>, const void, void>;
  DevicePointer(T* given) : pointer(given) {}
  template <class Void>
    requires std::is_void_v<Void> && std::convertible_to<Void*, Untyped*>
  DevicePointer(Void* given) : pointer(static_cast<T*>(given)) {}
  template <std::unsigned_integral Address>
    requires(sizeof(Address) == sizeof(T*))
  DevicePointer(Address given) : pointer(std::bit_cast<T*>(given)) {}
  T* pointer;
};

/// Indexing with staged values. The language defines it.
template <class B>
struct StagedBuffer;

template <class I>
concept Coordinate = std::integral<I> || (std::is_enum_v<I> && std::is_convertible_v<I, int>);

template <size_t N, class... I>
inline constexpr bool are_coordinates = sizeof...(I) == N && (Coordinate<I> && ...);
template <size_t N, class I>
inline constexpr bool are_coordinates<N, std::array<I, N>> = std::integral<I>;

template <class B, class... I>
concept StagedIndices = !are_coordinates<B::rank, I...> &&
                        requires(const B& buffer, const I&... indices) { StagedBuffer<B>::at(buffer, indices...); };

struct BufferAccess;

}  // namespace detail

/// A shared handle to an N-dimensional array, like `std::span` with optional ownership. Dimension 0 is innermost.
template <class T, int N>
class Buffer {
  static_assert(detail::Scalar<T>, "weft: a Buffer holds bool, integers, floats or pointers");
  static_assert(N >= 0 && N <= WEFT_MAX_RANK, "weft: a Buffer has from 0 to WEFT_MAX_RANK dimensions");
  using Location = ir::Location;

 public:
  using element_type = T;
  using value_type = std::remove_const_t<T>;
  static constexpr int rank = N;

  /// Tests false.
  Buffer() = default;

  /// Allocates, dense and zeroed.
  template <std::integral... Extents>
    requires(sizeof...(Extents) + 1 == N)
  explicit Buffer(detail::LocatedInteger extent, Extents... extents) {
    const std::array<int64_t, N> all{extent.value, detail::LocatedInteger(extents).value...};
    allocate(all, extent.where);
  }

  template <std::integral... Extents>
    requires(sizeof...(Extents) != 0 && sizeof...(Extents) != N)
  explicit Buffer(Extents...) = delete;  // needs one extent per dimension

  template <std::integral I>
  explicit Buffer(const std::array<I, size_t{N}>& extents, Location where = Location::current()) {
    std::array<int64_t, N> all{};
    for (int d = 0; d < N; ++d) all[d] = detail::LocatedInteger(extents[d]).value;
    allocate(all, where);
  }

  /// Borrows. `data` is the element at the mins. An `owner` is kept for as long as any handle to the data is.
  template <size_t Count>
    requires(Count == N)
  Buffer(T* data, const Dim (&dims)[Count], std::shared_ptr<const void> owner = {},  // NOLINT(*-avoid-c-arrays)
         Location where = Location::current())
      : Buffer(data, std::to_array(dims), std::move(owner), where) {}

  // Only rank 0 takes braces here, or a list that is too short would be padded with empty dimensions.
  template <std::same_as<std::array<Dim, N>> Array = std::conditional_t<N == 0, std::array<Dim, 0>, void>>
  Buffer(T* data, const Array& dims, std::shared_ptr<const void> owner = {}, Location where = Location::current()) {
    for (int d = 0; d < N; ++d) {
      if (!detail::set_range(dims_[d], dims[d].min, dims[d].extent, where)) return;
      dims_[d].stride = dims[d].stride;
    }
    if (data == nullptr && detail::count_points(dims_) != 0) {
      detail::refuse(Errc::bad_argument, where, "a Buffer that has elements cannot borrow a null pointer");
      return;
    }
    data_ = data;
    owner_ = std::move(owner);
    defined_ = true;
  }

  template <class U>
    requires(std::same_as<const U, T> && !std::same_as<U, T>)
  Buffer(const Buffer<U, N>& other)
      : data_(other.data_),
        dims_(other.dims_),
        owner_(other.owner_),
        device_(other.device_),
        device_handle_(other.device_handle_),
        defined_(other.defined_) {}

  // A move would leave a handle that tests true but owns nothing, so a move copies.
  Buffer(const Buffer&) = default;
  Buffer& operator=(const Buffer&) = default;
  ~Buffer() = default;

  /// Allocates one value.
  static Buffer scalar(Location where = Location::current())
    requires(N == 0)
  {
    return Buffer(std::array<int, 0>{}, where);
  }

  /// Borrows memory on a device. `data` is a `T*`, a `void*` or a `CUdeviceptr`; the rest is as for the constructor.
  template <detail::DeviceBackend Backend, size_t Count>
    requires(Count == N)
  static Buffer on(detail::DevicePointer<T> data, const Dim (&dims)[Count],  // NOLINT(*-avoid-c-arrays)
                   std::shared_ptr<const void> owner = {}, Location where = Location::current()) {
    return on<Backend>(data, std::to_array(dims), std::move(owner), where);
  }

  template <detail::DeviceBackend Backend,
            std::same_as<std::array<Dim, N>> Array = std::conditional_t<N == 0, std::array<Dim, 0>, void>>
  static Buffer on(detail::DevicePointer<T> data, const Array& dims, std::shared_ptr<const void> owner = {},
                   Location where = Location::current()) {
    Buffer buffer(data.pointer, dims, std::move(owner), where);
    const weft_device* device = detail::device_of<Backend>();
    weft_buffer view = buffer.native();
    if (!buffer || !detail::succeeded(detail::calls_of(device).borrow(device, &view), device, where)) return {};
    buffer.owner_ = detail::outlasting_work(device, std::move(buffer.owner_));
    buffer.device_ = view.device;
    buffer.device_handle_ = view.device_handle;
    return buffer;
  }

  explicit operator bool() const noexcept { return defined_; }
  bool on_device() const noexcept { return device_ != nullptr; }

  int32_t min(int d, Location where = Location::current()) const { return dim(d, where).min; }
  int32_t extent(int d, Location where = Location::current()) const { return dim(d, where).extent; }
  int64_t stride(int d, Location where = Location::current()) const { return dim(d, where).stride; }
  void dim(int) const = delete;  // write min(d), extent(d) or stride(d)
  int32_t width(Location where = Location::current()) const
    requires(N > 0)
  {
    return extent(0, where);
  }
  int32_t height(Location where = Location::current()) const
    requires(N > 1)
  {
    return extent(1, where);
  }
  int32_t channels(Location where = Location::current()) const
    requires(N > 2)
  {
    return extent(2, where);
  }
  /// The number of elements.
  int64_t size() const noexcept { return N == 0 && !defined_ ? 0 : detail::count_points(dims_); }

  /// The element at the mins.
  T* data(Location where = Location::current()) const { return is_on_host(where) ? data_ : nullptr; }

  /// As with `std::span`, the coordinates are not checked.
  template <detail::Coordinate... I>
    requires(sizeof...(I) == N)
  T& operator()(I... coordinates) const {
    return (*this)(std::array<int64_t, N>{static_cast<int64_t>(coordinates)...});
  }

  template <std::integral I>
  T& operator()(const std::array<I, size_t{N}>& coordinates) const {
    T* const first = data({});
    int64_t offset = 0;
    for (int d = 0; d < N; ++d) offset += (static_cast<int64_t>(coordinates[d]) - dims_[d].min) * dims_[d].stride;
    return first[offset];
  }

  /// Indexing with staged values makes the Buffer a constant of the pipeline.
  template <class... I>
    requires detail::StagedIndices<Buffer, I...>
  auto operator()(const I&... indices) const {
    return detail::StagedBuffer<Buffer>::at(*this, indices...);
  }

  template <class... I>
    requires(!detail::are_coordinates<N, I...> && !detail::StagedIndices<Buffer, I...>)
  void operator()(const I&...) const = delete;  // needs one integer per dimension; int32_t must hold a staged one

  /// A view of part of dimension `d`. Elements keep their coordinates.
  Buffer cropped(int d, int32_t min, int32_t extent, Location where = Location::current()) const {
    if (!has_dimension(d, where)) return {};
    Buffer view = *this;
    Dim& part = view.dims_[d];
    if (!detail::set_range(part, min, extent, where)) return {};
    if (min < dims_[d].min || detail::last_of(part) > detail::last_of(dims_[d])) {
      detail::refuse(
          Errc::out_of_bounds, where,
          detail::printed("cropped: %s is not inside dimension %d of the Buffer, which is %s",
                          detail::describe({&part, 1}).c_str(), d, detail::describe({&dims_[d], 1}).c_str()));
      return {};
    }
    if (view.size() != 0) view.data_ = offset_by((int64_t{min} - dims_[d].min) * part.stride);
    return view;
  }

  /// A view of the same elements, with `by` added to their coordinates in dimension `d`.
  Buffer translated(int d, int32_t by, Location where = Location::current()) const {
    if (!has_dimension(d, where)) return {};
    Buffer view = *this;
    return detail::set_range(view.dims_[d], int64_t{dims_[d].min} + by, dims_[d].extent, where) ? view : Buffer();
  }

  /// A view of the elements at `position` in dimension `d`, without that dimension.
  auto sliced(int d, int32_t position, Location where = Location::current()) const
    requires(N > 0)
  {
    const Buffer plane = cropped(d, position, 1, where);
    Buffer<T, N - 1> view;
    if (!plane) return view;
    for (int kept = 0; kept < N - 1; ++kept) view.dims_[kept] = dims_[kept < d ? kept : kept + 1];
    view.data_ = plane.data_;
    view.owner_ = owner_;
    view.device_ = device_;
    view.device_handle_ = device_handle_;
    view.defined_ = true;
    return view;
  }
  /// The same, at the min.
  auto sliced(int d, Location where = Location::current()) const
    requires(N > 0)
  {
    return sliced(d, min(d, where), where);
  }

  /// A view of the same elements, with two dimensions exchanged.
  Buffer transposed(int first, int second, Location where = Location::current()) const {
    if (!has_dimension(first, where) || !has_dimension(second, where)) return {};
    Buffer view = *this;
    std::swap(view.dims_[first], view.dims_[second]);
    return view;
  }

  /// Sets every element, and gives this Buffer.
  Buffer fill(value_type value, Location where = Location::current()) const
    requires(!std::is_const_v<T>)
  {
    if (!is_on_host(where)) return {};
    if (size() == 0) return *this;
    std::array<Dim, N> starts = dims_;
    Dim row{0, 1, 0};
    if constexpr (N > 0) row = std::exchange(starts[0], Dim{dims_[0].min, 1, 0});
    const weft_buffer view = native();
    detail::for_each_point(starts, [&](const detail::Point& start) {
      T* const first = reinterpret_cast<T*>(detail::address_of(view, start));
      for (int64_t i = 0; i < row.extent; ++i) first[i * row.stride] = value;
    });
    return *this;
  }

  /// A new dense Buffer with the same coordinates and values, on the host or the device where this one is.
  Buffer<value_type, N> copy(Location where = Location::current()) const {
    if (!on_device()) return copy_to_host(where);
    std::array<Dim, N> dims = dims_;
    detail::make_dense(dims);
    return copy_to_device(device_, dims, where);
  }

  /// A copy in the memory that the backend computes in. It waits for the device.
  template <detail::HostBackend Backend>
  Buffer to(Location where = Location::current()) const {
    return copy_to_host(where);
  }
  /// On a device the dimensions keep their order in memory, so that an interleaved picture stays interleaved.
  template <detail::DeviceBackend Backend>
  Buffer to(Location where = Location::current()) const {
    if (!is_defined(where)) return {};
    std::array<Dim, N> dims = dims_;
    detail::close_gaps(dims);
    return copy_to_device(detail::device_of<Backend>(), dims, where);
  }

  /// Sets every element to the one that has its coordinates in `source`, which may overlap this Buffer.
  /// Either may be on a device, which is then waited for. Without exceptions, the result tells whether that was done.
  bool copy_from(const Buffer<const value_type, N>& source, Location where = Location::current()) const
    requires(!std::is_const_v<T>)
  {
    if (!is_defined(where) || !source.is_defined(where)) return false;
    if (size() == 0) return true;
    for (int d = 0; d < N; ++d) {
      if (detail::covers(source.dims_[d], dims_[d].min) && detail::covers(source.dims_[d], detail::last_of(dims_[d]))) {
        continue;
      }
      detail::refuse(Errc::out_of_bounds, where,
                     detail::printed("copy_from: the source is %s, which does not cover %s",
                                     detail::describe(source.dims_).c_str(), detail::describe(dims_).c_str()));
      return false;
    }
    const weft_buffer from = source.native();
    const weft_buffer to = native();
    const weft_device* device = on_device() ? device_ : source.device_;
    if (device == nullptr) return detail::copy_elements(from, to, where);
    return detail::succeeded(detail::calls_of(device).copy(&from, &to), device, where);
  }

  /// The C view. It is valid while this handle is neither changed nor destroyed.
  weft_buffer native() const noexcept {
    return {const_cast<value_type*>(data_),
            const_cast<Dim*>(dims_.data()),
            static_cast<int32_t>(detail::type_of<T>),
            N,
            device_,
            device_handle_};
  }

 private:
  template <class, int>
  friend class Buffer;
  friend struct detail::BufferAccess;

  void allocate(const std::array<int64_t, N>& extents, const Location& where) {
    std::array<Dim, N> dims{};
    for (int d = 0; d < N; ++d) {
      if (!detail::set_range(dims[d], 0, extents[d], where)) return;
    }
    detail::Allocation memory = detail::allocate_dense(dims, sizeof(T), where);
    if (memory.data == nullptr) return;
    data_ = static_cast<T*>(memory.data);
    dims_ = dims;
    owner_ = std::move(memory.owner);
    defined_ = true;
  }

  Buffer<value_type, N> copy_to_host(const Location& where) const {
    if (!is_defined(where)) return {};
    std::array<int64_t, N> extents{};
    for (int d = 0; d < N; ++d) extents[d] = dims_[d].extent;
    Buffer<value_type, N> result(extents, where);
    for (int d = 0; d < N; ++d) result.dims_[d].min = dims_[d].min;
    return result && result.copy_from(*this, where) ? result : Buffer<value_type, N>();
  }

  Buffer<value_type, N> copy_to_device(const weft_device* device, const std::array<Dim, N>& dims,
                                       const Location& where) const {
    Buffer<value_type, N> result;
    result.dims_ = dims;
    weft_buffer view = result.native();
    result.owner_ = detail::allocate_on(device, view, where);
    if (result.owner_ == nullptr) return {};
    result.data_ = static_cast<value_type*>(view.data);
    result.device_ = view.device;
    result.device_handle_ = view.device_handle;
    result.defined_ = true;
    return result.copy_from(*this, where) ? result : Buffer<value_type, N>();
  }

  /// Computed on the address, since a device's need not point into any host array.
  T* offset_by(int64_t elements) const {
    return std::bit_cast<T*>(std::bit_cast<uintptr_t>(data_) + static_cast<uintptr_t>(elements) * sizeof(T));
  }

  bool is_defined(const Location& where) const { return defined_ || detail::refuse_access(false, where); }
  bool is_on_host(const Location& where) const {
    return (defined_ && !on_device()) || detail::refuse_access(on_device(), where);
  }

  bool has_dimension(int d, const Location& where) const {
    if (d >= 0 && d < N) return is_defined(where);
    detail::refuse(Errc::bad_argument, where, detail::printed("a Buffer of rank %d has no dimension %d", N, d));
    return false;
  }

  Dim dim(int d, const Location& where) const { return has_dimension(d, where) ? dims_[d] : Dim{}; }

  T* data_ = nullptr;
  std::array<Dim, N> dims_{};
  std::shared_ptr<const void> owner_;
  const weft_device* device_ = nullptr;
  uint64_t device_handle_ = 0;
  bool defined_ = false;
};

namespace detail {

/// What the language, interop and tests need of a Buffer beyond its public face.
struct BufferAccess {
  template <class T, int N>
  static const std::shared_ptr<const void>& owner(const Buffer<T, N>& buffer) {
    return buffer.owner_;
  }

  /// A handle to the memory that `view` describes, on the host or on a device.
  template <class T, int N>
  static Buffer<T, N> adopt(const weft_buffer& view, std::shared_ptr<const void> owner) {
    Buffer<T, N> buffer;
    buffer.data_ = static_cast<T*>(view.data);
    for (int d = 0; d < N; ++d) buffer.dims_[d] = view.dims[d];
    buffer.owner_ = std::move(owner);
    buffer.device_ = view.device;
    buffer.device_handle_ = view.device_handle;
    buffer.defined_ = true;
    return buffer;
  }
};

}  // namespace detail
}  // namespace weft
