// The fixed-point multiplies that LLVM does not find, or that need more than 64 bits.
#include "mlir/expressions.hpp"
#include "mlir/shuffles.hpp"

#include <algorithm>
#include <bit>

namespace weft::ir::emit {
namespace {

using loop::cast;
using loop::integer;

constexpr size_t max_addends = 32;  // a sum is taken apart as a tree, though it may be a DAG

/// The lanes of the smallest register that holds `lanes` values, or of the largest that there is.
int register_lanes(int lanes, int lane_bytes, const Machine& machine) {
  const auto enough = static_cast<int>(std::bit_ceil(static_cast<unsigned>(lanes)));
  return std::clamp(enough, 16 / lane_bytes, machine.vector_bytes() / lane_bytes);
}

/// Such as llvm.x86.avx2.pmadd.wd. AVX-512 spells some operations differently.
std::string x86_name(int bytes, const char* sse, const char* operation, const char* avx512_operation) {
  if (bytes == 64) return std::string("llvm.x86.avx512.") + avx512_operation + ".512";
  return std::string("llvm.x86.") + (bytes == 32 ? "avx2" : sse) + "." + operation;
}

struct Product {
  Expr data, factor;  // both i16
};

/// The operand as an i16, if that takes no truncation of a vector.
Expr as_i16(const Expr& e, Facts& facts) {
  if (!facts.range(e).fits(Type::i16)) return {};
  if (!facts.varies(e)) return cast(Type::i16, e);
  return e->op == Op::cast && is_integer(e[0]->type) && bits_of(e[0]->type) <= 16 ? cast(Type::i16, e[0]) : Expr();
}

std::optional<Product> as_product(const Expr& e, bool negated, Facts& facts) {
  if (e->op != Op::mul || !facts.varies(e)) return std::nullopt;
  const bool swapped = !facts.varies(e[0]);
  const Expr& factor = e[swapped ? 0 : 1];
  if (negated && facts.varies(factor)) return std::nullopt;
  Product product{as_i16(e[swapped ? 1 : 0], facts), as_i16(negated ? integer(e->type, 0) - factor : factor, facts)};
  return product.data && product.factor ? std::optional(product) : std::nullopt;
}

}  // namespace

// pmaddwd gives a[2i] * b[2i] + a[2i + 1] * b[2i + 1], so two products of interleaved operands take one instruction.
Value Expressions::paired_products(const Expr& e) {
  const auto is_sum = [](const Expr& x) { return x->op == Op::add || x->op == Op::sub; };
  const int lanes = facts_.lanes(e);
  if (!is_sum(e) || !is_integer(e->type) || bits_of(e->type) != 32 || lanes < 4 || !machine_.is_x86()) return {};

  std::vector<Product> products;
  std::vector<std::pair<Expr, bool>> others;
  std::vector<std::pair<Expr, bool>> pending{{e, false}};  // each with whether it is subtracted
  while (!pending.empty()) {
    const auto [term, negated] = pending.back();
    pending.pop_back();
    if (is_sum(term) && facts_.varies(term) && pending.size() + products.size() + others.size() < max_addends) {
      pending.emplace_back(term[1], negated != (term->op == Op::sub));
      pending.emplace_back(term[0], negated);
    } else if (const auto product = as_product(term, negated, facts_)) {
      products.push_back(*product);
    } else {
      others.emplace_back(term, negated);
    }
  }
  if (products.size() < 2) return {};
  // Sums over the same data then pair it alike, and share the interleaving.
  std::ranges::sort(products, loop::comes_before, &Product::data);
  if (products.size() % 2 != 0) products.push_back({integer(Type::i16, 0), integer(Type::i16, 0)});

  const auto interleaved = [&](const Expr& a, const Expr& b) {
    if (facts_.varies(a) && facts_.varies(b)) {
      return interleave(builder_, {builder_.broadcast(emit(a), lanes), builder_.broadcast(emit(b), lanes)});
    }
    const auto word = [](const Expr& half) { return cast(Type::u32, cast(Type::u16, half)); };
    const Value pairs = builder_.broadcast(emit(make(Op::bit_or, Type::u32, {word(a), word(b) * 65536})), lanes);
    return builder_.convert(Convert::bitcast, pairs, builder_.type(Type::i16, 2 * lanes));
  };
  const int width = register_lanes(lanes, 4, machine_);
  const std::string name = x86_name(4 * width, "sse2", "pmadd.wd", "pmaddw.d");
  Value total;
  for (size_t i = 0; i < products.size(); i += 2) {
    const Value data = interleaved(products[i].data, products[i + 1].data);
    const Value factors = interleaved(products[i].factor, products[i + 1].factor);
    const Value pair = in_pieces(builder_, lanes, width, [&](int first) {
      return builder_.intrinsic(
          name, builder_.type(Type::i32, width),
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
  const int lanes = facts_.lanes(e);
  const int bytes = size_of(e->type);
  const bool exists = e->type == Type::i16 || (e->type == Type::i32 && !machine_.is_x86());
  if (!exists || lanes == 1 || facts_.constant(e[2]) != bits_of(e->type) - 1) return {};
  const Value a = builder_.broadcast(emit(e[0]), lanes);
  const Value b = builder_.broadcast(emit(e[1]), lanes);
  const int width = register_lanes(lanes, bytes, machine_);
  std::string name = "llvm.aarch64.neon.sqrdmulh";
  if (machine_.is_x86())
    name = x86_name(bytes * width, "ssse3", "pmul.hr.sw", "pmul.hr.sw") + (width == 8 ? ".128" : "");
  const Value result = in_pieces(builder_, lanes, width, [&](int first) {
    return builder_.intrinsic(name, builder_.type(e->type, width),
                              {slice(builder_, a, first, width), slice(builder_, b, first, width)});
  });
  const Wide lowest = range_of(e->type).low;
  if (!machine_.is_x86() || facts_.range(e[0]).low > lowest || facts_.range(e[1]).low > lowest) return result;
  // pmulhrsw wraps -1 * -1 to -1, which no other product rounds to.
  const Expr wrapped = variable_for(result, e->type);
  const Expr minimum = integer(e->type, static_cast<int64_t>(lowest));
  return emit(select(eq(wrapped, minimum), minimum - 1, wrapped));
}

Value Expressions::rounding_multiply_shift(const Expr& e) {
  if (const Value high = rounding_multiply_high(e)) return high;
  const int lanes = facts_.lanes(e);
  const int bits = bits_of(e->type);
  const bool has_sign = is_signed(e->type);
  const auto wide = [&](const Expr& x) {
    return builder_.broadcast(builder_.resize(emit(x), 2 * bits, is_signed(x->type)), lanes);
  };
  const auto number = [&](Wide value) { return wide(integer(e->type, static_cast<int64_t>(value))); };
  const auto saturated = [&](Value x) {
    if (has_sign) x = builder_.binary(Binary::smax, x, number(range_of(e->type).low));
    return builder_.binary(has_sign ? Binary::smin : Binary::umin, x, number(range_of(e->type).high));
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
