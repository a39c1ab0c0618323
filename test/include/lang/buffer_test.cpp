// Buffer, and the 16-bit floats that it can hold.
#include "include/lang/support.hpp"

namespace weft::test {
namespace {

using Row = Buffer<int32_t, 1>;

TEST_CASE("a Buffer is dense, zeroed, aligned and shared") {
  const Buffer<int32_t, 3> cube(2, 3, size_t{4});
  CHECK(values_of(cube) == Ints(24, 0));
  CHECK(cube.stride(2) == 6);
  CHECK(reinterpret_cast<uintptr_t>(cube.data()) % 64 == 0);
  const Buffer<const int32_t, 3> view = cube.cropped(1, 1, 2).translated(2, 10);
  cube(1, 2, 3) = 7;
  CHECK(view(1, 2, 13) == 7);
  CHECK(view(std::array{1, 2, 13}) == 7);
  CHECK(view.size() == 16);
  CHECK(Buffer<float, 0>::scalar()() == 0);
  CHECK(Row(0));
  CHECK(!Row());
}

TEST_CASE("a view keeps its data alive") {
  const auto owner = std::make_shared<Ints>(Ints{1, 2, 3});
  const Row view = Row(owner->data(), {{0, 3, 1}}, owner).cropped(0, 1, 1);
  CHECK(owner.use_count() == 2);
  CHECK(view(1) == 2);
}

TEST_CASE("copy_from goes by coordinates, and allows overlap") {
  const Row row = buffer_of<int32_t>({1, 2, 3, 4});
  row.cropped(0, 1, 3).copy_from(row.translated(0, 1));
  CHECK(values_of(row) == Ints{1, 1, 2, 3});
  row.copy_from(Row(&row(3), {{0, 4, -1}}));
  CHECK(values_of(row) == Ints{3, 2, 1, 1});
  check_error(Errc::out_of_bounds, {here(), "[0, 2]", "[0, 3]"}, [&] { row.copy_from(Row(3)); });
}

TEST_CASE("a Buffer refuses what it cannot be") {
  constexpr int32_t most = highest<int32_t>;
  check_error(Errc::bad_argument, {here(), "extent -1"}, [] { return Row(-1); });
  check_error(Errc::bad_argument, {here(), "extent 4294967297"}, [] { return Row((size_t{1} << 32) + 1); });
  check_error(Errc::out_of_memory, {here(), "no memory"}, [] { return Buffer<double, 3>(most, most, most); });
  check_error(Errc::bad_argument, {here(), "null pointer"}, [] { return Row(nullptr, {{0, 1, 1}}); });
  check_error(Errc::bad_argument, {here(), "null pointer"}, [] { return Buffer<float, 0>(nullptr, {}); });
  check_error(Errc::bad_argument, {here(), "32 bits"}, [] { return Row(2).translated(0, most); });
  check_error(Errc::out_of_bounds, {here(), "[1, 2]", "[0, 1]"}, [] { return Row(2).cropped(0, 1, 2); });
  check_error(Errc::bad_argument, {here(), "no dimension 1"}, [] { return Row(2).extent(1); });
  check_error(Errc::bad_argument, {"default Buffer"}, [] { return Row()(0); });
  check_error(Errc::bad_argument, {"default Buffer"}, [] { return Row()(x); });
  check_error(Errc::bad_argument, {here(), "extent -4"}, [] { return realize<Interp>(repeat_edge(Row(1)), {-4}); });
}

TEST_CASE("every 16-bit float survives a trip through float") {
  int changed = 0;
  for (uint32_t bits = 0; bits <= 0xFFFF; ++bits) {
    const float half = f16::from_bits(static_cast<uint16_t>(bits));
    const float brain = bf16::from_bits(static_cast<uint16_t>(bits));
    changed += std::isnan(half) ? (bits & 0x7FFF) <= 0x7C00 || !std::isnan(float{f16(half)}) : f16(half).bits() != bits;
    changed += std::isnan(brain) ? !std::isnan(float{bf16(brain)}) : bf16(brain).bits() != bits;
  }
  CHECK(changed == 0);
  CHECK(float{f16::from_bits(1)} == 0x1p-24F);
  CHECK(float{f16::from_bits(0xFBFF)} == -65504);
}

}  // namespace
}  // namespace weft::test
