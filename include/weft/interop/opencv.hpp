// Views between Buffer and cv::Mat. Link with opencv_core. See docs/interop.md.
#pragma once

#include <weft/interop/shape.hpp>

#include <opencv2/core.hpp>

namespace weft {
namespace detail::interop {

/// -1 for a type that OpenCV does not have.
constexpr int depth_of(ir::Type type) {
  switch (type) {
    case ir::Type::u8: return CV_8U;
    case ir::Type::i8: return CV_8S;
    case ir::Type::u16: return CV_16U;
    case ir::Type::i16: return CV_16S;
    case ir::Type::i32: return CV_32S;
    case ir::Type::f16: return CV_16F;
    case ir::Type::f32: return CV_32F;
    case ir::Type::f64: return CV_64F;
    default: return -1;
  }
}

template <class T>
constexpr int mat_depth() {
  static_assert(depth_of(type_of<T>) >= 0,
                "weft: a cv::Mat holds 8- or 16-bit integers, int32_t, f16, float or double");
  return depth_of(type_of<T>);
}

/// Lets OpenCV's reference count hold a Buffer's memory. It never allocates any.
class BufferKeeper : public cv::MatAllocator {
  using Owner = std::shared_ptr<const void>;

 public:
  static void attach(cv::Mat& mat, const Owner& owner) {
    static const auto* const keeper = new BufferKeeper;  // never destroyed, since a Mat may be static too
    auto kept = std::make_unique<Owner>(owner);
    mat.u = new cv::UMatData(keeper);
    mat.u->data = mat.u->origdata = mat.data;
    mat.u->size = static_cast<size_t>(mat.dataend - mat.data);
    mat.u->userdata = kept.release();
    mat.addref();
  }

  void deallocate(cv::UMatData* data) const override {
    delete static_cast<Owner*>(data->userdata);
    delete data;
  }
  cv::UMatData* allocate(int, const int*, int, void*, size_t*, cv::AccessFlag, cv::UMatUsageFlags) const override {
    return nullptr;
  }
  bool allocate(cv::UMatData*, cv::AccessFlag, cv::UMatUsageFlags) const override { return false; }
};

/// The steps of a Mat over the first `dims` dimensions of a Buffer. Each element of the Mat has `channels` values.
template <class T, int N>
std::array<size_t, N> mat_steps(const Buffer<T, N>& buffer, int dims, int channels, const Conversion& conversion) {
  const auto is_free = [&](int d) { return buffer.extent(d) == 1 || buffer.size() == 0; };
  const auto refuse = [&](int d, const char* relation, int64_t wanted) {
    conversion.refuse(printed("dimension %d has stride %" PRId64 ", but a cv::Mat needs %s%" PRId64
                              ": use copy_from to fill a Buffer that as_buffer made of a Mat",
                              d, buffer.stride(d), relation, wanted));
  };
  if (dims < N && !is_free(dims) && buffer.stride(dims) != 1) refuse(dims, "", 1);
  if (!is_free(0) && buffer.stride(0) != channels) refuse(0, "", channels);
  std::array<size_t, N> steps{};
  int64_t least = channels;
  for (int d = 0; d < dims; ++d) {
    const int64_t stride = is_free(d) ? least : buffer.stride(d);
    if (stride < least) refuse(d, "at least ", least);
    steps[dims - 1 - d] = static_cast<size_t>(stride) * sizeof(T);
    least = stride * buffer.extent(d);
  }
  return steps;
}

}  // namespace detail::interop

/// Shares the elements of a Mat. N is its number of dimensions, or one more for its channels, which come last.
template <class T, int N>
Buffer<T, N> as_buffer(const cv::Mat& mat, ir::Location where = ir::Location::current()) {
  const detail::interop::Conversion conversion{"as_buffer", where};
  if (mat.dims == 0) conversion.refuse("the cv::Mat is empty");
  if (mat.depth() != detail::interop::mat_depth<T>())
    conversion.refuse_type<T>("cv::Mat", cv::typeToString(mat.type()));
  if (N != mat.dims + 1 && (N != mat.dims || mat.channels() != 1)) {
    conversion.refuse(detail::printed("a %d-dimensional cv::Mat of %s needs a Buffer of rank %d, not %d", mat.dims,
                                      cv::typeToString(mat.type()).c_str(), mat.dims + (mat.channels() > 1), N));
  }
  std::array<Dim, N> dims{};
  for (int d = 0; d < mat.dims; ++d) {
    const size_t step = mat.step[mat.dims - 1 - d];
    if (step % sizeof(T) != 0) {
      conversion.refuse(
          detail::printed("a step of %zu bytes is not a whole number of %zu-byte elements", step, sizeof(T)));
    }
    dims[d] = {0, mat.size[mat.dims - 1 - d], static_cast<int64_t>(step / sizeof(T))};
  }
  if (N > mat.dims) dims.back() = {0, mat.channels(), 1};
  return {conversion.aligned<T>(mat.data), dims, std::make_shared<cv::Mat>(mat), where};
}

/// Shares the elements of a Buffer with a Mat of `dims` dimensions. If the Buffer has one more, those are its channels.
template <class T, int N>
cv::Mat as_mat(const Buffer<T, N>& buffer, int dims = 2, ir::Location where = ir::Location::current()) {
  static_assert(!std::is_const_v<T>, "weft: a cv::Mat can always be written: use as_mat(buffer.copy())");
  static_assert(N >= 2, "weft: a cv::Mat has at least 2 dimensions");
  const detail::interop::Conversion conversion{"as_mat", where};
  T* const data = buffer.data(where);
  if (dims < 2 || (dims != N && dims != N - 1)) {
    conversion.refuse(detail::printed("a Buffer of rank %d cannot be a cv::Mat of %d dimensions", N, dims));
  }
  const int channels = dims < N ? buffer.extent(dims) : 1;
  if (channels < 1 || channels > CV_CN_MAX) {
    conversion.refuse(detail::printed("a cv::Mat has 1 to %d channels, not %d", CV_CN_MAX, channels));
  }
  std::array<int, N> sizes{};
  for (int d = 0; d < dims; ++d) sizes[dims - 1 - d] = buffer.extent(d);
  const std::array steps = detail::interop::mat_steps(buffer, dims, channels, conversion);
  cv::Mat mat(dims, sizes.data(), CV_MAKETYPE(detail::interop::mat_depth<T>(), channels), data, steps.data());
  detail::interop::BufferKeeper::attach(mat, detail::BufferAccess::owner(buffer));
  return mat;
}

}  // namespace weft
