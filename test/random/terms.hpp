// Random values and indices.
#pragma once

#include "case.hpp"
#include "dice.hpp"

namespace weft::random {

/// Every value that it makes is the same on all backends that fuse the same products: no NaN's bits reach a result.
/// With Flavor::inexact, that holds only between backends that share their math functions.
class Terms {
 public:
  Terms(Case& c, Dice& dice, const Flavor& flavor) : case_(c), dice_(dice), flavor_(flavor) {}

  /// The Vars and RVars that the next terms may use.
  std::vector<Term> coordinates;

  /// Any type but a pointer.
  Type any_type();
  /// An i32 Param whose values lie in a range.
  Term parameter(int low, int high);
  Term parameter(Type type);

  /// A value that depends on each of `parts`, which may have any types.
  Term blend(std::vector<Term> parts, Type type);
  Term convert(Term value, Type type);
  /// A constant, a Param, or a function of the coordinates.
  Term leaf(Type type);
  /// A comparison of coordinates.
  Term condition();

  /// A bounded function of the coordinates, mostly of the one at `favorite`.
  Term index(int favorite);
  /// An index of a few values that depends on `data`.
  Term index_from(const Term& data);

 private:
  Term one_of(std::initializer_list<Op> ops, std::vector<Term> operands);
  Term coordinate();
  Term constant(Type type);
  Term pointer();
  Term noise();
  Term interpolation(const Term& a, const Term& b);
  Term index_from_float(const Term& data);
  Term vary(const Term& a, const Term& b);
  Term vary_integer(const Term& a, const Term& b);
  Term vary_float(const Term& a, const Term& b);
  Term shift_amount(const Term& data);
  Term through_foreign(const Term& a);

  Case& case_;
  Dice& dice_;
  Flavor flavor_;
  uint64_t streams_ = 0;
};

}  // namespace weft::random
