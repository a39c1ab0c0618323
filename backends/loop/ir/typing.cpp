#include "loop/ir/typing.hpp"

#include "loop/ir/print_expr.hpp"
#include "loop/ir/spelling.hpp"

#include <algorithm>

namespace weft::ir::loop {
namespace {

/// The 16-bit floats convert only to and from the wider floats.
bool can_cast(Type to, Type from) {
  if (to == from) return true;
  if (is_half(to) || is_half(from)) return is_float(to) && is_float(from) && is_half(to) != is_half(from);
  return to != Type::pointer && from != Type::pointer;
}

}  // namespace

bool is_well_typed(const Expr& e) {
  const std::vector<Expr>& operands = e->operands;
  switch (e->op) {
    case Op::constant:
      return operands.empty() && (bits_of(e->type) == 64 || integer(e->type, static_cast<int64_t>(e->bits)) == e);
    case Op::variable: return e->variable && e->variable->type == e->type;
    case Op::buffer_min:
    case Op::device_offset:
    case Op::device_stride:
    case Op::buffer_extent: return e->storage && e->type == Type::index;
    case Op::buffer_stride: return e->storage && e->type == Type::i64;
    case Op::lane_id:
    case Op::thread_id:
    case Op::block_id: return e->type == Type::index;
    case Op::load: return e->storage && e->type == e->storage->type;
    case Op::load_self: return false;
    case Op::cast: return operands.size() == 1 && can_cast(e->type, e[0]->type);
    case Op::saturating_cast: return operands.size() == 1 && is_integer(e->type) && can_cast(e->type, e[0]->type);
    case Op::reinterpret: return operands.size() == 1 && bits_of(e->type) == bits_of(e[0]->type);
    case Op::select:
      return operands.size() == 3 && e[0]->type == Type::boolean && e[1]->type == e->type && e[2]->type == e->type;
    case Op::require: return e->message && operands.size() >= 2 && e[0]->type == Type::boolean && e[1]->type == e->type;
    case Op::print:
      if (is_conditional_print(*e.get()) && (operands.size() < 2 || operands.back()->type != Type::boolean))
        return false;
      return e->message && !operands.empty() && e[0]->type == e->type;
    case Op::call_extern:
      return e->foreign && e->type == e->foreign->result &&
             std::ranges::equal(operands, e->foreign->parameters, {}, [](const Expr& a) { return a->type; });
    case Op::add... Op::le:
    case Op::bit_and... last_math_function: break;
  }
  const Operation& operation = ir::operation(e->op);
  if (operands.size() != operation.operands) return false;
  const Type type = e[0]->type;
  const auto alike = std::span(operands).first(operands.size() - (is_shift(operation.op) ? 1 : 0));
  return accepts(operation.accepts, type) && !is_half(type) && e->type == result_type(e->op, type) &&
         std::ranges::all_of(alike, [&](const Expr& a) { return a->type == type; }) &&
         (!is_shift(operation.op) || is_integer(operands.back()->type));
}

std::string describe_types(const Expr& e) {
  std::string text = std::string(operation(e->op).name) + " cannot make " + type_name(e->type) + " from (";
  for (const Expr& operand : e->operands) {
    text += (text.ends_with('(') ? "" : ", ") + print(operand) + ": " + type_name(operand->type);
  }
  return text + ")";
}

}  // namespace weft::ir::loop
