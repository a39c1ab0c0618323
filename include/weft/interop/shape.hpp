// What the headers in this folder share: from another library's shape to a Buffer, and back.
#pragma once

#include <weft/buffer.hpp>

namespace weft::detail::interop {

/// The name of a conversion and the place of its call, for messages.
struct Conversion {
  const char* name;
  ir::Location where;

  [[noreturn]] void refuse(const std::string& problem) const {
    ir::fail(Errc::bad_argument, where, std::string(name) + ": " + problem);
  }

  template <std::integral Extent>
  Dim dim(Extent extent, int64_t stride) const {
    if (!std::in_range<int32_t>(extent) || std::cmp_less(extent, 0)) {
      refuse("an extent of " + std::to_string(extent) + " is not from 0 to 2^31 - 1");
    }
    return {0, static_cast<int32_t>(extent), stride};
  }

  /// `source` says what holds the elements, and `found` how its library spells their type.
  template <class T>
  [[noreturn]] void refuse_type(const char* source, const std::string& found) const {
    refuse(printed("the %s holds %s, not ", source, found.c_str()).append(ir::name_of(type_of<T>)));
  }

  template <class T>
  T* aligned(void* data) const {
    if (std::bit_cast<uintptr_t>(data) % alignof(T) != 0) {
      refuse(printed("the data at %p is not aligned to its %zu-byte elements", data, sizeof(T)));
    }
    return static_cast<T*>(data);
  }
};

}  // namespace weft::detail::interop
