#include "ranks/localize.hpp"

#include <algorithm>
#include <set>

namespace weft::detail::ranks {
namespace {

using ir::apply;
using ir::clamped;

class ShapeParams {
 public:
  explicit ShapeParams(Names& names) : names_(names) {}

  NodePtr param_for(const ir::Node& shape) {
    const size_t slot = names_.slots.at(shape.image ? shape.image->id : shape.output_id);
    NodePtr& param = params_[{slot, shape.op, shape.bits}];
    if (param) return param;
    const std::string name = (shape.image ? shape.image->name : shape.message) + "_whole_" +
                             std::string(operation(shape.op).name) + std::to_string(shape.bits);
    param = ir::read(ir::make_variable(ir::Variable::Kind::parameter, shape.type, name, shape.where));
    names_.scalars[param->variable] = {slot, shape.op, shape.bits};
    return param;
  }

  void add_to(ir::Pipeline& pipeline) const {
    for (const auto& [shape, param] : params_) pipeline.inputs.push_back({.scalar = param->variable});
  }

 private:
  Names& names_;
  std::map<std::tuple<size_t, Op, uint64_t>, NodePtr> params_;
};

/// The select of `repeat_image` or of a mirror, as impl/boundary.hpp writes it.
struct Edge {
  NodePtr x, low, high;
  NodePtr extent;  // null for a mirror
};

std::optional<Edge> as_edge(const ir::Node& node) {
  if (node.op != Op::select || node.bits != ir::covers_both_sides) return std::nullopt;
  const NodePtr &is_outside = node.operands[0], &wrapped = node.operands[1], &x = node.operands[2];
  const auto is_test = [&](size_t side) {
    return is_outside->operands[side]->op == Op::lt && is_outside->operands[side]->operands[side] == x;
  };
  if (is_outside->op != Op::bit_or || !is_test(0) || !is_test(1) || wrapped->op != Op::add) return std::nullopt;
  const NodePtr& offset = wrapped->operands[0];
  if (offset->op != Op::mod && offset->op != Op::min) return std::nullopt;
  return Edge{x, is_outside->operands[0]->operands[1], is_outside->operands[1]->operands[0],
              offset->op == Op::mod ? offset->operands[1] : nullptr};
}

NodePtr choose_at_edge(const NodePtr& is_outside, const NodePtr& outside, const NodePtr& inside) {
  const auto choice = ir::copy_node(*ir::choose(is_outside, outside, inside));
  choice->bits = ir::covers_both_sides;
  return choice;
}

/// The range of a remainder is its whole period. So this adds a clamp that never changes the value, but whose range
/// is near that of `x`: a mirror lands no further inside an edge than `x` is outside it, and a wrap lands far away
/// only if `x` is outside at all.
NodePtr with_narrow_range(const ir::Node& choice, const Edge& edge) {
  const auto& [x, low, high, extent] = edge;
  const NodePtr span = apply(Op::sub, high, low), reach = extent ? ir::number(Type::i32, 1) : span;
  NodePtr below = apply(Op::sub, low, clamped(x, apply(Op::sub, low, reach), low));
  NodePtr above = apply(Op::sub, clamped(x, high, apply(Op::add, high, reach)), high);
  if (extent) {
    below = apply(Op::mul, below, span);
    above = apply(Op::mul, above, span);
  }
  const NodePtr nearest = clamped(x, low, high);
  const NodePtr least = apply(Op::min, nearest, apply(Op::sub, high, above));
  const NodePtr most = apply(Op::max, nearest, apply(Op::add, low, below));
  return choose_at_edge(choice.operands[0], clamped(choice.operands[1], least, most), x);
}

/// `period.min + (x - period.min) % period.extent`, however it is spelled.
struct Wrapped {
  NodePtr x;
  Period period;
};

std::optional<Wrapped> as_remainder(const NodePtr& index) {
  constexpr int64_t longest_pattern = 64;  // a short constant period is a pattern, and its code is best left alone
  if (index->op == Op::mod) {
    const NodePtr& extent = index->operands[1];
    const bool is_pattern = extent->op == Op::constant && static_cast<int64_t>(extent->bits) <= longest_pattern;
    if (is_pattern || !is_uniform(extent)) return std::nullopt;
    return Wrapped{index->operands[0], {ir::number(Type::i32, 0), extent, true}};
  }
  for (size_t side = 0; index->op == Op::add && side < 2; ++side) {
    const NodePtr &remainder = index->operands[side], &min = index->operands[1 - side];
    const bool is_plain = min->op == Op::variable && remainder->op == Op::mod && is_uniform(min);
    if (const auto found = is_plain ? as_remainder(remainder) : std::nullopt)
      return Wrapped{apply(Op::add, found->x, min), {min, found->period.extent, true}};
  }
  return std::nullopt;
}

class Localizer {
 public:
  Localizer(Names& names, bool clamps) : names_(names), shapes_(names), clamps_(clamps) {}

  Localized run(const ir::Pipeline& given) && {
    for (const ir::PipelineInput& input : given.inputs) {
      if (!input.image) continue;
      add_source(*input.image, {});
      if (input.wrappers.empty()) may_wrap_.insert(input.image->id);
    }
    result_.pipeline =
        copied(given, {[&](const NodePtr& node, const Directive* holder) { return rewritten(node, holder); }});
    for (const ImagePtr& window : windows_) result_.pipeline.inputs.push_back({.image = window});
    shapes_.add_to(result_.pipeline);
    return std::move(result_);
  }

 private:
  void add_source(const Image& input, std::vector<std::optional<Period>> periods) {
    periods.resize(static_cast<size_t>(input.rank));
    result_.sources.push_back({names_.slots.at(input.id), input.layout.interleaved, std::move(periods)});
  }

  NodePtr rewritten(const NodePtr& node, const Directive* holder) {
    // A schedule that asks for a stride means that of the memory which it reads.
    if (is_shape(*node) && node->image && (holder == nullptr || node->op != Op::buffer_stride))
      return shapes_.param_for(*node);
    if (node->op == Op::load && may_wrap_.contains(node->image->id)) return read_of_window(node);
    const std::optional<Edge> edge = as_edge(*node);
    if (!edge) return node;
    NodePtr narrow = with_narrow_range(*node, *edge);
    if (edge->extent && is_uniform(edge->low) && is_uniform(edge->extent)) wraps_[narrow] = *edge;
    return narrow;
  }

  std::optional<Wrapped> as_wrapped(const NodePtr& index) const {
    if (index->op != Op::min || index->operands[0]->op != Op::max) return as_remainder(index);
    const auto found = wraps_.find(index->operands[0]->operands[0]);
    if (found == wraps_.end()) return std::nullopt;
    const auto& [x, low, high, extent] = found->second;
    return Wrapped{x, {apply(Op::min, low, high), extent}};
  }

  NodePtr read_of_window(const NodePtr& read) {
    std::vector<std::optional<Wrapped>> indices;
    std::vector<std::optional<Period>> periods;
    Hash key;
    for (const NodePtr& index : read->operands) {
      const bool is_channel = read->image->layout.interleaved != 0 && &index == &read->operands.back();
      const std::optional<Wrapped>& found = indices.emplace_back(is_channel ? std::nullopt : as_wrapped(index));
      periods.push_back(found ? std::optional(found->period) : std::nullopt);
      key << (found ? digest_.of({{found->period.min, found->period.extent}}) + (found->period.is_remainder ? 1 : 0)
                    : 0);
    }
    if (std::ranges::none_of(periods, &std::optional<Period>::has_value)) return read;
    ImagePtr& window = window_by_periods_[(key << read->image->id).value()];
    if (!window) window = new_window(*read->image, std::move(periods));
    const auto copy = ir::copy_node(*read);
    copy->image = window;
    for (size_t d = 0; d < indices.size(); ++d) {
      if (const auto& index = indices[d]) copy->operands[d] = in_window(*index, window, static_cast<int>(d));
    }
    return copy;
  }

  ImagePtr new_window(const Image& input, std::vector<std::optional<Period>> periods) {
    add_source(input, std::move(periods));
    const std::shared_ptr<Image> window = copy_of(input);
    window->id = ir::new_image_id();
    return windows_.emplace_back(window);
  }

  NodePtr in_window(const Wrapped& index, const ImagePtr& window, int d) const {
    const NodePtr low = buffer_field(Op::buffer_min, window, d, {}),
                  extent = buffer_field(Op::buffer_extent, window, d, {});
    const NodePtr &x = index.x, high = apply(Op::sub, apply(Op::add, low, extent), 1);
    if (clamps_) return clamped(x, low, high);
    const NodePtr wrapped = apply(Op::add, apply(Op::mod, apply(Op::sub, x, low), extent), low);
    if (index.period.is_remainder) return clamped(wrapped, low, high);
    const NodePtr is_outside = apply(Op::bit_or, ir::compare(Op::lt, x, low), ir::compare(Op::lt, high, x));
    return clamped(choose_at_edge(is_outside, wrapped, x), low, high);
  }

  Names& names_;
  ShapeParams shapes_;
  bool clamps_;
  Digest digest_;
  std::set<uint64_t> may_wrap_;  // a wrapper would have to be divided among its Input's windows
  std::map<NodePtr, Edge> wraps_;
  std::map<uint64_t, ImagePtr> window_by_periods_;
  std::vector<ImagePtr> windows_;
  Localized result_;
};

}  // namespace

ir::Pipeline with_whole_outputs(const ir::Pipeline& pipeline, std::span<const uint64_t> kept, Names& names) {
  ShapeParams shapes(names);
  const auto rule = [&](const NodePtr& node, const Directive* holder) {
    const bool is_kept =
        holder != nullptr && is_one_of<ir::Specialize>(*holder) && std::ranges::count(kept, node->output_id) != 0;
    return node->output_id == 0 || is_kept ? node : shapes.param_for(*node);
  };
  ir::Pipeline result = copied(pipeline, {rule});
  shapes.add_to(result);
  return result;
}

Localized with_windows(const ir::Pipeline& pipeline, Names& names, bool clamps) {
  return Localizer(names, clamps).run(pipeline);
}

}  // namespace weft::detail::ranks
