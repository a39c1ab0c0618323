#pragma once

#include "program.hpp"

#include <optional>

namespace emulator {

struct Operand {
  std::vector<Slot> slots;  // several for {a, b} or p|q, and none for a label
  bool is_address = false;
  bool is_short = false;  // a register of under 64 bits
  int64_t offset = 0;
};

std::optional<Type> type_named(std::string_view name);

/// Leaves the guard and a branch's target to the caller. Gives nothing unless every part of `opcode` is understood.
std::optional<Instruction> decode(std::string_view opcode, const std::vector<Operand>& operands);

}  // namespace emulator
