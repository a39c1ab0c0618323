#pragma once

#include <weft/buffer.hpp>
#include <weft/detail/box.hpp>

#include <vector>

namespace weft::detail {

/// A copy of a Buffer argument, or zeros in its shape. It has the same strides, which a pipeline may read.
class Scratch {
 public:
  Scratch(const weft_buffer& given, bool copies) : dims_(given.dims, given.dims + given.rank) {
    const int64_t size = ir::size_of(element_type(given));
    int64_t bytes = size;
    int64_t origin = 0;
    for (const Dim& dim : dims_) {
      const int64_t reach = std::abs(dim.stride) * std::max(dim.extent - 1, 0) * size;
      bytes += reach;
      if (dim.stride < 0) origin += reach;
    }
    Dim whole{0, 1, 1};
    memory_ = allocate_dense({&whole, 1}, static_cast<size_t>(bytes), {});
    view = weft_wrap(static_cast<char*>(memory_.data) + origin, static_cast<weft_type>(given.type), given.rank,
                     dims_.data());
    if (copies) copy_elements(given, view, {});
  }

  weft_buffer view{};

 private:
  std::vector<Dim> dims_;
  Allocation memory_;
};

}  // namespace weft::detail
