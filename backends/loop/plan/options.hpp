// What lowering is told besides the pipeline.
#pragma once

#include <weft/ir/pipeline.hpp>
#include <weft/options.hpp>

#include <weft/loop/stmt.hpp>

namespace weft::ir::loop {

struct LowerOptions {
  FloatMode float_mode = FloatMode::contract;
  FloatUnit float_unit = {};
  bool has_gpu = false;
  bool verify_each_pass = false;  // the final module is always verified
  /// Called with the module after each pass.
  std::function<void(const Module&)> after_pass = {};
  bool trusted = false;  // script stages go without checks
  bool profile = false;
};

}  // namespace weft::ir::loop
