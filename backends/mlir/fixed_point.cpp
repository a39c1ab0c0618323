// The fixed-point operations that LLVM does not find, or that need more than 64 bits.
#include "loop/vector/expand.hpp"
#include "mlir/expressions.hpp"
#include "mlir/instructions.hpp"
#include "mlir/shuffles.hpp"

#include <algorithm>
#include <bit>

namespace weft::ir::emit {
namespace {

constexpr size_t max_addends = 32;  // a sum is taken apart as a tree, though it may be a DAG

struct Addend {
  Expr term;
  bool negated = false;
};

struct Product {
  Expr data, factor;  // of half the width of their product
  Addend whole = {};
};

std::vector<Addend> addends_of(const Expr& sum) {
  std::vector<Addend> addends;
  std::vector<Addend> pending{{sum}};
  while (!pending.empty()) {
    const auto [term, negated] = pending.back();
    pending.pop_back();
    if (is_sum(term->op) && varies(term) && pending.size() + addends.size() < max_addends) {
      pending.push_back({term[1], negated != (term->op == Op::sub)});
      pending.push_back({term[0], negated});
    } else {
      addends.push_back({term, negated});
    }
  }
  return addends;
}

/// The operand in a narrower type, if that takes no truncation of a vector.
Expr unwidened(const Expr& e, Type type, StructuralFacts& facts) {
  if (!facts.range(e).fits(type)) return {};
  if (!varies(e)) return cast(type, e);
  const bool widens = e->op == Op::cast && is_integer(e[0]->type) && bits_of(e[0]->type) <= bits_of(type);
  return widens ? cast(type, e[0]) : Expr();
}

/// What pmaddwd multiplies: two i16. Or what pmaddubsw does: a u8, and an i8 so small that the sum cannot saturate.
std::optional<Product> as_product(const Addend& addend, StructuralFacts& facts) {
  const Expr& e = addend.term;
  const bool of_bytes = bits_of(e->type) == 16;
  if (!varies(e) || (e->op != Op::mul && !of_bytes)) return std::nullopt;
  Expr data = e->op == Op::mul ? e[0] : e;
  Expr factor = e->op == Op::mul ? e[1] : integer(e->type, 1);
  if (!varies(data)) std::swap(data, factor);
  if (varies(factor) && (addend.negated || of_bytes)) return std::nullopt;
  if (!varies(factor)) factor = cast(integer_of_bits(bits_of(e->type), true), factor);
  if (addend.negated) factor = integer(factor->type, 0) - factor;
  if (of_bytes && !facts.range(factor).within({-64, 64})) return std::nullopt;
  Product product{unwidened(data, of_bytes ? Type::u8 : Type::i16, facts),
                  unwidened(factor, of_bytes ? Type::i8 : Type::i16, facts), addend};
  return product.data && product.factor ? std::optional(product) : std::nullopt;
}

bool multiplies(const Product& product) { return product.whole.term->op == Op::mul; }

}  // namespace

// With AVX-512, LLVM narrows one register at a time. A pack does two, and clamps them too.
Value Expressions::packed(const Expr& e) {
  if (e->op != Op::cast || !target_.has(Feature::avx512) || !is_integer(e->type) || !is_integer(e[0]->type)) return {};
  const int bytes = size_of(e->type);
  const int width = target_.vector_bytes() / bytes;
  const int lanes = e->lanes;
  const IntegerRange limits = limits_of(e->type);
  if (bytes > 2 || size_of(e[0]->type) != 2 * bytes || lanes % width != 0 || !facts_.range(e[0]).within(limits))
    return {};
  const auto is_redundant = [&](const Expr& x) {
    return is_extreme(x->op) &&
           facts_.constant(x[1]) == static_cast<int64_t>(x->op == Op::min ? limits.high : limits.low) &&
           facts_.range(x[0]).fits(integer_of_bits(16 * bytes, true));
  };
  Expr source = e[0];
  while (is_redundant(source)) source = source[0];
  const Value wide = builder_.broadcast(emit(source), lanes);
  const std::string name =
      std::string("llvm.x86.avx512.pack") + (is_signed(e->type) ? "ss" : "us") + (bytes == 1 ? "wb" : "dw") + ".512";
  const mlir::Type result = builder_.type(e->type, width);
  return in_pieces(builder_, lanes, width, [&](int first) {
    const Value mixed = builder_.intrinsic(
        name, result, {slice(builder_, wide, first, width / 2), slice(builder_, wide, first + width / 2, width / 2)});
    // The operands alternate every eight bytes.
    const Value words = builder_.convert(Convert::bitcast, mixed, builder_.type(Type::u64, 8));
    return builder_.convert(Convert::bitcast, permute(builder_, words, 8, [](int i) { return 2 * (i % 4) + i / 4; }),
                            result);
  });
}

/// Lane i of `a` and then of `b`, for each i.
Value Expressions::interleaved(const Expr& a, const Expr& b, int lanes) {
  if (varies(a) && varies(b)) {
    return interleave(builder_, {builder_.broadcast(emit(a), lanes), builder_.broadcast(emit(b), lanes)});
  }
  const int bits = bits_of(a->type);
  const Type pair = integer_of_bits(2 * bits, false);
  const auto low = [&](const Expr& half) { return cast(pair, cast(unsigned_type(half->type), half)); };
  const Value pairs = builder_.broadcast(emit(make(Op::bit_or, pair, {low(a), low(b) * (int64_t{1} << bits)})), lanes);
  return builder_.convert(Convert::bitcast, pairs, builder_.type(a->type, 2 * lanes));
}

// pmaddwd and pmaddubsw give a[2i] * b[2i] + a[2i + 1] * b[2i + 1], so two products of interleaved operands take one
// instruction, which also widens them.
Value Expressions::paired_products(const Expr& e) {
  const int lanes = e->lanes;
  const int bytes = size_of(e->type);
  if (!is_sum(e->op) || !is_integer(e->type) || (bytes != 2 && bytes != 4) || lanes * bytes < 16 ||
      !target_.has(Feature::ssse3))
    return {};

  std::vector<Product> products;
  std::vector<Addend> others;
  for (const Addend& addend : addends_of(e)) {
    const std::optional<Product> product = as_product(addend, facts_);
    product ? products.push_back(*product) : others.push_back(addend);
  }
  if (products.size() < 2 || std::ranges::none_of(products, multiplies)) return {};
  // Sums over the same data then pair it alike, and share the interleaving.
  std::ranges::sort(products, comes_before, &Product::data);
  if (products.size() % 2 != 0) {
    if (const auto plain = std::ranges::find_if_not(products, multiplies); plain != products.end()) {
      others.push_back(plain->whole);
      products.erase(plain);
    } else {
      products.push_back({integer(products[0].data->type, 0), integer(products[0].factor->type, 0)});
    }
  }

  const int width = register_lanes(lanes, bytes, target_);
  const std::string name = bytes == 4
                               ? x86_name(4 * width, "sse2", "pmadd.wd", "pmaddw.d")
                               : x86_name(2 * width, "ssse3", "pmadd.ub.sw", "pmaddubs.w") + (width == 8 ? ".128" : "");
  Value total;
  for (size_t i = 0; i < products.size(); i += 2) {
    const Value data = interleaved(products[i].data, products[i + 1].data, lanes);
    const Value factors = interleaved(products[i].factor, products[i + 1].factor, lanes);
    const Value pair = in_pieces(builder_, lanes, width, [&](int first) {
      return builder_.intrinsic(
          name, builder_.type(e->type, width),
          {slice(builder_, data, 2 * first, 2 * width), slice(builder_, factors, 2 * first, 2 * width)});
    });
    total = total ? builder_.binary(Binary::add, total, pair) : pair;
  }
  for (const auto& [term, negated] : others) {
    total = builder_.binary(negated ? Binary::sub : Binary::add, total, builder_.broadcast(emit(term), lanes));
  }
  return total;
}

/// The product of two signed fractions.
Value Expressions::rounding_multiply_high(const Expr& e) {
  const int lanes = e->lanes;
  const int bytes = size_of(e->type);
  const bool exists = e->type == Type::i16 || (e->type == Type::i32 && target_.has(Feature::neon));
  if (!exists || lanes == 1 || facts_.constant(e[2]) != bits_of(e->type) - 1) return {};
  const Value a = builder_.broadcast(emit(e[0]), lanes);
  const Value b = builder_.broadcast(emit(e[1]), lanes);
  const int width = register_lanes(lanes, bytes, target_);
  std::string name = "llvm.aarch64.neon.sqrdmulh";
  if (target_.has(Feature::ssse3))
    name = x86_name(bytes * width, "ssse3", "pmul.hr.sw", "pmul.hr.sw") + (width == 8 ? ".128" : "");
  const Value result = in_pieces(builder_, lanes, width, [&](int first) {
    return builder_.intrinsic(name, builder_.type(e->type, width),
                              {slice(builder_, a, first, width), slice(builder_, b, first, width)});
  });
  const Wide lowest = limits_of(e->type).low;
  if (target_.has(Feature::neon) || facts_.range(e[0]).low > lowest || facts_.range(e[1]).low > lowest) return result;
  // pmulhrsw wraps -1 * -1 to -1, which no other product rounds to.
  const Expr wrapped = variable_for(result, e->type);
  const Expr minimum = integer(e->type, static_cast<int64_t>(lowest));
  return emit(select(eq(wrapped, minimum), minimum - 1, wrapped));
}

Value Expressions::rounding_multiply_shift(const Expr& e) {
  if (const Value high = rounding_multiply_high(e)) return high;
  const int lanes = e->lanes;
  const int bits = bits_of(e->type);
  const bool has_sign = is_signed(e->type);
  if (const Expr widened = widen_rounding_multiply(e, facts_)) return (*this)(widened);
  const auto wide = [&](const Expr& x) {
    return builder_.broadcast(builder_.resize(emit(x), 2 * bits, is_signed(x->type)), lanes);
  };
  const auto number = [&](Wide value) { return wide(integer(e->type, static_cast<int64_t>(value))); };
  const auto saturated = [&](Value x) {
    if (has_sign) x = builder_.binary(Binary::smax, x, number(limits_of(e->type).low));
    return builder_.binary(has_sign ? Binary::smin : Binary::umin, x, number(limits_of(e->type).high));
  };
  const Binary shift_right = has_sign ? Binary::ashr : Binary::lshr;
  const Expr by = cast(Type::i32, make(Op::saturating_cast, Type::i16, {e[2]}));
  const Value product = builder_.binary(Binary::mul, wide(e[0]), wide(e[1]));

  const Value halves = builder_.binary(shift_right, product, wide(clamp(by - 1, 0, 2 * bits - 1)));
  Value result = builder_.binary(Binary::add, builder_.binary(shift_right, halves, number(1)),
                                 builder_.binary(Binary::bit_and, halves, number(1)));
  result = builder_.select(emit(le(by, integer(Type::i32, int64_t{2} * bits))), result, number(0));
  if (facts_.range(by).low <= 0) {
    const Value raised = builder_.binary(Binary::shl, saturated(product), wide(clamp(by * -1, 0, bits)));
    result = builder_.select(emit(le(by, integer(Type::i32, 0))), raised, result);
  }
  return builder_.resize(saturated(result), bits, has_sign);
}

}  // namespace weft::ir::emit
