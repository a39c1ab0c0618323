// The memory behind one call.
#pragma once

#include "check.hpp"

#include <weft/backend.hpp>

#include <deque>
#include <optional>

namespace weft::random {

/// A buffer of sample values, gaps included, with an inaccessible page right before or right after it.
class GuardedBuffer {
 public:
  GuardedBuffer(std::string name, ir::Type type, const Shape& shape, uint64_t seed);
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;
  ~GuardedBuffer();

  weft_buffer* native() { return &native_; }
  /// Its elements and gaps.
  std::string_view bytes() const { return {first_slot_, static_cast<size_t>(slots_ * ir::size_of(type_))}; }
  /// The first element or gap that differs from that of a buffer of the same shape.
  std::optional<std::string> difference(const GuardedBuffer& expected, bool nans_are_equal) const;

 private:
  std::string place_of(int64_t slot) const;

  std::string name_;
  ir::Type type_;
  std::vector<weft_dim> dims_;
  weft_buffer native_{};
  int64_t slots_ = 1;  // elements and gaps
  char* first_slot_ = nullptr;
  void* mapping_ = nullptr;
  size_t mapped_bytes_ = 0;
};

class Arguments {
 public:
  /// An input whose shape has no box is empty.
  Arguments(const ir::Pipeline& pipeline, const Call& call);

  void* const* pointers() const { return pointers_.data(); }
  const GuardedBuffer& buffer(size_t number) const { return buffers_.at(number); }
  /// Looks at the inputs too, which must not change.
  std::optional<std::string> difference(const Arguments& expected, bool nans_are_equal) const;

 private:
  std::deque<uint64_t> scalars_;
  std::deque<GuardedBuffer> buffers_;
  std::vector<void*> pointers_;
};

/// Gives each input that has no box the one that `executable` requires.
Status fit_inputs(const ir::Pipeline& pipeline, const Executable& executable, Call& call);

}  // namespace weft::random
