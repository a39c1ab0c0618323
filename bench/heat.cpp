// A step of the 3-D heat equation: in one process, on ranks, or on ranks by hand. See docs/mpi.md.
#include <weft/cpu.hpp>
#include <weft/mpi.hpp>

#include "timing.hpp"

#include <sys/resource.h>

#include <cstdio>
#include <map>

using namespace weft;

namespace {

using Volume = Buffer<float, 3>;
constexpr float rate = 0.1F;
constexpr int steps_of_batch = 10, batches = 12;

auto heat_step() {
  const Var x{"x"}, y{"y"}, z{"z"};
  const Input<float, 3> now{"now"};
  const Func<float, 3> u = repeat_edge(now), next{"next"};
  const Expr around =
      u(x - 1, y, z) + u(x + 1, y, z) + u(x, y - 1, z) + u(x, y + 1, z) + u(x, y, z - 1) + u(x, y, z + 1);
  next(x, y, z) = now(x, y, z) + rate * (around - 6 * now(x, y, z));
  return Pipeline{"heat", inputs(now), outputs(next)};
}

int this_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

template <class Visit>
void for_each_element(const Volume& block, const Visit& visit) {
  for (int z = block.min(2); z < block.min(2) + block.extent(2); ++z) {
    for (int y = block.min(1); y < block.min(1) + block.extent(1); ++y) {
      for (int x = block.min(0); x < block.min(0) + block.extent(0); ++x)
        visit(block(x, y, z), (x * 7 + y * 3 + z * z) % 31);
    }
  }
}

double peak_megabytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
}

/// `step` advances and swaps, and `state` gives this rank's block.
template <class Step, class State>
void report(const char* name, double megabytes_before, const Step& step, const State& state) {
  for_each_element(state(), [](float& element, int pattern) { element = static_cast<float>(pattern); });
  const double seconds = bench::best_seconds(batches, 0, [&] {
    for (int i = 0; i < steps_of_batch; ++i) step();
    MPI_Barrier(MPI_COMM_WORLD);
  });
  double check = 0;
  for_each_element(state(), [&](float element, int pattern) { check += static_cast<double>(element) * pattern; });
  MPI_Allreduce(MPI_IN_PLACE, &check, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  if (this_rank() != 0) return;
  std::printf("%-10s %8.3f ms a step %8.1f MB for blocks of %.1f; check %.6e\n", name, 1e3 * seconds / steps_of_batch,
              peak_megabytes() - megabytes_before, 2 * 4e-6 * static_cast<double>(state().size()), check);
}

void in_one_process(int side) {
  const auto call = jit<Cpu>(heat_step());
  const double before = peak_megabytes();
  Volume now(side, side, side), next(side, side, side);
  report("process", before, [&] { call(now, next), std::swap(now, next); }, [&] { return now; });
}

void on_ranks(int side) {
  const auto call = mpi::jit<Cpu>(heat_step());
  const double before = peak_megabytes();
  mpi::Array<float, 3> now(MPI_COMM_WORLD, {side, side, side}), next(MPI_COMM_WORLD, {side, side, side});
  report("ranks", before, [&] { call(now, next), std::swap(now, next); }, [&] { return now.local(); });
}

/// The first and the last plane of each are halos.
void plain_loops(const Volume& now, const Volume& next, int side) {
  for (int z = now.min(2) + 1; z < now.min(2) + now.extent(2) - 1; ++z) {
    for (int y = 0; y < side; ++y) {
      const float *row = &now(0, y, z), *north = &now(0, std::max(y - 1, 0), z),
                  *south = &now(0, std::min(y + 1, side - 1), z);
      const float *below = &now(0, y, std::max(z - 1, 0)), *above = &now(0, y, std::min(z + 1, side - 1));
      float* __restrict const out = &next(0, y, z);
      const auto point = [&](int x, int left, int right) {
        out[x] = row[x] + rate * (row[left] + row[right] + north[x] + south[x] + below[x] + above[x] - 6 * row[x]);
      };
      point(0, 0, 1);
      for (int x = 1; x < side - 1; ++x) point(x, x - 1, x + 1);
      point(side - 1, side - 2, side - 1);
    }
  }
}

void by_hand(int side) {
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const int rank = this_rank(), first = side * rank / ranks, end = side * (rank + 1) / ranks;
  const int lower = rank > 0 ? rank - 1 : MPI_PROC_NULL, upper = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;
  const double before = peak_megabytes();
  Volume now = Volume(side, side, end - first + 2).translated(2, first - 1);
  Volume next = Volume(side, side, end - first + 2).translated(2, first - 1);
  const auto shift = [&](int sent, int to, int received, int from) {
    MPI_Sendrecv(&now(0, 0, sent), side * side, MPI_FLOAT, to, 0, &now(0, 0, received), side * side, MPI_FLOAT, from, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  };
  const auto step = [&] {
    shift(first, lower, end, upper);
    shift(end - 1, upper, first - 1, lower);
    plain_loops(now, next, side);
    std::swap(now, next);
  };
  report("by hand", before, step, [&] { return now.cropped(2, first, end - first); });
}

void print_traffic(int side) {
  const mpi::Array<float, 3> now(MPI_COMM_WORLD, {side, side, side}), next(MPI_COMM_WORLD, {side, side, side});
  const std::string text = mpi::explain(heat_step(), now, next).text;
  if (this_rank() == 0) std::fputs(text.c_str(), stdout);
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)(int)> ways{
      {"process", in_one_process}, {"ranks", on_ranks}, {"hand", by_hand}, {"traffic", print_traffic}};
  if (argc != 3 || !ways.contains(argv[1]))
    return std::fputs("usage: compare_heat process|ranks|hand|traffic SIDE\n", stderr), 2;
  MPI_Init(&argc, &argv);
  ways.at(argv[1])(std::stoi(argv[2]));
  MPI_Finalize();
}
