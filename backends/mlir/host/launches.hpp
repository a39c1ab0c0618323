// The host's side of a DeviceProgram: mirrors, copies and launches.
//
// A launch is a `gpu.launch_func`, which the backend turns into a call of weft_rt_launch. Each of its buffers is a
// `builtin.unrealized_conversion_cast` of a mirror. Its report and the runtime's words are only placeholders.
#pragma once

#include "loop/gpu/kernel.hpp"
#include "mlir/host/arrays.hpp"

namespace weft::ir::emit {

/// Attributes of a launch: the kernel's number, and for each buffer whether it is written.
inline constexpr llvm::StringLiteral kernel_attribute = "weft.kernel";
inline constexpr llvm::StringLiteral written_attribute = "weft.written";

/// Stands before Arrays, and passes on what only the host uses.
class Launches {
 public:
  Launches(HostKernel& kernel, Arrays& arrays, const DeviceProgram* program)
      : kernel_(kernel), arrays_(arrays), program_(program) {}

  void bind(const Module& module);
  void allocate(const Allocate& allocation);
  /// Does nothing if the storage has been freed already.
  void free(const StoragePtr& storage);
  void launch(const Launch& launch);
  void copy(const Copy& copy);
  /// The value of a device_offset or a device_stride.
  Value field(const Expr& e) const;

 private:
  bool is_mirrored(const StoragePtr& storage) const { return program_ != nullptr && program_->is_mirrored(storage); }
  void bind_mirror(const char* function, int64_t number, const StoragePtr& storage);
  void bind_geometry(const StoragePtr& argument);

  HostKernel& kernel_;
  Arrays& arrays_;
  const DeviceProgram* program_;  // null without a GPU
  std::unordered_map<const Storage*, Value> mirrors_;
  ExprMap<Value> geometry_;
};

}  // namespace weft::ir::emit
