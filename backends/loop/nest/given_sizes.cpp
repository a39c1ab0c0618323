#include "loop/nest/given_sizes.hpp"

namespace weft::ir::loop {
namespace {

Interval aligned(const Interval& interval, const Expr& modulus, const Expr& remainder) {
  const auto rounded_down = [&](const Expr& e) { return (e - remainder) / modulus * modulus + remainder; };
  return {rounded_down(interval.lo), rounded_down(interval.hi) + modulus - 1};
}

/// Refuses an extent that is known to be too small, and tests any other as the call runs.
void check_fits(Writer& writer, const Function& function, size_t d, const Box& box, const GivenSize& given, Errc code) {
  Plan& plan = writer.plan();
  const Expr needed = plan.simplify(box.intervals[d].extent());
  const std::string subject = function.name + " is given an extent of ";
  const std::string dimension = " in " + name_of(function.labels[d]) + ", but ";
  const auto least = plan.facts.lower_bound(Linear(needed));
  if (const auto most = constant_of(given.value); most && least > most) {
    refuse(*given.directive, subject + std::to_string(*most) + dimension + std::to_string(*least) + " is needed");
  }
  writer.check(either(negate(box.when), le(needed, given.value)), code,
               place_of(given.directive->where) + given.directive->name + ": " + escape_braces(subject) + "{}" +
                   escape_braces(dimension) + "{} is needed",
               {given.value, needed});
}

Interval with_extent(const Interval& needed, const Expr& extent, const Interval* at_root, bool is_computed_here) {
  if (at_root == nullptr) {
    const Expr last = needed.lo + extent - 1;
    return {needed.lo, is_computed_here ? last : max(needed.hi, last)};
  }
  const Expr first = min(needed.lo, at_root->hi - extent + 1);
  return {first, is_computed_here ? first + extent - 1 : min(needed.hi + extent - 1, at_root->hi)};
}

}  // namespace

bool has_given_sizes(const Function& function) {
  return std::ranges::any_of(function.dimensions, [](const StorageDimension& each) {
    return each.modulus.value || each.computed_extent.value;
  });
}

Box with_given_sizes(Writer& writer, const Function& function, Box needed, const Box* at_root, bool is_computed_here) {
  for (size_t d = 0; d < function.rank(); ++d) {
    const StorageDimension& given = function.dimensions[d];
    Interval& interval = needed.intervals[d];
    if (given.modulus.value) interval = aligned(interval, given.modulus.value, given.remainder.value);
    if (!given.computed_extent.value) continue;
    if (is_computed_here) check_fits(writer, function, d, needed, given.computed_extent, Errc::out_of_bounds);
    interval = with_extent(interval, max(given.computed_extent.value, index(1)),
                           at_root != nullptr ? &at_root->intervals[d] : nullptr, is_computed_here);
  }
  return needed;
}

void check_fits_storage(Writer& writer, const Function& function, const Box& region) {
  for (size_t d = 0; d < function.rank(); ++d) {
    const StorageDimension& given = function.dimensions[d];
    if (!given.stored_extent.value) continue;
    if (given.fold != 0) {
      refuse(*given.stored_extent.directive,
             "fold_storage already gives the size of " + function.name + " in " + name_of(function.labels[d]));
    }
    check_fits(writer, function, d, region, given.stored_extent, Errc::bad_schedule);
  }
}

}  // namespace weft::ir::loop
