// Calls of random pipelines, with what Interp made of them. write_random.cpp writes their definition.
#pragma once

#include <weft/runtime.h>

#include <string_view>
#include <vector>

namespace bench {

struct RecordedArgument {
  /// A scalar's value, or a buffer's elements and gaps. Only an output has bytes `after` the call.
  std::string_view before, after;
  int64_t origin = 0;  // the byte at a buffer's mins
  std::vector<weft_dim> dims;
};

struct RecordedCall {
  const char* pipeline;
  std::vector<RecordedArgument> arguments;
};

std::vector<RecordedCall> recorded_calls();

}  // namespace bench
