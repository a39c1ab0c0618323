// What Vulkan and CUDA each provide. Everything above this is shared.
#pragma once

#include "runtime/device_abi.h"

#include <array>
#include <span>

namespace weft::runtime {

/// Why something failed. A function that takes one returns false or null once it has set it.
class Problem {
 public:
  /// Returns false.
  bool set(int32_t code, const char* format, ...) __attribute__((cold, format(printf, 3, 4)));
  /// Puts more words before the message. Returns false.
  bool explain(const char* format, ...) __attribute__((cold, format(printf, 2, 3)));

  int32_t code() const { return code_; }
  const char* message() const { return message_.data(); }

 private:
  int32_t code_ = WEFT_OK;
  std::array<char, 2048> message_;  // left unset until there is a problem, since every launch makes one
};

struct DeviceLimits {
  std::array<char, 256> name;
  int32_t features;  // WEFT_NEEDS_*
  int64_t threads;
  int64_t shared_bytes;
  std::array<int64_t, 3> grid;
  int64_t binding_alignment;  // a power of two, and at least 16
  int64_t binding_bytes;
  bool cuts_loops_short;  // without a word, as lavapipe does
};

/// A queue of the user's. Null is the device's own.
using Stream = void*;

/// The latest work that one of the user's streams was given on a block.
struct BlockUse {
  Stream stream;  // null if there is none
  void* event;    // it is kept for the next use
  bool writes;
};

/// One allocation of the driver's. The `device_handle` of a weft_buffer points to it, unless the memory is borrowed.
struct DeviceBlock {
  /// No host memory and no other block has the same addresses, so overlaps show as they do on the host.
  uint64_t address;
  int64_t bytes;
  uint64_t buffer, memory;  // Vulkan's handles
  DeviceBlock* next_idle;
  std::array<BlockUse, 4> uses;
  uint64_t read_until, written_until;  // on the device's own queue: the number of the first wait that covers it
};

/// One end of a copy. `block` is null on the host, and for borrowed memory.
struct CopyEnd {
  const DeviceBlock* block;
  uint64_t address;
  int64_t pitch;  // from `width` to INT32_MAX, if there are several rows
};

enum class Direction : uint8_t { to_device, to_host, within_device };

/// The ends do not overlap.
struct RowCopy {
  Direction direction;
  CopyEnd to, from;
  int64_t width;  // in bytes
  int64_t rows;
  Stream stream = nullptr;
};

struct Binding {
  const DeviceBlock* block;
  uint64_t address;
  int64_t bytes;
};

struct DriverLaunch {
  const weft_gpu_kernel* kernel;
  void* loaded;
  std::array<uint32_t, 3> grid;
  std::span<const Binding> bindings;  // with the report
  std::span<const uint32_t> words;    // with the runtime's three
  Stream stream;
};

/// What a driver that takes the user's streams has besides.
struct StreamFunctions {
  /// Marks the end of what is queued so far. It makes the event if that is null.
  bool (*record)(void*& event, Stream stream, Problem& problem);
  /// What is queued from now on runs after the event.
  bool (*follow)(Stream stream, void* event, Problem& problem);
  bool (*has_happened)(void* event);
  void (*destroy)(void* event);
  bool (*wait)(Stream stream, Problem& problem);
};

/// On each stream, copies and launches take effect in the order in which they were queued. Any thread may call any of
/// these but `open`, which comes first, and may be tried again if it fails.
struct Driver {
  bool (*open)(DeviceLimits& limits, Problem& problem);
  /// Fills in the block, which has its size.
  bool (*allocate)(DeviceBlock& block, Problem& problem);
  /// Waits first.
  void (*free)(const DeviceBlock& block);
  /// Null if the driver has no addresses that a user could lend.
  bool (*check_borrowed)(uint64_t address, Problem& problem);
  /// It has finished with host memory when it returns.
  bool (*copy)(const RowCopy& copy, Problem& problem);
  /// What it gives comes from malloc.
  void* (*load)(const weft_gpu_kernel& kernel, Problem& problem);
  /// Waits first.
  void (*unload)(void* loaded);
  bool (*launch)(const DriverLaunch& launch, Problem& problem);
  /// For all streams.
  bool (*wait)(Problem& problem);
  const StreamFunctions* streams = nullptr;
};

/// Each exists only if its Meson option is on.
extern const Driver vulkan_driver, cuda_driver;

}  // namespace weft::runtime
