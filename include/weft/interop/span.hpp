// Views between Buffer and std::span, and of any type like std::mdspan. See docs/interop.md.
#pragma once

#include <weft/interop/shape.hpp>

#include <span>

namespace weft {
namespace detail::interop {

template <class M>
concept MdspanLike = requires(const M& array) {
  typename std::integral_constant<size_t, M::rank()>;
  { array.extent(0) } -> std::integral;
  requires M::rank() == 0 || requires { array.stride(0); };
  requires std::is_pointer_v<std::remove_cvref_t<decltype(array.data_handle())>>;
};

/// An accessor that scales or conjugates gives values which are not those in memory.
template <class M>
concept GivesProxies = !std::is_lvalue_reference_v<typename M::reference>;

/// A layout may put the first element anywhere.
template <class M, size_t... R>
int64_t first_offset(const M& array, std::index_sequence<R...> /*ranks*/) {
  if constexpr (requires { array.mapping(); }) {
    return static_cast<int64_t>(array.mapping()((R * 0)...));
  } else {
    return 0;
  }
}

}  // namespace detail::interop

/// Borrows the elements as a dense Buffer with these extents, dimension 0 first.
template <class T, size_t Size, std::integral... More>
auto as_buffer(std::span<T, Size> elements, detail::LocatedInteger extent, More... more) {
  const detail::interop::Conversion conversion{"as_buffer", extent.where};
  std::array dims{conversion.dim(extent.value, 0), conversion.dim(more, 0)...};
  if (!std::cmp_equal(detail::make_dense(dims), elements.size())) {
    conversion.refuse(
        detail::printed("a span of %zu elements does not fill %s", elements.size(), detail::describe(dims).c_str()));
  }
  return Buffer<T, 1 + sizeof...(More)>(elements.data(), dims, {}, extent.where);
}

/// Borrows the elements as a Buffer of rank 1.
template <class T, size_t Size>
Buffer<T, 1> as_buffer(std::span<T, Size> elements, ir::Location where = ir::Location::current()) {
  return as_buffer(elements, detail::LocatedInteger(elements.size(), where));
}

/// Borrows any strided array that has `rank()`, `extent(r)`, `stride(r)` and a pointer as its `data_handle()`.
template <detail::interop::MdspanLike M>
auto as_buffer(const M& array, ir::Location where = ir::Location::current()) {
  static_assert(!detail::interop::GivesProxies<M>, "weft: as_buffer needs an accessor that gives plain references");
  const detail::interop::Conversion conversion{"as_buffer", where};
  if constexpr (requires { array.is_strided(); }) {
    if (!array.is_strided()) conversion.refuse("the layout of the array is not strided");
  }
  constexpr int rank = M::rank();
  std::array<Dim, rank> dims{};
  if constexpr (rank > 0) {
    for (int r = 0; r < rank; ++r) dims[rank - 1 - r] = conversion.dim(array.extent(r), array.stride(r));
  }
  auto* data = array.data_handle();
  if (detail::count_points(dims) != 0) data += detail::interop::first_offset(array, std::make_index_sequence<rank>{});
  return Buffer<std::remove_pointer_t<decltype(data)>, rank>(data, dims, {}, where);
}

/// Borrows the elements of a dense Buffer, dimension 0 fastest.
template <class T, int N>
std::span<T> as_span(const Buffer<T, N>& buffer, ir::Location where = ir::Location::current()) {
  T* const data = buffer.data(where);
  int64_t dense = 1;
  for (int d = 0; d < N && buffer.size() != 0; dense *= buffer.extent(d++)) {
    if (buffer.extent(d) == 1 || buffer.stride(d) == dense) continue;
    detail::interop::Conversion{"as_span", where}.refuse(
        detail::printed("dimension %d has stride %" PRId64 ", not the dense %" PRId64 ": take a copy() first", d,
                        buffer.stride(d), dense));
  }
  return {data, static_cast<size_t>(buffer.size())};
}

}  // namespace weft
