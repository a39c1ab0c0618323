#include "gradient/edges.hpp"

#include "gradient/gather.hpp"
#include "gradient/sums.hpp"

namespace weft::ir::calculus {
namespace {

/// An index that is just some coordinate while that is inside a range.
struct Edge {
  E shape;  // the index, with the source's Var for that coordinate. Null if the index has no edge
  Interval inside;
  bool clamps = true;

  bool operator==(const Edge&) const = default;
};

/// Splits min(a, limit) or max(a, limit) into those two.
std::optional<std::pair<E, E>> limited_by(Op op, const E& e) {
  if (e->op != op || is_uniform(e->operands[0]) == is_uniform(e->operands[1])) return std::nullopt;
  const size_t limit = is_uniform(e->operands[0]) ? 0 : 1;
  return std::pair(e->operands[1 - limit], e->operands[limit]);
}

/// Replaces the index by the coordinate, if it has an edge.
Edge take_edge(E& index, const E& variable) {
  Edge edge;
  E inner = index;
  for (const Op op : {index->op, index->op == Op::min ? Op::max : Op::min}) {
    const auto parts = is_extreme(op) ? limited_by(op, inner) : std::nullopt;
    if (!parts) break;
    std::tie(inner, op == Op::min ? edge.inside.hi : edge.inside.lo) = *parts;
  }
  if (inner == index || reads(index)) return {};
  auto& [lo, hi] = edge.inside;
  const bool is_ordered = !lo || !hi || edge.inside.extent()->op == Op::buffer_extent || constant_of(hi - lo) >= 0;
  if (inner->op == Op::select && lo && hi && inner->operands[0] == edge.inside.excludes(inner->operands[2])) {
    edge.clamps = false;
    inner = E(inner->operands[2]);
  } else if (!is_ordered) {
    index->op == Op::min ? lo = lesser(lo, hi) : hi = greater(lo, hi);
  }
  edge.shape = substituted(index, {{inner, variable}});
  if (varies(substituted(edge.shape, {{variable, integer(0)}}))) return {};
  index = inner;
  return edge;
}

class Folder {
 public:
  Folder(const Image& like, const std::string& name, Frame frame)
      : like_(like), name_(name), frame_(std::move(frame)) {}

  void fold(Context& context, Adjoint& adjoint, size_t d, const Edge& edge) const {
    const Interval whole = adjoint.region.box[d];
    const auto& [lo, hi] = edge.inside;
    for (NewImage& element : adjoint.elements) {
      if (!element) continue;
      const E& here = point_[d];
      const E is_beyond = either(lo ? less(here, lo) : truth(false), hi ? less(hi, here) : truth(false));
      const E nothing = zero(element->types[0]);
      E value = blend(is_beyond, nothing, read_of(element, point_));
      if (edge.clamps && lo) add_rim(value, element, d, lo, {whole.lo, lesser(lo - 1, whole.hi)});
      if (edge.clamps && hi) add_rim(value, element, d, hi, {greater(hi + 1, whole.lo), whole.hi});
      if (!edge.clamps) value = value + scattered_rim(element, d, edge, whole);
      element = new_func(like_, name_ + "_folded_" + here->variable->name, point_, {value});
      context.total.insert(element);
    }
    adjoint.region.box[d] = region_of({{{point_[d], whole}}}, {edge.shape}).box[0];
  }

 private:
  void add_rim(E& value, const ImagePtr& unfolded, size_t d, const E& end, const Interval& rim) const {
    if (constant_of(is_not_empty(rim)) == 0) return;
    Es at = point_;
    at[d] = new_var("rim", frame_.where);
    Es others = point_;
    others.erase(others.begin() + static_cast<ptrdiff_t>(d));
    const ImagePtr sum = sum_func(frame_, name_ + "_rim", {others, others, {{at[d], rim}}, {}, read_of(unfolded, at)});
    value = value + blend(equal(point_[d], end), read_of(sum, others), zero(value->type));
  }

  /// One axis takes the points below the edge, and then jumps to those above it.
  E scattered_rim(const ImagePtr& unfolded, size_t d, const Edge& edge, const Interval& whole) const {
    const E below = confined(edge.inside.lo - whole.lo, integer(0), whole.extent());
    const E above = confined(whole.hi - edge.inside.hi, integer(0), whole.extent() - below);
    const E step = new_var("rim", frame_.where);
    Es at = point_;
    at[d] = confined(blend(less(step, below), whole.lo + step, whole.hi - (step - below)), whole.lo, whole.hi);
    Es targets = point_;
    targets[d] = substituted(edge.shape, {{point_[d], at[d]}});
    const Sum sum{point_, targets, {{step, {integer(0), below + above - 1}}}, {}, read_of(unfolded, at)};
    return read_of(sum_func(frame_, name_ + "_rim", sum), point_);
  }

  const Image& like_;
  const std::string& name_;
  Frame frame_;
  Es point_ = point_of(like_);
};

}  // namespace

Terms with_edges_folded(Context& context, const Image& like, const std::string& name, Terms terms) {
  const Es point = point_of(like);
  Terms plain;
  std::vector<std::pair<std::vector<Edge>, Terms>> groups;
  for (Term& term : terms) {
    Term inner = term;
    std::vector<Edge> edges;
    for (size_t d = 0; d < point.size(); ++d) edges.push_back(take_edge(inner.indices[d], point[d]));
    if (inner.indices == term.indices || term.frame.is_ragged() || !inner.region().is_bounded()) {
      plain.push_back(std::move(term));
      continue;
    }
    const auto group = std::ranges::find(groups, edges, [](const auto& each) { return each.first; });
    (group == groups.end() ? groups.emplace_back(edges, Terms()) : *group).second.push_back(std::move(inner));
  }
  for (auto& [edges, inner] : groups) {
    const Frame frame{.owner = inner[0].frame.owner, .where = inner[0].frame.where};
    Adjoint adjoint = gather(context, like, name + "_unfolded", std::move(inner));
    for (size_t d = 0; d < point.size(); ++d) {
      if (edges[d].shape) Folder(like, name, frame).fold(context, adjoint, d, edges[d]);
    }
    std::ranges::move(terms_of(adjoint, point, frame.owner), std::back_inserter(plain));
  }
  return plain;
}

}  // namespace weft::ir::calculus
