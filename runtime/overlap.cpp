// Both questions come down to whether a sum of bounded multiples of strides can land in an interval.
#include "runtime/overlap.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <span>

namespace weft::runtime {
namespace {

/// The values `stride * i` for i from 0 to `most`. Both are above 0.
struct StrideTerm {
  int64_t stride, most;
};

class StrideSum {
 public:
  /// Keeps the terms in falling order of stride, and merges equal strides.
  void add(StrideTerm term) {
    if (term.stride == 0 || term.most == 0) return;
    size_t at = 0;
    while (at < count_ && terms_[at].stride > term.stride) ++at;
    if (at < count_ && terms_[at].stride == term.stride) {
      terms_[at].most += term.most;
      return;
    }
    for (size_t i = count_++; i > at; --i) terms_[i] = terms_[i - 1];
    terms_[at] = term;
  }

  Overlap reaches(int64_t low, int64_t high, int64_t& steps) {
    for (size_t i = count_; i-- > 0;) {
      largest_[i] = largest_[i + 1] + terms_[i].stride * terms_[i].most;
      divisor_[i] = std::gcd(divisor_[i + 1], terms_[i].stride);
    }
    return search(0, low, high, steps);
  }

 private:
  Overlap search(size_t from, int64_t low, int64_t high, int64_t& steps) const {
    if (--steps < 0) return Overlap::unknown;
    if (high < 0 || low > largest_[from]) return Overlap::no;
    if (low <= 0) return Overlap::yes;
    if (high / divisor_[from] * divisor_[from] < low) return Overlap::no;
    const auto [stride, most] = terms_[from];
    for (int64_t i = std::min(most, high / stride); i >= 0 && low - i * stride <= largest_[from + 1]; --i) {
      const Overlap found = search(from + 1, low - i * stride, high - i * stride, steps);
      if (found != Overlap::no) return found;
    }
    return Overlap::no;
  }

  static constexpr size_t capacity = size_t{2} * WEFT_MAX_RANK;
  std::array<StrideTerm, capacity> terms_{};
  // Of the terms from each one on: their largest sum, and what divides every sum.
  std::array<int64_t, capacity + 1> largest_{}, divisor_{};
  size_t count_ = 0;
};

StrideTerm term_of(const weft_dim& dim, int64_t scale) {
  return dim.extent == 1 ? StrideTerm{0, 0} : StrideTerm{std::abs(dim.stride) * scale, dim.extent - 1};
}

/// The offset in bytes of the element that lies furthest up (1) or down (-1).
int64_t furthest(const weft_buffer& buffer, int direction) {
  int64_t offset = 0;
  for (const weft_dim& dim : dims_of(buffer)) {
    if ((dim.stride > 0) == (direction > 0)) offset += dim.stride * (dim.extent - 1);
  }
  return offset * element_size(buffer.type);
}

}  // namespace

// Count up from a's lowest element and down from b's highest: they meet if the steps add up to the distance.
Overlap overlap_between(const weft_buffer& a, const weft_buffer& b, int64_t steps) {
  StrideSum sum;
  for (const weft_dim& dim : dims_of(a)) sum.add(term_of(dim, element_size(a.type)));
  for (const weft_dim& dim : dims_of(b)) sum.add(term_of(dim, element_size(b.type)));
  const auto apart = static_cast<int64_t>(reinterpret_cast<uintptr_t>(b.data) - reinterpret_cast<uintptr_t>(a.data));
  const int64_t distance = apart + furthest(b, 1) - furthest(a, -1);
  return sum.reaches(distance - (element_size(a.type) - 1), distance + (element_size(b.type) - 1), steps);
}

// Two coordinates first differ in some dimension, by 1 or more. In later dimensions they differ by any amount.
Overlap overlap_within(const weft_buffer& buffer, int64_t steps) {
  const std::span<const weft_dim> dims = dims_of(buffer);
  for (size_t first = 0; first < dims.size(); ++first) {
    if (dims[first].extent == 1) continue;
    const StrideTerm leading = term_of(dims[first], 1);
    StrideSum sum;
    sum.add({leading.stride, leading.most - 1});
    int64_t target = -leading.stride;
    for (const weft_dim& dim : dims.subspan(first + 1)) {
      const StrideTerm later = term_of(dim, 1);
      sum.add({later.stride, 2 * later.most});
      target += later.stride * later.most;
    }
    if (const Overlap found = sum.reaches(target, target, steps); found != Overlap::no) return found;
  }
  return Overlap::no;
}

}  // namespace weft::runtime
