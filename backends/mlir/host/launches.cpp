#include "mlir/host/launches.hpp"

#include "mlir/device/kernels.hpp"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/GPU/IR/GPUDialect.h>

namespace weft::ir::emit {

void Launches::bind(const Module& module) {
  arrays_.bind(module);
  if (program_ == nullptr) return;
  for (int64_t i = 0; i < std::ssize(module.arguments); ++i) {
    if (!is_mirrored(module.arguments[i].storage)) continue;
    bind_mirror("weft_rt_argument_mirror", i, module.arguments[i].storage);
    bind_geometry(module.arguments[i].storage);
  }
  for (int64_t i = 0; i < std::ssize(program_->constants); ++i) {
    bind_mirror("weft_rt_constant_mirror", i, program_->constants[i].storage);
  }
}

void Launches::bind_mirror(const char* function, int64_t number, const StoragePtr& storage) {
  Builder& builder = kernel_.builder;
  mirrors_[storage.get()] = builder.call(function, builder.pointer_type(),
                                         {{builder.frame()}, {builder.constant(builder.type(Type::i32), number)}});
}

void Launches::bind_geometry(const StoragePtr& argument) {
  Builder& builder = kernel_.builder;
  const Value mirror = mirrors_.at(argument.get());
  const mlir::Type i64 = builder.type(Type::i64);
  geometry_[buffer_field(Op::device_offset, argument, 0)] = builder.call("weft_rt_mirror_offset", i64, {{mirror}});
  for (int d = 0; d < argument->rank; ++d) {
    geometry_[buffer_field(Op::device_stride, argument, d)] =
        builder.call("weft_rt_mirror_stride", i64, {{mirror}, {builder.constant(builder.type(Type::i32), d)}});
  }
}

Value Launches::field(const Expr& e) const {
  if (const auto found = geometry_.find(e); found != geometry_.end()) return found->second;
  fail(Errc::unsupported, kernel_.where, e->storage->name + " has no place on a device, since no kernel uses it");
}

void Launches::allocate(const Allocate& allocation) {
  const bool is_on_device = is_mirrored(allocation.storage);
  const bool is_on_host = !is_on_device || program_->is_used_by_host(allocation.storage);
  if (is_on_host) arrays_.allocate(allocation);
  if (!is_on_device) return;
  Builder& builder = kernel_.builder;
  const Value host = is_on_host ? arrays_[allocation.storage].first : builder.null_pointer();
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

void Launches::copy(const Copy& copy) {
  if (!is_mirrored(copy.storage)) return;  // its use in a kernel has turned out to be dead
  Builder& builder = kernel_.builder;
  const CallArgument mirror{mirrors_.at(copy.storage.get())};
  if (copy.kind == Copy::Kind::host_wrote) {
    builder.call("weft_rt_host_wrote", {}, {mirror});
    return;
  }
  unwind_unless_zero(kernel_, builder.call("weft_rt_to_host", builder.type(Type::i32), {{builder.frame()}, mirror}));
  builder.forget_loads();
}

void Launches::launch(const Launch& launch) {
  Builder& builder = kernel_.builder;
  const GpuKernel& kernel = *program_->kernel_of.at(&launch);
  ValueList scalars;
  for (const Expr& extent : launch.grid) scalars.push_back(kernel_.values(extent));
  for (const Launch::Word& word : kernel.words) scalars.push_back(kernel_.values(word.value));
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
  op->setAttr(kernel_attribute, here.getI32IntegerAttr(kernel.number));
  op->setAttr(written_attribute, here.getDenseI8ArrayAttr(written));
}

}  // namespace weft::ir::emit
