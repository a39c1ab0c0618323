// Stages take known times, by spinning in an Extern. A busy machine makes them longer, so tests bound them from below.
#include <weft/aot.hpp>
#include <weft/cuda.hpp>
#include <weft/script.hpp>

#include "backends/explain/support.hpp"

#include <llvm/Support/JSON.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

namespace weft::test {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

const Options profiled{.profile = true};
constexpr int64_t millisecond = 1'000'000;

int32_t spin(int32_t value, int32_t nanoseconds) {
  for (const auto end = Clock::now() + std::chrono::nanoseconds(nanoseconds); Clock::now() < end;) {
  }
  return value;
}
const Extern spinning{"spin", &spin};

/// Returns once two threads have called it with `is_meeting`.
std::atomic<int> arrivals;
int32_t meet(int32_t value, bool is_meeting) {
  if (is_meeting) ++arrivals;
  for (const auto end = Clock::now() + 20s; is_meeting && arrivals < 2 && Clock::now() < end;)
    std::this_thread::yield();
  return value;
}
const Extern meeting{"meet", &meet};

/// A context with a profile and a second thread, whatever the machine has.
struct Session {
  explicit Session(size_t max_spans = 100'000) : profile(max_spans) {
    const auto submit = [](void* user, void (*work)(void*), void* argument) {
      Session& self = *static_cast<Session*>(user);
      const std::scoped_lock lock(self.mutex);
      self.helpers.emplace_back(work, argument);
    };
    context.set_profile(&profile).set_executor({submit, this, 2});
    arrivals = 0;
  }

  /// With no name, the first pipeline's own.
  Profile::Row operator[](const std::string& stage) const {
    const std::vector<Profile::Row> rows = profile.rows();
    const auto found =
        std::ranges::find_if(rows, [&](const auto& row) { return stage == (row.stage ? row.stage : ""); });
    REQUIRE_MESSAGE(found != rows.end(), stage, " in\n", profile.report());
    return *found;
  }

  Profile profile;
  Context context;
  std::mutex mutex;
  std::vector<std::jthread> helpers;
};

struct Trace {
  struct Span {
    std::string name;
    double start, end;
    int64_t thread;
  };

  explicit Trace(const Profile& profile) {
    auto parsed = llvm::json::parse(profile.trace());
    if (!parsed) FAIL(llvm::toString(parsed.takeError()));
    dropped = *parsed->getAsObject()->getObject("otherData")->getInteger("dropped_spans");
    for (const llvm::json::Value& value : *parsed->getAsObject()->getArray("traceEvents")) {
      const llvm::json::Object& event = *value.getAsObject();
      const double start = *event.getNumber("ts");
      spans.push_back(
          {event.getString("name")->str(), start, start + *event.getNumber("dur"), *event.getInteger("tid")});
    }
  }

  int64_t count(const std::string& name) const { return std::ranges::count(spans, name, &Span::name); }

  std::vector<Span> spans;
  int64_t dropped;
};

/// A row of `slow` takes 3 ms, and a row of `out` 1 ms.
struct TwoStages {
  TwoStages() {
    slow(x) = spinning(x, 3 * millisecond);
    out(x) = spinning(slow(x), millisecond);
    slow.compute_at(out, x);
  }
  auto pipeline() const { return Pipeline{"two", inputs(), outputs(out)}; }
  Func<int32_t, 1> slow{"slow"}, out{"out"};
};

TEST_CASE("a profile divides a call's time among its stages") {
  Session session;
  const Buffer<int32_t, 1> result(5);
  {
    const auto call = jit<Cpu>(TwoStages().pipeline(), profiled);
    call(session.context, result);
    call(session.context, result);
    call(result);
  }
  CHECK(result(4) == 4);
  CHECK(session[""].runs == 2);
  CHECK(session["slow"].runs == 10);
  CHECK(session["slow"].threads == 1);
  CHECK(session["slow"].nanoseconds >= 30 * millisecond);
  CHECK(session["out"].nanoseconds >= 10 * millisecond);
  CHECK(session["slow"].nanoseconds + session["out"].nanoseconds <= session[""].nanoseconds);
  CHECK(holds(session.profile.report(), "two: 2 calls"));
  CHECK(Trace(session.profile).count("slow") == 10);
}

TEST_CASE("Funcs with one label have a row each") {
  std::array<Func<int32_t, 1>, 3> levels{Func<int32_t, 1>{"level"}, Func<int32_t, 1>{"level"},
                                         Func<int32_t, 1>{"level"}};
  levels[0](x) = x;
  levels[1](x) = levels[0](2 * x) + levels[0](2 * x + 1);
  levels[2](x) = levels[1](2 * x) + levels[1](2 * x + 1);
  levels[0].compute_root();
  levels[1].compute_root();
  Session session;
  const Buffer<int32_t, 1> result(1000);
  jit<Cpu>(Pipeline{"pyramid", inputs(), outputs(levels[2])}, profiled)(session.context, result);
  CHECK(result(1) == 4 + 5 + 6 + 7);
  const std::vector<Profile::Row> rows = session.profile.rows();
  REQUIRE(rows.size() == 5);
  CHECK(holds(rows[2].stage, "level at profile_test.cpp:"));
  CHECK(rows[2].peak_heap_bytes - rows[3].peak_heap_bytes == 8000);
}

TEST_CASE("only the option adds probes, and never to a script") {
  const auto pipeline = TwoStages().pipeline();
  CHECK(!holds(to_llvm<Cpu>(pipeline), "weft_rt_profile"));
  CHECK(holds(to_llvm<Cpu>(pipeline, profiled), "weft_rt_profile_enter"));
  Session session;
  CHECK(holds(session.profile.report(), "No call has run"));
  jit<Cpu>(pipeline)(session.context, Buffer<int32_t, 1>(1));
  CHECK(session.profile.rows().empty());
  CHECK(holds(session.profile.report(), "compiled without Options::profile: 1"));

  const script::Module module = script::lower<Cpu>(pipeline, "", profiled);
  CHECK(module == script::lower<Cpu>(pipeline));
  script::jit<Cpu, void(Buffer<int32_t, 1>)>(module, profiled)(session.context, Buffer<int32_t, 1>(2));
  CHECK(session["slow"].runs == 2);
}

TEST_CASE("probes stay out of GPU kernels") {
  const Blur blur;
  blur.out.gpu_tile(x, y, xi, yi, 16, 8);
  blur.across.compute_at(blur.out, x).gpu_threads(x, y);
  try {
    const std::string text = to_mlir<Cuda>(blur.pipeline(), profiled);
    const size_t enter = text.find("call @weft_rt_profile_enter");
    CHECK(enter != std::string::npos);
    CHECK(enter == text.rfind("call @weft_rt_profile_enter"));
  } catch (const Error& error) {
    CHECK(holds(error.what(), "left out that backend"));
  }
}

TEST_CASE("a profile counts the threads of a parallel loop, and leaves out their waiting") {
  Func<int32_t, 1> out{"out"};
  out(x) = spinning(meeting(x, true), x * (100 * millisecond));
  out.parallel(x);
  Session session;
  jit<Cpu>(Pipeline{"uneven", inputs(), outputs(out)}, profiled)(session.context, Buffer<int32_t, 1>(2));
  CHECK(session["out"].threads == 2);
  CHECK(session["out"].nanoseconds >= 100 * millisecond);
  const Trace trace(session.profile);
  double waiting = 0;
  double in_out = 0;
  const int64_t caller = std::ranges::find(trace.spans, "uneven", &Trace::Span::name)->thread;
  for (const Trace::Span& span : trace.spans) {
    if (span.name == "(waiting)") waiting += span.end - span.start;
    if (span.name == "out" && span.thread != caller) in_out += span.end - span.start;
  }
  CHECK(waiting > 0);
  CHECK(session["out"].nanoseconds / 1e3 <= session[""].nanoseconds / 1e3 + in_out - waiting + 1);
}

TEST_CASE("async tasks overlap in the trace") {
  Func<int32_t, 1> early{"early"};
  Func<int32_t, 1> out{"out"};
  early(x) = meeting(x, x == 1);
  out(x) = meeting(early(x), x == 0);
  early.store_root().compute_at(out, x).async();
  Session session;
  jit<Cpu>(Pipeline{"overlapped", inputs(), outputs(out)}, profiled)(session.context, Buffer<int32_t, 1>(20));
  const Trace trace(session.profile);
  CHECK(trace.count("early") == 20);
  CHECK(trace.count("out") == 21);
  // The span of all of `out` starts first, and lies around its tasks.
  const auto start_of_out = [](const Trace::Span& span) { return span.name == "out" ? span.start : 1e30; };
  const Trace::Span& whole = *std::ranges::min_element(trace.spans, {}, start_of_out);
  const auto overlaps_a_consumer = [&](const Trace::Span& a) {
    return a.name == "early" && std::ranges::any_of(trace.spans, [&](const Trace::Span& b) {
             return b.name == "out" && &b != &whole && a.thread != b.thread && a.start < b.end && b.start < a.end;
           });
  };
  CHECK(std::ranges::any_of(trace.spans, overlaps_a_consumer));
}

TEST_CASE("peak memory is what the allocator sees") {
  struct Heap {
    size_t bytes = 0, peak = 0;
  } heap;
  const auto allocate = [](void* user, size_t bytes, size_t alignment) {
    Heap& own = *static_cast<Heap*>(user);
    own.peak = std::max(own.peak, own.bytes += bytes);
    return std::aligned_alloc(alignment, (bytes + alignment - 1) / alignment * alignment);
  };
  const auto release = [](void* user, void* memory, size_t bytes) {
    static_cast<Heap*>(user)->bytes -= bytes;
    std::free(memory);
  };
  const Input<float, 1> in{"in"};
  Func<std::tuple<float, float>, 1> pair{"pair"};
  Func<uint8_t, 1> small{"small"};
  Func<double, 1> wide{"wide"};
  Func<float, 1> tile{"tile"};
  Func<float, 1> out{"out"};
  pair(x) = {in(x), in(x) + 1};
  small(x) = cast<uint8_t>(get<0>(pair(x)) + get<1>(pair(x)));
  wide(x) = cast<double>(small(x));
  tile(x) = cast<float>(wide(x));
  out(x) = tile(x) * 2;
  pair.compute_root();
  small.compute_root();
  wide.compute_root();
  tile.compute_at(out.split(x, x, xi, 4), x);
  Session session;
  session.context.set_allocator({allocate, release, &heap});
  const Buffer<float, 1> memory(200'000);
  const Buffer<float, 1> strided(memory.data(), {Dim{0, 100'000, 2}});
  jit<Cpu>(Pipeline{"chain", inputs(in), outputs(out)}, profiled)(session.context, strided, Buffer<float, 1>(100'000));
  CHECK(session[""].peak_heap_bytes == heap.peak);
  for (const auto& [stage, bytes] : {std::pair{"pair", 8e5}, {"small", 1e5}, {"wide", 8e5}, {"(outside stages)", 4e5}})
    CHECK(session[stage].peak_heap_bytes == doctest::Approx(bytes).epsilon(0.01));
  CHECK(heap.peak < 1'400'000);
  CHECK(session["tile"].stack_bytes == 16);
  CHECK(session["tile"].counted_in == std::string("out"));
}

TEST_CASE("short productions are all counted, and timed by sampling") {
  Func<int32_t, 1> brief{"brief"};
  Func<int32_t, 1> out{"out"};
  brief(x) = spinning(x, 500);
  out(x) = brief(x) + 1;
  brief.compute_at(out, x);
  Session session;
  jit<Cpu>(Pipeline{"sampled", inputs(), outputs(out)}, profiled)(session.context, Buffer<int32_t, 1>(20'000));
  CHECK(session["brief"].runs == 20'000);
  CHECK(session["brief"].nanoseconds >= 9 * millisecond);
  CHECK(Trace(session.profile).count("brief") < 10'000);
}

TEST_CASE("the trace keeps to its limit, and keeps the long spans") {
  Func<int32_t, 1> row{"row"};
  Func<int32_t, 1> out{"out"};
  row(x) = spinning(x, 5000);
  out(x) = row(x) + 1;
  row.compute_at(out, x);
  Session session(100);
  jit<Cpu>(Pipeline{"long", inputs(), outputs(out)}, profiled)(session.context, Buffer<int32_t, 1>(300));
  const Trace trace(session.profile);
  CHECK(trace.spans.size() <= 100);
  CHECK(trace.dropped + std::ssize(trace.spans) == 302);
  CHECK(trace.count("long") == 1);
  CHECK(session["row"].nanoseconds >= 300 * 5000);
}

Context* to_cancel;
int32_t cancel_if(int32_t value, bool is_time) {
  if (is_time) to_cancel->cancel();
  return value;
}

TEST_CASE("a profile stays right through failed, cancelled and concurrent calls") {
  const Param<int32_t> fails_at{"fails_at"};
  const Param<int32_t> cancels_at{"cancels_at"};
  Func<int32_t, 2> inner{"inner"};
  Func<int32_t, 2> out{"out"};
  inner(x, y) = require(y != fails_at, Extern{"cancel_if", &cancel_if}(x, y == cancels_at), "on purpose");
  out(x, y) = inner(x, y) + inner(x, y + 1);
  inner.store_at(out.split(y, strip, y, 8).parallel(strip), strip).compute_at(out, y).async();
  const auto call = jit<Cpu>(Pipeline{"fragile", inputs(fails_at, cancels_at), outputs(out)}, profiled);
  Session session;
  to_cancel = &session.context;
  CHECK(call.try_call(session.context, 20, -1, Buffer<int32_t, 2>(500, 32)).code() == Errc::requirement_failed);
  CHECK(call.try_call(session.context, -1, 20, Buffer<int32_t, 2>(500, 32)).code() == Errc::cancelled);
  session.context.reset();
  CHECK(session[""].runs == 2);
  CHECK(Trace(session.profile).count("fragile") == 2);
  const int64_t earlier = session["inner"].runs;
  {
    std::vector<std::jthread> callers;
    for (int i = 0; i < 4; ++i) {
      callers.emplace_back([&] {
        for (int repeat = 0; repeat < 10; ++repeat) call(session.context, -1, -1, Buffer<int32_t, 2>(500, 32));
      });
    }
    for (int repeat = 0; repeat < 5; ++repeat) CHECK(Trace(session.profile).dropped == 0);
  }
  CHECK(session[""].runs == 42);
  CHECK(session["inner"].runs == earlier + 40 * 32);
  CHECK(session["inner"].threads <= 2);
  CHECK(session["inner"].nanoseconds + session["out"].nanoseconds <= 2 * session[""].nanoseconds);
  CHECK(session["inner"].peak_heap_bytes < 100'000);
}

TEST_CASE("labels stay plain text in a table and in a trace") {
  Session session;
  for (const auto& [label, spelled] : awkward_labels) {
    jit<Cpu>(labelled(label, label), profiled)(session.context, Buffer<float, 1>(9), Buffer<float, 1>(8));
    const Trace trace(session.profile);
    CHECK(trace.count(spelled) == 1);
    CHECK(trace.count(spelled + "2") == 1);
    CHECK(holds(session.profile.report(), "  " + spelled + "2\n"));
    CHECK(session[spelled + "2"].peak_heap_bytes > 0);
  }
  CHECK(!holds(session.profile.trace(), "<"));
}

/// What a command writes, or nothing if it fails.
std::optional<std::string> output_of(const TemporaryDirectory& directory, const std::string& command) {
  const int status = std::system(("cd '" + directory.path().string() + "' && (" + command + ") >output 2>&1").c_str());
  const std::string output = contents_of(directory / "output");
  if (status != 0) MESSAGE(command, "\n", output);
  return status == 0 ? std::optional(output) : std::nullopt;
}

TEST_CASE("a C program profiles objects, whatever their labels") {
  const TemporaryDirectory directory;
  std::string includes;
  std::string calls;
  for (size_t i = 0; i < awkward_labels.size(); ++i) {
    const std::string name = "labelled" + std::to_string(i);
    aot::write<Cpu>(labelled(awkward_labels[i].first, name), {.directory = directory.path()}, profiled);
    const std::string header = contents_of(directory / (name + ".h"));
    CHECK(std::ranges::all_of(header, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }));
    CHECK(!holds(header, awkward_labels[i].first));
    includes += "#include \"" + name + ".h\"\n";
    calls += "  if (" + name + "(&context, &in, &out) != 0 || result[0] != 4) return 1;\n";
  }
  write_file(directory / "main.c", includes + R"(#include <stdio.h>
#include <stdlib.h>
#include <weft/profile.h>
int main(void) {
  float values[9] = {0}, result[8];
  weft_dim nine = {0, 9, 1}, eight = {0, 8, 1};
  weft_buffer in = weft_wrap(values, WEFT_F32, 1, &nine), out = weft_wrap(result, WEFT_F32, 1, &eight);
  weft_context context = {0};
  char* report;
  context.profile = weft_profile_create(10);
)" + calls + R"(  report = weft_profile_report(context.profile);
  puts(report);
  free(report);
  weft_profile_destroy(context.profile);
  return 0;
})");
  const auto report = output_of(directory, C_COMPILER " -std=c99 -pedantic -Wall -Werror -I'" SOURCE_DIR
                                                      "/include' main.c *.o '" RUNTIME_DIR
                                                      "/libweft-runtime.a' -pthread -ldl && ./a.out");
  REQUIRE(report);
  for (const auto& [label, spelled] : awkward_labels) CHECK(holds(*report, "  " + spelled + "2\n"));
}

/// The next two tests run this one under a tool.
TEST_CASE("a busy pipeline" * doctest::skip()) {
  const RDom r(0, 20'000'000);
  Func<float, 1> out{"out"};
  out(x) = sum(sin(cast<float>(r + x)));
  out.parallel(x);
  jit<Cpu>(Pipeline{"busy", inputs(), outputs(out)})(Buffer<float, 1>(1));
}

std::string busy_command() {
  return "'" + fs::read_symlink("/proc/self/exe").string() + "' --no-skip '-tc=a busy pipeline'";
}

/// A sandbox may forbid tracing.
bool can_trace(const TemporaryDirectory& directory, const std::string& command) {
  const bool works = !IS_SANITIZED && output_of(directory, command);
  if (!works) MESSAGE("skipped: cannot run ", command);
  return works;
}

TEST_CASE("gdb names JIT code, and unwinds through it") {
  const TemporaryDirectory directory;
  const std::string gdb = "gdb -nx -batch -iex 'set breakpoint pending on' ";
  if (!can_trace(directory, gdb + "-ex run --args true")) return;
  const ScopedVariable named("WEFT_JIT_SYMBOLS", "1");
  const auto output = output_of(
      directory, gdb + "-ex 'break busy.host.parallel1' -ex run -ex backtrace -ex continue --args " + busy_command());
  REQUIRE(output);
  CAPTURE(*output);
  CHECK(holds(*output, "in busy.host.parallel1 ()"));
  // gdb takes a name with one dot for Ada's.
  CHECK((holds(*output, "in busy.host ()") || holds(*output, "in busy[host] ()")));
  CHECK(holds(*output, "in weft_rt_run ()"));
  const size_t process = output->rfind("(process ");
  REQUIRE(process != std::string::npos);
  fs::remove("/tmp/perf-" + std::to_string(std::stoi(output->substr(process + 9))) + ".map");
}

TEST_CASE("perf names JIT code") {
  const TemporaryDirectory directory;
  const std::string record = "perf record -q --no-buildid --no-bpf-event -e cpu-clock:u -o data -- ";
  if (!can_trace(directory, record + "true")) return;
  const ScopedVariable named("WEFT_JIT_SYMBOLS", "1");
  const auto output =
      output_of(directory, record + busy_command() + " && perf script -i data -F ip,sym,dso | grep -m 1 parallel1");
  REQUIRE(output);
  CAPTURE(*output);
  const size_t map = output->rfind("busy.host.parallel1 (/tmp/perf-");
  REQUIRE(map != std::string::npos);
  fs::remove("/tmp/perf-" + std::to_string(std::stoi(output->substr(output->find('-', map) + 1))) + ".map");
}

}  // namespace
}  // namespace weft::test
