// A call works on whatever stack it is made from, and a compile takes a stack that fits its job.
#include "backends/cpu/threads.hpp"
#include "include/lang/support.hpp"

#include <ucontext.h>

namespace weft::test {
namespace {

constexpr size_t small_stack = size_t{128} << 10;
constexpr int side = 128, stage_count = 12;

/// Its tiles take about 200 KiB of stack, in the caller and in each task.
Callable<void(Buffer<int32_t, 2>)> stack_hungry(bool is_parallel) {
  const Var xo{"xo"}, yo{"yo"};
  const Grid out{"out"};
  std::vector<Grid> stages(stage_count);
  Expr<int32_t> total = 0;
  for (const Grid& stage : stages) {
    stage(x, y) = x + y;
    total += stage(y, x);
  }
  out(x, y) = total;
  out.tile(x, y, xo, yo, x, y, 64, 64);
  if (is_parallel) out.parallel(yo);
  for (const Grid& stage : stages) stage.compute_at(out, xo).store_in(Memory::stack);
  return jit<Cpu>(Pipeline{"hungry", inputs(), outputs(out)});
}

TEST_CASE("a thread with a small stack can compile and call, and can help") {
  for (const bool is_parallel : {false, true}) {
    const Buffer<int32_t, 2> out(side, 16 * side);
    {
      ThreadPerJob threads(small_stack);
      threads.start([&] {
        Context context;
        stack_hungry(is_parallel)(context.set_executor(threads.executor(4)), out);
      });
    }
    CHECK(out(100, 2000) == stage_count * 2100);
  }
}

TEST_CASE("a fiber can call") {
  static const auto call = stack_hungry(false);
  static const Buffer<int32_t, 2> out(side, side);
  std::vector<char> stack(small_stack / 2);
  ucontext_t home{}, fiber{};
  getcontext(&fiber);
  fiber.uc_stack = {.ss_sp = stack.data(), .ss_flags = 0, .ss_size = stack.size()};
  fiber.uc_link = &home;
  makecontext(&fiber, [] { call(out); }, 0);
  swapcontext(&home, &fiber);
  CHECK(out(100, 20) == stage_count * 120);
}

TEST_CASE("a chain of inlined stages with edges of their own makes code in step with its length") {
  for (const bool mirrors : {false, true}) {
    const auto blurs = [&](int stages) {
      const Input<int32_t, 1> in{"in"};
      Line f = in;
      for (int i = 0; i < stages; ++i) {
        const Line edge = mirrors ? mirror_image(f, 0, in.width()) : repeat_edge(f, 0, in.width()), next;
        next(x) = edge(x - 1) + edge(x) + edge(x + 1);
        f = next;
      }
      f.vectorize(x, 8);
      return Pipeline{"blurs", inputs(in), outputs(f)};
    };
    CHECK(to_mlir<Cpu>(blurs(12)).size() < 5 * to_mlir<Cpu>(blurs(4)).size());
    CHECK(verify<Cpu>(blurs(6), buffer_of<int32_t>({3, 1, 4, 1, 5, 9, 2, 6, 5}), Buffer<int32_t, 1>(9)));
  }
}

}  // namespace
}  // namespace weft::test
