// Runs a pipeline's parallel loops and async stages on a oneTBB arena, so that the program has only one set of threads.
#include <weft/cpu.hpp>

#include <oneapi/tbb/task_arena.h>

#include <cstdio>

using namespace weft;

namespace {

/// A call never waits for work that has not started, so the arena may be as busy as it likes.
weft_executor executor_for(tbb::task_arena& arena) {
  const auto submit = [](void* user, void (*work)(void*), void* argument) {
    static_cast<tbb::task_arena*>(user)->enqueue([=] { work(argument); });
  };
  return {submit, &arena, arena.max_concurrency()};
}

}  // namespace

int main() {
  const Var x{"x"};
  const Var y{"y"};
  const Var strip{"strip"};
  Func<int32_t, 2> products{"products"};
  Func<int32_t, 2> sums{"sums"};
  products(x, y) = x * y;
  sums(x, y) = products(x, y - 1) + products(x, y + 1);
  sums.split(y, strip, y, 128).parallel(strip).vectorize(x, 8);
  products.store_at(sums, strip).compute_at(sums, y).vectorize(x, 8).async();
  const auto call = jit<Cpu>(Pipeline{"sums", inputs(), outputs(sums)});

  tbb::task_arena arena;
  Context context;
  context.set_executor(executor_for(arena));
  const Buffer<int32_t, 2> result(1024, 1024);
  call(context, result);

  std::printf("sums(30, 500) = %d, on up to %d threads of oneTBB\n", result(30, 500), arena.max_concurrency());
  return result(30, 500) == 2 * 30 * 500 ? 0 : 1;
}
