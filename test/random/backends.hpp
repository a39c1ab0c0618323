// The executables that each mode tests.
#pragma once

#include <weft/backend.hpp>

#include "check.hpp"

namespace weft::random {

struct Subject {
  std::string label;
  std::shared_ptr<const Executable> executable;
};

/// What `subjects` throws when a module does not survive printing and parsing.
struct RoundTripFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The first is the most trusted: it sizes the inputs, and in Mode::aot it is the reference.
std::vector<Subject> subjects(const ir::Pipeline& pipeline, Mode mode, uint64_t seed);

}  // namespace weft::random
