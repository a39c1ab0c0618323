// Writes each pipeline as NAME_on_cpu, which gives the right answer, and for Cuda as NAME_automatic and under each of
// its hand schedules.
#include <weft/aot.hpp>
#include <weft/cuda.hpp>

#include <cstdio>

using namespace weft;

namespace {

const Var x{"x"}, y{"y"};
const Var block_x{"block_x"}, block_y{"block_y"}, thread_x{"thread_x"}, thread_y{"thread_y"};
const Var lane{"lane"}, row{"row"};
const RVar step_block{"step_block"}, step_thread{"step_thread"}, step_turn{"step_turn"};

/// Each pipeline says what the two numbers of its hand schedules mean. With no schedule, they are 0.
struct Variant {
  std::string name;
  int first = 0, second = 0;

  bool is_by_hand() const { return first != 0; }
};

/// A 3 x 3 box. A thread makes `first` x `second` points.
AnyPipeline blur(const Variant& variant) {
  const Input<float, 2> in{"in"};
  const Func<float, 2> edge = repeat_edge(in);
  Func<float, 2> across{"across"}, out{"out"};
  across(x, y) = edge(x - 1, y) + edge(x, y) + edge(x + 1, y);
  out(x, y) = (across(x, y - 1) + across(x, y) + across(x, y + 1)) * (1.0F / 9);
  if (variant.is_by_hand()) {
    // With more points, more loads are in flight at once. The cache serves the overlap.
    out.tile(x, y, lane, row, variant.first, variant.second, Tail::guard).vectorize(lane).unroll(row);
    out.gpu_tile(x, y, block_x, block_y, thread_x, thread_y, 32, 4, Tail::guard);
    across.compute_at(out, thread_x).vectorize(x).unroll(y);
  }
  return Pipeline{variant.name, inputs(in), outputs(out)};
}

/// Four stencils of five points. They share a block's tile of `first` x `second`, in one kernel.
AnyPipeline chain(const Variant& variant) {
  const Input<float, 2> in{"in"};
  std::vector<Func<float, 2>> stages{repeat_edge(in)};
  while (stages.size() <= 4) {
    const Func<float, 2> last = stages.back(), next{"stage" + std::to_string(stages.size())};
    next(x, y) = (last(x - 1, y) + last(x + 1, y) + last(x, y - 1) + last(x, y + 1) + last(x, y)) * 0.2F;
    stages.push_back(next);
  }
  const Func<float, 2> out = stages.back();
  if (variant.is_by_hand()) {
    const auto over_threads = [](const Func<float, 2>& stage) {
      stage.tile(x, y, lane, row, thread_x, thread_y, 32, 8, Tail::guard).reorder(lane, row, thread_x, thread_y);
      stage.gpu_threads(thread_x, thread_y);
    };
    out.tile(x, y, block_x, block_y, x, y, variant.first, variant.second, Tail::guard).gpu_blocks(block_x, block_y);
    for (size_t i = 1; i + 1 < stages.size(); ++i) stages[i].compute_at(out, block_x);
    for (size_t i = 1; i < stages.size(); ++i) over_threads(stages[i]);
  }
  return Pipeline{variant.name, inputs(in), outputs(out)};
}

/// Of bytes. A block of `first` threads counts `second` rows in shared memory.
AnyPipeline histogram(const Variant& variant) {
  const Input<uint8_t, 2> in{"in"};
  const RDom r(0, in.extent(0), 0, in.extent(1));
  Func<int32_t, 2> out{"out"};
  out(x, y) = 0;
  out(in(r.x, r.y) % 16, in(r.x, r.y) / 16) += 1;
  out.bound(x, 0, 16).bound(y, 0, 16);
  if (variant.is_by_hand()) {
    const Var strip{"strip"};
    const Func<int32_t, 3> counts =
        out.update().split(r.y, step_block, step_turn, variant.second).rfactor(step_block, strip);
    counts.compute_at(out, step_block).gpu_threads(x, y);
    counts.update().atomic().split(r.x, r.x, step_thread, variant.first);
    counts.update().reorder(r.x, step_turn, step_thread).gpu_threads(step_thread);
    out.gpu_tile(x, y, thread_x, thread_y, 16, 16);
    out.update().atomic().reorder(x, y, step_block).gpu_blocks(step_block).gpu_threads(x, y);
  }
  return Pipeline{variant.name, inputs(in), outputs(out)};
}

/// Each of a block's `first` threads adds `second` elements. Neighbouring threads read neighbouring ones.
AnyPipeline total(const Variant& variant) {
  const Input<int32_t, 2> in{"in"};
  const RDom r(0, in.extent(0), 0, in.extent(1));
  Func<int32_t, 2> out{"out"};
  out(x, y) = 0;
  out(0, 0) += in(r.x, r.y);
  if (variant.is_by_hand()) {
    out.gpu_tile(x, y, thread_x, thread_y, 1, 1);
    out.update().atomic().split(r.x, step_block, r.x, variant.first * variant.second);
    out.update().split(r.x, step_turn, step_thread, variant.first).reorder(step_turn, step_thread);
    out.update().gpu_blocks(step_block, r.y).gpu_threads(step_thread);
  }
  return Pipeline{variant.name, inputs(in), outputs(out)};
}

/// Along rows. A block has `second` rows, and `first` threads for each. That regroups the sum, which the automatic
/// schedule may not do.
AnyPipeline softmax(const Variant& variant) {
  const Input<float, 2> in{"in"};
  const RDom r(0, in.extent(0));
  Func<float, 1> largest{"largest"}, weight{"weight"};
  Func<float, 2> out{"out"};
  largest(y) = -std::numeric_limits<float>::infinity();
  largest(y) = max(largest(y), in(r, y));
  weight(y) = 0.0F;
  weight(y) += exp(in(r, y) - largest(y));
  out(x, y) = exp(in(x, y) - largest(y)) / weight(y);
  if (variant.is_by_hand()) {
    out.tile(x, y, x, block_y, thread_x, thread_y, variant.first, variant.second, Tail::guard);
    out.reorder(x, thread_x, thread_y, block_y).gpu_blocks(block_y).gpu_threads(thread_x, thread_y);
    for (const Func<float, 1>& reduction : {largest, weight}) {
      const Func<float, 2> parts =
          reduction.update().split(r, step_turn, step_thread, variant.first).rfactor(step_thread, lane);
      parts.compute_at(out, block_y).reorder_storage(lane, y).reorder(lane, y).gpu_threads(lane, y);
      parts.update().reorder(step_turn, lane, y).gpu_threads(lane, y);
      reduction.compute_at(out, block_y).gpu_threads(y).update().gpu_threads(y);
    }
  }
  return Pipeline{variant.name, inputs(in), outputs(out)};
}

/// Through a square of `first` x `first` in shared memory, with `second` rows of threads.
AnyPipeline transpose(const Variant& variant) {
  const Input<float, 2> in{"in"};
  Func<float, 2> square{"square"}, out{"out"};
  square(x, y) = in(x, y);
  out(x, y) = square(y, x);
  if (variant.is_by_hand()) {
    out.tile(x, y, block_x, block_y, x, y, variant.first, variant.first, Tail::guard).gpu_blocks(block_x, block_y);
    // The padding puts a column's elements in different banks.
    square.compute_at(out, block_x).align_storage(x, variant.first + 1);
    for (const Func<float, 2>& stage : {square, out}) {
      stage.split(y, row, thread_y, variant.second, Tail::guard).reorder(row, x, thread_y);
      stage.unroll(row).gpu_threads(x, thread_y);
    }
  }
  return Pipeline{variant.name, inputs(in), outputs(out)};
}

/// For sizes that are multiples of 128. A slab has `first` steps, and a block 16 x `second` threads.
AnyPipeline sgemm(const Variant& variant) {
  constexpr int tile = 128;
  const int depth = variant.is_by_hand() ? variant.first : 16;
  const Input<float, 2> a{"a"}, b{"b"};
  const RDom k(0, a.extent(0) / depth * depth);
  Func<float, 2> product{"product"}, out{"out"};
  product(x, y) = 0.0F;
  product(x, y) += a(k, y) * b(x, k);
  out(x, y) = product(x, y);
  out.bound(x, 0, b.extent(0) / tile * tile).bound(y, 0, a.extent(1) / tile * tile);

  if (variant.is_by_hand()) {
    // A thread keeps several patches of 4 x 4 sums. They lie apart, so a warp reads adjacent vectors of shared memory.
    constexpr int threads_across = 16;
    const int threads_down = variant.second;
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
  if (variant.is_by_hand()) {
    out.gpu_tile(x, y, thread_x, thread_y, 32, 8, Tail::guard);
    across.compute_at(out, x).gpu_threads(x, y);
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
  if (variant.is_by_hand()) {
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
  if (variant.is_by_hand()) out.gpu_tile(x, y, thread_x, thread_y, 32, 4);
  return Pipeline{variant.name, inputs(in), outputs(out)};
}

AnyPipeline checked(const Variant& variant) {
  const Input<uint8_t, 2> in{"in"};
  Func<uint8_t, 2> out{"out"};
  out(x, y) = require(in(x, y) != 0, 255 / in(x, y), "a divisor is 0");
  if (variant.is_by_hand()) out.gpu_tile(x, y, thread_x, thread_y, 32, 4);
  return Pipeline{variant.name, inputs(in), outputs(out)};
}

struct Workload {
  const char* name;
  AnyPipeline (*make)(const Variant&);
  std::vector<std::pair<int, int>> hand_schedules = {{1, 1}};
  FloatMode float_mode = FloatMode::strict;
};

void write(const Workload& workload, const aot::Destination& destination) {
  const std::string name = workload.name;
  const Options options{.float_mode = workload.float_mode};
  aot::write<Cpu>(workload.make({name + "_on_cpu"}), destination, options);
  aot::write<Cuda>(workload.make({name + "_automatic"}), destination, options);
  for (const auto& [first, second] : workload.hand_schedules) {
    const std::string numbers = std::to_string(first) + "x" + std::to_string(second);
    const std::string variant = name + "_" + (workload.hand_schedules.size() == 1 ? "by_hand" : numbers);
    aot::write<Cuda>(workload.make({variant, first, second}), destination, options);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) return std::fputs("usage: write_pipelines DIRECTORY TARGET\n", stderr), 2;
  const std::vector<Workload> workloads{{"blur", blur, {{4, 1}, {4, 4}, {4, 8}}},
                                        {"chain", chain, {{32, 16}, {64, 16}, {64, 32}}},
                                        {"histogram", histogram, {{256, 2}, {256, 8}, {256, 32}}},
                                        {"sum", total, {{128, 8}, {256, 8}, {256, 32}}},
                                        {"softmax", softmax, {{32, 4}, {32, 8}, {128, 1}}},
                                        {"transpose", transpose, {{32, 4}, {32, 8}, {64, 4}}},
                                        {"sgemm", sgemm, {{8, 8}, {16, 8}, {16, 16}}, FloatMode::contract},
                                        {"shared_blur", shared_blur},
                                        {"mixed_stages", mixed_stages},
                                        {"math_f32", math<float>},
                                        {"math_f64", math<double>},
                                        {"checked", checked}};
  for (const Workload& workload : workloads) write(workload, {argv[1], argv[2]});
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
