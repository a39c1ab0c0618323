// LLVM's optimizer and code generator.
#pragma once

#include "native/variant.hpp"

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace weft::ir::native {

struct Architecture {
  std::string triple;
  std::string base_cpu;
  void (*register_target)();
};
Architecture architecture_of(const LlvmTarget& machine);

/// LLVM's optimizer and code generator for one machine. They take a while to set up, so idle ones are kept.
class CodeGenerator {
 public:
  explicit CodeGenerator(const Architecture& architecture);
  CodeGenerator(const CodeGenerator&) = delete;
  CodeGenerator& operator=(const CodeGenerator&) = delete;
  ~CodeGenerator();

  std::string triple() const;
  std::string data_layout() const;
  /// `more_passes` is empty, or starts with a comma.
  void optimize(llvm::Module& module, const std::string& more_passes = {}) const;
  /// An object or assembly. The module is good for nothing afterwards.
  std::string emit(llvm::Module& module, Product product) const;

 private:
  std::unique_ptr<llvm::TargetMachine> target_machine_;
};

}  // namespace weft::ir::native
