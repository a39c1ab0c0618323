// From a `gpu.func`, through LLVM, to PTX. The emitter has expanded all math, so nothing here needs libdevice.
#include "cuda/ptx.hpp"

#include "mlir/device/rewriter.hpp"
#include "mlir/passes/passes.hpp"
#include "native/code_generator.hpp"
#include "native/llvm_errors.hpp"
#include "native/llvm_passes.hpp"
#include "native/translate.hpp"

#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/NVPTXAddrSpace.h>
#include <llvm/Support/TargetSelect.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

namespace weft::ir::cuda {
namespace {

namespace LLVM = mlir::LLVM;
namespace spaces = llvm::NVPTXAS;
using Atomic = mlir::arith::AtomicRMWKind;

constexpr unsigned array_alignment = 16;
constexpr int64_t max_static_shared_bytes = 48 << 10;

void register_target() {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
}

LLVM::AtomicBinOp instruction_for(Atomic kind) {
  switch (kind) {
    case Atomic::addf: return LLVM::AtomicBinOp::fadd;
    case Atomic::addi: return LLVM::AtomicBinOp::add;
    case Atomic::mins: return LLVM::AtomicBinOp::min;
    case Atomic::minu: return LLVM::AtomicBinOp::umin;
    case Atomic::maxs: return LLVM::AtomicBinOp::max;
    case Atomic::maxu: return LLVM::AtomicBinOp::umax;
    case Atomic::andi: return LLVM::AtomicBinOp::_and;
    case Atomic::ori: return LLVM::AtomicBinOp::_or;
    case Atomic::xori: return LLVM::AtomicBinOp::_xor;
    default: throw std::logic_error("an atomic operation has no form in PTX");
  }
}

/// Memrefs become plain pointers, with 32-bit indices.
class ToLlvm final : emit::KernelRewriter {
 public:
  explicit ToLlvm(mlir::gpu::GPUFuncOp kernel) : KernelRewriter(kernel) {}

  mlir::OwningOpRef<mlir::ModuleOp> run() {
    mlir::OwningOpRef module(mlir::ModuleOp::create(b_.getLoc()));
    b_.setInsertionPointToEnd(module->getBody());
    llvm::SmallVector<LLVM::GlobalOp> shared;
    for (const Value array : kernel_.getWorkgroupAttributions()) {
      const std::string name = kernel_.getName().str() + "_shared_" + std::to_string(shared.size());
      shared.push_back(LLVM::GlobalOp::create(b_, array_type(array), /*isConstant=*/false, LLVM::Linkage::Internal,
                                              name, mlir::Attribute(), array_alignment, spaces::ADDRESS_SPACE_SHARED));
    }
    LLVM::LLVMFuncOp function = declare();
    b_.setInsertionPointToStart(function.addEntryBlock(b_));
    llvm::SmallVector<Value> arguments(function.getArguments());
    for (const LLVM::GlobalOp array : shared) arguments.push_back(LLVM::AddressOfOp::create(b_, array));
    for (const Value array : kernel_.getPrivateAttributions()) {
      const Value one = LLVM::ConstantOp::create(b_, b_.getI32Type(), 1);
      arguments.push_back(LLVM::AllocaOp::create(b_, pointer(0), array_type(array), one, array_alignment));
    }
    move_body(arguments);
    LLVM::ReturnOp::create(b_, mlir::ValueRange());
    return module;
  }

 private:
  mlir::Type pointer(unsigned space) { return LLVM::LLVMPointerType::get(b_.getContext(), space); }

  /// LLVM widens a run of three loads to an aligned four, so an array ends where its alignment allows the next.
  static mlir::Type array_type(Value array) {
    const auto type = mlir::cast<mlir::MemRefType>(array.getType());
    const unsigned per_unit = 8 * array_alignment / type.getElementTypeBitWidth();
    return LLVM::LLVMArrayType::get(type.getElementType(), llvm::alignTo(type.getNumElements(), per_unit));
  }

  LLVM::LLVMFuncOp declare() {
    llvm::SmallVector<mlir::Type> parameters;
    for (const mlir::Type type : kernel_.getArgumentTypes()) {
      parameters.push_back(mlir::isa<mlir::MemRefType>(type) ? pointer(spaces::ADDRESS_SPACE_GLOBAL) : type);
    }
    const auto type = LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(b_.getContext()), parameters);
    return LLVM::LLVMFuncOp::create(b_, kernel_.getName(), type);
  }

  Value address(Value array, mlir::MemRefType type, Value position, int32_t offset) override {
    const Value base = LLVM::GEPOp::create(b_, array.getType(), type.getElementType(), array, position);
    return LLVM::GEPOp::create(b_, array.getType(), type.getElementType(), base, LLVM::GEPArg(offset));
  }

  Value load(Value address, mlir::Type type) override { return LLVM::LoadOp::create(b_, type, address); }
  void store(Value address, Value value) override { LLVM::StoreOp::create(b_, value, address); }

  Value update(Atomic kind, Value address, Value value) override {
    return LLVM::AtomicRMWOp::create(b_, instruction_for(kind), address, value, relaxed, "device");
  }

  Value compare_and_swap(Value address, Value expected, Value wanted) override {
    const Value outcome = LLVM::AtomicCmpXchgOp::create(b_, address, expected, wanted, relaxed, relaxed, "device");
    return LLVM::ExtractValueOp::create(b_, outcome, llvm::ArrayRef<int64_t>{0});
  }

  Value special_register(const std::string& name) {
    const mlir::StringAttr intrinsic = b_.getStringAttr("llvm.nvvm.read.ptx.sreg." + name);
    return LLVM::CallIntrinsicOp::create(b_, b_.getI32Type(), intrinsic, mlir::ValueRange()).getResult(0);
  }
  Value thread_id() override { return special_register("tid.x"); }
  Value block_id(int axis) override { return special_register(std::string("ctaid.") + "xyz"[axis]); }

  void barrier() override {
    const Value number = LLVM::ConstantOp::create(b_, b_.getI32Type(), 0);
    LLVM::CallIntrinsicOp::create(b_, b_.getStringAttr("llvm.nvvm.barrier.cta.sync.aligned.all"), number);
  }

  static constexpr auto relaxed = LLVM::AtomicOrdering::monotonic;
};

void annotate(llvm::Function& kernel, int threads) {
  kernel.setCallingConv(llvm::CallingConv::PTX_Kernel);
  kernel.setConvergent();
  kernel.setDoesNotThrow();
  kernel.addFnAttr("nvvm.maxntid", std::to_string(threads));
  for (llvm::Argument& parameter : kernel.args()) {
    if (!parameter.getType()->isPointerTy()) continue;
    parameter.addAttr(llvm::Attribute::NoAlias);
    parameter.addAttr(llvm::Attribute::getWithAlignment(kernel.getContext(), llvm::Align(array_alignment)));
  }
}

native::KernelCode compile(mlir::Operation* op, llvm::LLVMContext& context, bool with_listing) {
  auto kernel = mlir::cast<mlir::gpu::GPUFuncOp>(op);
  // The driver compiles PTX for its own GPU, so the oldest generation that has all we use serves every later one.
  const native::CodeGenerator generator({"nvptx64-nvidia-cuda", "sm_70", register_target});
  const mlir::OwningOpRef<mlir::ModuleOp> lowered = ToLlvm(kernel).run();
  emit::lower_control_flow(*lowered);
  emit::convert_to_llvm(*lowered);
  const native::Fragile<llvm::Module> module(
      native::translate_to_llvm(*lowered, context, "kernel", generator).release());
  llvm::Function& function = *module->getFunction(kernel.getName());
  annotate(function, kernel.getKnownBlockSize()->front());
  native::verify_llvm(*module);
  // The code generator merges neighbouring accesses only if it is told that they are aligned, and reads through the
  // read-only cache only if it is told which buffers are never written.
  generator.optimize(*module, ",function(infer-alignment),cgscc(function-attrs)");

  native::KernelCode code{generator.emit(*module, native::Product::assembly)};
  if (with_listing) {
    const size_t body = code.bytes.find('\n', code.bytes.find(".address_size")) + 1;
    code.heading = code.bytes.substr(0, body);
    code.listing = code.bytes.substr(body);
  }
  return code;
}

}  // namespace

const native::Accelerator accelerator{
    "weft_cuda",
    "ptx",
    {.rounds_as_ieee = true,
     .adds_floats_atomically = true,
     .has_wide_accesses = true,
     .max_shared_bytes = max_static_shared_bytes,
     .max_parameter_bytes = 4096},
    compile,
};

}  // namespace weft::ir::cuda
