#include <weft/loop/conventions.hpp>

#include "loop/gpu/layout.hpp"

namespace weft::ir::loop {
namespace {

FlatLayout argument_layout(const Argument& argument) {
  const StoragePtr& storage = argument.storage;
  FlatLayout layout{.offset = buffer_field(Op::device_offset, storage, 0)};
  for (int d = 0; d < storage->rank; ++d) {
    const std::optional<int64_t> declared = declared_stride(argument.layout, storage->rank, d);
    layout.mins.push_back(buffer_field(Op::buffer_min, storage, d));
    layout.extents.push_back(buffer_field(Op::buffer_extent, storage, d));
    layout.strides.push_back(declared ? index(*declared) : buffer_field(Op::device_stride, storage, d));
  }
  return layout;
}

}  // namespace

FlatLayout FlatLayout::flat() const {
  Expr count = offset + 1;
  Expr is_empty = boolean(false);
  for (size_t d = 0; d < extents.size(); ++d) {
    count = count + max((extents[d] - 1) * strides[d], index(0));
    is_empty = either(is_empty, le(extents[d], index(0)));
  }
  return {{index(0)}, {select(is_empty, index(0), count)}, {index(1)}};
}

FlatLayout dense_layout(const Allocate& allocation) {
  const size_t rank = allocation.dimensions.size();
  FlatLayout layout{.strides = std::vector<Expr>(rank)};
  for (const Allocate::Dimension& dimension : allocation.dimensions) {
    layout.mins.push_back(dimension.min);
    layout.extents.push_back(dimension.extent);
  }
  Expr stride = index(1);
  for (size_t position = 0; position < rank; ++position) {
    const size_t d = allocation.order.empty() ? position : static_cast<size_t>(allocation.order[position]);
    layout.strides[d] = std::exchange(stride, stride * layout.extents[d]);
  }
  return layout;
}

FlatLayouts given_layouts(const Module& module) {
  FlatLayouts layouts;
  for (const Argument& argument : module.arguments) {
    if (argument.storage) layouts[argument.storage.get()] = argument_layout(argument);
  }
  for (const Constant& constant : module.constants) {
    Allocate shape;
    for (const auto& [min, extent] : constant.dimensions) shape.dimensions.push_back({index(min), index(extent)});
    layouts[constant.storage.get()] = dense_layout(shape);
  }
  return layouts;
}

}  // namespace weft::ir::loop
