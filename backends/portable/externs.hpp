// Calls of the user's C functions: in expressions, and as stages.
#pragma once

#include "portable/arrays.hpp"

namespace weft::ir::portable {

/// In the JIT, the source exports a pointer to a function of this type, and an array with a pointer for each of its
/// externs, which the loader sets. `invoke` calls the function at `address` on the arguments in `record`.
using Invoke = void (*)(void (*address)(), void* record);
using Guard = int32_t (*)(weft_frame* frame, const void* callee, Invoke invoke, void* record);
inline constexpr const char* guard_symbol = "weft_guard";
inline constexpr const char* callees_symbol = "weft_callees";

class Externs {
 public:
  /// `known` gains the functions that are new to it. Their positions there number them.
  Externs(Kernel& kernel, const Arrays& arrays, Linking linking, std::vector<ForeignPtr>& known)
      : kernel_(kernel), arrays_(arrays), linking_(linking), known_(known) {}

  Value call_in_each_lane(const Expr& e);
  void call_stage(const CallStage& stage);

 private:
  std::string call_foreign(const ForeignPtr& function, const Texts& arguments);
  std::string buffer_for(const CallStage::Argument& argument);
  void call_memo(const CallStage& stage, const MemoCall& memo);

  Kernel& kernel_;
  const Arrays& arrays_;
  Linking linking_;
  std::vector<ForeignPtr>& known_;
  std::vector<StoragePtr> memo_sites_;
};

/// The definitions of those two symbols.
std::string guard_table(size_t externs);

}  // namespace weft::ir::portable
