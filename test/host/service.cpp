// A program that uses Weft at awkward moments. Its argument names one, and it exits with 0 if all went well.
#include <weft/cpu.hpp>

#include <atomic>
#include <cstdlib>
#include <thread>

#ifdef _OPENMP
// Declared here, since each compiler keeps omp.h to itself and the linter has none.
extern "C" int omp_get_num_procs();
#endif

namespace {

using namespace weft;

std::atomic<int> most_threads{0};

/// Lingers, so that every thread of the pool gets a row.
int32_t count_thread(int32_t value) {
  static thread_local const int place = ++most_threads;
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  return value + (0 * place);
}

bool compiles_and_runs(int32_t step) {
  const Var x{"x"};
  Func<int32_t, 1> f{"f"};
  f(x) = Extern{"count_thread", &count_thread}(x)*step;
  f.parallel(x);
  return realize<Cpu>(f, {40})(39) == 39 * step;
}

/// Made before anything of Weft's, and so destroyed after it.
struct Service {
  ~Service() {
    if (background.joinable()) background.join();
    if (has_last_job && !compiles_and_runs(9)) std::_Exit(1);
  }
  std::thread background;
  bool has_last_job = false;
} service;

void leave_threads_compiling() {
  static std::atomic<int> done{0};
  const auto compile = [](int rounds) {
    for (int i = 0; i < rounds; ++i, ++done) {
      if (!compiles_and_runs(i)) std::_Exit(1);
    }
  };
  service.background = std::thread(compile, 4);
  std::thread(compile, 1000).detach();
  while (done < 2) std::this_thread::yield();
}

}  // namespace

int main(int argc, char** argv) {
  const std::string moment = argc > 1 ? argv[1] : "";
  if (!compiles_and_runs(3)) return 1;
  service.has_last_job = moment == "destructor";
  if (moment == "leave") leave_threads_compiling();
#ifdef _OPENMP
  if (moment == "openmp") return most_threads < std::min(2, omp_get_num_procs()) ? 1 : 0;
#endif
  return 0;
}
