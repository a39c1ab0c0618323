// What a weft_device is. The rest of the runtime reaches devices only through it, so a program that is linked
// statically and has no GPU pipeline holds no device code.
#pragma once

#include <weft/detail/device_calls.hpp>

#include "runtime/arguments.hpp"

namespace weft::runtime {
class Device;
}

struct weft_device {
  weft::detail::DeviceCalls calls;  // first, for Buffer
  const char* name;                 // the backend's
  /// Runs a GPU pipeline whose arguments have been checked. `context` is the user's, and may be null.
  void (*run)(weft::runtime::Call& call, const weft::runtime::ArgumentSpan* placements, weft_context* context);
  weft::runtime::Device* state;
};
