// The backward pass beside the forward one, and beside Halide's. docs/gradients.md has the figures.
#include "../halide/backend.hpp"
#include "../timing.hpp"
#include "workloads.hpp"

#include <atomic>
#include <cmath>
#include <cstdio>
#include <cstdlib>

namespace bench {
namespace {

using namespace weft;

double milliseconds(const std::function<void()>& work) { return 1e3 * best_seconds(2, 0.5, work); }

/// The most that a call holds at once, beside its arguments.
double peak_megabytes(const AnyCallable& call, const std::vector<AnyArgument>& arguments) {
  struct Meter {
    std::atomic<size_t> held{0}, most{0};
  } meter;
  const auto allocate = [](void* user, size_t bytes, size_t alignment) {
    auto& [held, most] = *static_cast<Meter*>(user);
    most = std::max<size_t>(most, held += bytes);
    return std::aligned_alloc(alignment, (bytes + alignment - 1) / alignment * alignment);
  };
  const auto release = [](void* user, void* memory, size_t bytes) {
    static_cast<Meter*>(user)->held -= bytes;
    std::free(memory);
  };
  Context context;
  call(context.set_allocator({allocate, release, &meter}), arguments);
  return static_cast<double>(meter.most) / 1e6;
}

#ifdef BENCH_HAS_HALIDE
/// The size of the difference, as a share of the size of ours.
double difference(const AnyArgument& ours, const AnyArgument& theirs) {
  const auto& a = *static_cast<const weft_buffer*>(ours.view());
  const auto& b = *static_cast<const weft_buffer*>(theirs.view());
  double gap = 0, size = 0;
  for (int64_t i = 0; i < a.dims[a.rank - 1].stride * a.dims[a.rank - 1].extent; ++i) {
    gap += std::abs(static_cast<const float*>(a.data)[i] - static_cast<const float*>(b.data)[i]);
    size += std::abs(static_cast<const float*>(a.data)[i]);
  }
  return gap / size;
}

/// `ours` are the arguments of a call that has been made.
void report_halide(const Passes& passes, const std::vector<AnyArgument>& ours, double our_time) {
  for (const char* autoscheduler : {"Li2018", "Mullapudi2016", "Adams2019"}) {
    std::vector<AnyArgument> theirs = passes.arguments(1).backward;
    std::copy_n(ours.begin(), passes.backward.ir().inputs.size(), theirs.begin());
    std::vector<void*> pointers;
    for (const AnyArgument& each : theirs) pointers.push_back(each.view());
    try {
      const auto code = HalideJit::compile_adjoints(passes.forward.ir(), passes.backward.ir(), autoscheduler, pointers);
      const double time = milliseconds([&] { detail::check(code->run(nullptr, pointers.data())); });
      double worst = 0;
      for (size_t i = passes.backward.ir().inputs.size(); i < ours.size(); ++i)
        worst = std::max(difference(ours[i], theirs[i]), worst);
      std::printf("  Halide, %-13s %17.2f ms, %.2f times ours; it differs by %.1e\n", autoscheduler, time,
                  time / our_time, worst);
    } catch (const Error& error) {
      std::printf("  Halide, %-13s %.200s\n", autoscheduler, error.what());
    }
    std::fflush(stdout);
  }
}
#endif

/// Returns the ratio of the times.
double report(const std::string& name, const Passes& passes) {
  const AnyCallable forward = jit<Cpu>(passes.forward), backward = jit<Cpu>(passes.backward);
  const Passes::Arguments small = passes.arguments(1);
  const double there = milliseconds([&] { forward(small.forward); });
  const double back = milliseconds([&] { backward(small.backward); });
  std::printf("%-18s %10.2f %11.2f %6.2f %8.1f %12.1f\n", name.c_str(), there, back, back / there,
              peak_megabytes(backward, small.backward), peak_megabytes(backward, passes.arguments(10).backward));
  std::fflush(stdout);
#ifdef BENCH_HAS_HALIDE
  report_halide(passes, small.backward, back);
#endif
  return back / there;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  std::printf("%-18s %10s %11s %6s %8s %12s\n", "", "forward ms", "backward ms", "ratio", "peak MB", "at 10 times");
  double logarithms = 0, count = 0;
  for (const auto& [name, make] : bench::differentiated_workloads()) {
    if (argc > 1 && std::find(argv + 1, argv + argc, name) == argv + argc) continue;
    logarithms += std::log(bench::report(name, make()));
    ++count;
  }
  if (count > 0) std::printf("geometric mean of the ratios: %.2f\n", std::exp(logarithms / count));
  return count > 0 ? 0 : 2;
}
