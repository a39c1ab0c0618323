// Calls of C functions whose signatures are known only at run time.
#pragma once

#include <weft/ir/node.hpp>

#include <ffi.h>

namespace weft::ir::script {

class ForeignCaller {
 public:
  /// The function has its address.
  explicit ForeignCaller(ForeignFunction function);
  ForeignCaller(const ForeignCaller&) = delete;
  ForeignCaller& operator=(const ForeignCaller&) = delete;

  /// The arguments and the result are bits, as in a constant. Whatever the function throws becomes extern_failed.
  uint64_t operator()(uint64_t* arguments) const;

 private:
  uint64_t call_through_ffi(uint64_t* arguments) const;

  ForeignFunction function_;
  std::vector<ffi_type*> ffi_types_;
  ffi_cif signature_{};
};

/// For one call. A function without an address is looked up among the process's symbols.
uint64_t call_foreign(ForeignFunction function, uint64_t* arguments);

}  // namespace weft::ir::script
