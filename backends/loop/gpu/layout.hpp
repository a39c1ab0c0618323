// Where the elements of a storage lie in a flat array.
#pragma once

#include <weft/loop/stmt.hpp>

namespace weft::ir::loop {

struct FlatLayout {
  std::vector<Expr> mins, extents, strides;
  Expr offset = index(0);  // of the element at the mins

  /// That of the flat array itself, as far as its last element.
  FlatLayout flat() const;
};
using FlatLayouts = std::unordered_map<const Storage*, FlatLayout>;

FlatLayout dense_layout(const Allocate& allocation);

/// Of the device's copies of the arguments and the constants.
FlatLayouts given_layouts(const Module& module);

/// A device has no type for indices.
inline Type flat_type(Type type) { return type == Type::index ? Type::i64 : type; }

}  // namespace weft::ir::loop
