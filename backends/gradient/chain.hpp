// The chain rule for each operation. It is linear in what it carries, so both modes use it.
#pragma once

#include <weft/gradient.hpp>

#include "gradient/algebra.hpp"

namespace weft::ir::calculus {

using detail::Rules;

/// `stop_gradient(e)` is recorded as `select(true, e, e)` with this message, which backends need not know of.
inline constexpr std::string_view stop_marker = "stop_gradient";

/// Whether a small change in an operand can change the node. A read's indices cannot.
bool depends_smoothly_on(const Node& e, size_t operand);

const Rules::OfExtern* rule_for(const Rules& rules, const Node& call, size_t argument);

/// Where an adjoint is 0 because nothing uses a point, the forward values there may be infinite or NaN.
enum class Idleness : uint8_t {
  none,
  unused,    // at points that no read reaches, or that lose a min or a max
  unchosen,  // at points that a select or a predicate leaves out
};

/// What is carried through an operation: an adjoint on its way to an operand, or an operand's tangent.
struct Carried {
  E value;
  Idleness idleness = Idleness::none;
  bool is_in_reduction = false;
};

/// `carried` times the derivative of `e`, whose value is `result`, with respect to an operand that it depends on
/// smoothly. It is 0 wherever `carried` is, however large that derivative. Null for an Extern that has no rule.
E through(const Rules& rules, const E& e, const E& result, size_t operand, const Carried& carried);

/// Of min and max: whether they give their first operand.
E chooses_first(const E& e);

}  // namespace weft::ir::calculus
