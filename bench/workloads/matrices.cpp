// Matrix products, with sizes that are known only at the call.
#include "workload.hpp"

namespace bench {
namespace {

using namespace weft;

Workload product_of(int rows, int columns, int depth) {
  const Input<float, 2> a{"a"};
  const Input<float, 2> b{"b"};
  Func<float, 2> product{"product"};
  Func<float, 2> out{"out"};
  const RDom k(0, a.width());
  product(x, y) = 0.0F;
  product(x, y) += a(k, y) * b(x, k);
  out(x, y) = product(x, y);

  const int width = lanes<float>();
  const int tile_columns = std::min(tile_vectors() * width, columns);
  out.tile(x, y, xo, yo, x, y, tile_columns, tile_rows).reorder(x, y, yo, xo).vectorize(x, width).unroll(x).unroll(y);
  product.compute_at(out, yo).vectorize(x, width).unroll(x).unroll(y);
  product.update().reorder(x, y, k).vectorize(x, width).unroll(x).unroll(y);
  if (columns > 4 * tile_columns) {
    // A task packs one panel of b, which stays in the second-level cache while all of a streams past it.
    out.parallel(xo);
    const Func<float, 2> panel = b.in();
    const Var column = panel.args()[0];
    panel.compute_at(out, xo).vectorize(column, width).unroll(column);
  } else {
    out.reorder(x, y, xo, yo).parallel(yo, 8);
    product.compute_at(out, xo);
  }
  return {
      .pipeline = Pipeline{"sgemm", inputs(a, b), outputs(out)},
      .arguments = {noise<float>(14, depth, rows), noise<float>(15, columns, depth), Buffer<float, 2>(columns, rows)},
      .tolerance = 1e-5,
      .flops = 2.0 * rows * columns * depth};
}

Workload sgemm() { return product_of(1152, 1152, 1152); }
Workload sgemm_odd() { return product_of(601, 1001, 777); }
Workload sgemm_narrow() { return product_of(4096, 32, 1024); }
Workload sgemm_short() { return product_of(32, 4096, 1024); }

}  // namespace

std::vector<Entry> matrix_workloads() {
  return {{"sgemm", sgemm}, {"sgemm_odd", sgemm_odd}, {"sgemm_narrow", sgemm_narrow}, {"sgemm_short", sgemm_short}};
}

}  // namespace bench
