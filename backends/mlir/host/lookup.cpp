#include "mlir/host/lookup.hpp"

#include "mlir/shuffles.hpp"

#include <algorithm>
#include <bit>

namespace weft::ir::emit {
namespace {

int power_of_two_above(int value) { return static_cast<int>(std::bit_ceil(static_cast<unsigned>(value))); }

}  // namespace

Lookup::Lookup(const Target& target, int element_bytes, int entries, int lanes)
    : element_bytes_(element_bytes), entries_(entries), lanes_(lanes) {
  if (target.has(Feature::avx512) && (element_bytes > 1 || target.has(Feature::avx512_vbmi))) {
    choose_avx512();
    return;
  }
  if (target.has(Feature::avx2) && element_bytes == 4) {
    instruction_ = "llvm.x86.avx2.permd";
    piece_lanes_ = result_lanes_ = 8;
    return;
  }
  by_bytes_ = true;
  piece_lanes_ = 16 / element_bytes;
  const int bytes = std::clamp(power_of_two_above(lanes * element_bytes), 16, target.vector_bytes());
  result_lanes_ = bytes / element_bytes;
  if (target.has(Feature::ssse3)) {
    instruction_ = bytes == 16   ? "llvm.x86.ssse3.pshuf.b.128"
                   : bytes == 32 ? "llvm.x86.avx2.pshuf.b"
                                 : "llvm.x86.avx512.pshuf.b.512";
  } else {
    sources_ = std::min(power_of_two_above(pieces()), 4);
    instruction_ = "llvm.aarch64.neon.tbl" + std::to_string(sources_);
  }
}

void Lookup::choose_avx512() {
  const int smallest = element_bytes_ >= 4 ? 32 : 16;
  const int bytes = std::clamp(power_of_two_above(std::max(lanes_, entries_) * element_bytes_), smallest, 64);
  piece_lanes_ = result_lanes_ = bytes / element_bytes_;
  const int size = std::countr_zero(static_cast<unsigned>(element_bytes_));
  const std::string bits = "." + std::to_string(8 * bytes);
  if (pieces() > 1) {
    constexpr std::array suffixes{"qi", "hi", "d", "q"};
    instruction_ = std::string("llvm.x86.avx512.vpermi2var.") + suffixes[size] + bits;
    sources_ = 2;
    selectors_second_ = true;
  } else if (element_bytes_ == 4 && bytes == 32) {
    instruction_ = "llvm.x86.avx2.permd";
  } else {
    constexpr std::array suffixes{"qi", "hi", "si", "di"};
    instruction_ = std::string("llvm.x86.avx512.permvar.") + suffixes[size] + bits;
  }
}

int Lookup::cost() const {
  return ((pieces() + sources_ - 1) / sources_) * ((lanes_ + result_lanes_ - 1) / result_lanes_);
}

Value Lookup::selectors(HostKernel& kernel, const Expr& positions) const {
  const Type type = integer_of_bits(8 * element_bytes_, false);
  Expr selectors = cast(type, positions);
  if (by_bytes_) {
    // Each element takes its own bytes in order. The other instructions ignore the high bits by themselves.
    if (!kernel.facts.range(positions).within({0, sources_ * piece_lanes_ - 1})) {
      selectors = make(Op::bit_and, type, {selectors, integer(type, sources_ * piece_lanes_ - 1)});
    }
    if (element_bytes_ > 1) selectors = selectors * (0x0101010101010101 * element_bytes_) + 0x0706050403020100;
  }
  return kernel.values(selectors, lanes_);
}

Value Lookup::permuted(Builder& builder, ValueSpan sources, Value selectors) const {
  const mlir::Type elements = builder.integer_type(8 * element_bytes_, result_lanes_);
  const mlir::Type type = by_bytes_ ? builder.type(Type::u8, result_lanes_ * element_bytes_) : elements;
  ValueList table;
  for (int i = 0; i < sources_; ++i) {
    // pshufb looks within each 16 bytes, so each holds a copy.
    const Value piece = sources[std::min<size_t>(i, sources.size() - 1)];
    const Value repeated = permute(builder, piece, result_lanes_, [&](int lane) { return lane % piece_lanes_; });
    table.push_back(builder.convert(Convert::bitcast, repeated, type));
  }
  return in_pieces(builder, lanes_, result_lanes_, [&](int first) {
    ValueList operands = table;
    operands.insert(selectors_second_ ? operands.begin() + 1 : operands.end(),
                    builder.convert(Convert::bitcast, slice(builder, selectors, first, result_lanes_), type));
    return builder.convert(Convert::bitcast, builder.intrinsic(instruction_, type, operands), elements);
  });
}

Value Lookup::emit(HostKernel& kernel, ValueSpan table, const Expr& given) const {
  Builder& builder = kernel.builder;
  // The positions in a large table of bytes are narrowed once, for all the tests of their bits.
  const bool in_words = element_bytes_ == 1 && entries_ > 256;
  const Expr positions =
      in_words ? cast(Type::index, kernel.values.variable_for(kernel.values(cast(Type::u16, given)), Type::u16))
               : given;
  const Value low_bits = selectors(kernel, positions);
  ValueList candidates;
  for (size_t first = 0; first < table.size(); first += sources_) {
    candidates.push_back(permuted(builder, table.drop_front(first), low_bits));
  }
  // Each higher bit of the position halves the candidates.
  for (int64_t bit = int64_t{sources_} * piece_lanes_; candidates.size() > 1; bit *= 2) {
    const Expr is_set = ne(make(Op::bit_and, Type::index, {positions, index(bit)}), index(0));
    const Value upper = kernel.values(is_set);
    ValueList chosen;
    for (size_t i = 0; i < candidates.size(); i += 2) {
      chosen.push_back(i + 1 < candidates.size() ? builder.select(upper, candidates[i + 1], candidates[i])
                                                 : candidates[i]);
    }
    candidates = std::move(chosen);
  }
  return builder.convert(Convert::bitcast, candidates[0], Builder::with_lanes(table[0].getType(), lanes_));
}

}  // namespace weft::ir::emit
