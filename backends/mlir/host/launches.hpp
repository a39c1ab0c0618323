// The host's side of a DeviceProgram: mirrors, copies and launches.
//
// A launch is a `gpu.launch_func`, which the backend turns into a call of weft_rt_launch. Each of its buffers is a
// `builtin.unrealized_conversion_cast` of a mirror. Its report and the runtime's words are only placeholders.
#pragma once

#include "loop/gpu/program.hpp"
#include "mlir/host/arrays.hpp"

namespace weft::ir::emit {

/// Attributes of a launch: the kernel's number, and for each buffer whether it is written.
inline constexpr llvm::StringLiteral kernel_attribute = "weft.kernel";
inline constexpr llvm::StringLiteral written_attribute = "weft.written";

/// Stands before Arrays, and passes on what only the host uses.
class Launches {
 public:
  Launches(Kernel& kernel, Arrays& arrays, const DeviceProgram* program)
      : kernel_(kernel), arrays_(arrays), program_(program) {}

  void bind(const loop::Module& module);
  void allocate(const loop::Allocate& allocation);
  /// Does nothing if the storage has been freed already.
  void free(const StoragePtr& storage);
  /// Returns false, having made nothing, for a call of an extern stage.
  bool emit(const loop::CallStage& call);

 private:
  const Mirrored* mirrored(const StoragePtr& storage) const;
  void bind_mirror(const char* function, int64_t number, const StoragePtr& storage);
  void launch(const loop::CallStage& call);

  Kernel& kernel_;
  Arrays& arrays_;
  const DeviceProgram* program_;  // null without a GPU
  std::unordered_map<const loop::Storage*, Value> mirrors_;
};

}  // namespace weft::ir::emit
