// Functions of their own, for what the runtime calls back. A closure takes its pointers as `restrict` parameters,
// which is the one way to tell every C compiler that arrays do not overlap.
#pragma once

#include "portable/listing.hpp"

namespace weft::ir::portable {

/// Writes `body` as a function, and returns a call of it.
std::string direct_call(Listing& listing, const std::string& label, bool stays_apart, const Listing::Body& body);

struct Closure {
  std::string function;
  std::string record;  // a variable that holds what it captures
};

/// Writes a weft_task_body, or with `takes_steps` a weft_loop_body, which sees `first_step` and `last_step`.
Closure closure(Listing& listing, const std::string& label, bool takes_steps, const Listing::Body& body);

}  // namespace weft::ir::portable
