// NVIDIA's own copy and matrix product, loaded at run time. Both queue their work on the stream that Weft uses.
#pragma once

#include <weft/buffer.hpp>

#include <dlfcn.h>

#include <functional>
#include <stdexcept>
#include <string>

namespace bench {

using Matrix = weft::Buffer<float, 2>;

class Library {
 public:
  explicit Library(const std::string& name) : handle_(dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) {}
  explicit operator bool() const { return handle_ != nullptr; }

  /// Calls a function that returns a status. The arguments must have the types of its parameters.
  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(handle_, name));
    if (function == nullptr) throw std::runtime_error(std::string("there is no function ") + name);
    const int status = function(arguments...);
    if (status != 0) throw std::runtime_error(name + (" gave the error " + std::to_string(status)));
  }

 private:
  void* handle_;
};

inline uint64_t address_of(const Matrix& on_device) { return reinterpret_cast<uint64_t>(on_device.native().data); }

class Peers {
 public:
  /// Makes the context of that Buffer's GPU current, for good.
  explicit Peers(const Matrix& on_device) {
    constexpr int device_ordinal = 9;
    int ordinal = 0, device = 0;
    void* context = nullptr;
    driver_.call("cuPointerGetAttribute", &ordinal, device_ordinal, address_of(on_device));
    driver_.call("cuDeviceGet", &device, ordinal);
    driver_.call("cuDevicePrimaryCtxRetain", &context, device);
    driver_.call("cuCtxPushCurrent_v2", context);
  }

  void copy(const Matrix& from, const Matrix& to) const {
    driver_.call("cuMemcpyDtoD_v2", address_of(to), address_of(from), from.size() * sizeof(float));
  }

  using Product = std::function<void(const Matrix& a, const Matrix& b, const Matrix& out)>;

  /// Empty if there is no such library. In its default mode, cuBLAS computes in full f32.
  static Product cublas_from(const std::string& name) {
    const Library cublas(name);
    if (!cublas) return {};
    void* handle = nullptr;
    cublas.call("cublasCreate_v2", &handle);
    return [=](const Matrix& a, const Matrix& b, const Matrix& out) {
      constexpr int as_stored = 0;
      const float one = 1, zero = 0;
      // Its matrices are stored by column, so it is asked for b times a.
      cublas.call("cublasSgemm_v2", handle, as_stored, as_stored, out.width(), out.height(), a.width(), &one,
                  address_of(b), b.width(), address_of(a), a.width(), &zero, address_of(out), out.width());
    };
  }

 private:
  Library driver_{"libcuda.so.1"};
};

}  // namespace bench
