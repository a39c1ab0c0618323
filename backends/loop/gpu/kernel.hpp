// The kernels of a module that has been through every pass, in the terms that a backend and the runtime need.
#pragma once

#include "loop/gpu/launch.hpp"
#include "loop/plan/options.hpp"

#include <deque>

namespace weft::ir::loop {

/// The first words of a kernel are the runtime's.
inline constexpr int runtime_words = 3;

/// One dimension of memory, as a kernel sees it.
struct KernelArray {
  enum class Scope : uint8_t { device, block, thread };
  StoragePtr flat;
  StoragePtr source = {};
  Scope scope = Scope::device;
  int64_t count = 0;  // unless the scope is the device
  bool is_written = false;
};

struct GpuKernel : KernelName {
  using KernelName::KernelName;

  int number = 0;
  std::string symbol;
  int threads = 1;
  std::vector<KernelArray> arrays;
  std::vector<Launch::Word> words;
  /// What each thread runs, without the allocations.
  Block body;
  bool checks_only_loops = false;  // as WEFT_CHECKS_ONLY_LOOPS

  int64_t shared_bytes() const;
  /// The arrays on the device, which are the first parameters.
  std::vector<const KernelArray*> buffers() const;
  /// In the order of their numbers.
  std::vector<const Assert*> checks() const;
};

/// It refers to the module.
struct DeviceProgram {
  /// Throws if the device cannot take a kernel's parameters.
  DeviceProgram(const Module& module, const DeviceTraits& device);

  /// Whether kernels use a storage that is declared outside them.
  bool is_mirrored(const StoragePtr& storage) const { return uses.device.find(storage) != nullptr; }
  bool is_used_by_host(const StoragePtr& storage) const { return uses.host.find(storage) != nullptr; }

  std::deque<GpuKernel> kernels;
  std::unordered_map<const Launch*, const GpuKernel*> kernel_of;
  /// The constants that are mirrored, in the order of their numbers.
  std::vector<Constant> constants;
  SideUses uses;
};

}  // namespace weft::ir::loop
