// Work that differs from point to point, beside the plain OpenMP loop that one would write. See docs/performance.md.
#include <weft/cpu.hpp>

#include "timing.hpp"

#include <cmath>
#include <cstdio>
#include <random>

using namespace weft;

namespace {

const Var x{"x"};
const Var y{"y"};

/// The sides take turns.
template <class Ours, class Plain>
void report(const char* name, const Ours& ours, const Plain& plain) {
  double best_ours = 1e30, best_plain = 1e30;
  for (int round = 0; round < 3; ++round) {
    best_ours = std::min(best_ours, bench::best_seconds(5, 0.4, ours));
    best_plain = std::min(best_plain, bench::best_seconds(5, 0.4, plain));
  }
  std::printf("%-52s %8.3f %8.3f %7.2f\n", name, 1e3 * best_ours, 1e3 * best_plain, best_plain / best_ours);
}

/// In compressed rows, whose lengths follow a power law: half have at most `typical` entries, and some have thousands.
struct SparseMatrix {
  Buffer<int32_t, 1> starts, columns;
  Buffer<float, 1> values;

  SparseMatrix(int size, double typical) : starts(size + 1) {
    std::mt19937 random(1);
    std::uniform_real_distribution<double> unit(1e-9, 1);
    for (int row = 0; row < size; ++row) {
      const double length = typical * std::pow(2 * unit(random), -1 / 1.3);
      starts(row + 1) = starts(row) + static_cast<int32_t>(std::min(length, size / 4.0));
    }
    columns = Buffer<int32_t, 1>(starts(size));
    values = Buffer<float, 1>(starts(size));
    for (int entry = 0; entry < starts(size); ++entry) {
      columns(entry) = static_cast<int32_t>(random() % size);
      values(entry) = static_cast<float>(unit(random));
    }
  }
};

void multiply_plainly(const SparseMatrix& matrix, const float* vector, float* product) {
  const int32_t* const starts = matrix.starts.data();
  const int32_t* const columns = matrix.columns.data();
  const float* const values = matrix.values.data();
  const int rows = matrix.starts.width() - 1;
#pragma omp parallel for schedule(dynamic, 1024)
  for (int row = 0; row < rows; ++row) {
    float total = 0;
    for (int entry = starts[row]; entry < starts[row + 1]; ++entry) total += values[entry] * vector[columns[entry]];
    product[row] = total;
  }
}

bool compare_sparse_product(const char* name, int size, double typical) {
  const Input<int32_t, 1> start{"start"}, column{"column"};
  const Input<float, 1> value{"value"}, v{"v"};
  const Func<float, 1> product{"product"};
  const RDom entry(start(x), start(x + 1) - start(x));
  product(x) = sum(value(entry) * v(column(entry)));
  const auto multiply = jit<Cpu>(Pipeline{"sparse_product", inputs(start, column, value, v), outputs(product)});

  const SparseMatrix matrix(size, typical);
  const Buffer<float, 1> vector(size), ours(size), plain(size);
  for (int i = 0; i < size; ++i) vector(i) = static_cast<float>(i % 17);
  report(
      name, [&] { multiply(matrix.starts, matrix.columns, matrix.values, vector, ours); },
      [&] { multiply_plainly(matrix, vector.data(), plain.data()); });
  const auto is_near = [](float a, float b) { return std::abs(a - b) <= 1e-4F * std::abs(b); };
  return std::equal(ours.data(), ours.data() + size, plain.data(), is_near);
}

constexpr int width = 1536, height = 1024, most_steps = 500;
constexpr float pitch = 1.0F / 512;

void count_steps_plainly(int32_t* steps) {
#pragma omp parallel for schedule(dynamic)
  for (int row = 0; row < height; ++row) {
    for (int i = 0; i < width; ++i) {
      const float real = static_cast<float>(i) * pitch - 2, imaginary = static_cast<float>(row) * pitch - 1;
      float a = 0, b = 0;
      int count = 0;
      for (; count < most_steps && a * a + b * b <= 4; ++count) {
        const float next = a * a - b * b + real;
        b = 2 * a * b + imaginary;
        a = next;
      }
      steps[row * width + i] = count;
    }
  }
}

bool compare_mandelbrot() {
  const Func<std::tuple<float, float, int32_t>, 2> orbit{"orbit"};
  const Func<int32_t, 2> steps{"steps"};
  const RDom step(0, most_steps);
  orbit(x, y) = {0.0F, 0.0F, 0};
  const Expr<float> a = get<0>(orbit(x, y)), b = get<1>(orbit(x, y));
  step.until(a * a + b * b > 4);
  orbit(x, y) = {a * a - b * b + (x * pitch - 2), 2 * a * b + (y * pitch - 1), step + 1};
  steps(x, y) = get<2>(orbit(x, y));
  const auto count_steps = jit<Cpu>(Pipeline{"mandelbrot", inputs(), outputs(steps)});

  const Buffer<int32_t, 2> ours(width, height), plain(width, height);
  report(
      "Mandelbrot set, 1536 x 1024, 500 steps", [&] { count_steps(ours); }, [&] { count_steps_plainly(plain.data()); });
  // Orbits near the edge of the set magnify a difference in which products are fused.
  int differing = 0;
  for (int i = 0; i < width * height; ++i) differing += ours.data()[i] != plain.data()[i] ? 1 : 0;
  return differing < width * height / 100;
}

}  // namespace

int main() {
  std::printf("%-52s %8s %8s %7s\n", "with no schedule", "Weft ms", "OpenMP", "ratio");
  const bool agree = compare_sparse_product("sparse product, 200,000 rows, median length 4", 200'000, 4) &&
                     compare_sparse_product("sparse product, 20,000 rows, median length 40", 20'000, 40) &&
                     compare_mandelbrot();
  if (!agree) std::puts("The two sides differ.");
  return agree ? 0 : 1;
}
