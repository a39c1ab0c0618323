#include "regions.hpp"

#include <weft/ir/scalar.hpp>

#include <algorithm>
#include <cmath>
#include <set>

namespace weft::random {
namespace {

constexpr int64_t far = int64_t{1} << 30;

Range hull(const Range& a, const Range& b) {
  if (a.size() <= 0) return b;
  return b.size() <= 0 ? a : Range{std::min(a.low, b.low), std::max(a.high, b.high)};
}

void include(Box& box, const Box& more) {
  for (size_t d = 0; d < box.size(); ++d) box[d] = hull(box[d], more[d]);
}

Range spanning(std::initializer_list<int64_t> values) {
  return {std::clamp(std::min(values), -far, far), std::clamp(std::max(values), -far, far)};
}

/// Knows the operations that the generator puts in indices, with the operands that it gives them.
Range range_of_operation(Op op, const Box& x) {
  const Range& a = x[0];
  const Range& b = x.back();
  switch (op) {
    case Op::add: return spanning({a.low + b.low, a.high + b.high});
    case Op::sub: return spanning({a.low - b.high, a.high - b.low});
    case Op::mul: return spanning({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
    case Op::div:
      if (b.low <= 0) break;
      return spanning({a.low / b.low - 1, a.low / b.high - 1, a.high / b.low, a.high / b.high});
    case Op::mod: return {0, std::max<int64_t>(b.high - 1, 0)};
    case Op::bit_and: return {0, b.high};
    case Op::shift_right: return {a.low >> (b.low & 31), a.high >> (b.low & 31)};
    case Op::min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::abs: return {0, std::max(-a.low, a.high)};
    case Op::select: return hull(x[1], x[2]);
    case Op::floor:
    case Op::cast: return a;
    case Op::count_leading_zeros:
    case Op::count_trailing_zeros: return {0, 8};
    case Op::asin:
    case Op::acos:
    case Op::erfc: return {-2, 4};
    case Op::fract:
    case Op::tanh:
    case Op::sin:
    case Op::erf: return {-1, 1};
    default: break;
  }
  return {-far, far};
}

Range range_of_constant(const Term& term) {
  if (!ir::is_float(term.type)) return spanning({static_cast<int64_t>(term.bits)});
  const double value = ir::scalar::to_double(term.type, term.bits);
  if (!(std::abs(value) < far)) return {-far, far};
  return spanning({static_cast<int64_t>(std::floor(value)), static_cast<int64_t>(std::ceil(value))});
}

Range range_of(const Case& c, const Term& term, const Box& vars) {
  switch (term.kind) {
    case Term::Kind::constant: return range_of_constant(term);
    case Term::Kind::var: return vars[term.bits];
    case Term::Kind::param: return {c.parameters[term.ref].low, c.parameters[term.ref].high};
    case Term::Kind::axis: {
      const Range min = range_of(c, c.domains[term.ref].mins[term.bits], vars);
      const Range extent = range_of(c, c.domains[term.ref].extents[term.bits], vars);
      return {min.low, min.high + std::max<int64_t>(extent.high, 1) - 1};
    }
    case Term::Kind::field: {
      Range all;
      for (const Shape& shape : c.images[term.ref].shapes) {
        const Span& span = shape.box[term.bits];
        all = hull(all, spanning({term.op == Op::buffer_min ? span.min : span.extent}));
      }
      return all;
    }
    case Term::Kind::operation: {
      if (is_opaque_index(term)) return {0, opaque_indices - 1};
      Box operands;
      for (const Term& operand : term.operands) {
        const bool is_shifted_byte = operand.type == Type::u8 && term.op == Op::shift_right && operands.empty();
        const bool is_followed = operand.type == Type::i32 || operand.type == Type::u8 || ir::is_float(operand.type);
        operands.push_back(is_shifted_byte ? Range{0, 255}
                           : is_followed   ? range_of(c, operand, vars)
                                           : Range{-far, far});
      }
      const bool truncates =
          term.type == Type::i32 && ir::is_float(term.operands[0].type) && term.op != Op::reinterpret;
      if (truncates) return hull(operands[0], {0, 0});  // 0 is for NaN
      const Range result = range_of_operation(term.op, operands);
      const bool may_wrap = term.op == Op::add || term.op == Op::sub || term.op == Op::mul;
      return may_wrap && (result.low == -far || result.high == far) ? Range{-far, far} : result;
    }
    case Term::Kind::expansion: {
      const auto function = static_cast<Expansion>(term.ref);
      if (function != Expansion::div_round_to_zero && function != Expansion::mod_round_to_zero) return {-far, far};
      return hull(range_of(c, term.operands[0], vars), {0, 0});  // by a positive divisor
    }
    default: return {-far, far};
  }
}

Box box_of(const Case& c, const std::vector<Term>& indices, const Box& vars) {
  Box box;
  for (const Term& index : indices) box.push_back(range_of(c, index, vars));
  return box;
}

}  // namespace

double volume(const Box& box) {
  double points = 1;
  for (const Range& range : box) points *= static_cast<double>(std::max<int64_t>(range.size(), 1));
  return points;
}

std::optional<Box> box_read(const Case& c, const Definition& definition, const Box& vars, int producer) {
  std::optional<Box> box;
  for_each_term(c, definition, [&](const Term& term) {
    if (term.kind != Term::Kind::read || term.ref != producer) return;
    if (!box) box.emplace(term.operands.size());
    include(*box, box_of(c, term.operands, vars));
  });
  return box;
}

std::vector<Box> regions_of(const Case& c) {
  std::vector<Box> regions;
  regions.reserve(c.images.size());
  for (const Image& image : c.images) regions.emplace_back(image.rank);
  for (int i = static_cast<int>(c.images.size()) - 1; i >= 0; --i) {
    const Image& image = c.images[i];
    Box& region = regions[i];
    for (const Shape& shape : image.shapes) {
      for (size_t d = 0; d < shape.box.size(); ++d) {
        region[d] = hull(region[d], {shape.box[d].min, shape.box[d].min + std::max(shape.box[d].extent, 1) - 1});
      }
    }
    // What one update touches is a pure dimension's range in another, so this takes a round for each.
    for (size_t round = 1; round < image.definitions.size(); ++round) {
      for (const Definition& definition : image.definitions) {
        include(region, box_of(c, definition.indices, region));
        if (const auto own = box_read(c, definition, region, i)) include(region, *own);
      }
    }
    for (const Definition& definition : image.definitions) {
      for (int producer = 0; producer < i; ++producer) {
        if (const auto box = box_read(c, definition, region, producer)) include(regions[producer], *box);
      }
    }
  }
  return regions;
}

double repetitions(const Case& c, const Definition& definition) {
  std::set<int> domains;
  for_each_term(c, definition, [&](const Term& term) {
    if (term.kind == Term::Kind::axis) domains.insert(term.ref);
  });
  double count = 1;
  for (const int domain : domains) {
    for (const Range& extent : box_of(c, c.domains[domain].extents, Box(WEFT_MAX_RANK, {-far, far}))) {
      count *= static_cast<double>(std::max<int64_t>(extent.high, 1));
    }
  }
  return count;
}

}  // namespace weft::random
