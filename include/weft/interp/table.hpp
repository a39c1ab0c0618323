// Interp's memory of the points that it has computed.
#pragma once

#include <weft/detail/box.hpp>

#include <vector>

namespace weft::detail::interp {

/// A value, or the failure that stands in its place. A failure ends the call only if it reaches an output.
struct Value {
  uint64_t bits = 0;
  uint32_t fault = 0;  // 0, or counts from 1 in the call's list of faults
  bool known = false;  // in a Table
};

/// A sparse map from points to `width` values. Neighbours in dimension 0 share a block, which saves most of the
/// hashing.
class Table {
 public:
  Table(size_t rank, size_t width) : rank_(rank), width_(width) {}

  /// Null if the point has not been set. The pointer is valid until the next `set`.
  const Value* find(const Point& point) {
    if (!select_block(point)) return nullptr;
    const Value* const values = values_at(point);
    return values->known ? values : nullptr;
  }

  void set(const Point& point, size_t element, Value value) {
    if (!select_block(point)) add_block(point);
    value.known = true;
    values_at(point)[element] = value;
  }

 private:
  static constexpr int block_bits = 3;
  static constexpr size_t block_size = size_t{1} << block_bits;
  static constexpr size_t unused = SIZE_MAX;

  static int32_t key_at(const int32_t* point, size_t d) { return d == 0 ? point[0] >> block_bits : point[d]; }

  Value* values_at(const Point& point) {
    const size_t lane = rank_ == 0 ? 0 : static_cast<size_t>(point[0]) % block_size;
    return &values_[(current_ * block_size + lane) * width_];
  }

  bool holds(size_t block, const int32_t* point) const {
    const int32_t* const member = members_.data() + block * rank_;
    for (size_t d = 0; d < rank_; ++d) {
      if (key_at(member, d) != key_at(point, d)) return false;
    }
    return true;
  }

  /// The slot that names the point's block, or else the one that would.
  size_t& slot_of(const int32_t* point) {
    uint64_t hash = 0;
    for (size_t d = 0; d < rank_; ++d) {
      hash = (hash + static_cast<uint32_t>(key_at(point, d))) * 0x9E37'79B9'7F4A'7C15;
      hash ^= hash >> 32;
    }
    for (const size_t mask = slots_.size() - 1;; ++hash) {
      size_t& slot = slots_[hash & mask];
      if (slot == unused || holds(slot, point)) return slot;
    }
  }

  bool select_block(const Point& point) {
    if (blocks_ == 0) return false;
    if (holds(current_, point.data())) return true;
    const size_t block = slot_of(point.data());
    if (block != unused) current_ = block;
    return block != unused;
  }

  void add_block(const Point& point) {
    if (2 * blocks_ >= slots_.size()) {
      slots_.assign(slots_.empty() ? 4 : 2 * slots_.size(), unused);
      for (size_t block = 0; block < blocks_; ++block) slot_of(members_.data() + block * rank_) = block;
    }
    for (size_t d = 0; d < rank_; ++d) members_.push_back(point[d]);
    values_.resize(values_.size() + block_size * width_);
    current_ = slot_of(point.data()) = blocks_++;
  }

  size_t rank_;
  size_t width_;
  size_t blocks_ = 0;
  size_t current_ = 0;            // the block that was used last
  std::vector<size_t> slots_;     // open addressing, at most half full
  std::vector<int32_t> members_;  // one point of each block
  std::vector<Value> values_;
};

}  // namespace weft::detail::interp
