// From a `gpu.func`, through LLVM, to PTX. The emitter has expanded all math, so nothing here needs libdevice.
#include "cuda/ptx.hpp"

#include "mlir/device/rewriter.hpp"
#include "mlir/passes/passes.hpp"
#include "native/code_generator.hpp"
#include "native/llvm_errors.hpp"
#include "native/llvm_passes.hpp"
#include "native/translate.hpp"
#include "runtime/device_abi.h"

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
constexpr int warp = 32;
constexpr int64_t most_shared_bytes = 227 << 10;  // that any GPU offers a block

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
    LLVM::LLVMFuncOp function = declare();
    b_.setInsertionPointToStart(function.addEntryBlock(b_));
    llvm::SmallVector<Value> arguments(function.getArguments());
    llvm::append_range(arguments, shared_arrays());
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

  Value add_shared(mlir::Type type, LLVM::Linkage linkage, size_t number) {
    mlir::OpBuilder before_function(b_.getBlock()->getParentOp());
    const std::string name = kernel_.getName().str() + "_shared_" + std::to_string(number);
    return LLVM::AddressOfOp::create(
        b_, LLVM::GlobalOp::create(before_function, b_.getLoc(), type, /*isConstant=*/false, linkage, name,
                                   mlir::Attribute(), array_alignment, spaces::ADDRESS_SPACE_SHARED));
  }

  /// Past the limit for static ones, they lie in the one array whose size the launch gives.
  llvm::SmallVector<Value> shared_arrays() {
    llvm::SmallVector<int32_t> starts{0};
    for (const Value array : kernel_.getWorkgroupAttributions()) {
      const auto type = mlir::cast<mlir::MemRefType>(array.getType());
      starts.push_back(starts.back() +
                       static_cast<int32_t>(
                           llvm::alignTo(type.getNumElements() * type.getElementTypeBitWidth() / 8, array_alignment)));
    }
    const bool is_static = starts.back() <= WEFT_STATIC_SHARED_BYTES;
    const Value all =
        is_static ? Value() : add_shared(LLVM::LLVMArrayType::get(b_.getI8Type(), 0), LLVM::Linkage::External, 0);
    llvm::SmallVector<Value> arrays;
    for (const Value array : kernel_.getWorkgroupAttributions()) {
      arrays.push_back(
          is_static ? add_shared(array_type(array), LLVM::Linkage::Internal, arrays.size())
                    : LLVM::GEPOp::create(b_, all.getType(), b_.getI8Type(), all, LLVM::GEPArg(starts[arrays.size()])));
    }
    return arrays;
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

  Value number(int32_t value) { return LLVM::ConstantOp::create(b_, b_.getI32Type(), value); }

  /// That of the lane whose number differs in these bits.
  Value exchange(Value value, int32_t bits) {
    const int64_t words = value.getType().getIntOrFloatBitWidth() / 32;
    Value parts = LLVM::BitcastOp::create(b_, mlir::VectorType::get(words, b_.getI32Type()), value);
    for (int32_t word = 0; word < words; ++word) {
      const llvm::SmallVector<Value> operands{number(-1), LLVM::ExtractElementOp::create(b_, parts, number(word)),
                                              number(bits), number(warp - 1)};
      auto theirs = LLVM::CallIntrinsicOp::create(b_, b_.getI32Type(), b_.getStringAttr("llvm.nvvm.shfl.sync.bfly.i32"),
                                                  operands);
      parts = LLVM::InsertElementOp::create(b_, parts, theirs.getResult(0), number(word));
    }
    return LLVM::BitcastOp::create(b_, value.getType(), parts);
  }

  static Atomic kind_of(mlir::gpu::AllReduceOperation operation, mlir::Type type) {
    using Reduce = mlir::gpu::AllReduceOperation;
    switch (operation) {
      case Reduce::MINSI: return Atomic::mins;
      case Reduce::MINUI: return Atomic::minu;
      case Reduce::MINNUMF: return Atomic::minnumf;
      case Reduce::MAXSI: return Atomic::maxs;
      case Reduce::MAXUI: return Atomic::maxu;
      case Reduce::MAXNUMF: return Atomic::maxnumf;
      case Reduce::AND: return Atomic::andi;
      case Reduce::OR: return Atomic::ori;
      case Reduce::XOR: return Atomic::xori;
      default: return type.isInteger() ? Atomic::addi : Atomic::addf;
    }
  }

  Value reduce_in_subgroup(mlir::gpu::AllReduceOperation operation, Value value) override {
    const Atomic kind = kind_of(operation, value.getType());
    for (int32_t bits = warp / 2; bits > 0; bits /= 2)
      value = mlir::arith::getReductionOp(kind, b_, b_.getLoc(), value, exchange(value, bits));
    return value;
  }

  Value lane_id() override { return LLVM::AndOp::create(b_, thread_id(), number(warp - 1)); }

  Value special_register(const std::string& name) {
    const mlir::StringAttr intrinsic = b_.getStringAttr("llvm.nvvm.read.ptx.sreg." + name);
    return LLVM::CallIntrinsicOp::create(b_, b_.getI32Type(), intrinsic, mlir::ValueRange()).getResult(0);
  }
  Value thread_id() override { return special_register("tid.x"); }
  Value block_id(int axis) override { return special_register(std::string("ctaid.") + "xyz"[axis]); }

  void barrier() override {
    LLVM::CallIntrinsicOp::create(b_, b_.getStringAttr("llvm.nvvm.barrier.cta.sync.aligned.all"), number(0));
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
  const auto makes_bf16 = [](mlir::arith::TruncFOp each) {
    return each.getType().isBF16() ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
  };
  const bool needs_bf16 = kernel.walk(makes_bf16).wasInterrupted();
  const native::CodeGenerator generator({"nvptx64-nvidia-cuda", needs_bf16 ? "sm_80" : "sm_70", register_target});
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
  code.needs = needs_bf16 ? WEFT_NEEDS_BF16 : 0;
  if (with_listing) {
    const size_t body = code.bytes.find('\n', code.bytes.find(".address_size")) + 1;
    code.heading = code.bytes.substr(0, body);
    code.listing = code.bytes.substr(body);
  }
  return code;
}

}  // namespace

const native::Accelerator& accelerator_for(int32_t features) {
  const auto make = [](bool converts_bf16) {
    return native::Accelerator{"weft_cuda",
                               "ptx",
                               {.rounds_as_ieee = true,
                                .atomic_float_bits = 64,
                                .subgroup_bits = 64,
                                .converts_f16 = true,
                                .converts_bf16 = converts_bf16,
                                .has_wide_accesses = true,
                                .max_shared_bytes = most_shared_bytes,
                                .sure_shared_bytes = WEFT_STATIC_SHARED_BYTES,
                                .max_parameter_bytes = 4096},
                               compile};
  };
  static const native::Accelerator any = make(false), from_sm_80 = make(true);
  return (features & WEFT_NEEDS_BF16) != 0 ? from_sm_80 : any;
}

}  // namespace weft::ir::cuda
