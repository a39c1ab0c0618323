#include "decode.hpp"

#include "operations.hpp"

#include <algorithm>

namespace emulator {
namespace {

using Operands = std::vector<Operand>;
using Names = std::initializer_list<std::string_view>;

/// An opcode such as ld.global.v4.f32, whose modifiers are crossed off as they are understood.
class Opcode {
 public:
  explicit Opcode(std::string_view text) : name(text.substr(0, text.find('.'))) {
    for (size_t dot = name.size(); dot < text.size();) {
      const size_t end = std::min(text.find('.', dot + 1), text.size());
      const std::string_view part = text.substr(dot + 1, end - dot - 1);
      if (const std::optional<Type> type = type_named(part)) {
        types.push_back(*type);
      } else {
        modifiers_.push_back(part);
      }
      dot = end;
    }
  }

  /// The index of the first of `choices` that is present.
  std::optional<size_t> take_one(Names choices) {
    for (size_t i = 0; i < choices.size(); ++i) {
      if (std::erase(modifiers_, choices.begin()[i]) > 0) return i;
    }
    return std::nullopt;
  }
  bool take(std::string_view modifier) { return take_one({modifier}).has_value(); }

  /// `stem` followed by the modifiers that are left.
  std::string take_rest(std::string_view stem) {
    std::string result(stem);
    for (const std::string_view modifier : modifiers_) result.append(".").append(modifier);
    modifiers_.clear();
    return result;
  }

  bool is(Names names) const { return std::ranges::find(names, name) != names.end(); }
  bool is_understood() const { return modifiers_.empty(); }

  std::string_view name;
  std::vector<Type> types;

 private:
  std::vector<std::string_view> modifiers_;
};

Space take_space(Opcode& opcode) {
  if (opcode.take("const")) return Space::global;
  const std::optional<size_t> space = opcode.take_one({"param", "shared", "local", "global"});
  return space ? static_cast<Space>(*space) : Space::generic;
}

/// Threads take turns, so every order and scope holds already.
bool take_memory_order(Opcode& opcode) {
  opcode.take_one({"cta", "gpu", "gl", "sys"});
  return opcode.take_one({"volatile", "relaxed", "acquire", "release", "acq_rel", "sc"}).has_value();
}

bool read_values(const Operand& operand, size_t count, Slot* into) {
  if (operand.is_address || operand.slots.size() != count) return false;
  std::ranges::copy(operand.slots, into);
  return true;
}

bool read_scalars(std::span<const Operand> operands, Slot* into) {
  return std::ranges::all_of(operands, [&](const Operand& operand) { return read_values(operand, 1, into++); });
}

bool read_address(const Operand& operand, Instruction& instruction) {
  if (!operand.is_address) return false;
  instruction.address = operand.slots[0];
  instruction.offset = operand.offset;
  instruction.has_short_address = operand.is_short;
  return true;
}

bool decode_control(Opcode& opcode, const Operands& operands, Instruction& instruction) {
  if (opcode.is({"bar", "barrier"})) {
    instruction.action = Action::barrier;
    opcode.take("cta");
    opcode.take("aligned");
    return opcode.take("sync") && operands.size() == 1;
  }
  if (opcode.is({"membar", "fence"})) {
    take_memory_order(opcode);
    instruction.compute = find_operation("mov", {})->compute;
    return operands.empty();
  }
  opcode.take("uni");
  if (opcode.name == "brx") {
    instruction.action = Action::branch_indexed;
    return opcode.take("idx") && operands.size() == 2 && read_values(operands[0], 1, instruction.from.data());
  }
  instruction.action = opcode.name == "bra" ? Action::branch : opcode.name == "trap" ? Action::trap : Action::exit;
  return operands.size() == (opcode.name == "bra" ? 1 : 0);
}

bool decode_load_or_store(Opcode& opcode, const Operands& operands, Instruction& instruction) {
  const bool is_load = opcode.name == "ld";
  instruction.action = is_load ? Action::load : Action::store;
  instruction.space = take_space(opcode);
  instruction.is_volatile = take_memory_order(opcode);
  instruction.is_read_only = is_load && opcode.take("nc");
  instruction.count = opcode.take("v2") ? 2 : opcode.take("v4") ? 4 : 1;
  if (operands.size() != 2 || instruction.type.is_pair || instruction.type.width < 8) return false;
  return instruction.count * instruction.type.width <= 128 && read_address(operands[is_load ? 1 : 0], instruction) &&
         read_values(operands[is_load ? 0 : 1], instruction.count,
                     (is_load ? instruction.to : instruction.from).data());
}

bool decode_atomic(Opcode& opcode, std::span<const Operand> operands, Instruction& instruction) {
  instruction.action = Action::atomic;
  instruction.space = take_space(opcode);
  take_memory_order(opcode);
  opcode.take("noftz");
  instruction.flushes = instruction.type.width == 32 && instruction.space == Space::global;
  if (opcode.name == "atom") {
    if (operands.empty() || !read_values(operands[0], 1, instruction.to.data())) return false;
    operands = operands.subspan(1);
  }
  const Operation* operation = find_operation(opcode.take_rest("atom"), instruction.type);
  if (operation == nullptr || operands.size() != operation->input_count || instruction.type.is_pair) return false;
  instruction.compute = operation->compute;
  return read_address(operands[0], instruction) && read_scalars(operands.subspan(1), &instruction.from[1]);
}

/// mov.b64 d, {a, b}, and the reverse.
bool decode_vector_move(const Operands& operands, Instruction& instruction) {
  const size_t results = operands[0].slots.size();
  const size_t inputs = operands[1].slots.size();
  if (results * inputs != 2 && (results * inputs != 4 || results == 2)) return false;
  instruction.action = results == 1 ? Action::pack : Action::unpack;
  instruction.count = results * inputs;
  instruction.type.width /= instruction.count;
  return read_values(operands[0], results, instruction.to.data()) &&
         read_values(operands[1], inputs, instruction.from.data());
}

uint8_t take_relation(Opcode& opcode) {
  // Each stands at the set of outcomes that it accepts.
  if (const auto relation = opcode.take_one(
          {"", "lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"})) {
    return *relation;
  }
  return opcode.take_one({"", "lo", "", "ls", "hi", "", "hs"}).value_or(0);
}

/// Reads the modifiers that only some operations have, and returns the name to look up.
std::string take_operation_name(Opcode& opcode, Instruction& instruction) {
  std::string_view stem = opcode.name;
  if (stem == "cvt") {
    const std::optional<size_t> whole = opcode.take_one({"rni", "rzi", "rmi", "rpi"});
    instruction.rounds_to_integer = whole.has_value();
    instruction.rounding =
        static_cast<Rounding>(whole ? *whole : opcode.take_one({"rn", "rz", "rm", "rp"}).value_or(0));
    if (instruction.result_type.is_pair) stem = "cvt.pair";
  } else if (stem == "cvta") {
    const auto base = static_cast<int64_t>(generic_base(take_space(opcode)));
    instruction.offset = opcode.take("to") ? -base : base;
  } else if (stem == "setp") {
    instruction.relation = take_relation(opcode);
    if (instruction.relation == 0) return {};
  } else if (opcode.is({"addc", "subc"}) || (opcode.is({"add", "sub"}) && opcode.take("cc"))) {
    instruction.action = Action::carry;
    instruction.offset = stem.starts_with("add") ? 1 : -1;
    instruction.from[2] = stem.ends_with('c') ? carry_slot : true_slot;
    if (!stem.ends_with('c') || opcode.take("cc")) instruction.to[1] = carry_slot;
    stem = stem.starts_with("add") ? "add.cc" : "sub.cc";
  } else if (instruction.type.is_float()) {
    opcode.take_one({"rn", "approx", "full"});  // the exact result is within an approximation's bounds
  }
  return opcode.take_rest(stem);
}

bool decode_arithmetic(Opcode& opcode, const Operands& operands, Instruction& instruction) {
  instruction.flushes = opcode.take("ftz");
  instruction.saturates = (instruction.type.is_float() || opcode.is({"add", "sub", "cvt"})) && opcode.take("sat");
  if (instruction.type.is_pair) instruction.action = Action::compute_pair;
  const Operation* operation = find_operation(take_operation_name(opcode, instruction), instruction.type);
  if (operation == nullptr || operands.size() != operation->input_count + 1) return false;
  instruction.compute = operation->compute;
  instruction.count = instruction.type.is_pair && opcode.name == "setp" ? 2 : 1;
  return read_values(operands[0], instruction.count, instruction.to.data()) &&
         read_scalars(std::span(operands).subspan(1), instruction.from.data());
}

/// Only the butterfly over a whole warp.
bool decode_shuffle(Opcode& opcode, const Operands& operands, Instruction& instruction) {
  instruction.action = Action::shuffle;
  return opcode.take("sync") && opcode.take("bfly") && operands.size() == 5 &&
         read_values(operands[0], 1, instruction.to.data()) &&
         read_scalars(std::span(operands).subspan(1), instruction.from.data());
}

bool decode_into(Opcode& opcode, const Operands& operands, Instruction& instruction) {
  if (opcode.is({"bra", "brx", "ret", "exit", "trap", "bar", "barrier", "membar", "fence"})) {
    return opcode.types.empty() && decode_control(opcode, operands, instruction);
  }
  if (opcode.types.size() != (opcode.name == "cvt" ? 2 : 1)) return false;
  instruction.result_type = opcode.types.front();
  instruction.type = opcode.types.back();
  if (opcode.is({"ld", "st"})) return decode_load_or_store(opcode, operands, instruction);
  if (opcode.name == "shfl") return decode_shuffle(opcode, operands, instruction);
  if (opcode.is({"atom", "red"})) return decode_atomic(opcode, operands, instruction);
  if (opcode.name == "mov" && operands.size() == 2 && operands[0].slots.size() + operands[1].slots.size() > 2) {
    return decode_vector_move(operands, instruction);
  }
  return decode_arithmetic(opcode, operands, instruction);
}

}  // namespace

std::optional<Type> type_named(std::string_view name) {
  if (name == "pred") return Type{Type::unsigned_integer, 1};
  Type type{.is_pair = name.ends_with("16x2")};
  if (type.is_pair) name.remove_suffix(2);
  if (name == "bf16") return Type{Type::brain_float, 16, type.is_pair};
  if (name.empty() || std::string_view("busf").find(name[0]) == std::string_view::npos) return std::nullopt;
  type.kind = name[0] == 's' ? Type::signed_integer : name[0] == 'f' ? Type::ieee_float : Type::unsigned_integer;
  name.remove_prefix(1);
  type.width = name == "8" ? 8 : name == "16" ? 16 : name == "32" ? 32 : name == "64" ? 64 : 0;
  return type.width != 0 ? std::optional(type) : std::nullopt;
}

std::optional<Instruction> decode(std::string_view text, const Operands& operands) {
  Opcode opcode(text);
  Instruction instruction;
  if (!decode_into(opcode, operands, instruction) || !opcode.is_understood()) return std::nullopt;
  return instruction;
}

}  // namespace emulator
