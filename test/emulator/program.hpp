// A PTX kernel, decoded for the interpreter.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace emulator {

/// The driver's status codes.
enum Status : int {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  not_initialized = 3,
  no_device = 100,
  invalid_device = 101,
  invalid_context = 201,
  invalid_ptx = 218,
  invalid_handle = 400,
  not_found = 500,
  not_ready = 600,
  illegal_address = 700,
  misaligned_address = 716,
  launch_failed = 719,
  unknown = 999,
};

/// Thrown inside the library, and turned into a status at its edge.
struct Failure {
  Status status;
  std::string message = {};
};

struct Type {
  enum Kind : uint8_t { unsigned_integer, signed_integer, ieee_float, brain_float };
  Kind kind = unsigned_integer;
  uint8_t width = 0;  // of one lane
  bool is_pair = false;

  bool is_float() const { return kind >= ieee_float; }
  bool is_signed() const { return kind == signed_integer; }
  uint64_t mask() const { return ~uint64_t{0} >> (64 - width); }
  uint64_t top_bit() const { return uint64_t{1} << (width - 1); }
  uint64_t sign_extend(uint64_t bits) const { return ((bits & mask()) ^ top_bit()) - top_bit(); }
  uint64_t extend(uint64_t bits) const { return is_signed() ? sign_extend(bits) : bits & mask(); }
};

enum class Space : uint8_t { param, shared, local, global, generic };
enum class Rounding : uint8_t { nearest, to_zero, down, up };
enum class Action : uint8_t {
  compute,
  compute_pair,
  carry,
  pack,
  unpack,
  load,
  store,
  atomic,
  branch,
  branch_indexed,
  barrier,
  shuffle,
  exit,
  trap,
};

/// An index into a thread's registers, which hold the constants too. The bits above a value's width are junk.
using Slot = uint32_t;
enum : Slot { true_slot, discard_slot, carry_slot, tid_slot, ntid_slot = 6, ctaid_slot = 9, nctaid_slot = 12 };
inline constexpr Slot first_free_slot = 15;

struct Inputs;

struct Instruction {
  Action action = Action::compute;
  Space space = Space::generic;
  Rounding rounding = Rounding::nearest;
  uint8_t count = 1;     // of a vector's elements
  uint8_t relation = 0;  // of setp: the outcomes that make it true
  Type type;             // of the inputs
  Type result_type;
  bool guard_is_negated = false;
  bool flushes = false;  // .ftz
  bool saturates = false;
  bool rounds_to_integer = false;
  bool is_volatile = false;   // or has a memory order
  bool is_read_only = false;  // .nc
  bool has_short_address = false;
  Slot guard = true_slot;
  Slot address = 0;
  std::array<Slot, 4> to{discard_slot, discard_slot, discard_slot, discard_slot};
  std::array<Slot, 4> from{};
  int64_t offset = 0;  // added to the address; or a branch's target
  uint64_t (*compute)(const Inputs&) = nullptr;
};

/// What an operation reads.
struct Inputs {
  const Instruction& instruction;
  std::array<uint64_t, 4> bits;
};

/// A variable in the param, shared or local space. Each has a window of addresses to itself, so no overrun of one
/// reaches the next.
struct Variable {
  std::string name;
  uint64_t address = 0;
  size_t size = 0;    // 0 for the shared array whose size the launch gives
  size_t offset = 0;  // in its space's bytes
};
inline constexpr int variable_window_bits = 22;

struct Layout {
  std::vector<Variable> variables;
  size_t size = 0;
};

/// Where a space starts among generic addresses.
constexpr uint64_t generic_base(Space space) {
  return space == Space::global ? 0 : (uint64_t{0xc0} + static_cast<uint64_t>(space)) << 48;
}

using Extents = std::array<uint32_t, 3>;

struct Kernel {
  std::string name;
  std::vector<Instruction> code;
  std::vector<std::string> text;  // of each instruction
  std::vector<uint64_t> registers;
  std::array<Layout, 3> layouts;
  uint32_t max_threads = 1024;
  mutable size_t allowed_shared_bytes = 48 * 1024;  // until cuFuncSetAttribute raises it
  Extents required_threads{};                       // all 0 without .reqntid

  const Layout& layout(Space space) const { return layouts[static_cast<size_t>(space)]; }
};

/// Copies a .global or .const variable to the device, and returns its address.
using PlaceGlobal = std::function<uint64_t(std::span<const uint8_t>)>;

/// Throws invalid_ptx, with the line and its text.
std::vector<Kernel> parse(std::string_view ptx, const PlaceGlobal& place);

}  // namespace emulator
