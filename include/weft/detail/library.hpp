// What passes between aot.hpp and a compiled backend.
#pragma once

#include <weft/runtime.h>
#include <weft/ir/pipeline.hpp>
#include <weft/target.hpp>

#include <span>

namespace weft::detail {

/// A validated pipeline, as it was scheduled for one target.
struct TargetedPipeline {
  ir::Pipeline pipeline;
  Target target;
};

/// The contents of `NAME.h`, and of the object or the source that goes with it.
struct Library {
  std::string name;
  std::string object;
  std::string header;
  std::string extension = ".o";
};

/// Splits "avx512,avx2". The result has one architecture and no repeats, and its best target comes first.
WEFT_API std::vector<Target> parse_targets(std::string_view list);

/// No file appears or changes until all of them have been written under temporary names.
WEFT_API void write_libraries(std::span<const Library> libraries, const std::string& directory);

}  // namespace weft::detail
