// Checks Weft's CUDA kernels against the CPU, and times two of them. README.md says how to read the results.
#include <weft/device.h>

#include "../timing.hpp"
#include "blur.h"
#include "blur_on_cpu.h"
#include "checked.h"
#include "checked_on_cpu.h"
#include "histogram.h"
#include "histogram_on_cpu.h"
#include "math_f32.h"
#include "math_f32_on_cpu.h"
#include "math_f64.h"
#include "math_f64_on_cpu.h"
#include "mixed_stages.h"
#include "mixed_stages_on_cpu.h"
#include "peers.hpp"
#include "sgemm.h"
#include "sgemm_on_cpu.h"
#include "shared_blur.h"
#include "shared_blur_on_cpu.h"

#include <cmath>
#include <cstdio>
#include <optional>
#include <random>

namespace {

using bench::Matrix;
using bench::Peers;
using weft::Buffer;
using weft::Cpu;
using weft::Cuda;

/// Sums of thousands of positive products, rounded in another order.
constexpr double product_tolerance = 2e-5;

void expect_success(int status) {
  if (status != WEFT_OK) throw std::runtime_error(weft_last_error());
}

/// Floats lie from 0 to 1.
template <class T>
Buffer<T, 2> noise(int width, int height) {
  static std::mt19937 random;
  const Buffer<T, 2> result(width, height);
  std::generate_n(result.data(), result.size(), [] {
    return std::is_integral_v<T> ? static_cast<T>(random()) : static_cast<T>(static_cast<double>(random()) * 0x1p-32);
  });
  return result;
}

/// What a pipeline leaves unwritten must not pass for a result.
template <class T>
Buffer<T, 2> junk_like(const Buffer<T, 2>& shape) {
  return Buffer<T, 2>(shape.width(), shape.height()).fill(-77);
}

/// Describes the first difference, if there is one. The tolerance is relative.
template <class T>
std::string difference(const Buffer<T, 2>& got, const Buffer<T, 2>& right, double tolerance) {
  const auto agree = [=](T a, T b) {
    if constexpr (std::is_integral_v<T>)
      return a == b;
    else
      return a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a / b - 1) <= tolerance;
  };
  const T* const end = got.data() + got.size();
  const auto [mine, theirs] = std::mismatch<const T*>(got.data(), end, right.data(), agree);
  if (mine == end) return {};
  const auto at = static_cast<int>(mine - got.data());
  return weft::detail::printed("(%d, %d) is %.19Lg, and on the CPU %.19Lg", at % got.width(), at / got.width(),
                               static_cast<long double>(*mine), static_cast<long double>(*theirs));
}

uint64_t bytes_copied() {
  return weft_device_count(weft_cuda(), WEFT_BYTES_TO_DEVICE) + weft_device_count(weft_cuda(), WEFT_BYTES_TO_HOST);
}

template <class Out, class... In>
using Entry = std::type_identity_t<int (*)(const Buffer<const In, 2>&..., const Buffer<Out, 2>&)>;

class Session {
 public:
  /// Returns how many checks failed.
  int run() {
    std::printf("Device: %s\n\nAgainst the CPU%s\n", weft_device_name(weft_cuda()), label());
    check_values();
    check_failure();
    check_chain();
    std::printf("\nSpeed%s\n", label());
    time_blur();
    time_sgemm();
    std::printf("\n%d passed, %d failed%s\n", passed_, failed_, label());
    return failed_;
  }

 private:
  const char* label() const { return is_emulated_ ? " (emulated)" : ""; }

  bool report(const std::string& what, const std::string& problem) {
    std::printf("  %-44s %s%s\n", what.c_str(), problem.empty() ? "ok" : "FAILED: ", problem.c_str());
    ++(problem.empty() ? passed_ : failed_);
    return problem.empty();
  }

  /// Calls the GPU's pipeline on host Buffers, and then on device Buffers.
  template <class Out, class... In>
  void compare(const char* name, Entry<Out, In...> on_gpu, Entry<Out, In...> on_cpu, double tolerance,
               const Buffer<Out, 2>& right, const Buffer<In, 2>&... in) {
    expect_success(on_cpu(in..., right));
    const auto problem_with = [&](int status, const Buffer<Out, 2>& out) {
      return status != WEFT_OK ? weft_last_error() : difference(out.template to<Cpu>(), right, tolerance);
    };
    const Buffer<Out, 2> host = junk_like(right);
    const Buffer<Out, 2> device = host.template to<Cuda>();
    std::string problem = problem_with(on_gpu(in..., host), host);
    if (problem.empty()) problem = problem_with(on_gpu(in.template to<Cuda>()..., device), device);
    report(weft::detail::printed("%s, from %d x %d", name, (in.width(), ...), (in.height(), ...)), problem);
  }

  void check_values() {
    const int large = is_emulated_ ? 1 : 8;
    for (const auto& [w, h] : {std::pair(3, 2), {131 * large + 2, 37 * large}, {384 * large, 48 * large}}) {
      const auto bytes = noise<uint8_t>(w, h);
      compare("blur", blur, blur_on_cpu, 0, Matrix(w, h), noise<float>(w, h));
      compare("shared_blur", shared_blur, shared_blur_on_cpu, 0, Buffer<uint8_t, 2>(w, h), bytes);
      compare("histogram", histogram, histogram_on_cpu, 0, Buffer<int32_t, 2>(16, 16), bytes);
      compare("mixed_stages", mixed_stages, mixed_stages_on_cpu, 0, Buffer<int64_t, 2>(w, h), noise<int32_t>(w, h));
    }
    // Twice the largest bound of docs/math.md, since both sides have their errors.
    const int count = 100 * large * large;
    compare("math_f32", math_f32, math_f32_on_cpu, 8 * 0x1p-23, Matrix(count, 10), noise<float>(count, 10));
    compare("math_f64", math_f64, math_f64_on_cpu, 8 * 0x1p-52, Buffer<double, 2>(count, 10), noise<double>(count, 10));
    compare("sgemm", sgemm, sgemm_on_cpu, product_tolerance, Matrix(256 * large, 128 * large),
            noise<float>(48 * large, 128 * large), noise<float>(256 * large, 48 * large));
  }

  /// A failed check in a kernel is reported, and the device works afterwards.
  void check_failure() {
    const auto in = Buffer<uint8_t, 2>(70, 9).fill(7);
    in(66, 5) = 0;
    const int status = checked(in, junk_like(in));
    report("a require that fails in a kernel",
           status == WEFT_REQUIREMENT_FAILED ? "" : "the status is " + std::to_string(status));
    in(66, 5) = 1;
    compare("checked", checked, checked_on_cpu, 0, junk_like(in), in);
  }

  void check_chain() {
    const Matrix in = noise<float>(256, 32), once = junk_like(in), twice = junk_like(in);
    expect_success(blur_on_cpu(in, once));
    expect_success(blur_on_cpu(once, twice));
    const Matrix first = in.to<Cuda>(), second = junk_like(in).to<Cuda>(), third = second.copy();
    const uint64_t before = bytes_copied();
    expect_success(blur(first, second));
    expect_success(blur(second, third));
    const uint64_t copied = bytes_copied() - before;
    report("two chained calls, with no host copy",
           copied != 0 ? std::to_string(copied) + " bytes were copied" : difference(third.to<Cpu>(), twice, 0));
  }

  /// The seconds for one call, in the best batch of calls that are queued together. Nothing if the result is wrong.
  std::optional<double> time(const std::string& name, const Matrix& right, double tolerance,
                             const std::function<void(const Matrix& out)>& call) {
    const Matrix out = junk_like(right).to<Cuda>();
    const int batch = is_emulated_ ? 1 : 20;
    const double best = bench::best_seconds(is_emulated_ ? 1 : 5, is_emulated_ ? 0 : 1, [&] {
      for (int i = 0; i < batch; ++i) call(out);
      expect_success(weft_device_sync(weft_cuda()));
    });
    const std::string size = weft::detail::printed(", %d x %d", right.width(), right.height());
    return report(name + size, difference(out.to<Cpu>(), right, tolerance)) ? std::optional(best / batch)
                                                                            : std::nullopt;
  }

  struct Contest {
    const char* peer;
    double work;
    const char* unit;
    int goal;  // a percentage of the peer's speed
  };

  void judge(const Contest& contest, std::optional<double> ours, std::optional<double> theirs) const {
    if (!ours) return;
    if (is_emulated_) {
      std::printf("    emulated, so there is no speed to judge\n");
      return;
    }
    std::printf("    Weft: %.0f %s\n", contest.work / *ours / 1e9, contest.unit);
    if (!theirs) return;
    const double share = 100 * *theirs / *ours;
    std::printf("    %s: %.0f %s\n    Weft has %.1f%% of that, and %s the goal of %d%%\n", contest.peer,
                contest.work / *theirs / 1e9, contest.unit, share, share >= contest.goal ? "meets" : "MISSES",
                contest.goal);
  }

  void time_blur() {
    const int size = is_emulated_ ? 128 : 8192;  // far more than any GPU's cache holds
    const Matrix in = noise<float>(size, size), right = junk_like(in), source = in.to<Cuda>();
    expect_success(blur_on_cpu(in, right));
    const auto ours = time("blur", right, 0, [&](const Matrix& out) { expect_success(blur(source, out)); });
    const auto theirs = time("cuMemcpyDtoD", in, 0, [&](const Matrix& out) { peers_.copy(source, out); });
    judge({"a copy", 2.0 * sizeof(float) * size * size, "GB/s read and written", 80}, ours, theirs);
  }

  /// The real cuBLAS cannot run on the emulator, so there only one that is named is tried.
  Peers::Product find_cublas() const {
    if (const char* const named = std::getenv("WEFT_CUBLAS")) return Peers::cublas_from(named);
    if (is_emulated_) return {};
    for (const char* const version : {".13", ".12", ".11", ""}) {
      for (const std::string directory : {"", "/usr/local/cuda/lib64/"}) {
        try {
          if (Peers::Product product = Peers::cublas_from(directory + "libcublas.so" + version)) return product;
        } catch (const std::runtime_error& error) {  // it may be newer than the driver
          std::printf("  %slibcublas.so%s: %s\n", directory.c_str(), version, error.what());
        }
      }
    }
    return {};
  }

  void time_sgemm() {
    const int size = is_emulated_ ? 128 : 4096;
    const Matrix host_a = noise<float>(size, size), host_b = noise<float>(size, size), right = junk_like(host_a);
    expect_success(sgemm_on_cpu(host_a, host_b, right));
    const Matrix a = host_a.to<Cuda>(), b = host_b.to<Cuda>();
    const auto ours =
        time("sgemm", right, product_tolerance, [&](const Matrix& out) { expect_success(sgemm(a, b, out)); });
    std::optional<double> theirs;
    if (const Peers::Product cublas = find_cublas()) {
      theirs = time("cublasSgemm", right, product_tolerance, [&](const Matrix& out) { cublas(a, b, out); });
    } else {
      std::printf("  cuBLAS is not loaded. WEFT_CUBLAS may name its library.\n");
    }
    judge({"cuBLAS", 2.0 * size * size * size, "GFLOP/s", 70}, ours, theirs);
  }

  bool is_emulated_ = std::string_view(weft_device_name(weft_cuda())).find("emulated") != std::string_view::npos;
  Peers peers_{Matrix(1, 1).to<Cuda>()};
  int passed_ = 0;
  int failed_ = 0;
};

}  // namespace

int main() try {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  expect_success(weft_device_open(weft_cuda()));
  return Session().run() == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
