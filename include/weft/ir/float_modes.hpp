// Applies the float modes. This is the only place where a product is fused into a sum.
//
// It looks at one definition at a time, as it was written, so no schedule can change what it decides. Interp and
// lowering both start from its result, in which every operation rounds exactly as it says unless it is `approximate`.
#pragma once

#include <weft/ir/pipeline.hpp>
#include <weft/ir/walk.hpp>

namespace weft::ir {

constexpr bool is_approximate_under(FloatMode mode, FloatUnit unit, Op op, Type type) {
  if (!is_float(type)) return false;
  if (mode == FloatMode::fast) return may_be_approximate(op);
  // Strict f32 is mended through f64, which has nothing wider to be mended through.
  const bool is_left_to_device = mode == FloatMode::contract || (type == Type::f64 && op != Op::fma);
  return is_left_to_device && !unit.rounds_exactly && needs_exact_device(op);
}

/// A sum or a difference with a product as one fma. Of two products it takes the second, so a long sum is one chain.
/// Any other node stays as it is.
inline NodePtr fused(const NodePtr& node) {
  if (!is_float(node->type) || !is_sum(node->op)) return node;
  const auto negated_if = [](bool condition, const NodePtr& value) {
    return condition ? make(Op::neg, value->type, {value}) : value;
  };
  for (const size_t side : {1U, 0U}) {
    const bool is_negated = node->operands[side]->op == Op::neg;
    const Node& product = is_negated ? *node->operands[side]->operands[0] : *node->operands[side];
    if (product.op != Op::mul) continue;
    const bool is_subtracted = node->op == Op::sub && side == 1;
    const std::array operands{negated_if(is_negated != is_subtracted, product.operands[0]), product.operands[1],
                              negated_if(node->op == Op::sub && side == 0, node->operands[1 - side])};
    return make_node(Op::fma, node->type, operands, node->where);
  }
  return node;
}

class FloatModeApplier {
 public:
  FloatModeApplier(const Pipeline& pipeline, FloatMode mode, FloatUnit unit)
      : pipeline_(pipeline), mode_(mode), unit_(unit), images_(pipeline.outputs), copies_(images_.size()) {}

  Pipeline run() && {
    const std::vector<ModeSet> modes = modes_needed();
    for (const Image* image : images_) {
      for (size_t mode = 0; mode < mode_count; ++mode) {
        if (modes[images_.position(image)][mode]) copy_func(*image, static_cast<FloatMode>(mode));
      }
    }
    for (ImagePtr& output : pipeline_.outputs) output = copy_of(output, mode_);
    for (Requirement& requirement : pipeline_.requirements) apply_to_sizes({&requirement.condition}, mode_);
    return std::move(pipeline_);
  }

 private:
  static constexpr size_t mode_count = 3;
  using ModeSet = std::array<bool, mode_count>;

  FloatMode mode_of(const Image& func, FloatMode of_reader) const {
    return func.is_inline_reduction ? of_reader : func.float_mode.value_or(mode_);
  }

  /// For each Func. An inline reduction that Funcs of two modes share is needed in both.
  std::vector<ModeSet> modes_needed() const {
    std::vector<ModeSet> modes(images_.size());
    const auto need = [&](const Image& image, FloatMode of_reader) {
      modes[images_.position(&image)][static_cast<size_t>(mode_of(image, of_reader))] = image.kind == Image::Kind::func;
    };
    for (const ImagePtr& output : pipeline_.outputs) need(*output, mode_);
    for (size_t i = modes.size(); i-- > 0;) {
      for (const Image* used : images_used_by(*images_.begin()[static_cast<ptrdiff_t>(i)])) {
        for (size_t mode = 0; mode < mode_count; ++mode) {
          if (modes[i][mode]) need(*used, static_cast<FloatMode>(mode));
        }
      }
    }
    return modes;
  }

  ImagePtr copy_of(const ImagePtr& image, FloatMode of_reader) const {
    if (image->kind != Image::Kind::func) return image;
    return copies_[images_.position(image.get())][static_cast<size_t>(mode_of(*image, of_reader))];
  }

  void copy_func(const Image& func, FloatMode mode) {
    const std::shared_ptr<Image> copy = with_schedule_applied(func, mode);
    copy->float_mode = mode;
    for (const ImagePtr& under_another_mode : copies_[images_.position(&func)]) {
      if (under_another_mode) copy->id = new_image_id();
    }
    std::vector<NodePtr*> roots;
    for (Definition& definition : copy->definitions) {
      if (definition.domain) definition.domain = domain_under(definition.domain, mode);
      for (auto* list : {&definition.predicates, &definition.stops, &definition.indices, &definition.values})
        add_all(roots, *list);
    }
    apply(roots, mode, true);
    if (copy->extern_stage) apply_to_extern_stage(*copy->extern_stage, mode);
    copies_[images_.position(&func)][static_cast<size_t>(mode)] = copy;
  }

  std::shared_ptr<Image> with_schedule_applied(const Image& log, FloatMode mode) {
    std::shared_ptr<Image> copy(new Image(log), FlatDelete<Image>{});
    for (Directive& directive : copy->schedule) {
      apply_to_sizes(expressions_in(directive.action), mode);
      if (auto* placeholder = placeholder_in(directive.action))
        *placeholder = with_schedule_applied(**placeholder, mode);
    }
    return copy;
  }

  void apply_to_extern_stage(ExternStage& stage, FloatMode mode) {
    std::vector<NodePtr*> roots;
    add_all(roots, stage.box);
    for (ExternStage::Argument& argument : stage.arguments) {
      if (argument.scalar) roots.push_back(&argument.scalar);
      if (argument.image) argument.image = copy_of(argument.image, mode);
      add_all(roots, argument.first);
      add_all(roots, argument.last);
    }
    apply_to_sizes(roots, mode);
  }

  std::shared_ptr<const Domain> domain_under(const std::shared_ptr<const Domain>& domain, FloatMode mode) {
    std::shared_ptr<const Domain>& known = domains_[static_cast<size_t>(mode)][domain.get()];
    if (known) return known;
    const auto copy = std::make_shared<Domain>(*domain);
    for (Axis& axis : copy->axes) apply_to_sizes({&axis.min, &axis.extent}, mode);
    return known = copy;
  }

  static void add_all(std::vector<NodePtr*>& roots, std::vector<NodePtr>& nodes) {
    for (NodePtr& node : nodes) roots.push_back(&node);
  }

  /// A size or a condition is computed in several places, which must agree, so it is never approximate.
  void apply_to_sizes(const std::vector<NodePtr*>& roots, FloatMode mode) { apply(roots, mode, false); }

  void apply(const std::vector<NodePtr*>& roots, FloatMode mode, bool may_approximate) {
    NodeOrder order;
    for (const NodePtr* root : roots) order.add({root, 1});
    const Rewrite rewrite(order, [&](const NodePtr& given) -> NodePtr {
      NodePtr node = mode != FloatMode::strict && unit_.has_fma ? fused(given) : given;
      const bool approximates = may_approximate && is_approximate_under(mode, unit_, node->op, node->type);
      const bool reads_copy = node->op == Op::load && node->image->kind == Image::Kind::func;
      if (!approximates && !reads_copy && !node->domain) return node;
      const auto copy = copy_node(*node);
      if (approximates) copy->bits = approximate;
      if (reads_copy) copy->image = copy_of(node->image, mode);
      if (node->domain) copy->domain = domain_under(node->domain, mode);
      return copy;
    });
    for (NodePtr* root : roots) *root = rewrite(*root);
  }

  Pipeline pipeline_;
  FloatMode mode_;
  FloatUnit unit_;
  ImageOrder images_;
  std::vector<std::array<ImagePtr, mode_count>> copies_;  // by position in `images_`
  std::array<std::unordered_map<const Domain*, std::shared_ptr<const Domain>>, mode_count> domains_;
};

/// A copy of a validated pipeline in which each Func has a float mode, `mode` unless it has its own, and its fused
/// products are written out. It shares the Inputs and the constants.
inline Pipeline with_float_modes(const Pipeline& pipeline, FloatMode mode, FloatUnit unit) {
  return FloatModeApplier(pipeline, mode, unit).run();
}

}  // namespace weft::ir
