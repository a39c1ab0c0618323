// A Target in the terms of LLVM and of the runtime.
#pragma once

#include <weft/target.hpp>

#include "native/accelerator.hpp"

namespace weft::ir::native {

struct LlvmTarget {
  explicit LlvmTarget(const Target& target, const Accelerator* accelerator = nullptr);

  /// Whether this process can run the code.
  bool is_at_hand() const;

  Target target;
  std::string triple;
  /// What every machine of the triple has, so that `features` is all that the code may use beyond it.
  std::string base_cpu;
  std::string tune_cpu;
  std::string features;            // "+avx2,+fma"
  uint64_t feature_bits = 0;       // the same, as weft_rt_cpu_features gives them
  const Accelerator* accelerator;  // null without a GPU
};

}  // namespace weft::ir::native
