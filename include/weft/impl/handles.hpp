// Lists the parts of an algorithm, and finds them by their labels.
#pragma once

#include <weft/impl/linkage.hpp>
#include <weft/ir/walk.hpp>
#include <weft/lang/handles.hpp>

namespace weft {
namespace detail {

template <class Part, class Kind>
const Part& find_labelled(const std::vector<Part>& parts, Kind kind, const std::string& noun, std::string_view label,
                          int nth, const Location& where) {
  int found = 0;
  for (const Part& part : parts) {
    if (part->kind == kind && part->name == label && found++ == nth) return part;
  }
  ir::fail(Errc::bad_schedule, where,
           "Handles: the algorithm has " + (found == 0 ? "no" : "only " + std::to_string(found)) + " " + noun +
               " with the label \"" + std::string(label) + "\"");
}

}  // namespace detail

WEFT_DEFINITION Handles::Handles(const std::vector<ir::ImagePtr>& outputs) {
  const ir::ImageOrder order(outputs);
  images_.resize(order.size());
  ir::Numbering listed;
  const auto add_image = [&](const ir::ImagePtr& image) {
    if (image) images_[order.position(image.get())] = image;
  };
  const auto add_variable = [&](const ir::VariablePtr& variable) {
    if (variable && listed.add(variable.get())) variables_.push_back(variable);
  };
  for (const ir::ImagePtr& output : outputs) add_image(output);
  for (const ir::Image* image : order) {
    for (const ir::VariablePtr& variable : image->variables) add_variable(variable);
    for (const ir::NodePtr& node : ir::nodes_of(*image)) {
      add_image(node->image);
      add_variable(node->variable);
    }
    for (const ir::Definition& definition : image->definitions) {
      if (!definition.domain) continue;
      for (const ir::Axis& axis : definition.domain->axes) add_variable(axis.variable);
    }
    if (!image->extern_stage) continue;
    for (const ir::ExternStage::Argument& argument : image->extern_stage->arguments) add_image(argument.image);
  }
}

WEFT_DEFINITION std::shared_ptr<ir::Image> Handles::image(ir::Image::Kind kind, std::string_view label, int nth,
                                                          std::span<const ir::Type> types, int rank,
                                                          const Location& where) const {
  const std::string noun = kind == ir::Image::Kind::func ? "Func" : "Input";
  const ir::ImagePtr& found = detail::find_labelled(images_, kind, noun, label, nth, where);
  if (found->rank != rank || found->types != std::vector(types.begin(), types.end())) {
    ir::fail(Errc::bad_schedule, where, "Handles: the " + noun + " " + found->name + " has another type or rank");
  }
  return std::const_pointer_cast<ir::Image>(found);  // as the user's own handle holds it
}

WEFT_DEFINITION ir::NodePtr Handles::variable(Kind kind, std::string_view label, int nth, ir::Type type,
                                              const Location& where) const {
  const std::string noun = kind == Kind::pure ? "Var" : kind == Kind::reduction ? "RVar" : "Param";
  const ir::VariablePtr& found = detail::find_labelled(variables_, kind, noun, label, nth, where);
  if (found->type != type) {
    ir::fail(Errc::bad_schedule, where, "Handles: the " + noun + " " + found->name + " has another type");
  }
  return ir::read(found);
}

}  // namespace weft
