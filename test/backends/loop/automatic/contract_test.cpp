// Every call that works as written works under the automatic schedule, with the same values. In each case here, storing
// a Func would pay, and would break that.
#include "include/lang/support.hpp"

#include <mutex>
#include <set>
#include <thread>

namespace weft::test {
namespace {

Expr<int32_t> costly(Expr<int32_t> e) {
  for (int i = 0; i < 20; ++i) e = e * e % 1009 + i;
  return e;
}

struct Trap {
  Input<int32_t, 1> in{"in"};
  Param<int32_t> k{"k"};
  Grid heavy{"heavy"};
  Line out{"out"};

  auto pipeline() const { return Pipeline{"trap", inputs(in, k), outputs(out)}; }

  /// With an input that is just as large as the pipeline as written needs.
  void check(int32_t value = 3, int32_t first = 0) const {
    const auto written = jit<Cpu>(pipeline(), {.schedule = Schedule::as_written});
    const auto planned = jit<Cpu>(pipeline());
    for (const int32_t size : {1, 2, 300}) {
      const auto right = Buffer<int32_t, 1>(size).translated(0, first),
                 got = Buffer<int32_t, 1>(size).translated(0, first);
      const Region needed = written.required(Buffer<int32_t, 1>(1), value, right)[0];
      const auto source = Buffer<int32_t, 1>(needed.extent(0)).translated(0, needed.min(0));
      for (int i = 0; i < source.width(); ++i) source(source.min(0) + i) = i * 7 % 5;
      written(source, value, right);
      const Status status = planned.try_call(source, value, got);
      CHECK_MESSAGE(status.ok(), status.message());
      CHECK(values_of(got) == values_of(right));
    }
  }
};

TEST_CASE_FIXTURE(Trap, "no Input's region grows") {
  SUBCASE("a diagonal") {
    heavy(x, y) = costly(in(x - y));
    out(x) = heavy(x, x) + heavy(x + 1, x + 1) + heavy(x + 2, x + 2);
  }
  SUBCASE("the corners of a cross") {
    heavy(x, y) = costly(in(x + y));
    out(x) = heavy(x + 1, 0) + heavy(x, 1) + heavy(x, 0) + heavy(x - 1, 1);
  }
  SUBCASE("a gap under an index that turns back") {
    heavy(x, y) = costly(in(abs(x)));
    out(x) = heavy(x - 4, 0) + heavy(x + 4, 0) + heavy(x + 5, 0) + heavy(x + 6, 0);
  }
  SUBCASE("a case that is never chosen") {
    heavy(x, y) = costly(select(y == 0, in(x), in(x + 1000)));
    out(x) = heavy(x, 0) + heavy(x + 1, 0) + heavy(x + 2, 0);
  }
  SUBCASE("a parity that is never chosen") {
    heavy(x, y) = costly(select(x % 2 == 0, in(x), in(x + 1000)));
    out(x) = heavy(2 * x, 0) + heavy(2 * x + 2, 0) + heavy(2 * x + 4, 0) + heavy(2 * x + 6, 0);
  }
  SUBCASE("an element of a tuple that is never read") {
    Func<std::tuple<int32_t, int32_t>, 1> pair{"pair"};
    pair(x) = {costly(in(x)), in(x + 1000)};
    out(x) = get<0>(pair(x)) + get<0>(pair(x + 1)) + get<0>(pair(x + 2));
  }
  SUBCASE("an index that a Func gives") {
    heavy(x, y) = clamp(x / 2 + costly(in(0)) % 2, 0, 1 << 20);
    out(x) = in(heavy(x, 0)) + in(heavy(x + 1, 0)) + in(heavy(x + 2, 0));
  }
  SUBCASE("a small box under an index that wraps") {
    heavy(x, y) = costly(in(y % 2));
    out(x) = heavy(0, -1) + heavy(0, 1) * x;
  }
  SUBCASE("a predicate on a scaled index") {
    const RDom r(0, 2);
    r.where(r + r <= 1);
    heavy(x, y) = costly(in(x * 2));
    out(x) = sum(heavy(r, 0) * x);
  }
  SUBCASE("a predicate on a coordinate") {
    const RDom r(0, 4);
    r.where(x < 3);
    heavy(x, y) = 0;
    heavy(x, y) += costly(in(x + r));
    out(x) = heavy(x, 0) + heavy(x + 5, 0) + heavy(x + 6, 0) + heavy(x + 7, 0);
  }
  check();
}

TEST_CASE_FIXTURE(Trap, "nothing fails at a point that is not read") {
  SUBCASE("a require") {
    heavy(x, y) = require(x % 2 == 0, costly(x), "odd");
    out(x) = heavy(2 * x, 0) + heavy(2 * x + 2, 0) + heavy(2 * x + 4, 0);
  }
  SUBCASE("a require further down, in a corner") {
    Grid checked{"checked"};
    checked(x, y) = require(x > 0 || y > 0, x + y, "the corner");
    heavy(x, y) = costly(checked(x, y));
    out(x) = heavy(x, 1) + heavy(x + 1, 0) + heavy(x + 1, 1) + heavy(x + 2, 1) + heavy(x + 1, 2);
  }
  SUBCASE("an index with no bounds") {
    heavy(x, y) = costly(x + y);
    out(x) = heavy(in(0) * k, x) + heavy(in(0) * k, x + 1) + heavy(in(0) * k, x + 2);
  }
  check();
}

TEST_CASE_FIXTURE(Trap, "no box spans reads that lie far apart") {
  heavy(x, y) = costly(x);
  SUBCASE("by a Param") { out(x) = heavy(x, 0) + heavy(x + 1, 0) + heavy(x + k, 0) + heavy(x - k, 0); }
  SUBCASE("by a stride") { out(x) = heavy(x * k, 0) + heavy(x * k + 1, 0) + heavy((x + 1) * k, 0); }
  SUBCASE("by data, up to a Param") {
    out(x) = heavy(clamp(in(x) * 400'000'000, 0, k), 0) + heavy(clamp(in(x) * 400'000'000, 0, k) + 1, 0);
  }
  SUBCASE("by a constant") { out(x) = heavy(x, 0) + heavy(x + 1, 0) + heavy(x + 2, 0) + heavy(x + 2'000'000'000, 0); }
  check(2'000'000'000);
}

TEST_CASE_FIXTURE(Trap, "a Func that can fail is stored where all of its box is read") {
  heavy(x, y) = require(x >= 0, costly(in(x)), "negative");
  out(x) = heavy(x, 0) + heavy(x + 1, 0) + heavy(x + 2, 0);
  check_contains(loop_nest(autoschedule<Cpu>(pipeline())), "produce(heavy)");
  check();
  check_error(Errc::requirement_failed, "negative", [&] {
    jit<Cpu>(pipeline())(Buffer<int32_t, 1>(99).translated(0, -9), 0, Buffer<int32_t, 1>(40).translated(0, -1));
  });
}

TEST_CASE("what can fail only by its row is stored for each row") {
  const Input<float, 2> table{"table"};
  const Input<int32_t, 1> rows{"rows"};
  const Param<float> gain{"gain"};
  const RDom r(0, table.width());
  Func<float, 2> picked{"picked"}, out{"out"};
  Func<float, 1> mean{"mean"}, spread{"spread"};
  picked(x, y) = table(x, rows(y)) * require(gain > 0, gain, "no gain");
  mean(y) = sum(picked(r, y)) / table.width();
  spread(y) = sum(abs(picked(r, y) - mean(y))) / table.width();
  out(x, y) = (picked(x, y) - mean(y)) / spread(y);
  const Pipeline pipeline{"norm", inputs(table, rows, gain), outputs(out)};
  const std::string source = schedule_source(autoschedule<Cpu>(pipeline));
  check_contains(source, "sum_in.compute_");
  check_contains(source, "sum_in_2.compute_");
  const Buffer<float, 2> words(40, 3);
  for (int i = 0; i < words.size(); ++i) words.data()[i] = static_cast<float>(i * i % 11);
  CHECK(verify<Cpu>(pipeline, words, buffer_of(Ints{2, 0, 1, 2}), 2.0F, Buffer<float, 2>(40, 4)));
}

TEST_CASE("a histogram's copies do not grow in number with its input") {
  const Input<int32_t, 1> src{"src"};
  const Param<int32_t> bins{"bins"};
  const RDom r(0, src.width());
  Line counts{"counts"};
  counts(x) = 0;
  counts(clamp(src(r), 0, bins - 1)) += 1;
  const Pipeline pipeline{"histogram", inputs(src, bins), outputs(counts)};
  check_contains(schedule_source(autoschedule<Cpu>(pipeline)), "rfactor");
  const auto bytes_for = [&, call = jit<Cpu>(pipeline)](int samples) {
    size_t largest = 0;
    const auto allocate = [](void* user, size_t bytes, size_t alignment) {
      *static_cast<size_t*>(user) = std::max(*static_cast<size_t*>(user), bytes);
      return std::aligned_alloc(alignment, (bytes + alignment - 1) / alignment * alignment);
    };
    Context context;
    context.set_allocator({allocate, [](void*, void* memory, size_t) { std::free(memory); }, &largest})
        .set_max_threads(1);
    const Buffer<int32_t, 1> result(1 << 14);
    call(context, Buffer<int32_t, 1>(samples).fill(5), 1 << 14, result);
    CHECK(result(5) == samples);
    return largest;
  };
  CHECK(bytes_for((1 << 25) + 1) == bytes_for((1 << 24) + 1));
}

TEST_CASE("floats keep their order, unless they are fast") {
  const Input<float, 2> src{"src"};
  const RDom r(src), along(0, src.width());
  Func<float, 0> total{"total"};
  Func<float, 1> peak{"peak"};
  total() = sum(src(r.x, r.y));
  peak(y) = 0.0F;
  peak(y) = max(peak(y), src(along, y));
  const Pipeline pipeline{"sums", inputs(src), outputs(total, peak)};
  const Buffer<float, 2> source(700, 37);
  for (int i = 0; i < source.size(); ++i) source.data()[i] = 1.0F / static_cast<float>(1 + i % 977);
  CHECK(verify<Cpu>(pipeline, source, Buffer<float, 0>::scalar(), Buffer<float, 1>(37)));
  source(350, 3) = std::numeric_limits<float>::quiet_NaN();
  CHECK(verify<Cpu>(pipeline, source, Buffer<float, 0>::scalar(), Buffer<float, 1>(37)));
  CHECK(!holds(explain(pipeline).text, "regrouped"));
  check_contains(schedule_source(autoschedule<Cpu>(pipeline, {.float_mode = FloatMode::fast})), "rfactor");
}

std::mutex callers_mutex;
std::set<std::thread::id> callers;
int32_t note_thread(int32_t value) {
  const std::scoped_lock lock(callers_mutex);
  callers.insert(std::this_thread::get_id());
  return value;
}

TEST_CASE("an Extern stays on the calling thread, and its readers need not") {
  Grid called{"called"}, out{"out"};
  called(x, y) = Extern{"note_thread", &note_thread}(x + y);
  SUBCASE("all of its box is read") {
    out(x, y) = costly(called(x, y));
    check_contains(loop_nest(autoschedule<Cpu>(Pipeline{"p", inputs(), outputs(out)})), "parallel");
  }
  SUBCASE("only some is") { out(x, y) = costly(called(2 * x, y)); }
  callers.clear();
  realize<Cpu>(out, {700, 700});
  CHECK(callers == std::set{std::this_thread::get_id()});
}

TEST_CASE_FIXTURE(Trap, "a hint of one channel does not hide a diagonal over the others") {
  Grid channels{"channels"};
  Func<int32_t, 3> slanted{"slanted"};
  const Var c{"c"}, d{"d"};
  slanted(x, c, d) = costly(in(c - d)) + x;
  channels(x, c) = slanted(x, c, c) + slanted(x + 1, c, c) + slanted(x + 2, c, c);
  const Buffer<int32_t, 1> one(1);
  const auto hinted = autoschedule<Cpu>(Pipeline{"p", inputs(in), outputs(channels)}, one, Buffer<int32_t, 2>(5000, 1));
  CHECK(verify<Cpu>(hinted, one, Buffer<int32_t, 2>(9, 3)));
}

TEST_CASE("a schedule for one size works at any other") {
  const Input<uint8_t, 3> src{"src"};
  const Var c{"c"};
  const RDom r(-1, 3, -1, 3);
  Func<int32_t, 3> box{"box"}, out{"out"};
  box(x, y, c) = sum(cast<int32_t>(repeat_edge(src)(x + r.x, y + r.y, c)));
  out(x, y, c) = select(c == 1, box(x, y - 1, c), box(x + 1, y + 1, 0) - box(x, y, c));
  const Pipeline pipeline{"channels", inputs(src), outputs(out)};
  const Buffer<uint8_t, 3> source(90, 70, 3);
  for (int i = 0; i < source.size(); ++i) source.data()[i] = static_cast<uint8_t>(i * 31);
  for (const auto& scheduled :
       {autoschedule<Cpu>(pipeline), autoschedule<Cpu>(pipeline, source, Buffer<int32_t, 3>(4, 2000, 1))}) {
    const auto call = jit<Cpu>(scheduled);
    const auto oracle = jit<Interp>(scheduled);
    for (const auto& [w, h, n] : {std::tuple{0, 0, 0}, {1, 1, 1}, {4, 50, 1}, {67, 19, 3}, {33, 5, 7}}) {
      const auto got = Buffer<int32_t, 3>(w, h, n).translated(2, w % 2), right = got.copy();
      call(source, got);
      oracle(source, right);
      CHECK(values_of(got) == values_of(right));
    }
  }
}

}  // namespace
}  // namespace weft::test
