// MLIR's own lowerings, and ours for memory accesses.
#include "mlir/passes/passes.hpp"

#include <mlir/Conversion/AffineToStandard/AffineToStandard.h>
#include <mlir/Conversion/ArithToLLVM/ArithToLLVM.h>
#include <mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h>
#include <mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h>
#include <mlir/Conversion/LLVMCommon/Pattern.h>
#include <mlir/Conversion/MathToLLVM/MathToLLVM.h>
#include <mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h>
#include <mlir/Conversion/UBToLLVM/UBToLLVM.h>
#include <mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h>
#include <mlir/Dialect/Affine/IR/AffineOps.h>
#include <mlir/Dialect/Arith/Transforms/Passes.h>
#include <mlir/Dialect/Async/IR/Async.h>
#include <mlir/Dialect/ControlFlow/IR/ControlFlow.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>
#include <mlir/IR/Iterators.h>
#include <mlir/Rewrite/PatternApplicator.h>

#include <stdexcept>

namespace weft::ir::emit {
namespace {

namespace LLVM = mlir::LLVM;

/// Rewrites each chosen operation once, which costs far less than a dialect conversion. Outer operations come first,
/// as the patterns expect, and later ones before earlier, so that splitting a long block moves each operation once.
void rewrite_each(mlir::ModuleOp module, mlir::RewritePatternSet patterns, bool (*is_chosen)(mlir::Operation*)) {
  llvm::SmallVector<mlir::Operation*> ops;
  module->walk<mlir::WalkOrder::PreOrder, mlir::ReverseIterator>([&](mlir::Operation* op) {
    if (is_chosen(op)) ops.push_back(op);
  });
  const mlir::FrozenRewritePatternSet frozen(std::move(patterns));
  mlir::PatternApplicator applicator(frozen);
  applicator.applyDefaultCostModel();
  mlir::PatternRewriter rewriter(module.getContext());
  for (mlir::Operation* op : ops) {
    if (mlir::failed(applicator.matchAndRewrite(op, rewriter))) {
      throw std::logic_error("cannot lower " + op->getName().getStringRef().str());
    }
  }
}

/// The storages are sibling types to LLVM's type-based alias analysis. Unlike `noalias`, that holds in every closure.
mlir::ArrayAttr alias_tag(mlir::MemRefType memref) {
  mlir::MLIRContext* context = memref.getContext();
  const auto root = LLVM::TBAARootAttr::get(context, mlir::StringAttr::get(context, "weft storage"));
  const llvm::StringRef storage = mlir::cast<mlir::StringAttr>(memref.getMemorySpace());
  const auto type = LLVM::TBAATypeDescriptorAttr::get(context, storage, LLVM::TBAAMemberAttr::get(root, 0));
  return mlir::ArrayAttr::get(context, mlir::Attribute(LLVM::TBAATagAttr::get(type, type, 0)));
}

/// An access is plain address arithmetic, aligned to one element. The memref is its first operand but for the value.
template <class Access>
class AccessLowering : public mlir::ConvertOpToLLVMPattern<Access> {
 public:
  explicit AccessLowering(const mlir::LLVMTypeConverter& converter)
      : mlir::ConvertOpToLLVMPattern<Access>(converter, /*benefit=*/2) {}

  mlir::LogicalResult matchAndRewrite(Access op, typename Access::Adaptor converted,
                                      mlir::ConversionPatternRewriter& rewriter) const override {
    const bool is_store = op->getNumResults() == 0;
    const mlir::ValueRange operands = converted.getOperands();
    const mlir::Value base = operands[is_store ? 1 : 0];
    const mlir::MemRefType memref = op.getMemRefType();
    const mlir::Type element = this->getTypeConverter()->convertType(memref.getElementType());
    const unsigned alignment = element.isIntOrFloat() ? (element.getIntOrFloatBitWidth() + 7) / 8 : sizeof(uint64_t);
    const mlir::Value address =
        LLVM::GEPOp::create(rewriter, op.getLoc(), base.getType(), element, base, operands.back());
    if (is_store) {
      rewriter.replaceOpWithNewOp<LLVM::StoreOp>(op, operands[0], address, alignment).setTbaaAttr(alias_tag(memref));
    } else {
      const mlir::Type type = this->getTypeConverter()->convertType(op->getResult(0).getType());
      rewriter.replaceOpWithNewOp<LLVM::LoadOp>(op, type, address, alignment).setTbaaAttr(alias_tag(memref));
    }
    return mlir::success();
  }
};

void remove_casts(mlir::ModuleOp module) {
  llvm::SmallVector<mlir::UnrealizedConversionCastOp> casts;
  llvm::SmallVector<mlir::UnrealizedConversionCastOp> left;
  module.walk([&](mlir::UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  mlir::reconcileUnrealizedCasts(casts, &left);
  if (!left.empty()) throw std::logic_error("a value has no type in the llvm dialect");
}

}  // namespace

void lower_affine(mlir::ModuleOp module) {
  mlir::MLIRContext* context = module.getContext();
  context->loadDialect<mlir::memref::MemRefDialect, mlir::scf::SCFDialect, mlir::vector::VectorDialect>();
  mlir::RewritePatternSet patterns(context);
  mlir::populateAffineToStdConversionPatterns(patterns);
  mlir::populateAffineToVectorConversionPatterns(patterns);
  rewrite_each(module, std::move(patterns), [](mlir::Operation* op) {
    // A parallel loop's pattern replaces its terminator too.
    if (mlir::isa<mlir::affine::AffineYieldOp>(op))
      return !mlir::isa<mlir::affine::AffineParallelOp>(op->getParentOp());
    return mlir::isa<mlir::affine::AffineDialect>(op->getDialect());
  });
}

void lower_control_flow(mlir::ModuleOp module) {
  module.getContext()->loadDialect<mlir::cf::ControlFlowDialect>();
  mlir::RewritePatternSet patterns(module.getContext());
  mlir::populateSCFToControlFlowConversionPatterns(patterns);
  rewrite_each(module, std::move(patterns), [](mlir::Operation* op) {
    return mlir::isa<mlir::scf::ForOp, mlir::scf::IfOp, mlir::scf::WhileOp>(op);
  });
}

void convert_to_llvm(mlir::ModuleOp module) {
  mlir::MLIRContext* context = module.getContext();
  mlir::LLVMTypeConverter converter(context);
  converter.addConversion([=](mlir::MemRefType) -> mlir::Type { return LLVM::LLVMPointerType::get(context); });
  converter.addConversion([=](mlir::async::TokenType) -> mlir::Type { return mlir::IntegerType::get(context, 64); });
  // MLIR's own materialization of a memref would expect a descriptor.
  converter.addSourceMaterialization([](mlir::OpBuilder& builder, mlir::MemRefType type, mlir::ValueRange pointer,
                                        mlir::Location where) -> mlir::Value {
    return mlir::UnrealizedConversionCastOp::create(builder, where, type, pointer).getResult(0);
  });

  mlir::SymbolTableCollection symbols;
  mlir::RewritePatternSet patterns(context);
  patterns.add<AccessLowering<mlir::memref::LoadOp>, AccessLowering<mlir::memref::StoreOp>,
               AccessLowering<mlir::vector::LoadOp>, AccessLowering<mlir::vector::StoreOp>>(converter);
  mlir::arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  mlir::arith::populateArithToLLVMConversionPatterns(converter, patterns);
  mlir::cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  mlir::populateFuncToLLVMConversionPatterns(converter, patterns, &symbols);
  mlir::populateMathToLLVMConversionPatterns(converter, patterns);
  mlir::populateVectorToLLVMConversionPatterns(converter, patterns);
  mlir::ub::populateUBToLLVMConversionPatterns(converter, patterns);

  mlir::ConversionTarget target(*context);
  target.addLegalDialect<LLVM::LLVMDialect>();
  target.addLegalOp<mlir::ModuleOp, mlir::UnrealizedConversionCastOp>();
  mlir::ConversionConfig config;
  config.allowPatternRollback = false;
  config.foldingMode = mlir::DialectConversionFoldingMode::AfterPatterns;
  if (mlir::failed(mlir::applyFullConversion(module, target, std::move(patterns), config))) {
    throw std::logic_error("an operation has no lowering");
  }
  remove_casts(module);
}

}  // namespace weft::ir::emit
