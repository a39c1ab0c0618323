// async() and ring_buffer(): the task graph, its overlap, its bounds and its failures.
#include "backends/loop/nest/support.hpp"

#include <chrono>
#include <thread>

using namespace weft;
using namespace weft::test;

namespace {

std::atomic<int> latest_row;
std::atomic<int> furthest_lead;
std::atomic<int> awaited_lead;
std::atomic<Context*> to_cancel;

int32_t note_production(int32_t row) {
  latest_row = row;
  if (Context* context = to_cancel; context != nullptr && row == 50) context->cancel();
  return row;
}

/// Holds up the first row until the producer is as far ahead as expected, which it can only be if the two overlap.
int32_t note_consumption(int32_t row) {
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  while (row == 0 && latest_row < awaited_lead && std::chrono::steady_clock::now() < give_up) std::this_thread::yield();
  furthest_lead = std::max<int>(furthest_lead, latest_row - row);
  return row;
}

/// Lends one new thread at a time, so that the test does not depend on the machine's cores.
class ThreadLender {
 public:
  explicit ThreadLender(Context& context) { context.set_executor({submit, this, 2}); }

 private:
  static void submit(void* user, void (*work)(void*), void* argument) {
    auto& lender = *static_cast<ThreadLender*>(user);
    const std::scoped_lock lock(lender.mutex_);
    lender.threads_.emplace_back(work, argument);
  }

  std::mutex mutex_;
  std::vector<std::jthread> threads_;
};

struct Relay {
  Plane rows{"rows"}, out{"out"};

  Relay() {
    latest_row = furthest_lead = awaited_lead = 0;
    rows(x, y) = Extern{"note_production", &note_production}(y) + x;
    out(x, y) = rows(x, y) + Extern{"note_consumption", &note_consumption}(y);
    rows.compute_at(out, y).async();
  }

  int lead_when_expecting(int lead) const {
    awaited_lead = lead;
    Context context;
    const ThreadLender lender(context);
    const Buffer<int32_t, 2> result(1, 200);
    jit<Cpu>(pipeline_of(out))(context, result);
    for (int row = 0; row < 200; ++row) CHECK(result(0, row) == 2 * row);
    return furthest_lead;
  }
};

}  // namespace

TEST_CASE_FIXTURE(Relay, "a producer runs ahead as far as its storage allows, and no further") {
  SUBCASE("folded by hand") {
    rows.store_root().fold_storage(y, 6);
    CHECK_EQ(lead_when_expecting(5), 5);
  }
  SUBCASE("folded automatically, with slack") {
    rows.store_root();
    CHECK_EQ(lead_when_expecting(3), 3);
  }
  SUBCASE("a ring") {
    rows.hoist_storage_root().ring_buffer(2);
    CHECK_EQ(lead_when_expecting(1), 1);
  }
  SUBCASE("one slot") {
    rows.store_root().fold_storage(y, 1);
    CHECK_EQ(lead_when_expecting(0), 0);
  }
}

TEST_CASE_FIXTURE(Relay, "memory does not grow with the number of iterations") {
  rows.store_root().store_in(Memory::heap);
  const auto call = jit<Cpu>(pipeline_of(out));
  const auto peak_for = [&](int iterations) {
    MeteredContext meter;
    call(meter.context, Buffer<int32_t, 2>(1, iterations));
    CHECK(meter.live == 0);
    return meter.peak;
  };
  const size_t small = peak_for(1000);
  CHECK(small > 0);
  CHECK(peak_for(1000000) == small);
}

TEST_CASE_FIXTURE(Relay, "cancellation stops the tasks, frees their storage, and leaves the Callable usable") {
  rows.store_root().store_in(Memory::heap);
  const auto call = jit<Cpu>(pipeline_of(out));
  const Buffer<int32_t, 2> result(1, 100000);
  MeteredContext meter;
  to_cancel = &meter.context;
  CHECK(call.try_call(meter.context, result).code() == Errc::cancelled);
  to_cancel = nullptr;
  CHECK(latest_row < 1000);
  CHECK(meter.live == 0);
  meter.context.reset();
  call(meter.context, result);
  CHECK(result(0, 99999) == 2 * 99999);
}

TEST_CASE("a diamond agrees with Interp wherever its async stages are placed") {
  const auto place = [](const Plane& stage, const Plane& out, int where) {
    if (where == 0) stage.compute_root();
    if (where == 1) stage.store_root().compute_at(out, yo);
    if (where == 2) stage.store_at(out, yo).compute_at(out, yi);
    if (where == 3) stage.compute_at(out, yi);
  };
  for (int outer = 0; outer < 4; ++outer) {
    for (int inner = outer; inner < 4; ++inner) {
      const RDom r(0, 3);
      const Plane top{"top"}, left{"left"}, right{"right"}, out{"out"};
      top(x, y) = x * y + y;
      left(x, y) = top(x, y - 1) + top(x, y + 1);
      right(x, y) = 0;
      right(x, y) += top(x + r, y);
      out(x, y) = left(x, y) * right(x, y + 1) - left(x, y + 2);
      out.split(y, yo, yi, 8);
      place(top, out, outer);
      place(left, out, inner);
      place(right, out, inner);
      left.async();
      (inner % 2 == 0 ? top : right).async().parallel(x, 4);
      check_agrees(pipeline_of(out), Buffer<int32_t, 2>(9, 37));
    }
  }
}

TEST_CASE("a failure in one of several tasks is reported, and nothing leaks") {
  const Param<int32_t> bad{"bad"};
  const Plane first{"first"}, second{"second"}, out{"out"};
  first(x, y) = x + y;
  second(x, y) = require(y != bad, first(x, y + 1), "row refused");
  out(x, y) = second(x, y) + first(x, y);
  out.split(y, yo, yi, 16).parallel(yo);
  for (const Plane& stage : {first, second}) stage.store_at(out, yo).compute_at(out, yi).store_in(Memory::heap).async();
  const Pipeline pipeline{"failing", inputs(bad), outputs(out)};
  const auto call = jit<Cpu>(pipeline);
  for (const int row : {0, 40, 63}) {
    MeteredContext meter;
    check_error(Errc::requirement_failed, "row refused", [&] { call(meter.context, row, Buffer<int32_t, 2>(64, 64)); });
    CHECK(meter.live == 0);
  }
  check_agrees(pipeline, -1, Buffer<int32_t, 2>(64, 64));
}

TEST_CASE("async needs a stored Func outside vector loops") {
  const Row g{"g"}, out{"out"};
  g(x) = x;
  out(x) = g(x);
  g.async();
  check_refused(pipeline_of(out), "g is inlined");
  out.split(x, xo, xi, 4).vectorize(xi);
  g.compute_at(out, xi);
  check_refused(pipeline_of(out), "inside a vector loop");
}
