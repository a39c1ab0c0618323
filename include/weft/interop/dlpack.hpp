// Views between Buffer and DLPack, the tensor format that NumPy, PyTorch and JAX exchange. See docs/interop.md.
#pragma once

#include <weft/interop/shape.hpp>

#include <dlpack/dlpack.h>

namespace weft {
namespace detail::interop {

constexpr uint8_t dlpack_code(ir::Type type) {
  constexpr uint8_t boolean = 6;  // kDLBool, which headers before version 0.8 lack
  if (type == ir::Type::boolean) return boolean;
  if (type == ir::Type::bf16) return kDLBfloat;
  if (type == ir::Type::pointer) return kDLOpaqueHandle;
  if (ir::is_float(type)) return kDLFloat;
  return ir::is_signed(type) ? kDLInt : kDLUInt;
}

template <class T>
inline constexpr DLDataType dlpack_type{dlpack_code(type_of<T>), 8 * sizeof(T), 1};

/// As NumPy spells it: "float32".
inline std::string spelling_of(const DLDataType& type) {
  constexpr std::array names{"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
  const std::string scalar = type.code < names.size() ? printed("%s%d", names[type.code], type.bits)
                                                      : printed("%d bits of type code %d", type.bits, type.code);
  return type.lanes == 1 ? scalar : printed("vectors of %d %s", type.lanes, scalar.c_str());
}

/// Naming Cuda, where it is meant, spares other programs from linking the runtime.
template <class Backend>
concept DlpackBackend = HostBackend<Backend> || std::same_as<Backend, Cuda>;

template <class T, int N, class Backend>
Buffer<T, N> view_of(const DLTensor& tensor, std::shared_ptr<const void> owner, const Conversion& conversion) {
  const DLDataType type = tensor.dtype;
  if (type.code != dlpack_type<T>.code || type.bits != dlpack_type<T>.bits || type.lanes != 1) {
    conversion.refuse_type<T>("tensor", spelling_of(type));
  }
  if (tensor.ndim != N) conversion.refuse(printed("the tensor has rank %d, not %d", tensor.ndim, N));
  if (N > 0 && tensor.shape == nullptr) conversion.refuse("the tensor has no shape");
  std::array<Dim, N> dims{};
  for (int d = 0; d < N; ++d) {
    dims[d] = conversion.dim(tensor.shape[N - 1 - d], tensor.strides == nullptr ? 0 : tensor.strides[N - 1 - d]);
  }
  if (tensor.strides == nullptr) make_dense(dims);
  void* const first = tensor.data == nullptr ? nullptr : static_cast<char*>(tensor.data) + tensor.byte_offset;
  const int device = tensor.device.device_type;
  if constexpr (std::same_as<Backend, Cuda>) {
    if (device != kDLCUDA && device != kDLCUDAManaged) {
      conversion.refuse(printed("the tensor is not in CUDA's memory: its device type is %d", device));
    }
    return Buffer<T, N>::template on<Cuda>(conversion.aligned<T>(first), dims, std::move(owner), conversion.where);
  } else {
    if (device == kDLCUDA)
      conversion.refuse(printed("the tensor is in CUDA's memory: write %s<T, N, Cuda>", conversion.name));
    if (device != kDLCPU && device != kDLCUDAHost && device != kDLROCMHost) {
      conversion.refuse(printed("the tensor is not in host memory: its device type is %d", device));
    }
    return {conversion.aligned<T>(first), dims, std::move(owner), conversion.where};
  }
}

/// Waits for the work that may be writing a Buffer, since the consumer may read it on any stream.
inline DLDevice hand_over_from_cuda(const weft_device* device, const Conversion& conversion) {
  if (device != weft_cuda()) conversion.refuse("the Buffer is not in CUDA's memory");
  succeeded(weft_device_sync(device), device, conversion.where);
  // The runtime has checked this number, since the device is open.
  const char* const chosen = std::getenv("WEFT_CUDA_DEVICE");
  return {kDLCUDA, chosen == nullptr ? 0 : static_cast<int>(std::strtol(chosen, nullptr, 10))};
}

template <class T, int N, class Backend, class Managed>
Buffer<T, N> take_over(Managed* tensor, const Conversion& conversion) {
  if (tensor == nullptr) conversion.refuse("the tensor is null");
  constexpr auto release = [](Managed* done) {
    if (done->deleter != nullptr) done->deleter(done);
  };
  const auto owner = std::make_shared<std::unique_ptr<Managed, decltype(release)>>();
  const Buffer<T, N> buffer = view_of<T, N, Backend>(tensor->dl_tensor, owner, conversion);
  owner->reset(tensor);
  return buffer;
}

template <class Managed, class Backend, class T, int N>
Managed* share(const Buffer<T, N>& buffer, const Conversion& conversion) {
  /// A tensor, with what it points at.
  struct Exported {
    Buffer<T, N> buffer;
    std::array<int64_t, N> shape{}, strides{};
    Managed managed{};
  };
  const weft_buffer view = buffer.native();
  DLDevice device{kDLCPU, 0};
  if constexpr (std::same_as<Backend, Cuda>) {
    device = hand_over_from_cuda(view.device, conversion);
  } else {
    static_cast<void>(buffer.data(conversion.where));  // refuses a default Buffer, and one on a device
  }
  auto* const exported = new Exported{buffer};
  for (int d = 0; d < N; ++d) {
    exported->shape[N - 1 - d] = buffer.extent(d);
    exported->strides[N - 1 - d] = buffer.stride(d);
  }
  Managed& managed = exported->managed;
  managed.dl_tensor = {view.data, device, N, dlpack_type<T>, exported->shape.data(), exported->strides.data(), 0};
  managed.manager_ctx = exported;
  managed.deleter = [](Managed* self) { delete static_cast<Exported*>(self->manager_ctx); };
  return &managed;
}

#ifdef DLPACK_MAJOR_VERSION
template <class T>
void check_versioned(const DLManagedTensorVersioned& tensor, const Conversion& conversion) {
  if (tensor.version.major != DLPACK_MAJOR_VERSION)
    conversion.refuse(printed("the tensor is of DLPack %u, and this program of DLPack %d", tensor.version.major,
                              DLPACK_MAJOR_VERSION));
  if (!std::is_const_v<T> && (tensor.flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0)
    conversion.refuse("the tensor is read-only: ask for a const element type");
}
#endif

}  // namespace detail::interop

/// Borrows the elements of a tensor, which must be in the memory that the backend computes in.
template <class T, int N, detail::interop::DlpackBackend Backend = Cpu>
Buffer<T, N> as_buffer(const DLTensor& tensor, ir::Location where = ir::Location::current()) {
  return detail::interop::view_of<T, N, Backend>(tensor, {}, {"as_buffer", where});
}

/// Takes over a tensor, whose deleter runs when the last handle goes. After a failure it is still the caller's.
template <class T, int N, detail::interop::DlpackBackend Backend = Cpu>
Buffer<T, N> from_dlpack(DLManagedTensor* tensor, ir::Location where = ir::Location::current()) {
  return detail::interop::take_over<T, N, Backend>(tensor, {"from_dlpack", where});
}

/// Shares the elements of a Buffer until the tensor's deleter is called, which its consumer must do once.
template <detail::interop::DlpackBackend Backend = Cpu, class T, int N>
[[nodiscard]] DLManagedTensor* to_dlpack(const Buffer<T, N>& buffer, ir::Location where = ir::Location::current()) {
  static_assert(!std::is_const_v<T>, "weft: a DLManagedTensor can always be written: use to_dlpack(buffer.copy())");
  return detail::interop::share<DLManagedTensor, Backend>(buffer, {"to_dlpack", where});
}

#ifdef DLPACK_MAJOR_VERSION
/// From DLPack 1.0 on. A tensor that is read-only needs a const `T`.
template <class T, int N, detail::interop::DlpackBackend Backend = Cpu,
          std::same_as<DLManagedTensorVersioned> Versioned>
Buffer<T, N> from_dlpack(Versioned* tensor, ir::Location where = ir::Location::current()) {
  const detail::interop::Conversion conversion{"from_dlpack", where};
  if (tensor != nullptr) detail::interop::check_versioned<T>(*tensor, conversion);
  return detail::interop::take_over<T, N, Backend>(tensor, conversion);
}

/// The tensor is read-only if `T` is const.
template <detail::interop::DlpackBackend Backend = Cpu, class T, int N>
[[nodiscard]] DLManagedTensorVersioned* to_dlpack_versioned(const Buffer<T, N>& buffer,
                                                            ir::Location where = ir::Location::current()) {
  auto* const tensor =
      detail::interop::share<DLManagedTensorVersioned, Backend>(buffer, {"to_dlpack_versioned", where});
  tensor->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  tensor->flags = std::is_const_v<T> ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  return tensor;
}
#endif

}  // namespace weft
