// A storage that may have values on the host, on a device, or on both.
#pragma once

#include "runtime/device/device.hpp"
#include "runtime/repack.hpp"

struct weft_mirror {
  using Problem = weft::runtime::Problem;

  /// Where the latest values are. `nowhere` means that both sides were written at once, which generated code never
  /// does.
  enum Latest : uint8_t { nowhere = 0, on_host = 1, on_device = 2, on_both = 3 };

  weft_mirror(weft::runtime::Device& device, weft::runtime::Stream stream, const char* name)
      : device(device), stream(stream), name(name) {}
  weft_mirror(const weft_mirror&) = delete;
  weft_mirror& operator=(const weft_mirror&) = delete;
  ~weft_mirror();

  /// Lays the elements out alike on both sides, and measures them. `data` may be null.
  bool describe_flat(void* data, int64_t element_size, int64_t elements, Problem& problem);
  /// Sets `offset` and `count` from `resident`, and refuses what 32 bits cannot index.
  bool measure(int64_t element_size, Problem& problem);

  /// Gives it device memory if it has none, and the latest values there.
  bool bring_to_device(Problem& problem);
  bool bring_to_host(Problem& problem);
  /// The other side's values are out of date.
  void mark_written(Latest side);

  /// What a kernel is given. It has been brought to the device.
  weft::runtime::Binding binding() const;

  weft::runtime::Device& device;
  weft::runtime::Stream stream;
  const char* name;
  // The two sides have one shape. `resident` names no device until it has memory.
  weft::runtime::BufferCopy host{}, resident{};
  int64_t offset = 0;
  int64_t count = 1;
  int64_t element_bytes = 1;
  const weft_dim* needed = nullptr;  // of an input on the host: all that the device reads, if that is known

  weft::runtime::Mutex mutex;  // guards what follows, and where `resident` points
  Latest latest = on_both;
  weft::runtime::DeviceBlock* owned = nullptr;

 private:
  bool refuse_count(Problem& problem) const;
  bool update(Latest side, Problem& problem);
  bool upload(Problem& problem) const;
};

namespace weft::runtime {

/// A mirror that describes nothing yet, and that the frame owns. Null after recording a failure.
weft_mirror* make_mirror(weft_frame& frame, const char* name);

}  // namespace weft::runtime
