#include "portable/primitives.hpp"

#include <algorithm>

namespace weft::ir::portable {
namespace {

/// Null for an operation that has no operator.
const char* sign_of(Op op) {
  switch (op) {
    case Op::add: return " + ";
    case Op::sub: return " - ";
    case Op::mul: return " * ";
    case Op::div: return " / ";
    case Op::mod: return " % ";
    case Op::eq: return " == ";
    case Op::ne: return " != ";
    case Op::lt: return " < ";
    case Op::le: return " <= ";
    case Op::bit_and: return " & ";
    case Op::bit_or: return " | ";
    case Op::bit_xor: return " ^ ";
    case Op::shift_left: return " << ";
    case Op::shift_right: return " >> ";
    default: return nullptr;
  }
}

/// One operand that is no literal gives the type.
std::string infix(const std::string& a, const char* sign, const std::string& b) {
  return (bare(b) == b && sign[1] != sign[2] ? bare(a) : a) + sign + bare(b);
}

/// On scalar booleans, or on masks, in which true is the smaller number.
std::string logic(Op op, const Texts& operands, bool on_masks) {
  const std::string& a = operands.front();
  const std::string& b = operands.back();
  if (op == Op::bit_and && (a == "true" || b == "true")) return a == "true" ? b : a;
  const std::string opposite = on_masks ? "~" : "!";
  const char* const both = on_masks ? " & " : " && ";
  const char* const either = on_masks ? " | " : " || ";
  switch (op) {
    case Op::bit_not: return opposite + a;
    case Op::min:
    case Op::bit_and: return a + both + b;
    case Op::max:
    case Op::bit_or: return a + either + b;
    case Op::lt: return opposite + a + both + b;
    case Op::le: return opposite + a + either + b;
    case Op::eq: return on_masks ? "~(" + a + " ^ " + b + ")" : a + " == " + b;
    default: return a + (on_masks ? " ^ " : " != ") + b;
  }
}

bool is_conversion(const Expr& e) { return operation(e->op).kind == Operation::Kind::conversion; }

}  // namespace

Texts pieces_at(std::span<const Value> values, size_t number) {
  Texts texts;
  for (const Value& value : values) texts.push_back(value.pieces[value.is_vector() ? number : 0]);
  return texts;
}

Value Primitives::constant(Type type, uint64_t bits) {
  if (!is_float(type) || (bits & ~scalar::sign_bit(type)) < scalar::infinity(type))
    return scalar_value(type, literal(type, bits));
  const Type whole = unsigned_type(type);
  return scalar_value(
      type, listing_.value(c_type(type), call(helpers_.reinterpretation(whole, type), {literal(whole, bits)})));
}

std::string Primitives::arithmetic(Op op, const Shape& shape, const Texts& operands, bool may_wrap) {
  const std::string& a = operands.front();
  const bool is_promoted = shape.lanes == 1 && bits_of(shape.type) < 32;
  const auto in_own_type = [&](const std::string& text) { return converted(helpers_.type(shape), "(" + text + ")"); };
  if (op == Op::neg) return "-(" + a + ")";
  if (op == Op::bit_not) return is_promoted ? in_own_type("~" + a) : "~" + a;
  const char* const sign = sign_of(op);
  if (sign == nullptr || (may_wrap && is_signed(shape.type) && !is_promoted)) {
    Texts arguments;
    for (const std::string& operand : operands) arguments.push_back(bare(operand));
    return call(helpers_.use(operation(op).name, shape), arguments);
  }
  // In an int, these two could overflow.
  const bool needs_unsigned =
      op == Op::shift_left ? is_promoted || is_signed(shape.type) : op == Op::mul && is_promoted && may_wrap;
  if (needs_unsigned) {
    const std::string bits = helpers_.type({is_promoted ? Type::u32 : unsigned_type(shape.type), shape.lanes});
    return in_own_type(converted(bits, a) + sign + bare(operands[1]));
  }
  const std::string text = infix(a, sign, operands[1]);
  return is_promoted && may_wrap ? in_own_type(text) : text;
}

std::string Primitives::conversion(const Expr& e, const Value& operand) {
  const Type from = operand.type(), to = held_as(e->type);
  if (e->op == Op::reinterpret && (is_float(from) || is_float(to)))
    return call(helpers_.reinterpretation(from, to), {operand.text()});
  if (is_float(from) && !is_float(to)) return call(helpers_.saturation(from, to), {operand.text()});
  return converted(c_type(to), operand.text());
}

std::string Primitives::on_scalars(const Expr& e, std::span<const Value> operands, bool may_wrap) {
  const Texts texts = pieces_at(operands, 0);
  if (is_conversion(e)) return conversion(e, operands[0]);
  if (e->op == Op::select) return texts[0] + " ? " + texts[1] + " : " + texts[2];
  if (e[0]->type == Type::boolean) return logic(e->op, texts, false);
  return arithmetic(e->op, operands[0].piece, texts, may_wrap);
}

Value Primitives::vector_conversion(const Expr& e, const Value& operand) {
  const Type to = held_as(e->type);
  if (e->op == Op::reinterpret) return vectors_.reinterpreted(to, operand);
  Value lanes = vectors_.converted_to(to, operand);
  if (e[0]->type != Type::boolean) return lanes;
  return vectors_.from_pieces(to, lanes.lanes, [&](size_t number) { return lanes.pieces[number] + " & 1"; });
}

/// The narrowest of them has the fewest pieces.
void Primitives::to_common_masks(std::span<Value> truths, int lanes) {
  int bytes = 8;
  for (const Value& truth : truths) bytes = truth.is_vector() ? std::min(bytes, size_of(truth.type())) : bytes;
  if (std::ranges::none_of(truths, &Value::is_vector)) bytes = 4;
  for (Value& truth : truths) truth = vectors_.mask(truth, lanes, bytes);
}

Value Primitives::choice(const Expr& e, std::vector<Value> operands, int lanes) {
  const std::span<Value> sides = std::span(operands).subspan(1);
  if (e->type == Type::boolean) to_common_masks(sides, lanes);
  for (Value& side : sides) side = vectors_.broadcast(side, lanes);
  const Shape piece = sides[0].piece;
  if (operands[0].is_vector()) operands[0] = vectors_.mask(operands[0], lanes, size_of(piece.type));
  return vectors_.from_pieces(piece.type, lanes, [&](size_t number) {
    const Texts texts = pieces_at(operands, number);
    return operands[0].is_vector() ? call(helpers_.use("select", piece), texts)
                                   : texts[0] + " ? " + texts[1] + " : " + texts[2];
  });
}

/// For the one operation whose operands have pieces of different sizes.
Value Primitives::lane_by_lane(const Expr& e, std::span<const Value> operands, int lanes) {
  const Shape piece = vectors_.piece_for(held_as(e->type), lanes);
  return vectors_.from_pieces(piece.type, lanes, [&](size_t number) {
    Texts results;
    for (int lane = static_cast<int>(number) * piece.lanes; lane < lanes && std::ssize(results) < piece.lanes; ++lane) {
      std::vector<Value> scalars;
      for (const Value& operand : operands)
        scalars.push_back(operand.is_vector() ? vectors_.slice(operand, lane, 1) : operand);
      results.push_back(on_scalars(e, scalars, false));
    }
    return converted(helpers_.type(piece), "{" + joined(results) + "}");
  });
}

Value Primitives::apply(const Expr& e, std::vector<Value> operands, bool may_wrap) {
  const Type type = held_as(e->type);
  if (is_conversion(e) && operands[0].type() == type && e[0]->type != Type::boolean) return operands[0];
  const int lanes = std::ranges::max(operands, {}, &Value::lanes).lanes;
  if (lanes == 1) return scalar_value(type, listing_.value(c_type(type), on_scalars(e, operands, may_wrap)));
  if (is_conversion(e)) return vector_conversion(e, operands[0]);
  if (e->op == Op::select) return choice(e, std::move(operands), lanes);
  if (e->op == Op::rounding_mul_shift_right) return lane_by_lane(e, operands, lanes);

  const bool on_masks = e[0]->type == Type::boolean;
  if (on_masks) to_common_masks(operands, lanes);
  for (Value& operand : std::span(operands).first(is_shift(e->op) ? 1 : operands.size()))
    operand = vectors_.broadcast(operand, lanes);
  const Shape piece = operands[0].piece;
  const Shape mask{signed_type(size_of(piece.type)), piece.lanes};
  return vectors_.from_pieces(type == Type::boolean ? mask.type : type, lanes, [&](size_t number) {
    const Texts texts = pieces_at(operands, number);
    if (on_masks) return logic(e->op, texts, true);
    // What is in a lane that is left over may wrap.
    const std::string text =
        arithmetic(e->op, piece, texts, may_wrap || ((is_sum(e->op) || e->op == Op::mul) && lanes % piece.lanes != 0));
    return is_comparison(e->op) ? converted(helpers_.type(mask), "(" + text + ")") : text;
  });
}

}  // namespace weft::ir::portable
