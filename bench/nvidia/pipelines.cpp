// Writes each pipeline twice: as NAME for Cuda, and with no GPU schedule as NAME_on_cpu, which gives the right answer.
#include <weft/aot.hpp>
#include <weft/cuda.hpp>

#include <cstdio>

using namespace weft;

namespace {

const Var x{"x"}, y{"y"};
const Var block_x{"block_x"}, block_y{"block_y"}, thread_x{"thread_x"}, thread_y{"thread_y"};
const Var lane{"lane"}, row{"row"};

struct Variant {
  std::string name;
  bool on_gpu;
};

/// A 3 x 3 box.
AnyPipeline blur(const Variant& variant) {
  const Input<float, 2> in{"in"};
  const Func<float, 2> edge = repeat_edge(in);
  Func<float, 2> across{"across"}, out{"out"};
  across(x, y) = edge(x - 1, y) + edge(x, y) + edge(x + 1, y);
  out(x, y) = (across(x, y - 1) + across(x, y) + across(x, y + 1)) * (1.0F / 9);
  if (variant.on_gpu) {
    // A thread makes 4 x 4 points from 6 rows, so many loads are in flight at once. The cache serves the overlap.
    out.tile(x, y, lane, row, 4, 4, Tail::guard).vectorize(lane).unroll(row);
    out.gpu_tile(x, y, block_x, block_y, thread_x, thread_y, 32, 4, Tail::guard);
    across.compute_at(out, thread_x).vectorize(x).unroll(y);
  }
  return Pipeline{variant.name, inputs(in), outputs(out)};
}

/// For sizes that are multiples of 128.
AnyPipeline sgemm(const Variant& variant) {
  constexpr int tile = 128, depth = 16;
  const Input<float, 2> a{"a"}, b{"b"};
  const RDom k(0, a.extent(0) / depth * depth);
  Func<float, 2> product{"product"}, out{"out"};
  product(x, y) = 0.0F;
  product(x, y) += a(k, y) * b(x, k);
  out(x, y) = product(x, y);
  out.bound(x, 0, b.extent(0) / tile * tile).bound(y, 0, a.extent(1) / tile * tile);

  if (variant.on_gpu) {
    // A thread keeps 2 x 4 patches of 4 x 4 sums. They lie apart, so a warp reads adjacent vectors of shared memory.
    // A multiprocessor has registers for two such blocks however many they use, and one computes while the other loads.
    constexpr int threads_across = 16, threads_down = 8;
    const Var patch_x{"patch_x"}, patch_y{"patch_y"};
    const auto in_patches = [&](const auto& stage) {
      stage.tile(x, y, patch_x, patch_y, x, y, 4 * threads_across, 4 * threads_down, Tail::guard);
      stage.tile(x, y, thread_x, thread_y, lane, row, 4, 4, Tail::guard);
      stage.reorder(lane, row, patch_x, patch_y, thread_x, thread_y).gpu_threads(thread_x, thread_y);
      stage.vectorize(lane).unroll(row).unroll(patch_x).unroll(patch_y);
    };
    out.tile(x, y, block_x, block_y, x, y, tile, tile, Tail::guard).gpu_blocks(block_x, block_y);
    in_patches(out);
    product.compute_at(out, block_x).store_in(Memory::registers);
    in_patches(product);
    const RVar slab{"slab"}, step{"step"};
    in_patches(product.update().split(k, slab, step, depth));
    product.update().reorder(lane, row, patch_x, patch_y, step, thread_x, thread_y, slab).unroll(step, 8);

    // All the threads copy each slab, a vector at a time: to registers, and then to shared memory. The loop of one
    // iteration puts both operands' loads before the barrier, so that they are all in flight together.
    const RVar once{"once"};
    product.update().split(slab, slab, once, 1);
    const auto copy_at = [&](const RVar& loop, const Func<float, 2>& copy, int width) {
      const int rows_at_once = 4 * threads_across * threads_down / width;
      copy.compute_at(product, loop);
      copy.tile(copy.args()[0], copy.args()[1], thread_x, row, lane, thread_y, 4, rows_at_once, Tail::guard);
      copy.reorder(lane, row, thread_x, thread_y).vectorize(lane).unroll(row).gpu_threads(thread_x, thread_y);
      return copy;
    };
    const auto share = [&](const Input<float, 2>& operand, int width) {
      return copy_at(once, copy_at(slab, operand.in(), width).store_in(Memory::registers).in(), width);
    };
    const Func<float, 2> left = share(a, depth);
    share(b, tile);
    // Transposed, four rows are one vector. The padding spreads the transposing stores over more banks.
    left.reorder_storage(left.args()[1], left.args()[0]).align_storage(left.args()[1], tile + 4);
  } else {
    out.tile(x, y, lane, row, 8, 4).vectorize(lane).unroll(row).parallel(y);
    product.compute_at(out, x).vectorize(x).unroll(y).update().reorder(x, y, k).vectorize(x).unroll(y);
  }
  return Pipeline{variant.name, inputs(a, b), outputs(out)}.require(a.extent(0) % depth == 0,
                                                                    "a must have whole slabs");
}

/// Narrow integers, and a barrier under guards.
AnyPipeline shared_blur(const Variant& variant) {
  const Input<uint8_t, 2> in{"in"};
  const Func<uint8_t, 2> edge = mirror_interior(in);
  Func<uint16_t, 2> across{"across"};
  Func<uint8_t, 2> out{"out"};
  across(x, y) = cast<uint16_t>(edge(x - 2, y)) + edge(x, y) + edge(x + 2, y);
  out(x, y) = cast<uint8_t>((across(x, y - 1) + across(x, y) + across(x, y + 1)) / 9);
  if (variant.on_gpu) {
    out.gpu_tile(x, y, thread_x, thread_y, 32, 8, Tail::guard);
    across.compute_at(out, x).gpu_threads(x, y);
  }
  return Pipeline{variant.name, inputs(in), outputs(out)};
}

AnyPipeline histogram(const Variant& variant) {
  const Input<uint8_t, 2> in{"in"};
  const RDom r(0, in.extent(0), 0, in.extent(1));
  Func<int32_t, 2> out{"out"};
  out(x, y) = 0;
  out(in(r.x, r.y) % 16, in(r.x, r.y) / 16) += 1;
  if (variant.on_gpu) {
    const RVar block{"block"}, thread{"thread"};
    out.gpu_tile(x, y, thread_x, thread_y, 16, 16);
    out.update().atomic().split(r.x, block, thread, 128).gpu_blocks(block, r.y).gpu_threads(thread);
  }
  return Pipeline{variant.name, inputs(in), outputs(out)};
}

/// A scan on the GPU, a stage on the host, and 64-bit arithmetic on the GPU again.
AnyPipeline mixed_stages(const Variant& variant) {
  const Input<int32_t, 2> in{"in"};
  const RDom r(1, in.extent(1) - 1);
  Func<int32_t, 2> scan{"scan"}, middle{"middle"};
  Func<int64_t, 2> out{"out"};
  scan(x, y) = in(x, y);
  scan(x, r) += scan(x, r - 1);
  middle(x, y) = scan(x, y) / (x - 3) + (scan(x, y) >> y);
  out(x, y) = widening_mul(middle(x, y), in(x, y)) % (y - 5);
  scan.compute_root();
  middle.compute_root();
  if (variant.on_gpu) {
    scan.gpu_tile(x, y, thread_x, thread_y, 32, 4).update().reorder(r, x).gpu_tile(x, thread_x, 64);
    out.gpu_tile(x, y, thread_x, thread_y, 32, 4);
  }
  return Pipeline{variant.name, inputs(in), outputs(out)};
}

/// Each row has one function.
template <class T>
AnyPipeline math(const Variant& variant) {
  const Input<T, 2> in{"in"};
  const Expr<T> v = in(x, y) * 20 - 10;
  Func<T, 2> out{"out"};
  out(x, y) = mux(y % 10, {exp(v), log(v), pow(v * v, v), sin(v * T(1e20)), cos(v), tan(v), tanh(v),
                           atan2(v, v * v - 9), erf(v), sqrt(v)});
  if (variant.on_gpu) out.gpu_tile(x, y, thread_x, thread_y, 32, 4);
  return Pipeline{variant.name, inputs(in), outputs(out)};
}

AnyPipeline checked(const Variant& variant) {
  const Input<uint8_t, 2> in{"in"};
  Func<uint8_t, 2> out{"out"};
  out(x, y) = require(in(x, y) != 0, 255 / in(x, y), "a divisor is 0");
  if (variant.on_gpu) out.gpu_tile(x, y, thread_x, thread_y, 32, 4);
  return Pipeline{variant.name, inputs(in), outputs(out)};
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) return std::fputs("usage: write_pipelines DIRECTORY TARGET\n", stderr), 2;
  const aot::Destination destination{argv[1], argv[2]};
  const auto write = [&](const std::string& name, AnyPipeline (*make)(const Variant&), FloatMode mode) {
    aot::write<Cuda>(make({name, true}), destination, {.float_mode = mode});
    aot::write<Cpu>(make({name + "_on_cpu", false}), destination, {.float_mode = mode});
  };
  write("blur", blur, FloatMode::strict);
  write("sgemm", sgemm, FloatMode::contract);
  write("shared_blur", shared_blur, FloatMode::strict);
  write("histogram", histogram, FloatMode::strict);
  write("mixed_stages", mixed_stages, FloatMode::strict);
  write("math_f32", math<float>, FloatMode::strict);
  write("math_f64", math<double>, FloatMode::strict);
  write("checked", checked, FloatMode::strict);
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
