// Checks Weft's CUDA kernels against the CPU, and times them. README.md says how to read the results.
#include "../timing.hpp"
#include "peers.hpp"
#include "replay.hpp"

#include <cmath>
#include <cstdio>
#include <optional>
#include <random>
#include <span>

/// The start and the end of the list of all pipelines that are linked in.
extern "C" const weft_entry* const* const weft_entry_table[2];

namespace {

using bench::expect_success;
using bench::Matrix;
using bench::Peers;
using weft::Buffer;
using weft::Cpu;
using weft::Cuda;

/// Sums of thousands of positive terms, rounded in another order.
constexpr double sum_tolerance = 2e-5;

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

std::span<const weft_entry* const> all_pipelines() { return {weft_entry_table[0], weft_entry_table[1]}; }

const weft_entry& pipeline(const std::string& name) {
  const auto found = std::ranges::find(all_pipelines(), name, &weft_entry::name);
  if (found == all_pipelines().end()) throw std::runtime_error("there is no pipeline " + name);
  return **found;
}

/// Its schedules for the GPU.
std::vector<const weft_entry*> variants_of(const std::string& workload) {
  std::vector<const weft_entry*> variants;
  std::ranges::copy_if(all_pipelines(), std::back_inserter(variants), [&](const weft_entry* entry) {
    return std::string_view(entry->name).starts_with(workload + "_") && entry->name != workload + "_on_cpu";
  });
  return variants;
}

template <class... Buffers>
int call(const weft_entry& entry, const Buffers&... buffers) {
  std::array natives{buffers.native()...};
  return std::apply(
      [&](auto&... each) { return entry.run(nullptr, std::array<void*, sizeof...(each)>{&each...}.data()); }, natives);
}

class Session {
 public:
  /// Returns how many checks failed.
  int run() {
    std::printf("Device: %s\n\nAgainst the CPU%s\n", weft_device_name(weft_cuda()), label());
    check_values();
    check_failure();
    check_chain();
    check_random();
    std::printf("\nSpeed%s\n", label());
    time_memory_bound();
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

  /// Calls each variant on host Buffers, and then on device Buffers.
  template <class Out, class... In>
  void compare(const std::string& workload, double tolerance, const Buffer<Out, 2>& right, const Buffer<In, 2>&... in) {
    expect_success(call(pipeline(workload + "_on_cpu"), in..., right));
    const auto problem_with = [&](int status, const Buffer<Out, 2>& out) {
      return status != WEFT_OK ? weft_last_error() : difference(out.template to<Cpu>(), right, tolerance);
    };
    for (const weft_entry* variant : variants_of(workload)) {
      const Buffer<Out, 2> host = junk_like(right);
      const Buffer<Out, 2> device = host.template to<Cuda>();
      std::string problem = problem_with(call(*variant, in..., host), host);
      if (problem.empty()) problem = problem_with(call(*variant, in.template to<Cuda>()..., device), device);
      report(weft::detail::printed("%s, from %d x %d", variant->name, (in.width(), ...), (in.height(), ...)), problem);
    }
  }

  void check_values() {
    const int large = is_emulated_ ? 1 : 8;
    for (const auto& [w, h] : {std::pair(3, 2), {131 * large + 2, 37 * large}}) {
      const auto bytes = noise<uint8_t>(w, h);
      const auto integers = noise<int32_t>(w, h);
      const Matrix floats = noise<float>(w, h);
      compare("blur", 0, Matrix(w, h), floats);
      compare("chain", 0, Matrix(w, h), floats);
      compare("histogram", 0, Buffer<int32_t, 2>(16, 16), bytes);
      compare("sum", 0, Buffer<int32_t, 2>(1, 1), integers);
      compare("softmax", sum_tolerance, Matrix(w, h), floats);
      compare("transpose", 0, Matrix(h, w), floats);
      compare("shared_blur", 0, Buffer<uint8_t, 2>(w, h), bytes);
      compare("mixed_stages", 0, Buffer<int64_t, 2>(w, h), integers);
    }
    // Twice the largest bound of docs/math.md, since both sides have their errors.
    const int count = 100 * large * large;
    compare("math_f32", 8 * 0x1p-23, Matrix(count, 10), noise<float>(count, 10));
    compare("math_f64", 8 * 0x1p-52, Buffer<double, 2>(count, 10), noise<double>(count, 10));
    compare("sgemm", sum_tolerance, Matrix(256 * large, 128 * large), noise<float>(48 * large, 128 * large),
            noise<float>(256 * large, 48 * large));
  }

  /// A failed check in a kernel is reported, and the device works afterwards.
  void check_failure() {
    const auto in = Buffer<uint8_t, 2>(70, 9).fill(7);
    in(66, 5) = 0;
    const int status = call(pipeline("checked_by_hand"), in, junk_like(in));
    report("a require that fails in a kernel",
           status == WEFT_REQUIREMENT_FAILED ? "" : "the status is " + std::to_string(status));
    in(66, 5) = 1;
    compare("checked", 0, junk_like(in), in);
  }

  void check_chain() {
    const Matrix in = noise<float>(256, 32), once = junk_like(in), twice = junk_like(in);
    expect_success(call(pipeline("blur_on_cpu"), in, once));
    expect_success(call(pipeline("blur_on_cpu"), once, twice));
    const Matrix first = in.to<Cuda>(), second = junk_like(in).to<Cuda>(), third = second.copy();
    const uint64_t before = bytes_copied();
    expect_success(call(pipeline("blur_automatic"), first, second));
    expect_success(call(pipeline("blur_automatic"), second, third));
    const uint64_t copied = bytes_copied() - before;
    report("two chained calls, with no host copy",
           copied != 0 ? std::to_string(copied) + " bytes were copied" : difference(third.to<Cpu>(), twice, 0));
  }

  void check_random() {
    const std::vector<bench::RecordedCall> calls = bench::recorded_calls();
    const int failed_before = failed_;
    int refused = 0;
    for (const bench::RecordedCall& recorded : calls) {
      const weft_entry& entry = pipeline(recorded.pipeline);
      std::string problem = bench::replay(entry, recorded, false);
      if (problem.empty()) problem = bench::replay(entry, recorded, true);
      // That is a stated limit of kernels, which only the call can tell.
      const bool is_refused = problem.find("an index past 32 bits") != std::string::npos;
      refused += is_refused ? 1 : 0;
      if (!problem.empty() && !is_refused) report(entry.name, problem);
    }
    if (failed_ == failed_before)
      report(weft::detail::printed("%zu random pipelines, %d refused", calls.size(), refused), {});
  }

  /// The seconds for one call, in the best batch of calls that are queued together. Nothing if the result is wrong.
  template <class T, class Run>
  std::optional<double> time(const std::string& name, const Buffer<T, 2>& right, double tolerance, const Run& run) {
    const Buffer<T, 2> out = junk_like(right).template to<Cuda>();
    const int batch = is_emulated_ ? 1 : 20;
    const double best = bench::best_seconds(is_emulated_ ? 1 : 5, is_emulated_ ? 0 : 0.5, [&] {
      for (int i = 0; i < batch; ++i) run(out);
      expect_success(weft_device_sync(weft_cuda()));
    });
    return report(name, difference(out.template to<Cpu>(), right, tolerance)) ? std::optional(best / batch)
                                                                              : std::nullopt;
  }

  struct Peer {
    const char* name;
    const char* unit;
    int goal;         // a percentage of its rate
    double rate = 0;  // units of work in a second; 0 if it was not timed
  };

  void print_rate(const Peer& peer, double rate) const {
    if (is_emulated_) return;
    std::printf("    %.0f %s", rate / 1e9, peer.unit);
    const double share = 100 * rate / peer.rate;
    if (peer.rate != 0)
      std::printf(": %.1f%% of %s, which %s the goal of %d%%", share, peer.name,
                  share >= peer.goal ? "meets" : "MISSES", peer.goal);
    std::printf("\n");
  }

  template <class T, class Run>
  void time_peer(Peer& peer, double work, const Buffer<T, 2>& right, double tolerance, const Run& run) {
    const std::optional<double> seconds = time(peer.name, right, tolerance, run);
    if (!seconds) return;
    print_rate(peer, work / *seconds);
    peer.rate = work / *seconds;
  }

  template <class Out, class... In>
  void time_variants(const std::string& workload, const Peer& peer, double work, double tolerance,
                     const Buffer<Out, 2>& right, const Buffer<In, 2>&... on_device) {
    expect_success(call(pipeline(workload + "_on_cpu"), on_device.template to<Cpu>()..., right));
    for (const weft_entry* variant : variants_of(workload)) {
      const auto run = [&](const Buffer<Out, 2>& out) { expect_success(call(*variant, on_device..., out)); };
      if (const auto seconds = time(variant->name, right, tolerance, run)) print_rate(peer, work / *seconds);
    }
  }

  /// The work is the bytes of the input and the output, once each.
  void time_memory_bound() {
    const int size = is_emulated_ ? 128 : 8192;  // far more than any GPU's cache holds
    const double bytes = 4.0 * size * size;
    const Matrix in = noise<float>(size, size), floats = in.to<Cuda>(), out = junk_like(in);
    Peer copy{"cuMemcpyDtoD", "GB/s", 80};
    time_peer(copy, 2 * bytes, in, 0, [&](const Matrix& to) { peers_.copy(floats, to); });
    for (const char* const workload : {"blur", "chain", "transpose"})
      time_variants(workload, copy, 2 * bytes, 0, out, floats);
    time_variants("softmax", copy, 2 * bytes, sum_tolerance, out, floats);
    time_variants("sum", copy, bytes, 0, Buffer<int32_t, 2>(1, 1), noise<int32_t>(size, size).to<Cuda>());
    time_variants("histogram", copy, bytes, 0, Buffer<int32_t, 2>(16, 16), noise<uint8_t>(4 * size, size).to<Cuda>());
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
    const double work = 2.0 * size * size * size;
    const Matrix host_a = noise<float>(size, size), host_b = noise<float>(size, size), right = junk_like(host_a);
    const Matrix a = host_a.to<Cuda>(), b = host_b.to<Cuda>();
    Peer peer{"cublasSgemm", "GFLOP/s", 70};
    if (const Peers::Product cublas = find_cublas()) {
      expect_success(call(pipeline("sgemm_on_cpu"), host_a, host_b, right));
      time_peer(peer, work, right, sum_tolerance, [&](const Matrix& out) { cublas(a, b, out); });
    } else {
      std::printf("  cuBLAS is not loaded. WEFT_CUBLAS may name its library.\n");
    }
    time_variants("sgemm", peer, work, sum_tolerance, right, a, b);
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
