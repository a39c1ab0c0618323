#include "explain/arguments.hpp"

#include <weft/ir/scalar.hpp>

#include <weft/kernel_abi.h>

#include <algorithm>

namespace weft::ir::explain {
namespace {

using loop::Storage;

constexpr int32_t assumed_side = 1024;
constexpr int32_t assumed_channels = 3;

void set_shape(Values& values, const loop::StoragePtr& storage, std::span<const weft_dim> dims) {
  for (int d = 0; const weft_dim& dim : dims) {
    values.set(buffer_field(Op::buffer_min, storage, d), static_cast<uint64_t>(int64_t{dim.min}));
    values.set(buffer_field(Op::buffer_extent, storage, d), static_cast<uint64_t>(int64_t{dim.extent}));
    values.set(buffer_field(Op::buffer_stride, storage, d++), static_cast<uint64_t>(dim.stride));
  }
}

std::vector<weft_dim> assumed_dims(const loop::Function& function, const Layout& layout) {
  const size_t rank = function.rank();
  std::vector<weft_dim> dims(rank);
  uint64_t stride = 1;
  for (size_t position = 0; position < rank; ++position) {
    const size_t d = layout.interleaved != 0 ? (position + rank - 1) % rank : position;
    const auto bounded = [](const loop::Expr& bound, int32_t otherwise) {
      return bound ? static_cast<int32_t>(Values().number(bound).value_or(otherwise)) : otherwise;
    };
    const bool is_channel = layout.interleaved != 0 && position == 0;
    const int32_t usual = is_channel ? layout.interleaved : d < 2 ? assumed_side : assumed_channels;
    dims[d] = {bounded(function.dimensions[d].bound_min, 0), bounded(function.dimensions[d].bound_extent, usual),
               static_cast<int64_t>(stride)};
    stride *= static_cast<uint64_t>(dims[d].extent);
  }
  return dims;
}

/// Calls the runtime with a kernel that only looks at its arguments, so the answer is the one that a real call gets.
class Rehearsal {
 public:
  void add(const loop::Argument& argument, void* value) {
    const Storage& storage = *argument.storage;
    declared_.push_back(
        {storage.name.c_str(), storage.kind == Storage::Kind::input ? WEFT_INPUT_ARGUMENT : WEFT_OUTPUT_ARGUMENT,
         static_cast<int32_t>(storage.type), storage.rank, argument.layout.any_stride, argument.layout.interleaved});
    given_.push_back(value);
    is_copied_.push_back(false);
  }

  /// Whether each argument is repacked.
  std::vector<bool> run(const loop::Module& module, bool strict_layout) {
    const std::string place = module.where.text();
    const weft_pipeline_info pipeline{.abi_version = WEFT_ABI_VERSION,
                                      .flags = WEFT_OVERWRITES_OUTPUTS | (strict_layout ? WEFT_STRICT_LAYOUT : 0),
                                      .name = module.name.c_str(),
                                      .location = place.c_str(),
                                      .kernel = look,
                                      .arguments = declared_.data(),
                                      .argument_count = static_cast<int32_t>(declared_.size())};
    given_[0] = this;
    const int32_t status = weft_rt_run(&pipeline, nullptr, given_.data());
    if (status != WEFT_CANCELLED) throw Error(static_cast<Errc>(status), weft_last_error());
    return std::move(is_copied_);
  }

 private:
  static int32_t look(weft_frame* frame, void* const* arguments) {
    Rehearsal& self = *static_cast<Rehearsal*>(arguments[0]);
    for (size_t i = 1; i < self.given_.size(); ++i) self.is_copied_[i - 1] = arguments[i] != self.given_[i];
    // A call that fails copies nothing back.
    return weft_rt_fail(frame, WEFT_CANCELLED, "", "", nullptr);
  }

  std::vector<weft_argument_info> declared_{{"rehearsal", WEFT_SCALAR_ARGUMENT, WEFT_POINTER}};
  std::vector<void*> given_{nullptr};
  std::vector<bool> is_copied_;
};

std::string reason_to_repack(const loop::Module& module, const loop::Argument& argument, weft_buffer& buffer) {
  Rehearsal alone;
  alone.add(argument, &buffer);
  if (!alone.run(module, false)[0]) return "it overlaps an input";
  if (reinterpret_cast<uintptr_t>(buffer.data) % static_cast<size_t>(size_of(argument.storage->type)) != 0)
    return "its data is not aligned to its element type";
  std::string strides;
  for (int32_t d = 0; d < buffer.rank; ++d) strides += (d == 0 ? "" : ", ") + std::to_string(buffer.dims[d].stride);
  return "its strides (" + strides + ") are not those declared; declare them with any_stride() or interleaved()";
}

}  // namespace

Arguments assume_arguments(const loop::Plan& plan, const loop::Module& module) {
  Arguments arguments{.is_assumed = true};
  for (const loop::Argument& argument : module.arguments) {
    if (!argument.storage) continue;
    const std::vector<weft_dim> dims = assumed_dims(plan.owner(argument.storage), argument.layout);
    set_shape(arguments.values, argument.storage, dims);
    arguments.buffers[argument.storage.get()] = {dims};
  }
  return arguments;
}

Arguments inspect_arguments(const loop::Module& module, std::span<void* const> given, bool strict_layout) {
  Arguments arguments;
  Rehearsal rehearsal;
  std::vector<size_t> on_host;
  for (size_t i = 0; i < given.size(); ++i) {
    const loop::Argument& argument = module.arguments[i];
    if (argument.variable) {
      arguments.values.set(argument.variable, load_bits(argument.variable->type, given[i]));
      continue;
    }
    const auto& buffer = *static_cast<const weft_buffer*>(given[i]);
    const std::vector dims(buffer.dims, buffer.dims + buffer.rank);
    arguments.buffers[argument.storage.get()] = {dims};
    set_shape(arguments.values, argument.storage, dims);
    if (buffer.device != nullptr) continue;
    rehearsal.add(argument, given[i]);
    on_host.push_back(i);
  }
  for (size_t next = 0; const bool is_copied : rehearsal.run(module, strict_layout)) {
    const size_t i = on_host[next++];
    if (!is_copied) continue;
    const loop::Argument& argument = module.arguments[i];
    arguments.buffers[argument.storage.get()].repacked_because =
        reason_to_repack(module, argument, *static_cast<weft_buffer*>(given[i]));
  }
  return arguments;
}

}  // namespace weft::ir::explain
