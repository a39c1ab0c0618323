// A whole C file for a pipeline.
#pragma once

#include "portable/kernel.hpp"

namespace weft::ir::portable {

/// In the JIT, the source exports its weft_pipeline_info under this name.
inline constexpr const char* info_symbol = "weft_info";

struct Source {
  Module module;
  std::string text;
  std::vector<ForeignPtr> externs;  // as the text numbers them
};

Source write_source(const Pipeline& pipeline, const Options& options, Linking linking);

}  // namespace weft::ir::portable
