// Checking a call's arguments before anything runs.
#pragma once

#include "runtime/call.hpp"

namespace weft::runtime {

/// What the check learns of one argument.
struct ArgumentSpan {
  uintptr_t begin, end;  // the bytes that it spans: none for a scalar or an empty buffer
  bool needs_repacking;
};

/// A quick test that most calls pass: every buffer is on the host, has elements, lies in order with a dense first
/// dimension, and no output's span meets another's. Such a call needs no other check, and no repacking.
bool has_plain_arguments(const Call& call);

/// Fills one ArgumentSpan for each argument, or records a failure.
int32_t check_arguments(Call& call, ArgumentSpan* placements);

/// What a query needs: it reads no elements, so it checks only types and shapes.
int32_t check_shapes(Call& call);
/// For a query: finds which of the inputs that have data on the host need repacking.
int32_t place_inputs(Call& call, ArgumentSpan* placements);

/// Records a failure if writing a query's answers into `regions` would spoil the shape of another argument.
int32_t check_regions(Call& call, weft_dim* const* regions, const weft_dim* const* answers);

}  // namespace weft::runtime
