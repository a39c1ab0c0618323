// The standard's own mdspan, which takes C++23 and libc++.
#include <weft/interop/span.hpp>

#include <mdspan>

namespace {

using Extents = std::dextents<int, 2>;

/// Starts at element 5, and is strided only if it says so.
struct ShiftedLayout {
  template <class E>
  struct mapping : std::layout_right::mapping<E> {
    using layout_type = ShiftedLayout;
    int operator()(int row, int column) const { return 5 + row * this->extents().extent(1) + column; }
    bool is_strided() const { return strided; }
    bool strided = true;
  };
};

bool is_same_array(const auto& array) {
  const auto buffer = weft::as_buffer(array);
  return buffer.width() == 4 && buffer.height() == 3 && &buffer(3, 1) == &array[1, 3] && &buffer(1, 2) == &array[2, 1];
}

bool is_refused(const auto& array) try {
  weft::as_buffer(array);
  return false;
} catch (const weft::Error& error) {
  return std::string_view(error.what()).contains("not strided");
}

}  // namespace

int main() {
  std::array<float, 40> elements{};
  float* const data = elements.data();
  const Extents extents(3, 4);
  const std::array checks{
      is_same_array(std::mdspan(data, 3, 4)),
      is_same_array(std::mdspan<const float, std::extents<size_t, 3, 4>, std::layout_left>(data)),
      is_same_array(std::mdspan(data, std::layout_stride::mapping(extents, std::array{10, 2}))),
      is_same_array(std::mdspan(data, ShiftedLayout::mapping<Extents>{extents})),
      is_refused(std::mdspan(data, ShiftedLayout::mapping<Extents>{extents, false})),
      weft::as_buffer(std::mdspan<float, std::extents<int>>(data)).data() == data,
  };
  int failures = 0;
  for (size_t i = 0; i < checks.size(); ++i) {
    if (!checks[i]) std::printf("Check %zu failed\n", i);
    failures += checks[i] ? 0 : 1;
  }
  return failures;
}
