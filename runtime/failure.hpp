// Composing messages, and recording a call's first failure.
#pragma once

#include "runtime/call.hpp"

#include <cstdio>

namespace weft::runtime {

/// A growing string. If memory runs out it stays empty.
class Text {
 public:
  Text() : stream_(open_memstream(&data_, &size_)) {}
  /// Starts with the pipeline's place in the user's source, and its name.
  explicit Text(const weft_pipeline_info& pipeline);
  Text(const Text&) = delete;
  Text& operator=(const Text&) = delete;
  ~Text();

  Text& add(const char* format, ...) __attribute__((format(printf, 2, 3)));
  /// "input \"src\"", "output \"out\"" or "parameter \"gain\"".
  Text& add_argument(const weft_pipeline_info& pipeline, int32_t index);

  /// Ends the text and hands it over. It is null, or from malloc.
  char* release();

 private:
  char* data_ = nullptr;
  size_t size_ = 0;
  FILE* stream_;
};

/// Records the failure unless the call has one, and returns the call's status.
int32_t fail(Call& call, int32_t code, Text& message);

/// Makes `message`, which is null or from malloc, this thread's weft_last_error. Returns `code`.
int32_t report(int32_t code, char* message);

/// Gives back the key under which threads keep their messages. A process has only so many.
void forget_messages();

}  // namespace weft::runtime
