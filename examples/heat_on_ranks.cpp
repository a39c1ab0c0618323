// Heat spreads over a plate whose edges wrap around, on any number of MPI ranks:
//
//   mpirun -np 2 build/examples/heat_on_ranks [RESULT.npy]
#include <weft/cpu.hpp>
#include <weft/mpi.hpp>

#include <cstdio>

using namespace weft;

namespace {

const Var x{"x"}, y{"y"};
const Input<float, 2> plate{"plate"};

// These are ordinary pipelines. Nothing in them knows of ranks.
auto hot_square() {
  const Func<float, 2> start{"start"};
  start(x, y) = select(abs(x - start.width() / 2) < 8 && y < 16, 100.0F, 0.0F);
  return Pipeline{"start", inputs(), outputs(start)};
}

auto diffusion() {
  const Param<float> rate{"rate"};
  const Func<float, 2> ring = repeat_image(plate), next{"next"};
  next(x, y) =
      plate(x, y) + rate * (ring(x - 1, y) + ring(x + 1, y) + ring(x, y - 1) + ring(x, y + 1) - 4 * plate(x, y));
  return Pipeline{"diffuse", inputs(plate, rate), outputs(next)};
}

auto summary() {
  const RDom all(plate);
  const Func<float, 0> hottest{"hottest"};
  const Func<double, 0> heat{"heat"};
  hottest() = maximum(plate(all.x, all.y));
  heat() = sum<double>(plate(all.x, all.y));
  heat.float_mode(FloatMode::fast);  // lets each rank sum its own block, which changes the last bits
  return Pipeline{"summary", inputs(plate), outputs(hottest, heat)};
}

bool simulate(bool prints, const char* path) {
  mpi::Array<float, 2> now(MPI_COMM_WORLD, {1024, 1024}), next(MPI_COMM_WORLD, {1024, 1024});
  mpi::jit<Cpu>(hot_square())(now);
  const std::string traffic = mpi::explain(diffusion(), now, 0.2F, next).text;
  if (prints) std::fputs(traffic.c_str(), stdout);

  const auto step = mpi::jit<Cpu>(diffusion());
  const auto summarize = mpi::jit<Cpu>(summary());
  const auto hottest = Buffer<float, 0>::scalar();  // a plain Buffer: every rank gets the result
  const auto heat = Buffer<double, 0>::scalar();
  for (int time = 1; time <= 400; ++time) {
    step(now, 0.2F, next);
    std::swap(now, next);
    if (time % 100 != 0) continue;
    summarize(now, hottest, heat);
    if (prints) std::printf("Step %d: hottest %.2f, total heat %.1f\n", time, hottest(), heat());
  }
  if (path != nullptr) now.write(path);
  return std::abs(heat() - 15 * 16 * 100) < 1 && hottest() < 30;  // it has spread, and none is lost
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  bool is_right = false;
  try {
    is_right = simulate(rank == 0, argc > 1 ? argv[1] : nullptr);
  } catch (const Error& error) {  // every rank gets here, or none
    if (rank == 0) std::fprintf(stderr, "%s\n", error.what());
  }
  MPI_Finalize();
  return is_right ? 0 : 1;
}
