// Other libraries' arrays as Buffers, and back. It is one file so that the headers are also seen to work together.
#include <weft/cpu.hpp>
#include <weft/interop/dlpack.hpp>
#include <weft/interop/eigen.hpp>
#include <weft/interop/opencv.hpp>
#include <weft/interop/span.hpp>

#include "backends/cpu/support.hpp"

#include <dlfcn.h>

#include <numeric>

using namespace weft;

namespace {

void check_refused(const std::string& words, const std::function<void()>& work) {
  test::check_error(Errc::bad_argument, words, work);
}

/// Each element is its position in a dense array.
template <class T, class... Extents>
auto counting(Extents... extents) {
  const Buffer<T, sizeof...(Extents)> buffer(extents...);
  std::iota(buffer.data(), buffer.data() + buffer.size(), T{0});
  return buffer;
}

/// A Buffer over `elements` whose owner can be watched.
Buffer<float, 2> watched(float* elements, std::weak_ptr<void>& watch) {
  const auto owner = std::make_shared<int>();
  watch = owner;
  return {elements, {Dim{0, 3, 1}, Dim{0, 2, 3}}, owner};
}

/// An extern stage that copies nothing, and notes the memory that the compiled code hands it.
int note_pointers(const weft_buffer* in, void* noted, weft_buffer* out) {
  *static_cast<std::array<void*, 2>*>(noted) = {in->data, out->data};
  return 0;
}

}  // namespace

TEST_CASE("regions of interest of colour Mats go through a vectorized pipeline in place") {
  const Var x{"x"}, y{"y"}, c{"c"};
  const Input<uint8_t, 3> bgr{"bgr"};
  const Func<uint8_t, 3> rgb{"rgb"};
  rgb(x, y, c) = bgr(x, y, 2 - c);
  bgr.interleaved(3);
  rgb.interleaved(3).bound(c, 0, 3).reorder(c, x, y).unroll(c).vectorize(x, 16);
  const auto swap = jit<Cpu>(Pipeline{"swap", inputs(bgr), outputs(rgb)}, {.strict_layout = true});

  cv::Mat photo(60, 80, CV_8UC3), canvas(50, 90, CV_8UC3, cv::Scalar(1, 2, 3));
  cv::randu(photo, 0, 256);
  const cv::Rect from(5, 7, 37, 20), to(11, 3, 37, 20);
  cv::Mat expected = canvas.clone(), expected_part = expected(to);
  const cv::Mat part = photo(from);
  cv::mixChannels(&part, 1, &expected_part, 1, std::array{0, 2, 1, 1, 2, 0}.data(), 3);

  swap(as_buffer<const uint8_t, 3>(part), as_buffer<uint8_t, 3>(canvas(to)));
  CHECK(cv::norm(canvas, expected, cv::NORM_INF) == 0);
  // Under strict_layout, what would be copied is refused.
  check_refused("strict_layout", [&] { swap(Buffer<uint8_t, 3>(37, 20, 3), as_buffer<uint8_t, 3>(canvas(to))); });
}

TEST_CASE("compiled code works on a Mat's own memory") {
  const Var x{"x"}, y{"y"};
  const Input<float, 2> in{"in"};
  const Param<void*> noted{"noted"};
  const Func<float, 2> out{"out"};
  out.define_extern(Extern{"note_pointers", &note_pointers}, {x, y}, reads(in, {x, y}, {x, y}), noted);
  const auto call = jit<Cpu>(Pipeline{"note", inputs(in, noted), outputs(out)}, {.strict_layout = true});

  cv::Mat source(20, 30, CV_32F), result(25, 40, CV_32F);
  std::array<void*, 2> pointers{};
  call(as_buffer<float, 2>(source(cv::Rect(3, 4, 10, 9))), &pointers,
       as_buffer<float, 2>(result(cv::Rect(1, 2, 10, 9))));
  CHECK(pointers[0] == source.ptr(4, 3));
  CHECK(pointers[1] == result.ptr(2, 1));
}

TEST_CASE("a Mat's indices are reversed, and its channels come last") {
  const cv::Mat grey(4, 5, CV_16S);
  CHECK(&as_buffer<int16_t, 2>(grey)(3, 2) == &grey.at<int16_t>(2, 3));
  CHECK(as_buffer<int16_t, 3>(grey).channels() == 1);
  CHECK(as_buffer<f16, 2>(cv::Mat(4, 5, CV_16F)).width() == 5);
  CHECK(as_buffer<uint8_t, 2>(cv::Mat(0, 5, CV_8U)).size() == 0);

  const cv::Mat volume(std::vector{4, 5, 6}, CV_64FC2);
  const cv::Mat part = volume(std::vector{cv::Range(1, 3), cv::Range(2, 5), cv::Range(1, 5)});
  const auto buffer = as_buffer<double, 4>(part);
  CHECK(std::array{buffer.extent(0), buffer.extent(1), buffer.extent(2), buffer.extent(3)} == std::array{4, 3, 2, 2});
  CHECK(&buffer(3, 2, 1, 1) == &volume.at<cv::Vec2d>(2, 4, 4)[1]);

  const cv::Mat back = as_mat(buffer, 3);
  CHECK(back.type() == CV_64FC2);
  CHECK(back.size == part.size);
  CHECK(&back.at<cv::Vec2d>(1, 2, 3) == &part.at<cv::Vec2d>(1, 2, 3));
}

TEST_CASE("OpenCV computes on a Buffer's elements") {
  const auto buffer = counting<int32_t>(6, 4);
  cv::Mat part = as_mat(buffer.cropped(0, 2, 3).cropped(1, 1, 2));
  CHECK(cv::sum(part)[0] == 8 + 9 + 10 + 14 + 15 + 16);
  CHECK_FALSE(part.isContinuous());
  part += 100;
  CHECK(buffer(2, 1) == 108);
  CHECK(buffer(5, 1) == 11);
  CHECK(as_mat(counting<float>(6, 4, 3), 3).at<float>(2, 1, 5) == 2 * 24 + 6 + 5);
  CHECK(as_mat(buffer.transposed(0, 1).cropped(0, 2, 1).cropped(1, 3, 1)).at<int32_t>(0, 0) == 115);
  CHECK(as_mat(Buffer<float, 2>(0, 3)).empty());
}

TEST_CASE("a Mat and a Buffer keep each other's memory") {
  cv::Mat mat(2, 3, CV_32F);
  {
    const auto row = as_buffer<float, 2>(mat).sliced(1);
    CHECK(mat.u->refcount == 2);
  }
  CHECK(mat.u->refcount == 1);

  std::array<float, 6> elements{1, 2, 3, 4, 5, 6};
  std::weak_ptr<void> memory;
  mat = as_mat(watched(elements.data(), memory)).row(1);
  CHECK(cv::sum(mat.getUMat(cv::ACCESS_READ))[0] == 15);
  CHECK_FALSE(memory.expired());
  mat.create(9, 9, CV_8U);
  CHECK(memory.expired());
}

TEST_CASE("a Mat that does not fit is refused") {
  cv::Mat colour(4, 5, CV_16UC3);
  check_refused("interop_test.cpp:" + std::to_string(__LINE__), [&] { as_buffer<int16_t, 3>(colour); });
  check_refused("holds CV_16UC3, not f32", [&] { as_buffer<float, 3>(colour); });
  check_refused("needs a Buffer of rank 3, not 2", [&] { as_buffer<uint16_t, 2>(colour); });
  check_refused("rank 3, not 4", [&] { as_buffer<uint16_t, 4>(colour); });
  check_refused("is empty", [&] { as_buffer<uint8_t, 2>(cv::Mat()); });
  check_refused("not aligned", [&] { as_buffer<uint16_t, 2>(cv::Mat(2, 2, CV_16U, colour.data + 1)); });
  colour.step[0] = 31;
  check_refused("a step of 31 bytes", [&] { as_buffer<uint16_t, 3>(colour); });
}

TEST_CASE("a Buffer that no Mat can describe is refused") {
  const Buffer<float, 3> planar(6, 4, 3);
  check_refused("dimension 2 has stride 24, but a cv::Mat needs 1", [&] { as_mat(planar); });
  check_refused("dimension 0 has stride 6", [&] { as_mat(planar.sliced(2).transposed(0, 1)); });
  check_refused("needs at least 6", [&] { as_mat(Buffer<float, 2>(&planar(0, 3, 0), {Dim{0, 6, 1}, Dim{0, 4, -6}})); });
  check_refused("of 4 dimensions", [&] { as_mat(planar, 4); });
  check_refused("channels, not 600", [&] { as_mat(Buffer<float, 3>(1, 1, 600)); });
  check_refused("default Buffer", [&] { as_mat(Buffer<float, 2>()); });
}

TEST_CASE_TEMPLATE("Eigen's indices are reversed in either storage order", Matrix, Eigen::MatrixXf,
                   Eigen::Array<float, 4, 6, Eigen::RowMajor>) {
  Matrix matrix(4, 6);
  const Buffer<float, 2> whole = as_buffer(matrix);
  CHECK(std::pair(whole.width(), whole.height()) == std::pair(6, 4));
  CHECK(&whole(5, 2) == &matrix(2, 5));
  CHECK(&as_buffer(matrix.block(1, 2, 2, 3))(2, 1) == &matrix(2, 4));
  CHECK(&as_buffer(matrix.transpose())(2, 5) == &matrix(2, 5));
  CHECK(&as_buffer(matrix.row(1))(4) == &matrix(1, 4));
  CHECK(&as_buffer(matrix.col(4))(3) == &matrix(3, 4));
  CHECK(&as_buffer(matrix.col(4).tail(2))(1) == &matrix(3, 4));
  CHECK(&as_buffer(matrix.matrix().diagonal())(2) == &matrix(2, 2));
  static_assert(std::same_as<decltype(as_buffer(std::as_const(matrix))), Buffer<const float, 2>>);
  static_assert(std::same_as<decltype(as_buffer(std::as_const(matrix).row(0))), Buffer<const float, 1>>);
}

TEST_CASE("Eigen's Maps and Buffers view each other") {
  const auto buffer = counting<double>(6, 4);
  const Eigen::Map<const Eigen::MatrixXd, 0, Eigen::Stride<6, 2>> odd(buffer.data() + 1, 3, 4);
  CHECK(as_buffer(odd)(3, 2) == 23);

  auto part = as_eigen(buffer.cropped(0, 1, 3).cropped(1, 2, 2));
  CHECK(part.isApprox(Eigen::MatrixXd{{13, 14, 15}, {19, 20, 21}}));
  part(1, 0) = -1;
  CHECK(buffer(1, 3) == -1);
  CHECK(as_eigen(Buffer<const double, 1>(buffer.sliced(0, 2))).sum() == 2 + 8 + 14 + 20);
  CHECK(as_eigen(Buffer<double, 1>(&buffer(3, 0), {Dim{0, 4, -1}}))(1) == 2);
  check_refused("default Buffer", [] { as_eigen(Buffer<float, 2>()); });
  check_refused("an extent of 4294967296", [&] { as_buffer(Eigen::VectorXd::Map(buffer.data(), int64_t{1} << 32)); });
}

TEST_CASE("a pipeline multiplies column-major matrices in place as Eigen does") {
  const Var row{"row"}, column{"column"};
  const Input<float, 2> a{"a"}, b{"b"};
  const RDom k(0, a.extent(1));
  const Func<float, 2> c{"c"};
  c(row, column) = sum(a(row, k) * b(k, column));
  const auto multiply = jit<Cpu>(Pipeline{"multiply", inputs(a, b), outputs(c)}, {.strict_layout = true});

  const Eigen::MatrixXf left{{1, 2, 3}, {4, 5, 6}}, right{{1, 0}, {2, 1}, {0, 3}};
  Eigen::MatrixXf result(2, 2);
  multiply(as_buffer(left.transpose()), as_buffer(right.transpose()), as_buffer(result.transpose()));
  CHECK((result == left.lazyProduct(right)));
}

TEST_CASE("a DLPack tensor may have an offset, and strides or none") {
  const auto elements = counting<int16_t>(40);
  std::array<int64_t, 2> shape{3, 4}, strides{-1, 10};
  DLTensor tensor{elements.data(), {kDLCPU, 0}, 2, {kDLInt, 16, 1}, shape.data(), nullptr, 6};
  CHECK(as_buffer<int16_t, 2>(tensor).width() == 4);
  CHECK(&as_buffer<int16_t, 2>(tensor)(1, 2) == &elements(3 + 2 * 4 + 1));
  tensor.strides = strides.data();
  CHECK(&as_buffer<const int16_t, 2>(tensor)(1, 2) == &elements(3 - 2 + 10));
  CHECK(as_buffer<int16_t, 0>(DLTensor{elements.data(), {kDLCPU, 0}, 0, {kDLInt, 16, 1}, nullptr, nullptr, 4})() == 2);

  const auto check_changed = [&](const std::string& words, const std::function<void(DLTensor&)>& change) {
    DLTensor changed = tensor;
    change(changed);
    check_refused(words, [&] { as_buffer<int16_t, 2>(changed); });
  };
  check_changed("holds uint16, not i16", [](DLTensor& t) { t.dtype.code = kDLUInt; });
  check_changed("holds int32, not i16", [](DLTensor& t) { t.dtype.bits = 32; });
  check_changed("vectors of 4 int16", [](DLTensor& t) { t.dtype.lanes = 4; });
  check_changed("type code 200", [](DLTensor& t) { t.dtype.code = 200; });
  check_changed("rank 1, not 2", [](DLTensor& t) { t.ndim = 1; });
  check_changed("no shape", [](DLTensor& t) { t.shape = nullptr; });
  check_changed("null pointer", [](DLTensor& t) { t.data = nullptr; });
  check_changed("not aligned", [](DLTensor& t) { t.byte_offset = 3; });
  check_changed("device type is 4", [](DLTensor& t) { t.device.device_type = kDLOpenCL; });
  check_changed("an extent of -1", [&](DLTensor& t) { t.shape = strides.data(); });
}

TEST_CASE("a managed tensor is deleted once and only after it was taken") {
  float element = 0;
  int deletions = 0;
  DLManagedTensor tensor{{&element, {kDLCPU, 0}, 0, {kDLFloat, 32, 1}, nullptr, nullptr, 0},
                         &deletions,
                         [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); }};
  check_refused("holds float32, not f64", [&] { from_dlpack<double, 0>(&tensor); });
  check_refused("is null", [] { from_dlpack<float, 0>(nullptr); });
  Buffer<const float, 0> last = from_dlpack<float, 0>(&tensor);
  CHECK(deletions == 0);
  last = {};
  CHECK(deletions == 1);
  tensor.deleter = nullptr;
  CHECK(from_dlpack<float, 0>(&tensor).data() == &element);
}

TEST_CASE("an exported tensor describes its Buffer and keeps it") {
  std::array<float, 6> elements{};
  std::weak_ptr<void> memory;
  DLManagedTensor* const managed = to_dlpack(watched(elements.data(), memory).cropped(0, 1, 1));
  const DLTensor& tensor = managed->dl_tensor;
  CHECK(static_cast<char*>(tensor.data) + tensor.byte_offset == static_cast<void*>(&elements[1]));
  CHECK(tensor.device.device_type == kDLCPU);
  CHECK(std::vector(tensor.shape, tensor.shape + tensor.ndim) == std::vector<int64_t>{2, 1});
  CHECK(std::vector(tensor.strides, tensor.strides + tensor.ndim) == std::vector<int64_t>{3, 1});
  CHECK_FALSE(memory.expired());
  managed->deleter(managed);
  CHECK(memory.expired());

  const auto type_of = []<class T>(T) {
    DLManagedTensor* const one = to_dlpack(Buffer<T, 1>(1));
    const std::pair<int, int> type{one->dl_tensor.dtype.code, one->dl_tensor.dtype.bits};
    from_dlpack<T, 1>(one);
    return type;
  };
  CHECK(type_of(true) == std::pair(6, 8));
  CHECK(type_of(uint64_t{}) == std::pair<int, int>(kDLUInt, 64));
  CHECK(type_of(f16{}) == std::pair<int, int>(kDLFloat, 16));
  CHECK(type_of(bf16{}) == std::pair<int, int>(kDLBfloat, 16));
}

TEST_CASE("a tensor in emulated CUDA memory goes out and comes back" * doctest::skip(!WEFT_HAS_CUDA)) {
  const auto on_gpu = counting<float>(6, 4).to<Cuda>();
  DLManagedTensor* const tensor = to_dlpack<Cuda>(on_gpu.cropped(0, 2, 3));
  CHECK(tensor->dl_tensor.device.device_type == kDLCUDA);
  CHECK(tensor->dl_tensor.device.device_id == 0);
  check_refused("write from_dlpack<T, N, Cuda>", [&] { from_dlpack<float, 2>(tensor); });
  tensor->dl_tensor.byte_offset = sizeof(float);
  const auto back = from_dlpack<float, 2, Cuda>(tensor);
  CHECK(back.native().data == on_gpu.cropped(0, 3, 1).native().data);
  CHECK(back.to<Cpu>()(2, 3) == 23);

  const Buffer<float, 0> on_host = Buffer<float, 0>::scalar();
  check_refused("not in CUDA's memory", [&] { static_cast<void>(to_dlpack<Cuda>(on_host)); });
  check_refused("lives on a device", [&] { static_cast<void>(to_dlpack(on_gpu)); });
  check_refused("its device type is 1", [&] {
    as_buffer<float, 0, Cuda>(DLTensor{on_host.data(), {kDLCPU, 0}, 0, {kDLFloat, 32, 1}, nullptr, nullptr, 0});
  });
}

/// From the device, on the default stream. The emulator runs it only when something waits for it.
void queue_copy(float& to, const float* from) {
  void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  const auto call = [&]<class... A>(const char* name, A... arguments) {
    REQUIRE(reinterpret_cast<int (*)(A...)>(dlsym(driver, name))(arguments...) == 0);
  };
  void* context = nullptr;
  call("cuDevicePrimaryCtxRetain", &context, 0);
  call("cuCtxPushCurrent_v2", context);
  call("cuMemcpyDtoHAsync_v2", static_cast<void*>(&to), reinterpret_cast<uint64_t>(from), sizeof to,
       static_cast<void*>(nullptr));
  call("cuCtxPopCurrent_v2", &context);
}

TEST_CASE("a tensor's deleter waits for the CUDA work that uses it" * doctest::skip(!WEFT_HAS_CUDA)) {
  const auto memory = counting<float>(6, 4).to<Cuda>();
  DLManagedTensor* const exported = to_dlpack<Cuda>(memory);
  static float copied = -1, copied_at_deletion = -1;
  DLManagedTensor tensor{exported->dl_tensor, nullptr, [](DLManagedTensor*) { copied_at_deletion = copied; }};
  {
    const auto borrowed = from_dlpack<float, 2, Cuda>(&tensor);
    queue_copy(copied, static_cast<const float*>(borrowed.native().data) + 5);
    REQUIRE(copied == -1);
  }
  CHECK(copied_at_deletion == 5);
  exported->deleter(exported);
}

TEST_CASE("a span is a dense Buffer of any rank") {
  std::vector<int32_t> elements(24);
  CHECK(&as_buffer(std::span(elements))(23) == &elements[23]);
  const Buffer<const int32_t, 3> volume = as_buffer(std::span(std::as_const(elements)), 4, size_t{3}, 2);
  CHECK(&volume(1, 2, 1) == &elements[1 + 2 * 4 + 12]);
  CHECK(as_buffer(std::span<float>()).size() == 0);
  check_refused("a span of 24 elements", [&] { as_buffer(std::span(elements), 5, 5); });
  check_refused("an extent of -4", [&] { as_buffer(std::span(elements), -4, -6); });

  CHECK(as_span(volume.cropped(2, 1, 1)).data() == &elements[12]);
  CHECK(as_span(volume.cropped(2, 1, 1).cropped(1, 0, 2)).size() == 8);
  CHECK(as_span(volume.cropped(0, 0, 0)).empty());
  check_refused("dimension 1 has stride 4, not the dense 3", [&] { as_span(volume.cropped(0, 0, 3)); });
}

TEST_CASE("a type needs only four members to pass for an mdspan") {
  struct Grid {
    static constexpr size_t rank() { return 2; }
    size_t extent(size_t r) const { return r == 0 ? 2 : 3; }
    size_t stride(size_t r) const { return r == 0 ? 5 : 1; }
    float* data_handle() const { return data; }
    float* data;
  };
  std::array<float, 10> elements{};
  const Buffer<float, 2> buffer = as_buffer(Grid{elements.data()});
  CHECK(buffer.width() == 3);
  CHECK(&buffer(2, 1) == &elements[7]);
}
