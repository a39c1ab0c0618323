#include "runtime/device/driver.hpp"

#include <cstdarg>
#include <cstdio>
#include <cstring>

namespace weft::runtime {

bool Problem::set(int32_t code, const char* format, ...) {
  code_ = code;
  va_list values;
  va_start(values, format);
  std::vsnprintf(message_.data(), message_.size(), format, values);
  va_end(values);
  return false;
}

bool Problem::explain(const char* format, ...) {
  const auto cause = message_;
  va_list values;
  va_start(values, format);
  std::vsnprintf(message_.data(), message_.size(), format, values);
  va_end(values);
  const size_t start = std::strlen(message_.data());
  std::memcpy(&message_[start], cause.data(), message_.size() - start);
  message_.back() = '\0';
  return false;
}

}  // namespace weft::runtime
