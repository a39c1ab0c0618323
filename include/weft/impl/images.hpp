// Records Funcs, Inputs and constants, reads of them, and definitions.
#pragma once

#include <weft/impl/linkage.hpp>
#include <weft/impl/values.hpp>
#include <weft/lang/func.hpp>

namespace weft::detail {

WEFT_DEFINITION std::shared_ptr<ir::Image> declare_image(ir::Image::Kind kind, std::string_view name,
                                                         std::span<const Type> types, int rank, const Location& where) {
  auto image = ir::make_image(kind, std::string(name), types, static_cast<size_t>(rank), where);
  if (kind == ir::Image::Kind::input) image->variables = ir::fresh_dimensions(rank, where);
  return image;
}

inline bool is_same_view(const ir::Image& image, const weft_buffer& view, const std::shared_ptr<const void>& owner) {
  const ir::ConstantData& known = image.constant;
  bool same = known.data == view.data && known.owner == owner && image.types[0] == element_type(view) &&
              image.rank == view.rank;
  for (int d = 0; same && d < view.rank; ++d) same = std::memcmp(&known.dims[d], &view.dims[d], sizeof(Dim)) == 0;
  return same;
}

WEFT_DEFINITION ir::ImagePtr constant_image(const weft_buffer& view, const std::shared_ptr<const void>& owner,
                                            const Location& where) {
  struct Constants {
    std::mutex mutex;
    std::vector<std::weak_ptr<const ir::Image>> live;
  };
  static auto* const constants = new Constants;  // never destroyed, since a static destructor may record a pipeline
  auto& [mutex, live] = *constants;
  const std::scoped_lock lock(mutex);
  std::erase_if(live, [](const auto& entry) { return entry.expired(); });
  for (const auto& entry : live) {
    ir::ImagePtr image = entry.lock();
    if (image && is_same_view(*image, view, owner)) return image;
  }
  const Dims dims = dims_of(view);
  const auto image = ir::make_image(ir::Image::Kind::constant, "table", {{element_type(view)}}, dims.size(), where);
  image->constant = {view.data, {dims.begin(), dims.end()}, owner};
  live.emplace_back(image);
  return image;
}

WEFT_DEFINITION std::shared_ptr<ir::Image> func_reading(const ir::ImagePtr& source, const Location& where) {
  auto func = declare_image(ir::Image::Kind::func, source->name + "_func", source->types, source->rank, where);
  const std::vector<NodePtr> indices = ir::read_all(source->variables);
  ir::define(*func, indices, {{ir::load(source, indices, 0, where)}}, where);
  return func;
}

WEFT_DEFINITION void set_float_mode(ir::Image& func, FloatMode mode, const Location& where) {
  if (func.kind == ir::Image::Kind::placeholder) {
    ir::fail(Errc::bad_definition, where,
             "float_mode on " + func.name +
                 ": it was made by rfactor, in or clone_in, which change no mode. Set the original's");
  }
  func.float_mode = mode;
}

WEFT_DEFINITION NodePtr load(const ir::ImagePtr& image, Terms indices, const Location& where) {
  const Location place = where.known() ? where : place_of(indices);
  return ir::load(image, coerce_all(indices, Type::i32, place), 0, place);
}

WEFT_DEFINITION NodePtr shape_of(const ir::ImagePtr& image, Op field, int d, const Location& where) {
  return ir::buffer_field(field, image, d, where);
}

WEFT_DEFINITION Var dimension_of(const ir::Image& image, size_t d, const Location& where) {
  if (!image.is_defined()) ir::fail(Errc::bad_definition, where, image.name + " has no definition yet, and so no Vars");
  return {FromNode{}, ir::read(image.variables[d])};
}

WEFT_DEFINITION void declare_any_stride(ir::Image& image, int d, const Location& where) {
  ir::check_dimension(image, d, where);
  image.layout.any_stride |= 1U << d;
}

WEFT_DEFINITION void declare_interleaved(ir::Image& image, int channels, const Location& where) {
  if (channels < 1) ir::fail(Errc::bad_definition, where, "interleaved on " + image.name + ": there must be a channel");
  image.layout.interleaved = channels;
}

WEFT_DEFINITION NodePtr read_element(const NodePtr& place, size_t element) {
  return element == 0 ? place : ir::load(place->image, place->operands, element, place->where);
}

WEFT_DEFINITION void assign(const NodePtr& place, Op op, Terms values) {
  ir::Image& func = *std::const_pointer_cast<ir::Image>(place->image);
  std::vector<NodePtr> nodes;
  for (size_t i = 0; i < values.size(); ++i) {
    const NodePtr value = coerce(values[i], func.types[i], place->where);
    nodes.push_back(op == replace ? value : ir::apply(op, read_element(place, i), value));
  }
  ir::define(func, place->operands, nodes, place->where);
}

WEFT_DEFINITION RegionRead read_region(ir::ImagePtr image, std::span<const Index> first, std::span<const Index> last) {
  RegionRead read{{.image = std::move(image)}};
  for (const Index& index : first) read.argument.first.push_back(index.node());
  for (const Index& index : last) read.argument.last.push_back(index.node());
  return read;
}

WEFT_DEFINITION void define_extern(ir::Image& func, const ForeignPtr& function, std::span<const Var> vars,
                                   std::initializer_list<StageArgument> arguments, const Location& where) {
  ir::ExternStage stage{.function = function};
  for (const StageArgument& given : arguments) {
    const Type type = function->parameters[stage.arguments.size()];
    stage.arguments.push_back(given.region != nullptr ? given.region->argument
                                                      : ir::ExternStage::Argument{coerce(given.scalar, type, where)});
  }
  std::vector<ir::VariablePtr> variables;
  for (const Var& var : vars) variables.push_back(var.variable());
  ir::define_extern(func, std::move(variables), std::move(stage), where);
}

}  // namespace weft::detail
