#include "mlir/host/launches.hpp"

#include "mlir/device/kernels.hpp"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/GPU/IR/GPUDialect.h>

namespace weft::ir::emit {

const Mirrored* Launches::mirrored(const StoragePtr& storage) const {
  if (program_ == nullptr) return nullptr;
  const auto found = program_->mirrored.find(storage.get());
  return found == program_->mirrored.end() ? nullptr : &found->second;
}

void Launches::bind(const loop::Module& module) {
  arrays_.bind(module);
  if (program_ == nullptr) return;
  for (int64_t i = 0; i < std::ssize(module.arguments); ++i) {
    if (mirrored(module.arguments[i].storage)) bind_mirror("weft_rt_argument_mirror", i, module.arguments[i].storage);
  }
  for (int64_t i = 0; i < std::ssize(program_->constants); ++i) {
    bind_mirror("weft_rt_constant_mirror", i, program_->constants[i].storage);
  }
}

void Launches::bind_mirror(const char* function, int64_t number, const StoragePtr& storage) {
  Builder& builder = kernel_.builder;
  const auto i32 = [&](int64_t value) { return CallArgument{builder.constant(builder.type(Type::i32), value)}; };
  const Value mirror = builder.call(function, builder.pointer_type(), {{builder.frame()}, i32(number)});
  mirrors_[storage.get()] = mirror;
  const std::vector<Expr>& geometry = mirrored(storage)->geometry;
  for (int64_t i = 0; i < std::ssize(geometry); ++i) {
    const mlir::Type i64 = builder.type(Type::i64);
    kernel_.values.bind(geometry[i], i == 0 ? builder.call("weft_rt_mirror_offset", i64, {{mirror}})
                                            : builder.call("weft_rt_mirror_stride", i64, {{mirror}, i32(i - 1)}));
  }
}

void Launches::allocate(const loop::Allocate& allocation) {
  const Mirrored* on_device = mirrored(allocation.storage);
  if (on_device == nullptr || on_device->is_used_by_host) arrays_.allocate(allocation);
  if (on_device == nullptr) return;
  Builder& builder = kernel_.builder;
  const Value host = on_device->is_used_by_host ? arrays_[allocation.storage].first : builder.null_pointer();
  ValueList extents;
  for (const auto& dimension : allocation.dimensions) extents.push_back(kernel_.values(dimension.extent));
  mirrors_[allocation.storage.get()] = arrays_.call_allocator("weft_rt_mirror", {{host}}, *allocation.storage, extents);
}

void Launches::free(const StoragePtr& storage) {
  if (const auto mirror = mirrors_.extract(storage.get())) {
    kernel_.builder.call("weft_rt_release_mirror", {}, {{kernel_.builder.frame()}, {mirror.mapped()}});
  }
  arrays_.free(storage);
}

bool Launches::emit(const loop::CallStage& call) {
  if (program_ == nullptr) return false;
  Builder& builder = kernel_.builder;
  const auto mirror = [&] { return CallArgument{mirrors_.at(call.arguments[0].storage.get())}; };
  if (call.function == program_->launch) {
    launch(call);
  } else if (call.function == program_->to_host) {
    unwind_unless_zero(kernel_,
                       builder.call("weft_rt_to_host", builder.type(Type::i32), {{builder.frame()}, mirror()}));
    builder.forget_loads();
  } else if (call.function == program_->host_wrote) {
    builder.call("weft_rt_host_wrote", {}, {mirror()});
  } else {
    return false;
  }
  return true;
}

void Launches::launch(const loop::CallStage& call) {
  Builder& builder = kernel_.builder;
  const int64_t number = *loop::constant_of(call.arguments[0].scalar);
  const GpuKernel& kernel = program_->kernels[number];
  ValueList scalars;
  for (const auto& argument : llvm::drop_begin(call.arguments)) {
    if (argument.scalar) scalars.push_back(kernel_.values(argument.scalar));
  }
  const Value no_report = builder.null_pointer();
  const Value no_word = builder.constant(builder.type(Type::i32), 0);
  const ValueList block{builder.index(kernel.threads), builder.index(1)};

  mlir::OpBuilder here = builder.here();
  here.getContext()->loadDialect<mlir::gpu::GPUDialect>();
  ValueList operands;
  llvm::SmallVector<int8_t> written;
  const auto add_buffer = [&](Value pointer, Type held) {
    const auto type = mlir::MemRefType::get({mlir::ShapedType::kDynamic}, builder.type(held));
    operands.push_back(mlir::UnrealizedConversionCastOp::create(here, builder.location(), type, pointer).getResult(0));
  };
  for (const KernelArray* array : kernel.buffers()) {
    add_buffer(mirrors_.at(array->source.get()), held_type(kernel, *array, *kernel_.options.device));
    written.push_back(array->is_written ? 1 : 0);
  }
  if (!kernel.checks().empty()) add_buffer(no_report, Type::i32);
  operands.append(runtime_words, no_word);
  operands.append(scalars.begin() + 3, scalars.end());

  const auto symbol = mlir::SymbolRefAttr::get(here.getContext(), kernels_symbol,
                                               mlir::FlatSymbolRefAttr::get(here.getContext(), kernel.symbol));
  auto op = mlir::gpu::LaunchFuncOp::create(here, builder.location(), symbol, {scalars[0], scalars[1], scalars[2]},
                                            {block[0], block[1], block[1]}, Value(), operands);
  op->setAttr(kernel_attribute, here.getI32IntegerAttr(static_cast<int32_t>(number)));
  op->setAttr(written_attribute, here.getDenseI8ArrayAttr(written));
}

}  // namespace weft::ir::emit
