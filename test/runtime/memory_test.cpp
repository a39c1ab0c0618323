#include "runtime/kernels.hpp"

#include <sys/resource.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <thread>

namespace weft::test {
namespace {

char* allocate(weft_frame* frame, int64_t bytes) {
  return static_cast<char*>(weft_rt_allocate(frame, 1, 1, &bytes, "scratch"));
}

struct CountingAllocator {
  std::atomic<int64_t> live_bytes{0};
  std::atomic<int> allowed{INT32_MAX};

  weft_context context() {
    weft_context context{};
    context.allocator = {
        [](void* user, size_t bytes, size_t alignment) -> void* {
          auto& self = *static_cast<CountingAllocator*>(user);
          void* memory = nullptr;
          if (--self.allowed < 0 || posix_memalign(&memory, alignment, bytes) != 0) return nullptr;
          self.live_bytes += static_cast<int64_t>(bytes);
          return memory;
        },
        [](void* user, void* memory, size_t bytes) {
          static_cast<CountingAllocator*>(user)->live_bytes -= static_cast<int64_t>(bytes);
          std::free(memory);
        },
        this,
    };
    return context;
  }
};

TEST_CASE("scratch memory is aligned, and padded on both sides") {
  CountingAllocator counting;
  weft_context with_allocator = counting.context();
  for (weft_context* context : {&with_allocator, static_cast<weft_context*>(nullptr)}) {
    for (const int64_t bytes : {-5, 0, 1, 1000, 200'000, 5'000'000}) {
      const auto kernel = [&](weft_frame* frame) {
        char* memory = allocate(frame, bytes);
        const auto size = static_cast<size_t>(std::max<int64_t>(bytes, 0));
        CHECK(reinterpret_cast<uintptr_t>(memory) % 64 == 0);
        std::memset(memory, 1, size);
        std::vector<char> around(size + 512);
        std::memcpy(around.data(), memory - 256, around.size());  // a sanitizer would notice an overrun
        return WEFT_OK;
      };
      CHECK(run(kernel, context) == WEFT_OK);
    }
  }
  CHECK(counting.live_bytes == 0);
}

TEST_CASE("an absurd size is out_of_memory") {
  const auto allocating = [](std::array<int64_t, 2> extents) {
    return run([&](weft_frame* frame) {
      CHECK(weft_rt_allocate(frame, 4, 2, extents.data(), "table") == nullptr);
      return weft_rt_unwind(frame);
    });
  };
  check_failure(allocating({int64_t{1} << 32, int64_t{1} << 32}), WEFT_OUT_OF_MEMORY, "limit of 1 TiB");
  check_failure(allocating({1 << 19, 1 << 19}), WEFT_OUT_OF_MEMORY, "\"table\", which needs 524288 x 524288 x 4 bytes");
}

TEST_CASE("whichever allocation fails, all the others are released") {
  for (int allowed = 0; allowed < 30; ++allowed) {
    CountingAllocator counting;
    counting.allowed = allowed;
    weft_context context = counting.context();
    const auto kernel = [](weft_frame* frame) {
      char* first = allocate(frame, 100);
      if (first == nullptr || allocate(frame, 200) == nullptr) return weft_rt_unwind(frame);
      weft_rt_release(frame, first);
      return parallel_for(frame, 0, 20, [](weft_frame* inner, int64_t) {
        spawn(inner, {}, [](weft_frame* task) { allocate(task, 10); });
        return allocate(inner, 300) == nullptr ? WEFT_OUT_OF_MEMORY : WEFT_OK;
      });
    };
    check_failure(run(kernel, &context), WEFT_OUT_OF_MEMORY, "from the context's allocator");
    CHECK(counting.live_bytes == 0);
  }
}

TEST_CASE("a frame's memory outlives its tasks, also after a failure") {
  CountingAllocator counting;
  weft_context context = counting.context();
  std::atomic<bool> started{false};
  std::atomic<int64_t> live_at_end{0};
  const auto kernel = [&](weft_frame* frame) {
    allocate(frame, 1000);
    spawn(frame, {}, [&](weft_frame* task) {
      started = true;
      while (weft_rt_poll(task) == WEFT_OK) std::this_thread::yield();
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      live_at_end = counting.live_bytes.load();
    });
    while (!started) std::this_thread::yield();
    fail_with(frame, "stop");
    return weft_rt_unwind(frame);
  };
  CHECK(run(kernel, &context) == WEFT_REQUIREMENT_FAILED);
  CHECK(live_at_end >= 1000);
  CHECK(counting.live_bytes == 0);
}

TEST_CASE("an allocator needs both its functions") {
  weft_context context = CountingAllocator().context();
  context.allocator.release = nullptr;
  check_failure(run([](weft_frame*) { return WEFT_OK; }, &context), WEFT_BAD_ARGUMENT, "allocate and a release");
}

long faults_of_a_call() {
  constexpr int64_t bytes = int64_t{48} << 20;  // more than malloc keeps by itself
  rusage before{};
  rusage after{};
  getrusage(RUSAGE_THREAD, &before);
  run([](weft_frame* frame) {
    char* memory = allocate(frame, bytes);
    for (int64_t at = 0; at < bytes; at += 4096) memory[at] = 1;
    return WEFT_OK;
  });
  getrusage(RUSAGE_THREAD, &after);
  return after.ru_minflt - before.ru_minflt;
}

TEST_CASE("a repeated call takes no page faults, unless the cache's limit is too low") {
  constexpr long huge_pages = 24;
  faults_of_a_call();
  CHECK(faults_of_a_call() < huge_pages / 2);
  weft_set_scratch_cache_limit(size_t{1} << 20);
  CHECK(faults_of_a_call() >= huge_pages);
  CHECK(faults_of_a_call() >= huge_pages);
  weft_set_scratch_cache_limit(size_t{256} << 20);
}

}  // namespace
}  // namespace weft::test
