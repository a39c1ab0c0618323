// What `required` must know of a kernel.
#pragma once

#include <cstdint>

namespace weft::runtime {

/// In weft_pipeline_info::flags: a size or a condition reads an Input, which a query must then see in its declared
/// layout.
inline constexpr int32_t reads_inputs_in_query = 1 << 20;

}  // namespace weft::runtime
