// A sum across lanes may be taken in any order, so it can use the instructions that widen and add neighbours.
#include "mlir/expressions.hpp"
#include "mlir/instructions.hpp"
#include "mlir/shuffles.hpp"

namespace weft::ir::emit {
namespace {

struct Grouping {
  enum class Kind : uint8_t {
    distances,      // psadbw: |a - b| of eight u8, into 64 bits
    byte_products,  // vpdpbusd: four u8 times i8, into 32 bits
    word_products,  // pmaddwd: two i16 times i16, into 32 bits
  };
  Kind kind;
  Expr a, b;  // of the narrow types
};
using Kind = Grouping::Kind;

/// Sees through every cast that keeps the value.
Expr without_widening(Expr e, StructuralFacts& facts) {
  while (e->op == Op::cast && is_integer(e[0]->type) && !facts.may_wrap(e)) e = e[0];
  return e;
}

/// Null unless the type holds it.
Expr narrowed(const Expr& e, Type type, StructuralFacts& facts) {
  return facts.range(e).fits(type) ? cast(type, without_widening(e, facts)) : Expr();
}

std::optional<Grouping> grouping(Kind kind, const Expr& a, const Expr& b) {
  return a && b ? std::optional(Grouping{kind, a, b}) : std::nullopt;
}

std::optional<Grouping> as_distances(const Expr& term, StructuralFacts& facts) {
  const Expr& pair = term->op == Op::abs && term[0]->op == Op::sub && !facts.may_wrap(term[0]) ? term[0] : term;
  if (pair == term && term->op != Op::absd) return std::nullopt;
  return grouping(Kind::distances, narrowed(pair[0], Type::u8, facts), narrowed(pair[1], Type::u8, facts));
}

std::optional<Grouping> as_byte_products(const Expr& term, StructuralFacts& facts) {
  const auto as_byte = [&](const Expr& e, Type preferred, Type other) {
    const Expr byte = narrowed(e, preferred, facts);
    return byte ? byte : narrowed(e, other, facts);
  };
  const size_t first = facts.range(term[0]).fits(Type::u8) ? 0 : 1;
  return grouping(Kind::byte_products, as_byte(term[first], Type::u8, Type::i8),
                  as_byte(term[1 - first], Type::i8, Type::u8));
}

std::optional<Grouping> grouping_of(const Expr& e, int lanes, const Target& target, StructuralFacts& facts) {
  if (!target.has(Feature::ssse3) || !is_integer(e->type) || size_of(e->type) < 2 || e->lanes != lanes || lanes < 8 ||
      !std::has_single_bit(static_cast<unsigned>(lanes))) {
    return std::nullopt;
  }
  const Expr term = without_widening(e, facts);
  if (lanes >= 16) {
    if (auto distances = as_distances(term, facts)) return distances;
    if (auto bytes = grouping(Kind::distances, narrowed(term, Type::u8, facts), zero(Type::u8))) return bytes;
  }
  if (size_of(e->type) != 4) return std::nullopt;
  if (term->op != Op::mul || (size_of(term->type) < 4 && facts.may_wrap(term))) {
    return grouping(Kind::word_products, narrowed(term, Type::i16, facts), integer(Type::i16, 1));
  }
  if (lanes >= 16 && target.has(Feature::avx512_vnni)) {
    if (auto bytes = as_byte_products(term, facts)) return bytes;
  }
  return grouping(Kind::word_products, narrowed(term[0], Type::i16, facts), narrowed(term[1], Type::i16, facts));
}

/// The instruction takes an unsigned byte and a signed one. Flipping the top bit of a byte of the other kind moves it
/// by 128, and a second instruction takes that back out.
Value sum_byte_products(Builder& builder, Value a, Type a_type, Value b, Type b_type) {
  const mlir::Type result = builder.type(Type::i32, Builder::lanes(a) / 4);
  const std::string name = "llvm.x86.avx512.vpdpbusd." + std::to_string(8 * Builder::lanes(a));
  const auto dot = [&](Value unsigned_bytes, Value signed_bytes) {
    return builder.intrinsic(name, result, {builder.constant(result, 0), unsigned_bytes, signed_bytes});
  };
  if (a_type != b_type) return a_type == Type::u8 ? dot(a, b) : dot(b, a);
  const Value top_bit = builder.constant(a.getType(), 0x80);
  const Value flipped = builder.binary(Binary::bit_xor, a, top_bit);
  if (a_type == Type::i8) return builder.binary(Binary::sub, dot(flipped, b), dot(top_bit, b));
  return builder.binary(Binary::sub, dot(b, flipped), dot(b, top_bit));
}

/// Of one register from each operand.
Value sum_groups(Builder& builder, const Grouping& grouping, Value a, Value b) {
  const int bytes = Builder::lanes(a) * size_of(grouping.a->type);
  switch (grouping.kind) {
    case Kind::distances:
      return builder.intrinsic(x86_name(bytes, "sse2", "psad.bw", "psad.bw"), builder.type(Type::u64, bytes / 8),
                               {a, b});
    case Kind::word_products:
      return builder.intrinsic(x86_name(bytes, "sse2", "pmadd.wd", "pmaddw.d"), builder.type(Type::i32, bytes / 4),
                               {a, b});
    case Kind::byte_products: break;
  }
  return sum_byte_products(builder, a, grouping.a->type, b, grouping.b->type);
}

int operand_lanes(const Grouping& grouping, int lanes, const Target& target) {
  return register_lanes(lanes, size_of(grouping.a->type), target);
}

}  // namespace

int Expressions::lanes_when_partly_summed(const Expr& e, int lanes) {
  const std::optional<Grouping> grouping = grouping_of(e, lanes, target_, facts_);
  return grouping ? operand_lanes(*grouping, lanes, target_) * size_of(grouping->a->type) / size_of(e->type) : lanes;
}

Value Expressions::partly_summed(const Expr& e, int lanes, Value mask) {
  const auto active = [&](const Expr& part) {
    const Value all = (*this)(part, lanes);
    return mask ? builder_.select(mask, all, (*this)(identity_of(Op::add, part->type), lanes)) : all;
  };
  const std::optional<Grouping> grouping = grouping_of(e, lanes, target_, facts_);
  if (!grouping) return active(e);
  const Value a = active(grouping->a);
  const Value b = active(grouping->b);
  const int width = operand_lanes(*grouping, lanes, target_);
  const mlir::Type result = builder_.type(e->type, lanes_when_partly_summed(e, lanes));
  Value total;
  for (int first = 0; first < lanes; first += width) {
    const Value sums =
        sum_groups(builder_, *grouping, slice(builder_, a, first, width), slice(builder_, b, first, width));
    // A sum of distances fills 16 bits at most, so narrower lanes just hold zeros between the sums.
    const Value piece = builder_.convert(Convert::bitcast, sums, result);
    total = total ? builder_.binary(Binary::add, total, piece) : piece;
  }
  return total;
}

}  // namespace weft::ir::emit
