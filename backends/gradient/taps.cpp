#include "gradient/taps.hpp"

#include "gradient/gather.hpp"

namespace weft::ir::calculus {
namespace {

constexpr size_t max_taps = 32;  // in one scatter

/// Whether two terms scatter by data in the same dimensions, and lie a fixed distance apart in the others.
bool scatter_alike(const Term& a, const Term& b) {
  const auto agree = [](const E& p, const E& q) { return reads(p) ? reads(q) : constant_of(p - q).has_value(); };
  return a.element == b.element && a.frame.coordinates == b.frame.coordinates && a.frame.when == b.frame.when &&
         a.share.conditions == b.share.conditions && std::ranges::equal(a.indices, b.indices, agree);
}

/// With one more axis, which runs over the taps.
Term as_one(std::span<const Term> taps) {
  Term all = taps.back();
  if (taps.size() == 1) return all;
  const E tap = new_var("tap", all.frame.where);
  for (size_t i = taps.size() - 1; i-- > 0;) {
    const E is_this = equal(tap, integer(static_cast<int64_t>(i)));
    for (size_t d = 0; d < all.indices.size(); ++d) all.indices[d] = blend(is_this, taps[i].indices[d], all.indices[d]);
    all.share.value = blend(is_this, taps[i].share.value, all.share.value);
    all.share.has_holes |= taps[i].share.has_holes;
  }
  const Coordinate axis{tap, {integer(0), integer(std::ssize(taps) - 1)}, Coordinate::Kind::axis};
  all.frame.coordinates.insert(all.frame.coordinates.begin(), axis);
  return all;
}

/// Moves a tap onto the first one, but for the dimensions that data decides. Returns how far it was.
Es align(Term& tap, const Term& first) {
  Es shift;
  for (size_t d = 0; d < tap.indices.size(); ++d) {
    shift.push_back(reads(tap.indices[d]) ? integer(0) : tap.indices[d] - first.indices[d]);
    tap.indices[d] = tap.indices[d] - shift.back();
  }
  return shift;
}

/// Taps that lie apart scatter into planes of their own, which are then shifted and added. So the dimensions in which
/// they differ stay pure, and can run in parallel.
Terms through_planes(Context& context, const Image& like, const std::string& name, Terms taps) {
  std::vector<Es> shifts;
  Terms given = taps;
  for (Term& tap : taps) {
    const Es shift = align(tap, given[0]);
    const auto plane = std::ranges::find(shifts, shift) - shifts.begin();
    if (plane == std::ssize(shifts)) shifts.push_back(shift);
    tap.indices.push_back(integer(plane));
  }
  if (shifts.size() == 1) return {as_one(given)};
  if (like.rank == WEFT_MAX_RANK || !given[0].region().is_bounded()) return given;
  const NewImage planes = make_image(Image::Kind::input, like.name, like.types, like.variables.size() + 1, like.where);
  planes->variables = like.variables;
  planes->variables.push_back(new_var("corner", like.where)->variable);
  const Adjoint all = gather(context, *planes, name + "_corners", {as_one(taps)});
  Terms terms;
  for (size_t plane = 0; plane < shifts.size(); ++plane) {
    Term term = terms_of(all, point_of(*planes), given[0].frame.owner)[0];
    term.share.value = substituted(term.share.value, {{term.indices.back(), integer(static_cast<int64_t>(plane))}});
    term.indices.pop_back();
    term.frame.coordinates.pop_back();
    for (size_t d = 0; d < term.indices.size(); ++d) term.indices[d] = term.indices[d] + shifts[plane][d];
    terms.push_back(std::move(term));
  }
  return terms;
}

}  // namespace

Terms with_taps_joined(Context& context, const Image& like, const std::string& name, const Terms& terms) {
  std::vector<Terms> groups;
  for (const Term& term : terms) {
    const auto fits = [&](const Terms& group) { return group.size() < max_taps && scatter_alike(group[0], term); };
    const auto group = std::ranges::any_of(term.indices, reads) ? std::ranges::find_if(groups, fits) : groups.end();
    (group == groups.end() ? groups.emplace_back() : *group).push_back(term);
  }
  Terms joined;
  for (Terms& group : groups)
    std::ranges::move(through_planes(context, like, name, std::move(group)), std::back_inserter(joined));
  return joined;
}

}  // namespace weft::ir::calculus
