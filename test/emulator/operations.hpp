// What the arithmetic instructions compute.
#pragma once

#include "program.hpp"

namespace emulator {

struct Operation {
  std::string_view name;  // the opcode without types, rounding, .ftz or .sat
  size_t input_count;
  uint64_t (*compute)(const Inputs&);
};

/// Null if there is none. An atomic's name starts with "atom", and its first input is the old value.
const Operation* find_operation(std::string_view name, Type type);

/// The outcomes of a comparison.
enum : uint8_t { is_less = 1, is_equal = 2, is_greater = 4, is_unordered = 8 };

}  // namespace emulator
