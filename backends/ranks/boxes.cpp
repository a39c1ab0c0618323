#include "ranks/boxes.hpp"

#include <algorithm>

namespace weft::detail::ranks {

double volume(const Box& box) {
  double points = 1;
  for (const Span& span : box) points *= span.extent;
  return points;
}

Box intersection(Box a, const Box& b) {
  for (size_t d = 0; d < a.size(); ++d) {
    const int32_t min = std::max(a[d].min, b[d].min);
    a[d] = {min, static_cast<int32_t>(std::max<int64_t>(std::min(a[d].end(), b[d].end()) - min, 0))};
  }
  return a;
}

bool contains(const Box& outer, const Box& inner) { return is_empty(inner) || intersection(inner, outer) == inner; }

Box hull(Box a, const Box& b) {
  if (is_empty(a) || is_empty(b)) return is_empty(a) ? b : a;
  for (size_t d = 0; d < a.size(); ++d) {
    const int32_t min = std::min(a[d].min, b[d].min);
    a[d] = {min, static_cast<int32_t>(std::min<int64_t>(std::max(a[d].end(), b[d].end()) - min, INT32_MAX))};
  }
  return a;
}

std::vector<Box> without(Box box, const Box& hole) {
  const Box common = intersection(box, hole);
  if (is_empty(common)) return {box};
  std::vector<Box> rest;
  for (size_t d = box.size(); d-- > 0;) {
    const Span all = box[d];
    if (const int32_t before = common[d].min - all.min; before > 0) rest.emplace_back(box)[d].extent = before;
    if (const auto after = static_cast<int32_t>(all.end() - common[d].end()); after > 0)
      rest.emplace_back(box)[d] = {static_cast<int32_t>(common[d].end()), after};
    box[d] = common[d];
  }
  return rest;
}

Box moved(Box part, const Box& from, const Box& to) {
  for (size_t d = 0; d < part.size(); ++d) part[d].min = to[d].min + (part[d].min - from[d].min);
  return part;
}

Box emptied(Box box) {
  for (Span& span : box) span.extent = 0;
  return box;
}

Span share_of(Span whole, int number, int count) {
  const auto start = [&](int64_t i) { return static_cast<int32_t>((whole.extent * i + count - 1) / count); };
  const int32_t extent = start(number + 1) - start(number);
  return {whole.min + (extent == 0 ? 0 : start(number)), extent};
}

Box box_of(Dims dims) {
  Box box;
  for (const weft_dim& dim : dims) box.push_back({dim.min, dim.extent});
  return box;
}

std::vector<weft_dim> dense_dims(const Box& box, bool is_interleaved) {
  std::vector<weft_dim> dims;
  for (const Span& span : box) dims.push_back({span.min, span.extent, 0});
  if (is_interleaved) std::rotate(dims.begin(), dims.end() - 1, dims.end());
  make_dense(dims);
  if (is_interleaved) std::rotate(dims.begin(), dims.begin() + 1, dims.end());
  return dims;
}

View cropped(View view, const Box& box) {
  const bool has_elements = !is_empty(box);
  for (size_t d = 0; d < box.size(); ++d) {
    weft_dim& dim = view.dims[d];
    if (has_elements) view.data += (int64_t{box[d].min} - dim.min) * dim.stride * size_of(view.type);
    dim = {box[d].min, box[d].extent, dim.stride};
  }
  return view;
}

void copy(const View& from, const View& to) {
  const int64_t size = size_of(to.type);
  const auto copy_below = [&](const auto& self, size_t rank, const char* source, char* target) -> void {
    const bool is_dense = rank == 0 || (rank == 1 && from.dims[0].stride == 1 && to.dims[0].stride == 1);
    if (is_dense) {
      std::memcpy(target, source, static_cast<size_t>(rank == 0 ? size : size * to.dims[0].extent));
      return;
    }
    const weft_dim &read = from.dims[rank - 1], &written = to.dims[rank - 1];
    for (int64_t i = 0; i < written.extent; ++i)
      self(self, rank - 1, source + i * read.stride * size, target + i * written.stride * size);
  };
  if (count_points(to.dims) != 0) copy_below(copy_below, to.dims.size(), from.data, to.data);
}

bool may_overlap(const View& a, const View& b) {
  const auto reach = [](const View& view) {
    auto first = reinterpret_cast<intptr_t>(view.data), end = first + size_of(view.type);
    for (const weft_dim& dim : view.dims)
      (dim.stride < 0 ? first : end) += (dim.extent - 1) * dim.stride * size_of(view.type);
    return std::pair(first, end);
  };
  if (count_points(a.dims) == 0 || count_points(b.dims) == 0) return false;
  return reach(a).first < reach(b).second && reach(b).first < reach(a).second;
}

}  // namespace weft::detail::ranks
