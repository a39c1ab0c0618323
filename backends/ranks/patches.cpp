#include "ranks/patches.hpp"

#include <algorithm>

namespace weft::detail::ranks {
namespace {

using ir::apply;

/// An update as a function of the point that it writes.
struct Patch {
  NodePtr covers;
  std::map<ir::VariablePtr, NodePtr> variables;
  bool reads_elsewhere = false;
};

/// The step at which `index` is `point`, and its axis. Null unless the index is an axis plus a uniform offset.
std::pair<NodePtr, ir::VariablePtr> step_at(const NodePtr& index, const NodePtr& point) {
  if (index->domain) return {point, index->variable};
  if (!is_sum(index->op)) return {};
  const NodePtr &a = index->operands[0], &b = index->operands[1];
  if (is_uniform(b)) return step_at(a, apply(index->op == Op::add ? Op::sub : Op::add, point, b));
  if (index->op == Op::add && is_uniform(a)) return step_at(b, apply(Op::sub, point, a));
  return {};
}

ir::NodeOrder nodes_in(const Definition& update) {
  ir::NodeOrder order(update.values);
  order.add(update.predicates);
  return order;
}

/// Nothing unless each step writes a point of its own, and reads none that another step writes.
std::optional<Patch> as_patch(const Definition& update, const std::vector<NodePtr>& point) {
  if (!update.stops.empty() || !std::ranges::all_of(bounds_of(update), is_uniform)) return std::nullopt;
  Patch patch{ir::number(Type::boolean, 1)};
  const auto require = [&](Op op, const NodePtr& a, const NodePtr& b) {
    patch.covers = apply(Op::bit_and, patch.covers, ir::compare(op, a, b));
  };
  for (size_t d = 0; d < point.size(); ++d) {
    const NodePtr& index = update.indices[d];
    if (is_uniform(index)) {
      require(Op::le, index, point[d]);
      require(Op::le, point[d], index);
      continue;
    }
    const auto [value, variable] = is_pure(index) ? std::pair(point[d], index->variable) : step_at(index, point[d]);
    if (!value || !patch.variables.try_emplace(variable, value).second) return std::nullopt;
  }
  for (const ir::Axis& axis : update.domain ? update.domain->axes : std::vector<ir::Axis>()) {
    if (!patch.variables.contains(axis.variable)) return std::nullopt;
    require(Op::le, axis.min, patch.variables[axis.variable]);
    require(Op::lt, patch.variables[axis.variable], apply(Op::add, axis.min, axis.extent));
  }
  Digest digest;
  patch.reads_elsewhere = std::ranges::any_of(nodes_in(update), [&](const NodePtr& node) {
    return node->op == Op::load_self && digest.of(node->operands) != digest.of(update.indices);
  });
  return patch.reads_elsewhere && update.domain ? std::nullopt : std::optional(patch);
}

/// Each update gets a Func of its own, so that no product is fused into a sum of the next.
Definition on_top_of(const ImagePtr& before, const Definition& update, const Patch& patch) {
  const ir::NodeOrder order = nodes_in(update);
  const ir::Rewrite rewrite(order, [&](const NodePtr& node) {
    if (node->op == Op::load_self) return load(before, node->operands, node->bits, node->where);
    return patch.variables.contains(node->variable) ? patch.variables.at(node->variable) : node;
  });
  Definition result{.indices = before->definitions[0].indices, .where = update.where};
  for (size_t i = 0; i < update.values.size(); ++i) {
    const NodePtr old = load(before, result.indices, i, update.where);
    NodePtr value = rewrite(update.values[i]);
    for (auto each = update.predicates.rbegin(); each != update.predicates.rend(); ++each)
      value = ir::choose(rewrite(*each), value, old);
    result.values.push_back(ir::choose(patch.covers, value, old));
  }
  return result;
}

}  // namespace

bool turn_patches_into_selects(Image& func) {
  constexpr size_t most_definitions = 16;
  if (func.definitions.size() > most_definitions || std::popcount(pure_dimensions(func)) == func.rank) return false;
  const std::vector<Definition> definitions = func.definitions;
  std::vector<Patch> patches;
  for (const Definition& update : std::span(definitions).subspan(1)) {
    const std::optional<Patch> patch = as_patch(update, definitions[0].indices);
    if (!patch) return false;
    patches.push_back(*patch);
  }
  func.definitions.resize(1);
  for (size_t i = 0; i < patches.size(); ++i) {
    const auto before =
        ir::make_image(Image::Kind::func, func.name, func.types, static_cast<size_t>(func.rank), func.where);
    before->variables = func.variables;
    before->float_mode = func.float_mode;
    before->definitions = func.definitions;
    func.definitions = {on_top_of(before, definitions[i + 1], patches[i])};
  }
  const size_t dropped = std::erase_if(func.schedule, [](const Directive& each) { return each.stage > 0; });
  return dropped > 0 || std::ranges::any_of(patches, &Patch::reads_elsewhere);
}

}  // namespace weft::detail::ranks
