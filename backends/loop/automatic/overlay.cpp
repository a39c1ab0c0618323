#include "loop/automatic/overlay.hpp"

#include <weft/ir/walk.hpp>

#include <algorithm>

namespace weft::ir::loop::automatic {
namespace {

std::shared_ptr<Image> copy_with_placeholders(const Image& log) {
  std::shared_ptr<Image> copy(new Image(log), FlatDelete<Image>{});
  for (Directive& directive : copy->schedule) {
    if (auto* placeholder = placeholder_in(directive.action)) *placeholder = copy_with_placeholders(**placeholder);
  }
  return copy;
}

using Copies = std::unordered_map<const Image*, ImagePtr>;

void read_copies(Image& func, const Copies& copies) {
  const auto redirect = [&](ImagePtr& image) {
    if (const auto found = copies.find(image.get()); found != copies.end()) image = found->second;
  };
  const NodeOrder order = nodes_of(func);
  const Rewrite rewrite(order, [&](const NodePtr& node) -> NodePtr {
    if (!copies.contains(node->image.get())) return node;
    const auto copy = copy_node(*node);
    redirect(copy->image);
    return copy;
  });
  for (Definition& definition : func.definitions) {
    for (auto* list : {&definition.predicates, &definition.indices, &definition.values}) rewrite.apply_to(*list);
  }
  if (!func.extern_stage) return;
  for (ExternStage::Argument& argument : func.extern_stage->arguments) {
    redirect(argument.image);
    if (argument.scalar) argument.scalar = rewrite(argument.scalar);
    for (auto* corner : {&argument.first, &argument.last}) rewrite.apply_to(*corner);
  }
}

}  // namespace

Pipeline with_overlay(Pipeline pipeline, const Overlay& overlay) {
  Copies copies;
  for (const Image* image : ImageOrder(pipeline.outputs)) {
    if (image->kind != Image::Kind::func) continue;
    const std::shared_ptr<Image> copy = copy_with_placeholders(*image);
    read_copies(*copy, copies);
    if (const auto added = overlay.find(image->id); added != overlay.end()) {
      std::ranges::copy(added->second.directives, std::back_inserter(copy->schedule));
      copy->why_scheduled_so = added->second.reason;
    }
    copies[image] = copy;
  }
  for (ImagePtr& output : pipeline.outputs) output = copies.at(output.get());
  for (PipelineInput& input : pipeline.inputs) {
    const auto added = input.image ? overlay.find(input.image->id) : overlay.end();
    if (added != overlay.end()) std::ranges::copy(added->second.directives, std::back_inserter(input.wrappers));
  }
  return pipeline;
}

}  // namespace weft::ir::loop::automatic
