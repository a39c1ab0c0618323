#include "ranks/graph.hpp"

#include <algorithm>

namespace weft::detail::ranks {
namespace {

using Roots = std::vector<NodePtr*>;

void add(Roots& roots, std::vector<NodePtr>& nodes) {
  for (NodePtr& node : nodes) roots.push_back(&node);
}

Roots roots_of_algorithm(Image& func) {
  Roots roots;
  for (Definition& definition : func.definitions) {
    for (auto* list : {&definition.indices, &definition.values, &definition.predicates, &definition.stops})
      add(roots, *list);
  }
  if (!func.extern_stage) return roots;
  add(roots, func.extern_stage->box);
  for (ir::ExternStage::Argument& argument : func.extern_stage->arguments) {
    if (argument.scalar) roots.push_back(&argument.scalar);
    for (auto* corner : {&argument.first, &argument.last}) add(roots, *corner);
  }
  return roots;
}

class Copier {
 public:
  explicit Copier(const Edits& edits) : edits_(edits) {}

  ir::Pipeline run(ir::Pipeline pipeline) {
    for (ir::PipelineInput& input : pipeline.inputs) {
      if (input.image) copy_input(input);
    }
    for (ir::PipelineInput& input : pipeline.inputs) rewrite(input.wrappers);
    for (const Image* image : ir::ImageOrder(pipeline.outputs)) {
      if (image->kind != Image::Kind::input) copy_image(*image);
    }
    for (ImagePtr& output : pipeline.outputs) redirect(output);
    for (ir::Requirement& requirement : pipeline.requirements) rewrite_sizes({&requirement.condition}, nullptr);
    return pipeline;
  }

 private:
  /// Its wrappers move to the pipeline. They may use its shape, and in its own log would then own it.
  void copy_input(ir::PipelineInput& input) {
    const std::shared_ptr<Image> copy = copy_of(*input.image);
    const auto is_wrapper = is_one_of<ir::Wrap>;
    std::ranges::copy_if(copy->schedule, std::inserter(input.wrappers, input.wrappers.begin()), is_wrapper);
    std::erase_if(copy->schedule, is_wrapper);
    input.image = copies_[copy->id] = copy;
  }

  void copy_image(const Image& image) {
    const std::shared_ptr<Image> copy = copy_of(image);
    rewrite(roots_of_algorithm(*copy), nullptr);
    for (Definition& definition : copy->definitions) redirect(definition.domain);
    rewrite(copy->schedule);
    if (copy->extern_stage) {
      for (ir::ExternStage::Argument& argument : copy->extern_stage->arguments) redirect(argument.image);
    }
    if (edits_.image) edits_.image(*copy);
    copies_[image.id] = copy;
  }

  void redirect(ImagePtr& image) const {
    if (image && copies_.contains(image->id)) image = copies_.at(image->id);
  }

  void redirect(std::shared_ptr<const ir::Domain>& domain) {
    if (!domain) return;
    if (!domains_.contains(domain)) {
      const auto copy = std::make_shared<ir::Domain>(*domain);
      for (ir::Axis& axis : copy->axes) rewrite_sizes({&axis.min, &axis.extent}, nullptr);
      domains_[domain] = copy;
    }
    domain = domains_.at(domain);
  }

  void rewrite(std::vector<Directive>& log) {
    for (Directive& directive : log) {
      rewrite_sizes(expressions_in(directive.action), &directive);
      auto* const placeholder = placeholder_in(directive.action);
      if (placeholder == nullptr) continue;
      *placeholder = copy_of(**placeholder);
      rewrite((*placeholder)->schedule);
      if (edits_.image) edits_.image(**placeholder);
    }
  }

  void rewrite_sizes(const Roots& roots, const Directive* holder) {
    rewrite(roots, holder);
    for (NodePtr* root : roots) *root = edits_.size ? edits_.size(*root) : *root;
  }

  void rewrite(const Roots& roots, const Directive* holder) {
    ir::NodeOrder order;
    for (const NodePtr* root : roots) order.add({root, 1});
    const ir::Rewrite rewritten(order, [&](NodePtr node) {
      if (node->image || node->domain) {
        const auto copy = copy_node(*node);
        redirect(copy->image);
        redirect(copy->domain);
        node = copy;
      }
      return edits_.node ? edits_.node(node, holder) : node;
    });
    for (NodePtr* root : roots) *root = rewritten(*root);
  }

  const Edits& edits_;
  std::map<uint64_t, ImagePtr> copies_;
  std::map<std::shared_ptr<const ir::Domain>, std::shared_ptr<const ir::Domain>> domains_;
};

}  // namespace

std::shared_ptr<Image> copy_of(const Image& image) { return {new Image(image), ir::FlatDelete<Image>{}}; }

ir::Pipeline copied(ir::Pipeline pipeline, const Edits& edits) { return Copier(edits).run(std::move(pipeline)); }

bool is_uniform(const NodePtr& node) {
  return std::ranges::all_of(ir::NodeOrder({&node, 1}), [](const NodePtr& each) {
    if (each->op == Op::variable) return each->variable->kind == ir::Variable::Kind::parameter;
    return each->op == Op::constant || is_shape(*each) || (is_foldable(each->op) && !is_float(each->type));
  });
}

uint32_t pure_dimensions(const Image& func) {
  uint32_t pure = (uint32_t{1} << func.rank) - 1;
  for (const Definition& definition : func.definitions) {
    for (size_t d = 0; d < definition.indices.size(); ++d) pure &= is_pure(definition.indices[d]) ? ~0U : ~(1U << d);
  }
  return pure;
}

uint64_t Digest::of(const NodePtr& node) {
  order_.add({&node, 1});
  for (const NodePtr& each : std::span(order_).subspan(hashes_.size())) {
    Hash hash;
    hash << each->op << each->type << (each->type == Type::pointer ? 0 : each->bits);  // addresses differ by rank
    for (const NodePtr& operand : each->operands) hash << hashes_[order_.position(operand)];
    if (each->variable) hash << number_of(each->variable);
    if (each->image || each->output_id != 0) hash << number_of(each->image ? each->image->id : each->output_id);
    if (each->foreign) hash << each->foreign->symbol;
    hashes_.push_back(hash.value());
  }
  return hashes_[order_.position(node)];
}

uint64_t Digest::of(std::span<const NodePtr> nodes) {
  Hash hash;
  for (const NodePtr& node : nodes) hash << of(node);
  return hash.value();
}

/// A constant's elements are dense.
uint64_t Digest::of(const Image& image) {
  Hash hash;
  hash << number_of(image.id) << image.rank << image.layout.interleaved << image.float_mode.has_value()
       << image.float_mode.value_or(FloatMode::strict);
  for (const Definition& definition : image.definitions) {
    hash << of(definition.indices) << of(definition.values) << of(definition.predicates) << of(definition.stops)
         << of(bounds_of(definition));
  }
  if (image.extern_stage) {
    const ir::NodeOrder nodes = nodes_of(image);
    hash << image.extern_stage->function->symbol << of(std::span(nodes));
  }
  if (image.kind != Image::Kind::constant || image.types[0] == Type::pointer) return hash.value();
  for (const weft_dim& dim : image.constant.dims) hash << dim.min << dim.extent;
  const auto bytes = static_cast<size_t>(count_points(image.constant.dims) * size_of(image.types[0]));
  return (hash << std::string_view(static_cast<const char*>(image.constant.data), bytes)).value();
}

uint64_t Digest::of(const ir::Pipeline& pipeline) {
  Hash hash;
  for (const ir::PipelineInput& input : pipeline.inputs)
    hash << (input.image ? of(*input.image) : number_of(input.scalar));
  for (const Image* image : ir::ImageOrder(pipeline.outputs)) hash << of(*image);
  for (const ImagePtr& output : pipeline.outputs) hash << number_of(output->id);
  return hash.value();
}

}  // namespace weft::detail::ranks
