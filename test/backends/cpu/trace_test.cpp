#include <weft/cpu.hpp>
#include <weft/script.hpp>

#include "backends/cpu/meters.hpp"
#include "backends/cpu/support.hpp"

#include <unistd.h>

#include <map>

namespace weft::test {
namespace {

/// A context that counts each event by its text.
struct Events {
  Context context;
  std::map<std::string, int> counts;

  Events() {
    context.set_tracer([this](const weft_trace_event& event) { ++counts[text_of(event)]; });
  }

  static std::string text_of(const weft_trace_event& event) {
    std::ostringstream text;
    text << (event.kind == WEFT_TRACE_LOAD ? "load " : "store ") << event.label << '.' << event.element;
    for (int32_t d = 0; d < event.rank; ++d) text << ' ' << event.coordinates[d];
    text << " = ";
    if (event.type >= WEFT_F16 && event.type <= WEFT_F64) {
      text << event.value.f;
    } else if (event.type >= WEFT_I8 && event.type <= WEFT_I64) {
      text << event.value.i;
    } else {
      text << event.value.u;
    }
    return text.str();
  }
};

struct Rows : Events {
  const Var x{"x"}, y{"y"};
  const Func<int32_t, 2> g{"g"}, out{"out"};
  const Buffer<int32_t, 2> result = Buffer<int32_t, 2>(11, 6).translated(0, -3);

  Rows() {
    g(x, y) = x * 100 + y;
    out(x, y) = g(x, y) + g(x, y + 1);
  }
  auto pipeline() const { return Pipeline{"p", inputs(), outputs(out)}; }

  static std::string event(const char* kind, int i, int j) {
    return kind + (" g.0 " + std::to_string(i)) + " " + std::to_string(j) + " = " + std::to_string(i * 100 + j);
  }

  /// Each row of g is loaded by two rows of the output, but for the first and the last.
  void check_events(bool is_stored_once) const {
    std::map<std::string, int> expected;
    for (int i = -3; i < 8; ++i) {
      for (int j = 0; j <= 6; ++j) {
        const int readers = expected[event("load", i, j)] = j == 0 || j == 6 ? 1 : 2;
        expected[event("store", i, j)] = is_stored_once ? 1 : readers;
      }
    }
    CHECK(counts == expected);
    CHECK(all_of(result, [](int i, int j) { return i * 200 + 2 * j + 1; }));
  }
};

TEST_CASE_FIXTURE(Rows, "each load and store is reported with the Func's own coordinates") {
  g.trace_loads().trace_stores();
  bool is_stored_once = true;
  SUBCASE("at the root") { g.compute_root(); }
  SUBCASE("in vectors and threads") {
    g.compute_root().vectorize(x, 8, Tail::guard).parallel(y);
    out.vectorize(x, 4, Tail::guard).parallel(y);
  }
  SUBCASE("folded") { g.store_root().compute_at(out, y).fold_storage(y, 2); }
  SUBCASE("in a ring of tasks") {
    g.compute_at(out, y).hoist_storage_root().ring_buffer(2).async();
    is_stored_once = false;
  }
  jit<Cpu>(pipeline())(context, result);
  check_events(is_stored_once);
}

TEST_CASE_FIXTURE(Rows, "the automatic schedule stores a traced Func") {
  g.trace_stores();
  jit<Cpu>(pipeline())(context, result);
  CHECK(counts.size() == 11 * 7);
  CHECK(counts.contains(event("store", -3, 6)));
  check_contains(schedule_source(autoschedule<Cpu>(pipeline())), "vectorize");
}

TEST_CASE_FIXTURE(Rows, "a script keeps its traces, compiled or evaluated") {
  g.compute_root().trace_loads().trace_stores();
  const script::Module parsed = script::parse(script::emit(script::lower<Cpu>(pipeline())));
  SUBCASE("compiled") { script::jit<Cpu>(parsed)(context, result); }
  SUBCASE("evaluated") { script::jit<script::Evaluator>(parsed)(context, result); }
  check_events(true);
}

TEST_CASE_FIXTURE(Events, "an event has its tuple element and its type, for Inputs, updates and outputs too") {
  const Var x{"x"};
  const Input<uint8_t, 1> src{"src"};
  const Func<std::tuple<int8_t, float, bool>, 1> out{"out {}%s"};
  out(x) = {cast<int8_t>(src(x)), cast<float>(src(x)) / 8, x > 0};
  out(x) = {get<0>(out(x)) - 1, 0.5F, true};
  src.trace_loads();
  out.trace_stores();
  const auto call = jit<Cpu>(Pipeline{"p", inputs(src), outputs(out)}, {.schedule = Schedule::as_written});
  call(context, Buffer<uint8_t, 1>(1).fill(250), Buffer<int8_t, 1>(1), Buffer<float, 1>(1), Buffer<bool, 1>(1));
  CHECK(counts == std::map<std::string, int>{{"load src.0 0 = 250", 2},
                                             {"store out {}%s.0 0 = -6", 1},
                                             {"store out {}%s.1 0 = 31.25", 1},
                                             {"store out {}%s.2 0 = 0", 1},
                                             {"store out {}%s.0 0 = -7", 1},
                                             {"store out {}%s.1 0 = 0.5", 1},
                                             {"store out {}%s.2 0 = 1", 1}});
}

std::string errors_of(const std::function<void()>& work) {
  const TemporaryDirectory directory;
  FILE* const file = std::fopen((directory / "errors").c_str(), "w");
  const int original = dup(STDERR_FILENO);
  dup2(fileno(file), STDERR_FILENO);
  work();
  dup2(original, STDERR_FILENO);
  close(original);
  std::fclose(file);
  return contents_of(directory / "errors");
}

TEST_CASE_FIXTURE(Events, "without a tracer, each event is a line on stderr") {
  const Var x{"x"};
  const Func<int32_t, 1> out{"a{}\n"};
  out(x) = x - 5;
  const auto call = jit<Cpu>(Pipeline{"p", inputs(), outputs(out.trace_stores().serial(x))});
  const Buffer<int32_t, 1> result(2);
  CHECK(errors_of([&] { call(context, result); }).empty());
  const std::string lines = "store a{}\\x0a(0) = -5\nstore a{}\\x0a(1) = -4\n";
  CHECK(errors_of([&] { call(result); }) == lines);
  CHECK(errors_of([&] { call(context.set_tracer(nullptr), result); }) == lines);
}

TEST_CASE_FIXTURE(Rows, "a tracer that throws fails the call") {
  g.compute_root().parallel(y).vectorize(x, 4).trace_stores();
  context.set_tracer([](const weft_trace_event& event) {
    if (event.value.i == 203) throw std::runtime_error("saw {203}");
  });
  check_error(Errc::extern_failed, "the tracer failed on \"g\": saw {203}",
              [&] { jit<Cpu>(pipeline())(context, result); });
}

TEST_CASE_FIXTURE(Rows, "what cannot be traced is refused at its line") {
  SUBCASE("an inlined Func") {
    out.serial(x);
    g.trace_loads();
    check_error(Errc::bad_schedule, {line_above(1), "g is inlined"}, [&] { jit<Cpu>(pipeline()); });
  }
  SUBCASE("an atomic update") {
    const RDom r(0, 8);
    out(x, y) += r.x;
    out.trace_stores().update().atomic().parallel(r.x);
    check_error(Errc::bad_schedule, {line_above(1), "out.update(0) is atomic"}, [&] { jit<Cpu>(pipeline()); });
  }
  SUBCASE("an extern stage") {
    const Func<int32_t, 1> filled{"filled"};
    filled.define_extern(Extern{"fill", +[](weft_buffer*) { return 0; }}, {x});
    filled.trace_stores();
    check_error(Errc::bad_schedule, {line_above(1), "filled is an extern stage"}, [&] { realize<Cpu>(filled, {4}); });
  }
}

}  // namespace
}  // namespace weft::test
