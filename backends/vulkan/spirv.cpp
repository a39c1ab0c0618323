// From a `gpu.func` to a SPIR-V module. MLIR's own patterns convert `arith`, `math` and `scf`. Its conversion of
// kernels and memrefs knows no workgroup arrays, push constants or compare-and-swap, so those are done here.
#include "vulkan/spirv.hpp"

#include "mlir/device/rewriter.hpp"
#include "runtime/device_abi.h"

#include <mlir/Conversion/ArithToSPIRV/ArithToSPIRV.h>
#include <mlir/Conversion/MathToSPIRV/MathToSPIRV.h>
#include <mlir/Conversion/SCFToSPIRV/SCFToSPIRV.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/SPIRV/IR/SPIRVDialect.h>
#include <mlir/Dialect/SPIRV/IR/SPIRVOps.h>
#include <mlir/Dialect/SPIRV/Transforms/SPIRVConversion.h>
#include <mlir/IR/Verifier.h>
#include <mlir/Target/SPIRV/Serialization.h>

namespace weft::ir::vulkan {
namespace {

namespace arith = mlir::arith;
namespace memref = mlir::memref;
namespace spirv = mlir::spirv;
using Atomic = mlir::arith::AtomicRMWKind;
using spirv::Capability;
using spirv::StorageClass;

constexpr int64_t max_shared_bytes = 64 << 10;  // the most that any driver is known to offer

/// The features beyond 32-bit arithmetic that a kernel uses.
int32_t needs_of(mlir::gpu::GPUFuncOp kernel) {
  int32_t needs = 0;
  const auto note = [&](mlir::Type type) {
    needs |= type.isInteger(8) ? WEFT_NEEDS_INT8 : type.isInteger(16) ? WEFT_NEEDS_INT16 : 0;
    needs |= type.isInteger(64) ? WEFT_NEEDS_INT64 : type.isF64() ? WEFT_NEEDS_FLOAT64 : 0;
  };
  for (const mlir::BlockArgument argument : kernel.getBody().getArguments()) {
    const mlir::Type element = mlir::getElementTypeOrSelf(argument);
    note(element);
    if (argument.getArgNumber() >= kernel.getFunctionType().getNumInputs()) continue;
    needs |= element.isInteger(8) ? WEFT_NEEDS_STORAGE8 : element.isInteger(16) ? WEFT_NEEDS_STORAGE16 : 0;
  }
  kernel.walk([&](mlir::Operation* op) {
    for (const mlir::Type type : op->getResultTypes()) note(type);
    if (mlir::isa<mlir::gpu::SubgroupReduceOp>(op)) needs |= WEFT_NEEDS_SUBGROUPS;
    if (!mlir::isa<memref::AtomicRMWOp, memref::GenericAtomicRMWOp>(op)) return;
    const auto array =
        mlir::cast<mlir::MemRefType>(op->getOperand(mlir::isa<memref::AtomicRMWOp>(op) ? 1 : 0).getType());
    if (array.getElementType().isF32()) needs |= WEFT_NEEDS_FLOAT_ATOMICS;
    if (array.getElementType().isInteger(64))
      needs |= array.getMemorySpace() ? WEFT_NEEDS_SHARED_ATOMICS64 : WEFT_NEEDS_ATOMICS64;
  });
  return needs;
}

spirv::VerCapExtAttr requirements(int32_t needs, mlir::MLIRContext* context) {
  constexpr std::array<std::pair<int32_t, Capability>, 10> features{{
      {WEFT_NEEDS_INT8, Capability::Int8},
      {WEFT_NEEDS_INT16, Capability::Int16},
      {WEFT_NEEDS_INT64, Capability::Int64},
      {WEFT_NEEDS_FLOAT64, Capability::Float64},
      {WEFT_NEEDS_STORAGE8, Capability::StorageBuffer8BitAccess},
      {WEFT_NEEDS_STORAGE16, Capability::StorageBuffer16BitAccess},
      {WEFT_NEEDS_ATOMICS64 | WEFT_NEEDS_SHARED_ATOMICS64, Capability::Int64Atomics},
      {WEFT_NEEDS_FLOAT_ATOMICS, Capability::AtomicFloat32AddEXT},
      {WEFT_NEEDS_SUBGROUPS, Capability::GroupNonUniform},
      {WEFT_NEEDS_SUBGROUPS, Capability::GroupNonUniformArithmetic},
  }};
  llvm::SmallVector<Capability> capabilities{Capability::Shader, Capability::SignedZeroInfNanPreserve};
  for (const auto& [need, capability] : features) {
    if ((needs & need) != 0) capabilities.push_back(capability);
  }
  llvm::SmallVector<spirv::Extension> extensions;
  if ((needs & WEFT_NEEDS_FLOAT_ATOMICS) != 0) extensions.push_back(spirv::Extension::SPV_EXT_shader_atomic_float_add);
  return spirv::VerCapExtAttr::get(spirv::Version::V_1_5, capabilities, extensions, context);
}

llvm::StringRef instruction_for(Atomic kind) {
  switch (kind) {
    case Atomic::addf: return spirv::EXTAtomicFAddOp::getOperationName();
    case Atomic::addi: return spirv::AtomicIAddOp::getOperationName();
    case Atomic::mins: return spirv::AtomicSMinOp::getOperationName();
    case Atomic::minu: return spirv::AtomicUMinOp::getOperationName();
    case Atomic::maxs: return spirv::AtomicSMaxOp::getOperationName();
    case Atomic::maxu: return spirv::AtomicUMaxOp::getOperationName();
    case Atomic::andi: return spirv::AtomicAndOp::getOperationName();
    case Atomic::ori: return spirv::AtomicOrOp::getOperationName();
    case Atomic::xori: return spirv::AtomicXorOp::getOperationName();
    default: throw std::logic_error("an atomic operation has no form in SPIR-V");
  }
}

llvm::StringRef instruction_for(mlir::gpu::AllReduceOperation operation, mlir::Type type) {
  using Reduce = mlir::gpu::AllReduceOperation;
  switch (operation) {
    case Reduce::ADD:
      return type.isInteger() ? spirv::GroupNonUniformIAddOp::getOperationName()
                              : spirv::GroupNonUniformFAddOp::getOperationName();
    case Reduce::MINSI: return spirv::GroupNonUniformSMinOp::getOperationName();
    case Reduce::MINUI: return spirv::GroupNonUniformUMinOp::getOperationName();
    case Reduce::MAXSI: return spirv::GroupNonUniformSMaxOp::getOperationName();
    case Reduce::MAXUI: return spirv::GroupNonUniformUMaxOp::getOperationName();
    case Reduce::MINNUMF: return spirv::GroupNonUniformFMinOp::getOperationName();
    case Reduce::MAXNUMF: return spirv::GroupNonUniformFMaxOp::getOperationName();
    case Reduce::AND: return spirv::GroupNonUniformBitwiseAndOp::getOperationName();
    case Reduce::OR: return spirv::GroupNonUniformBitwiseOrOp::getOperationName();
    case Reduce::XOR: return spirv::GroupNonUniformBitwiseXorOp::getOperationName();
    default: throw std::logic_error("a reduction has no form in SPIR-V");
  }
}

class ToSpirv final : emit::KernelRewriter {
 public:
  ToSpirv(mlir::gpu::GPUFuncOp kernel, int32_t needs)
      : KernelRewriter(kernel),
        needs_(needs),
        has_barriers_(
            kernel.walk([](mlir::gpu::BarrierOp) { return mlir::WalkResult::interrupt(); }).wasInterrupted()) {}

  mlir::OwningOpRef<spirv::ModuleOp> run() {
    module_ = spirv::ModuleOp::create(b_, spirv::AddressingModel::Logical, spirv::MemoryModel::GLSL450,
                                      requirements(needs_, b_.getContext()));
    b_.setInsertionPointToEnd(module_->getBody());
    auto function = spirv::FuncOp::create(b_, kernel_.getName(), b_.getFunctionType({}, {}));
    b_.setInsertionPointToStart(function.addEntryBlock());
    const auto ids = mlir::VectorType::get(3, b_.getI32Type());
    thread_ids_ =
        add_global(ids, StorageClass::Input, {b_.getNamedAttr("built_in", b_.getStringAttr("LocalInvocationId"))});
    block_ids_ = add_global(ids, StorageClass::Input, {b_.getNamedAttr("built_in", b_.getStringAttr("WorkgroupId"))});
    move_body(arguments());
    spirv::ReturnOp::create(b_);

    b_.setInsertionPointToEnd(module_->getBody());
    spirv::EntryPointOp::create(b_, spirv::ExecutionModel::GLCompute, function, interface_);
    spirv::ExecutionModeOp::create(b_, function, spirv::ExecutionMode::LocalSize, *kernel_.getKnownBlockSize());
    for (const int32_t bits : {32, 64}) {
      if (bits == 64 && (needs_ & WEFT_NEEDS_FLOAT64) == 0) continue;
      spirv::ExecutionModeOp::create(b_, function, spirv::ExecutionMode::SignedZeroInfNanPreserve, bits);
    }
    return std::move(module_);
  }

 private:
  // The interface.

  Value add_global(mlir::Type type, StorageClass storage, llvm::ArrayRef<mlir::NamedAttribute> decorations = {}) {
    mlir::OpBuilder before_function(b_.getBlock()->getParentOp());
    auto global = spirv::GlobalVariableOp::create(before_function, b_.getLoc(), spirv::PointerType::get(type, storage),
                                                  "global." + std::to_string(interface_.size()), nullptr);
    for (const mlir::NamedAttribute decoration : decorations)
      global->setAttr(decoration.getName(), decoration.getValue());
    interface_.push_back(mlir::SymbolRefAttr::get(global));
    return spirv::AddressOfOp::create(b_, global);
  }

  static mlir::Type as_block(mlir::Type array) { return spirv::StructType::get(array, {0}); }

  Value add_buffer(mlir::Type element, bool is_written) {
    mlir::NamedAttrList decorations;
    decorations.set("descriptor_set", b_.getI32IntegerAttr(0));
    decorations.set("binding", b_.getI32IntegerAttr(bindings_++));
    // Only then does a barrier show one thread what another wrote.
    if (is_written && has_barriers_) decorations.set("coherent", b_.getUnitAttr());
    if (!is_written) decorations.set("non_writable", b_.getUnitAttr());
    const auto array = spirv::RuntimeArrayType::get(element, element.getIntOrFloatBitWidth() / 8);
    return add_global(as_block(array), StorageClass::StorageBuffer, decorations);
  }

  llvm::SmallVector<Value> arguments() {
    llvm::SmallVector<Value> all;
    for (const Value parameter : kernel_.getBody().getArguments()) {
      const auto type = mlir::dyn_cast<mlir::MemRefType>(parameter.getType());
      if (!type) break;
      all.push_back(
          add_buffer(type.getElementType(), !llvm::all_of(parameter.getUsers(), llvm::IsaPred<memref::LoadOp>)));
    }
    const auto count = static_cast<int32_t>(kernel_.getFunctionType().getNumInputs() - all.size());
    const Value words = count > WEFT_PUSHED_WORDS
                            ? add_buffer(b_.getI32Type(), false)
                            : add_global(as_block(spirv::ArrayType::get(b_.getI32Type(), count, sizeof(uint32_t))),
                                         StorageClass::PushConstant);
    for (int32_t i = 0; i < count; ++i) all.push_back(spirv::LoadOp::create(b_, element_of(words, number(i))));
    for (const Value array : kernel_.getWorkgroupAttributions()) {
      all.push_back(add_global(array_type(array), StorageClass::Workgroup));
    }
    for (const Value array : kernel_.getPrivateAttributions()) {
      const auto type = spirv::PointerType::get(array_type(array), StorageClass::Function);
      all.push_back(spirv::VariableOp::create(b_, type, StorageClass::Function, nullptr));
    }
    return all;
  }

  static mlir::Type array_type(Value array) {
    const auto type = mlir::cast<mlir::MemRefType>(array.getType());
    return spirv::ArrayType::get(type.getElementType(), type.getNumElements());
  }

  // Operations.

  Value number(int32_t value) { return spirv::ConstantOp::create(b_, b_.getI32Type(), b_.getI32IntegerAttr(value)); }

  Value element_of(Value array, Value position) {
    const bool is_block =
        mlir::isa<spirv::StructType>(mlir::cast<spirv::PointerType>(array.getType()).getPointeeType());
    if (is_block) return spirv::AccessChainOp::create(b_, array, mlir::ValueRange{number(0), position});
    return spirv::AccessChainOp::create(b_, array, position);
  }

  Value address(Value array, mlir::MemRefType /*type*/, Value position, int32_t offset) override {
    return element_of(array, offset == 0 ? position : spirv::IAddOp::create(b_, position, number(offset)));
  }

  Value load(Value address, mlir::Type /*type*/) override { return spirv::LoadOp::create(b_, address); }
  void store(Value address, Value value) override { spirv::StoreOp::create(b_, address, value); }

  static spirv::Scope scope_of(Value address) {
    const bool is_shared =
        mlir::cast<spirv::PointerType>(address.getType()).getStorageClass() == StorageClass::Workgroup;
    return is_shared ? spirv::Scope::Workgroup : spirv::Scope::Device;
  }

  Value update(Atomic kind, Value address, Value value) override {
    mlir::OperationState state(b_.getLoc(), instruction_for(kind), {address, value}, value.getType());
    state.addAttribute("memory_scope", b_.getAttr<spirv::ScopeAttr>(scope_of(address)));
    state.addAttribute("semantics", b_.getAttr<spirv::MemorySemanticsAttr>(relaxed));
    return b_.mlir::OpBuilder::create(state)->getResult(0);
  }

  Value compare_and_swap(Value address, Value expected, Value wanted) override {
    return spirv::AtomicCompareExchangeOp::create(b_, wanted.getType(), address, scope_of(address), relaxed, relaxed,
                                                  wanted, expected);
  }

  Value reduce_in_subgroup(mlir::gpu::AllReduceOperation operation, Value value) override {
    mlir::OperationState state(b_.getLoc(), instruction_for(operation, value.getType()), value, value.getType());
    state.addAttribute("execution_scope", b_.getAttr<spirv::ScopeAttr>(spirv::Scope::Subgroup));
    state.addAttribute("group_operation", b_.getAttr<spirv::GroupOperationAttr>(spirv::GroupOperation::Reduce));
    return b_.mlir::OpBuilder::create(state)->getResult(0);
  }

  Value lane_id() override {
    const Value is_elected = spirv::GroupNonUniformElectOp::create(b_, b_.getI1Type(), spirv::Scope::Subgroup);
    return spirv::SelectOp::create(b_, is_elected, number(0), number(1));
  }

  Value component(Value ids, int32_t axis) {
    return spirv::CompositeExtractOp::create(b_, spirv::LoadOp::create(b_, ids), llvm::ArrayRef(axis));
  }
  Value thread_id() override { return component(thread_ids_, 0); }
  Value block_id(int axis) override { return component(block_ids_, axis); }

  void barrier() override {
    using Semantics = spirv::MemorySemantics;
    spirv::ControlBarrierOp::create(b_, spirv::Scope::Workgroup, spirv::Scope::Workgroup,
                                    Semantics::AcquireRelease | Semantics::WorkgroupMemory | Semantics::UniformMemory);
  }

  static constexpr auto relaxed = spirv::MemorySemantics::None;

  int32_t needs_;
  bool has_barriers_;
  mlir::OwningOpRef<spirv::ModuleOp> module_;
  llvm::SmallVector<mlir::Attribute> interface_;
  int32_t bindings_ = 0;
  Value thread_ids_, block_ids_;
};

/// Mesa 22.3 finds that an i32 which was widened to 64 bits is never below a constant. Widening it as unsigned, with a
/// bias, does not meet that rule.
void hide_sign_extensions(mlir::gpu::GPUFuncOp kernel) {
  kernel.walk([](arith::ExtSIOp op) {
    if (!op.getIn().getType().isInteger(32)) return;
    mlir::ImplicitLocOpBuilder b(op.getLoc(), op);
    const mlir::Value biased = arith::XOrIOp::create(b, op.getIn(), arith::ConstantIntOp::create(b, INT32_MIN, 32));
    const mlir::Value wide = arith::ExtUIOp::create(b, op.getType(), biased);
    op.replaceAllUsesWith(arith::AddIOp::create(b, wide, arith::ConstantIntOp::create(b, INT32_MIN, 64)).getResult());
    op.erase();
  });
}

/// Mesa 22.3 drops a conversion to a float and back, with its rounding. It must keep a sum with 0 between the two.
void hide_round_trips(mlir::gpu::GPUFuncOp kernel) {
  kernel.walk([](mlir::Operation* op) {
    if (!mlir::isa<arith::FPToSIOp, arith::FPToUIOp>(op)) return;
    const mlir::Value value = op->getOperand(0);
    if (mlir::isa_and_present<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp>(value.getDefiningOp()))
      return;
    mlir::ImplicitLocOpBuilder b(op->getLoc(), op);
    op->setOperand(0, arith::AddFOp::create(b, value, arith::ConstantOp::create(b, b.getZeroAttr(value.getType()))));
  });
}

mlir::LogicalResult count_bits(mlir::math::CtPopOp op, mlir::PatternRewriter& rewriter) {
  rewriter.replaceOpWithNewOp<spirv::BitCountOp>(op, op.getOperand());
  return mlir::success();
}

void convert_the_rest(spirv::ModuleOp module) {
  mlir::MLIRContext* context = module.getContext();
  const auto environment =
      spirv::TargetEnvAttr::get(module.getVceTripleAttr(), spirv::getDefaultResourceLimits(context));
  const mlir::SPIRVTypeConverter converter(environment);
  mlir::ScfToSPIRVContext variables;
  mlir::RewritePatternSet patterns(context);
  mlir::arith::populateArithToSPIRVPatterns(converter, patterns);
  mlir::populateMathToSPIRVPatterns(converter, patterns);
  mlir::populateSCFToSPIRVPatterns(converter, variables, patterns);
  patterns.add(count_bits);
  mlir::ConversionTarget target(*context);
  target.addDynamicallyLegalDialect<spirv::SPIRVDialect>([](mlir::Operation* op) {
    return !op->getName().getStringRef().starts_with("spirv.CL.");  // OpenCL's instructions, which Vulkan lacks
  });
  mlir::ConversionConfig config;
  config.foldingMode = mlir::DialectConversionFoldingMode::Never;
  if (mlir::failed(mlir::applyFullConversion(module, target, std::move(patterns), config))) {
    throw std::logic_error("an operation has no form in SPIR-V");
  }
}

/// Without this a driver may reassociate, which would break strict floats, and the math functions under any mode.
void keep_written_order(spirv::ModuleOp module) {
  module.walk([](mlir::Operation* op) {
    if (mlir::isa<spirv::FAddOp, spirv::FSubOp, spirv::FMulOp, spirv::FDivOp, spirv::FNegateOp, spirv::GLFmaOp>(op)) {
      op->setAttr("no_contraction", mlir::UnitAttr::get(op->getContext()));
    }
  });
}

native::KernelCode compile(mlir::Operation* op, llvm::LLVMContext& /*context*/, bool with_listing) {
  auto kernel = mlir::cast<mlir::gpu::GPUFuncOp>(op);
  op->getContext()->loadDialect<spirv::SPIRVDialect>();
  hide_sign_extensions(kernel);
  hide_round_trips(kernel);
  native::KernelCode code{.needs = needs_of(kernel)};
  mlir::OwningOpRef<spirv::ModuleOp> module = ToSpirv(kernel, code.needs).run();
  convert_the_rest(*module);
  keep_written_order(*module);
  llvm::SmallVector<uint32_t, 0> words;
  if (mlir::failed(mlir::verify(*module)) || mlir::failed(spirv::serialize(*module, words))) {
    throw std::logic_error("the SPIR-V module cannot be written");
  }
  code.bytes.assign(reinterpret_cast<const char*>(words.data()), words.size_in_bytes());
  if (with_listing) llvm::raw_string_ostream(code.listing) << *module->getOperation() << "\n";
  return code;
}

}  // namespace

native::Accelerator accelerator_for(int32_t features, bool is_lavapipe) {
  const auto bits_if = [&](int32_t feature) { return (features & feature) != 0 ? 32 : 0; };
  return {"weft_vulkan",
          "spv",
          {.has_fma = !is_lavapipe,
           .has_f64 = (features & WEFT_NEEDS_FLOAT64) != 0,
           .atomic_float_bits = bits_if(WEFT_NEEDS_FLOAT_ATOMICS),
           .subgroup_bits = bits_if(WEFT_NEEDS_SUBGROUPS),
           .max_shared_bytes = max_shared_bytes,
           .may_cut_loops_short = true},
          compile};
}

const native::Accelerator any_device = accelerator_for(WEFT_NEEDS_FLOAT64, false);

}  // namespace weft::ir::vulkan
