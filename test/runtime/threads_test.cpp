#include "runtime/kernels.hpp"
#include "sanitizers.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <random>
#include <set>
#include <thread>

namespace weft::test {
namespace {

using namespace std::chrono_literals;

// Before any test starts the pool.
[[maybe_unused]] const int pool_has_four_threads = setenv("WEFT_NUM_THREADS", "4", 1);

weft_context limited_to(int threads) {
  weft_context context{};
  context.max_threads = threads;
  return context;
}

/// Lets threads pass only once `count` of them are there at the same time.
class Meeting {
 public:
  explicit Meeting(int count) : missing_(count) {}

  void attend() {
    --missing_;
    const auto give_up = std::chrono::steady_clock::now() + 20s;
    while (missing_ > 0 && std::chrono::steady_clock::now() < give_up) std::this_thread::yield();
    if (missing_ > 0) someone_left_ = true;
  }
  bool took_place() const { return missing_ <= 0 && !someone_left_; }

 private:
  std::atomic<int> missing_;
  std::atomic<bool> someone_left_{false};
};

bool iterations_meet(int count, weft_context* context = nullptr) {
  Meeting meeting(count);
  const auto attend = [&](weft_frame*, int64_t) { return meeting.attend(), WEFT_OK; };
  return run([&](weft_frame* frame) { return parallel_for(frame, 0, count, attend); }, context) == WEFT_OK &&
         meeting.took_place();
}

/// Three loops deep, with a chain of tasks at the bottom.
int64_t count_nested(weft_context* context) {
  std::atomic<int64_t> total{0};
  const auto chain = [&](weft_frame* frame, int64_t) {
    int64_t count = 0;
    weft_token last = 0;
    for (int i = 0; i < 3; ++i) last = spawn(frame, {last}, [&](weft_frame*) { ++count; });
    const int32_t status = weft_rt_await(frame, last);
    total += count;
    return status;
  };
  const auto middle = [&](weft_frame* frame, int64_t) { return parallel_for(frame, 0, 5, chain); };
  const auto outer = [&](weft_frame* frame, int64_t) {
    return weft_rt_await(frame, spawn(frame, {}, [&](weft_frame* task) { parallel_for(task, 0, 4, middle); }));
  };
  return run([&](weft_frame* frame) { return parallel_for(frame, 0, 7, outer); }, context) == WEFT_OK ? total.load()
                                                                                                      : -1;
}
constexpr int64_t nested_count = int64_t{7} * 4 * 5 * 3;

TEST_CASE("a parallel loop runs each iteration once") {
  for (const int threads : {1, 2, 3, 4}) {
    weft_context context = limited_to(threads);
    for (const int64_t begin : {int64_t{0}, int64_t{-17}, INT64_MAX - 5000, INT64_MIN + 3}) {
      for (const int64_t count : {-3, 0, 1, 2, 3, 5, 64, 4999}) {
        std::vector<int> visits(std::max<int64_t>(count, 0));
        const auto visit = [&](weft_frame*, int64_t i) { return ++visits[i - begin], WEFT_OK; };
        CHECK(run([&](weft_frame* frame) { return parallel_for(frame, begin, begin + count, visit); }, &context) ==
              WEFT_OK);
        CHECK(std::ranges::count(visits, 1) == std::ssize(visits));
      }
    }
  }
}

TEST_CASE("the whole pool takes part, also after it has gone to sleep") {
  CHECK(iterations_meet(4));
  std::this_thread::sleep_for(20ms);
  CHECK(iterations_meet(4));
}

TEST_CASE("a thread that is stuck does not hold up the rest of its share") {
  std::atomic<int> done{0};
  const auto body = [&](weft_frame*, int64_t i) {
    while (i == 0 && done < 900) std::this_thread::yield();
    return ++done, WEFT_OK;
  };
  weft_context context = limited_to(2);
  CHECK(run([&](weft_frame* frame) { return parallel_for(frame, 0, 1000, body); }, &context) == WEFT_OK);
  CHECK(done == 1000);
}

TEST_CASE("a thread limit holds across nested loops") {
  for (const int limit : {1, 2, 3}) {
    std::atomic<int> inside{0};
    std::atomic<bool> exceeded{false};
    const auto leaf = [&](weft_frame*, int64_t) {
      if (++inside > limit) exceeded = true;
      std::this_thread::sleep_for(200us);
      return --inside, WEFT_OK;
    };
    const auto outer = [&](weft_frame* frame, int64_t) { return parallel_for(frame, 0, 8, leaf); };
    weft_context context = limited_to(limit);
    CHECK(run([&](weft_frame* frame) { return parallel_for(frame, 0, 8, outer); }, &context) == WEFT_OK);
    CHECK(!exceeded);
    CHECK(iterations_meet(limit, &context));
  }
}

TEST_CASE("loops and tasks nest, on any number of threads and from many callers") {
  std::atomic<int> wrong{0};
  std::vector<std::thread> callers;
  callers.reserve(6);
  for (int caller = 0; caller < 6; ++caller) {
    callers.emplace_back([&, caller] {
      weft_context context = limited_to(caller);
      for (int round = 0; round < 40; ++round) wrong += count_nested(&context) != nested_count;
    });
  }
  for (std::thread& caller : callers) caller.join();
  CHECK(wrong == 0);
}

TEST_CASE("a task may make a call of its own") {
  std::atomic<int> wrong{0};
  const auto body = [&](weft_frame*, int64_t) { return wrong += count_nested(nullptr) != nested_count, WEFT_OK; };
  CHECK(run([&](weft_frame* frame) { return parallel_for(frame, 0, 12, body); }) == WEFT_OK);
  CHECK(wrong == 0);
}

TEST_CASE("a task runs after those that it names, however old their tokens are") {
  for (const int threads : {1, 2, 4}) {
    constexpr size_t count = 3000;
    std::mt19937 random(threads);
    std::vector<uint32_t> values(count, 1);  // not atomic, so that a sanitizer sees a missing order
    std::vector<uint32_t> expected = values;
    const auto kernel = [&](weft_frame* frame) {
      std::vector<weft_token> tokens(count);
      for (size_t i = 1; i < count; ++i) {
        const size_t near = i - 1 - random() % std::min<size_t>(i, 5);
        const size_t far = random() % i;
        expected[i] = expected[near] * 3 + expected[far];
        tokens[i] = spawn(frame, {tokens[near], tokens[far]},
                          [&values, i, near, far](weft_frame*) { values[i] = values[near] * 3 + values[far]; });
        if (i % 500 != 0) continue;
        weft_rt_await(frame, tokens[near]);
        CHECK(values[near] == expected[near]);
      }
      return WEFT_OK;
    };
    weft_context context = limited_to(threads);
    CHECK(run(kernel, &context) == WEFT_OK);
    CHECK(values == expected);
  }
}

TEST_CASE("independent tasks overlap, and the waiting thread runs one") {
  Meeting meeting(2);
  weft_context context = limited_to(2);
  const auto kernel = [&](weft_frame* frame) {
    const weft_token first = spawn(frame, {}, [&](weft_frame*) { meeting.attend(); });
    spawn(frame, {}, [&](weft_frame*) { meeting.attend(); });
    return weft_rt_await(frame, first);
  };
  CHECK(run(kernel, &context) == WEFT_OK);
  CHECK(meeting.took_place());
}

TEST_CASE("run-ahead is bounded, and a large closure is copied whole") {
  std::atomic<int64_t> finished{0};
  int64_t lead = 0;
  int64_t total = 0;
  const auto kernel = [&](weft_frame* frame) {
    weft_token last = 0;
    std::array<int64_t, 200> payload{};
    for (int64_t i = 1; i <= 5000; ++i) {
      payload.back() = i;
      last = spawn(frame, {last}, [&, payload](weft_frame*) { total += payload.back(), ++finished; });
      lead = std::max(lead, i - finished);
    }
    return WEFT_OK;
  };
  CHECK(run(kernel) == WEFT_OK);
  CHECK(lead <= 64);
  CHECK(total == 5000 * 5001 / 2);
}

TEST_CASE("the first failure is reported once, later tasks are skipped, and the next call works") {
  for (const int threads : {1, 4}) {
    int ran = 0;
    const auto kernel = [&](weft_frame* frame) {
      weft_token last = 0;
      for (int i = 0; i < 1000; ++i) {
        last = spawn(frame, {last}, [&ran, i](weft_frame* task) {
          ++ran;
          if (i == 10) fail_with(task, "the first");
        });
      }
      CHECK(weft_rt_await(frame, last) == WEFT_REQUIREMENT_FAILED);
      return weft_rt_fail(frame, WEFT_EXTERN_FAILED, "the second", "", nullptr);
    };
    weft_context context = limited_to(threads);
    check_failure(run(kernel, &context), WEFT_REQUIREMENT_FAILED, "the first");
    CHECK(ran == 11);
    CHECK(count_nested(&context) == nested_count);
  }
}

TEST_CASE("cancelling stops a loop, and calls until it is reset") {
  for (const int threads : {1, 4}) {
    weft_context context = limited_to(threads);
    std::atomic<int> ran{0};
    const auto body = [&](weft_frame*, int64_t) {
      __atomic_store_n(&context.cancelled, 1, __ATOMIC_RELEASE);
      return ++ran, WEFT_OK;
    };
    const auto kernel = [&](weft_frame* frame) { return parallel_for(frame, 0, 8000, body); };
    check_failure(run(kernel, &context), WEFT_CANCELLED, "cancelled");
    CHECK(ran.exchange(0) <= 1000);
    CHECK(run(kernel, &context) == WEFT_CANCELLED);
    CHECK(ran == 0);
    context.cancelled = 0;
    CHECK(count_nested(&context) == nested_count);
  }
}

using Submit = std::function<void(std::function<void()>)>;

weft_context with_executor(Submit& submit, int threads) {
  weft_context context{};
  context.executor = {
      [](void* user, void (*work)(void*), void* argument) { (*static_cast<Submit*>(user))([=] { work(argument); }); },
      &submit, threads};
  return context;
}

TEST_CASE("an executor takes the pool's place") {
  std::mutex mutex;
  std::vector<std::thread> threads;
  Submit on_new_thread = [&](std::function<void()> work) {
    const std::lock_guard lock(mutex);
    threads.emplace_back(std::move(work));
  };
  weft_context context = with_executor(on_new_thread, 6);
  CHECK(iterations_meet(6, &context));
  CHECK(count_nested(&context) == nested_count);
  // A helper may still be inviting another, so the list can grow.
  for (size_t i = 0;; ++i) {
    std::unique_lock lock(mutex);
    if (i == threads.size()) break;
    std::thread thread = std::move(threads[i]);
    lock.unlock();
    thread.join();
  }
}

TEST_CASE("an executor may run its work at once, or only after the call") {
  Submit at_once = [](const std::function<void()>& work) { work(); };
  weft_context eager = with_executor(at_once, 3);
  CHECK(count_nested(&eager) == nested_count);

  std::vector<std::function<void()>> held;
  Submit much_later = [&](std::function<void()> work) { held.push_back(std::move(work)); };
  weft_context lazy = with_executor(much_later, 3);
  CHECK(count_nested(&lazy) == nested_count);
  CHECK(held.size() == 2);
  for (const auto& work : held) work();
}

/// ThreadSanitizer lets no child of a threaded process start threads.
bool holds_in_child(const std::function<bool()>& test) {
  const pid_t child = fork();
  if (child == 0) _exit(test() ? 0 : 1);
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}

size_t threads_used() {
  std::mutex mutex;
  std::set<std::thread::id> seen;
  const auto body = [&](weft_frame*, int64_t) {
    std::this_thread::sleep_for(1ms);
    const std::lock_guard lock(mutex);
    return seen.insert(std::this_thread::get_id()), WEFT_OK;
  };
  run([&](weft_frame* frame) { return parallel_for(frame, 0, 30, body); });
  return seen.size();
}

TEST_CASE("a child process gets a pool of its own" * doctest::skip(has_thread_sanitizer)) {
  REQUIRE(iterations_meet(4));
  CHECK(holds_in_child([] { return iterations_meet(4); }));
  CHECK(holds_in_child([] { return setenv("WEFT_NUM_THREADS", "7", 1) == 0 && iterations_meet(7); }));
  CHECK(holds_in_child([] { return setenv("WEFT_NUM_THREADS", "1", 1) == 0 && threads_used() == 1; }));
}

TEST_CASE("without a valid WEFT_NUM_THREADS the pool follows the affinity mask" * doctest::skip(has_thread_sanitizer)) {
  for (const char* value : {"", "0", "-2", "3 or so"}) {
    CHECK(holds_in_child([&] {
      cpu_set_t one;
      CPU_ZERO(&one);
      CPU_SET(sched_getcpu(), &one);
      return setenv("WEFT_NUM_THREADS", value, 1) == 0 && sched_setaffinity(0, sizeof one, &one) == 0 &&
             threads_used() == 1;
    }));
  }
}

}  // namespace
}  // namespace weft::test
