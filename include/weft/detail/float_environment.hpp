// The floating-point state under which Weft's C++ code computes values.
#pragma once

#include <cfenv>

namespace weft::detail {

/// While it lives, this thread rounds to the nearest, keeps subnormals and traps nothing, whatever its owner has set.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    std::fegetenv(&owners_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;
  ~DefaultFloatEnvironment() { std::fesetenv(&owners_); }

 private:
  std::fenv_t owners_{};
};

}  // namespace weft::detail
