// Lesson 4: async, which lets a stage run beside its readers.
#include <weft/cpu.hpp>

#include <chrono>
#include <iostream>

using namespace weft;

int main() {
  constexpr int length = 1 << 16, blocks = 64;
  Var x{"x"}, block{"block"};
  Func<uint32_t, 2> first{"first"}, second{"second"};
  Func<uint32_t, 1> digest{"digest"};
  RDom r(1, length - 1);

  // Two running hashes along each block. Each sample needs the one before it, so neither stage can use vectors.
  const auto mix = [](const Expr<uint32_t>& h) { return (h ^ (h >> 15)) * 0x2C1B3C6DU; };
  first(x, block) = cast<uint32_t>(x + block);
  first(r, block) = mix(first(r - 1, block) + first(r, block));
  second(x, block) = first(x, block);
  second(r, block) = mix(second(r - 1, block) ^ second(r, block));
  digest(block) = second(length - 1, block);

  const auto run = [&](const char* title) {
    // jit takes a snapshot, so the schedule can go on changing afterwards.
    const auto call = jit<Cpu>(Pipeline{"digest", inputs(), outputs(digest)});
    const Buffer<uint32_t, 1> result(blocks);
    const auto start = std::chrono::steady_clock::now();
    call(result);
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    std::cout << title << ": " << time.count() << " ms\n";
    return std::vector(result.data(), result.data() + blocks);
  };

  // One block at a time: all of `first`, then all of `second`.
  first.compute_at(digest, block);
  second.compute_at(digest, block);
  const std::vector in_turn = run("In turn");

  // async makes each production a task, so `first` can start on the next block while `second` works on this one.
  // It needs somewhere to put that block: storage outside the loop, with room for three.
  first.hoist_storage_root().ring_buffer(3).async();
  const std::vector overlapped = run("Overlapped");

  // A Context limits the threads of a call. One is always enough, since no task waits for a later one.
  Context context;
  context.set_max_threads(1);
  const Buffer<uint32_t, 1> alone(blocks);
  jit<Cpu>(Pipeline{"digest", inputs(), outputs(digest)})(context, alone);

  return overlapped == in_turn && std::vector(alone.data(), alone.data() + blocks) == in_turn ? 0 : 1;
}
