// Device memory, and the record of accesses that finds races.
#pragma once

#include "program.hpp"

#include <cstdlib>
#include <map>
#include <memory>

namespace emulator {

/// What fresh memory holds.
inline constexpr uint8_t poison = 0xcd;

/// Threads take turns, each running up to its next barrier. These are the numbers of the turn under way, and of those
/// that began the stretch between barriers, the block and the launch.
struct Turns {
  uint64_t current = 0;
  uint64_t stretch = 0;
  uint64_t block = 0;
  uint64_t launch = 0;
};

/// What one launch has done to one byte. Each field after the first is a set of accesses.
struct History {
  enum : uint8_t { read = 1, stored = 2, changed = 4, atomic = 8 };

  uint64_t turn : 48;
  uint64_t own : 4;         // in that turn
  uint64_t neighbours : 4;  // by the block's other threads, since the last barrier
  uint64_t settled : 4;     // by the block, before that barrier
  uint64_t strangers : 4;   // by other blocks

  /// Restates the history from the point of view of the current turn.
  void catch_up(const Turns& turns) {
    if (turn == turns.current) return;
    if (turn < turns.launch) {
      *this = {};
    } else if (turn < turns.block) {
      *this = {.strangers = static_cast<uint64_t>(own | neighbours | settled | strangers)};
    } else if (turn < turns.stretch) {
      *this = {.settled = static_cast<uint64_t>(own | neighbours | settled), .strangers = strangers};
    } else {
      neighbours |= own;
      own = 0;
    }
    turn = turns.current;
  }
};

struct Allocation {
  struct Free {
    void operator()(void* pointer) const { std::free(pointer); }
  };
  uint64_t address = 0;
  std::vector<uint8_t> bytes;
  std::unique_ptr<History[], Free> history;  // from calloc, so only the pages that kernels touch take room
};

/// No address is used twice, none is valid on the host, and no 32-bit index reaches from one allocation to the next.
class Heap {
 public:
  uint64_t allocate(size_t size) {
    Allocation allocation{(next_window_ << window_bits) + start_in_window, std::vector(size, poison)};
    allocation.history.reset(static_cast<History*>(std::calloc(size, sizeof(History))));
    if (!allocation.history) throw Failure{out_of_memory};
    used_ += size;
    return allocations_.emplace(next_window_++, std::move(allocation)).first->second.address;
  }

  void release(uint64_t address) {
    const Allocation& allocation = holding(address, 1);
    if (allocation.address != address) throw Failure{invalid_value, "freeing the middle of an allocation"};
    used_ -= allocation.bytes.size();
    allocations_.erase(address >> window_bits);
  }

  void clear() {
    allocations_.clear();
    used_ = 0;
  }

  /// The allocation that `address` is in or near, or null.
  Allocation* near(uint64_t address) {
    const auto found = allocations_.find(address >> window_bits);
    return found != allocations_.end() ? &found->second : nullptr;
  }

  Allocation& holding(uint64_t address, size_t size) {
    Allocation* const allocation = near(address);
    if (allocation == nullptr || !fits(address - allocation->address, size, allocation->bytes.size())) {
      throw Failure{invalid_value};
    }
    return *allocation;
  }

  uint8_t* at(uint64_t address, size_t size) {
    Allocation& allocation = holding(address, size);
    return allocation.bytes.data() + (address - allocation.address);
  }

  size_t used() const { return used_; }

  static bool fits(uint64_t offset, size_t size, size_t room) { return offset <= room && size <= room - offset; }

 private:
  static constexpr int window_bits = 36;
  static constexpr uint64_t start_in_window = (uint64_t{1} << 35) + 256;  // the driver promises 256-byte alignment

  std::map<uint64_t, Allocation> allocations_;
  uint64_t next_window_ = uint64_t{0xd0} << (48 - window_bits);
  size_t used_ = 0;
};

}  // namespace emulator
