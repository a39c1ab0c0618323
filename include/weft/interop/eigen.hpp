// Views between Buffer and Eigen's dense types. See docs/interop.md.
#pragma once

#include <weft/interop/shape.hpp>

#include <Eigen/Core>

namespace weft {
namespace detail::interop {

template <class Derived>
void take_dense(const Eigen::DenseBase<Derived>&);

template <class M>
concept EigenDense = requires(M& matrix) { take_dense(matrix); };

}  // namespace detail::interop

/// Borrows a matrix, an array, a block, a transpose, a Map or a Ref. A vector type has rank 1, and any other rank 2.
template <detail::interop::EigenDense Dense>
auto as_buffer(Dense&& dense, ir::Location where = ir::Location::current()) {
  auto& matrix = dense.derived();
  using Matrix = std::remove_cvref_t<decltype(matrix)>;
  static_assert((Matrix::Flags & Eigen::DirectAccessBit) != 0,
                "weft: as_buffer needs elements in memory: assign the expression to a matrix first");
  static_assert(std::is_lvalue_reference_v<Dense> || !std::derived_from<Matrix, Eigen::PlainObjectBase<Matrix>>,
                "weft: as_buffer would outlive a temporary matrix");
  using T = std::remove_pointer_t<decltype(matrix.data())>;
  const detail::interop::Conversion conversion{"as_buffer", where};
  if constexpr (Matrix::IsVectorAtCompileTime) {
    return Buffer<T, 1>(matrix.data(), {conversion.dim(matrix.size(), matrix.innerStride())}, {}, where);
  } else {
    return Buffer<T, 2>(
        matrix.data(),
        {conversion.dim(matrix.cols(), matrix.colStride()), conversion.dim(matrix.rows(), matrix.rowStride())}, {},
        where);
  }
}

/// Borrows a Buffer as an Eigen::Map: of a column vector for rank 1, and of a row-major matrix for rank 2.
template <class T, int N>
auto as_eigen(const Buffer<T, N>& buffer, ir::Location where = ir::Location::current()) {
  static_assert(N == 1 || N == 2, "weft: as_eigen needs a Buffer of rank 1 or 2");
  using Value = std::remove_const_t<T>;
  using Plain = std::conditional_t<N == 1, Eigen::Matrix<Value, Eigen::Dynamic, 1>,
                                   Eigen::Matrix<Value, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;
  using Strides = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  using Map = Eigen::Map<std::conditional_t<std::is_const_v<T>, const Plain, Plain>, Eigen::Unaligned, Strides>;
  T* const data = buffer.data(where);
  return Map(data, buffer.extent(N - 1), N == 1 ? 1 : buffer.extent(0),
             Strides(buffer.stride(N - 1), buffer.stride(0)));
}

}  // namespace weft
