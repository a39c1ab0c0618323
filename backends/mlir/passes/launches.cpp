// Each `gpu.launch_func` becomes a call of the runtime. mlir/host/launches.hpp describes its operands.
#include "mlir/host/launches.hpp"

#include "mlir/device/kernels.hpp"
#include "mlir/passes/function_builder.hpp"
#include "mlir/passes/passes.hpp"

#include <mlir/Dialect/GPU/IR/GPUDialect.h>

namespace weft::ir::emit {
namespace {

using mlir::Value;

Value on_stack(FunctionBuilder& b, mlir::Type type, mlir::ValueRange values) {
  const Value array = b.reserve(LLVM::LLVMArrayType::get(type, std::max<size_t>(values.size(), 1)));
  for (const auto [i, value] : llvm::enumerate(values)) {
    const Value place = LLVM::GEPOp::create(b, b.pointer(), type, array, LLVM::GEPArg(static_cast<int32_t>(i)));
    LLVM::StoreOp::create(b, value, place);
  }
  return array;
}

void call_runtime(FunctionBuilder& b, mlir::gpu::LaunchFuncOp launch) {
  const mlir::ValueRange operands = launch.getKernelOperands();
  llvm::SmallVector<Value> mirrors;
  llvm::SmallVector<Value> written;
  for (const int8_t flag : launch->getAttrOfType<mlir::DenseI8ArrayAttr>(written_attribute).asArrayRef()) {
    mirrors.push_back(operands[mirrors.size()].getDefiningOp()->getOperand(0));
    written.push_back(b.constant(b.getI8Type(), flag));
  }
  const auto is_buffer = [](Value operand) { return mlir::isa<mlir::MemRefType>(operand.getType()); };
  const mlir::ValueRange words = operands.drop_front(llvm::count_if(operands, is_buffer) + runtime_words);
  const mlir::gpu::KernelDim3 grid = launch.getGridSizeOperandValues();
  const int64_t number = launch->getAttrOfType<mlir::IntegerAttr>(kernel_attribute).getInt();
  b.unwind_on_failure(b.call_runtime(
      "weft_rt_launch", b.getI32Type(),
      {b.constant(b.getI32Type(), number), on_stack(b, b.getI64Type(), {grid.x, grid.y, grid.z}),
       on_stack(b, b.pointer(), mirrors), on_stack(b, b.getI8Type(), written), on_stack(b, b.getI32Type(), words)}));
}

}  // namespace

void lower_launches(mlir::ModuleOp module) {
  llvm::SmallVector<mlir::gpu::LaunchFuncOp> launches;
  module.walk([&](mlir::gpu::LaunchFuncOp launch) { launches.push_back(launch); });
  if (mlir::Operation* kernels = module.lookupSymbol(kernels_symbol)) kernels->erase();
  module->removeAttr(mlir::gpu::GPUDialect::getContainerModuleAttrName());
  FunctionBuilder builder(module);
  for (mlir::gpu::LaunchFuncOp launch : launches) {
    builder.setLoc(launch.getLoc());
    builder.setInsertionPoint(launch);
    call_runtime(builder, launch);
    launch.erase();
  }
}

}  // namespace weft::ir::emit
