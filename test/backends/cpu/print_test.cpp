// What print_when writes, on each backend and through a script.
#include <weft/cpu.hpp>
#include <weft/script.hpp>

#include "checks.hpp"

#include <unistd.h>

#include <cstdio>

using namespace weft;
using namespace weft::test;

namespace {

const Var x{"x"};

std::string standard_error_of(const std::function<void()>& run) {
  FILE* const log = std::tmpfile();
  REQUIRE(log != nullptr);
  const int saved = dup(STDERR_FILENO);
  dup2(fileno(log), STDERR_FILENO);
  run();
  dup2(saved, STDERR_FILENO);
  close(saved);
  std::string text(1000, '\0');
  const ssize_t length = pread(fileno(log), text.data(), text.size(), 0);
  std::fclose(log);
  return text.substr(0, std::max<ssize_t>(length, 0));
}

/// Runs `value`, which must equal 10 x, for x from 0 to 10 and with `on` set.
void check_printed(const Expr<int32_t>& value, const Param<bool>& on, const std::string& wanted) {
  using Call = Callable<void(bool, Buffer<int32_t, 1>)>;
  for (const int lanes : {1, 8}) {
    CAPTURE(lanes);
    Func<int32_t, 1> f{"f"};
    f(x) = value;
    if (lanes > 1) f.vectorize(x, lanes, Tail::guard);
    const Pipeline pipeline{"printing", inputs(on), outputs(f)};
    const script::Module dump = script::parse(script::emit(script::lower<Cpu>(pipeline)));
    for (const Call& call :
         {jit<Interp>(pipeline), jit<Cpu>(pipeline), script::jit<Cpu, void(bool, Buffer<int32_t, 1>)>(dump),
          script::jit<script::Evaluator, void(bool, Buffer<int32_t, 1>)>(dump)}) {
      const Buffer<int32_t, 1> out(11);
      CHECK(standard_error_of([&] { call(true, out); }) == wanted);
      CHECK(standard_error_of([&] { call(false, out.fill(-1)); }).empty());
      for (int i = 0; i < 11; ++i) CHECK(out(i) == 10 * i);
    }
  }
}

TEST_CASE("print_when prints only where its condition holds, and not in lanes past the end") {
  const Param<bool> on{"on"};
  check_printed(print_when(on && x % 4 == 1, x * 10, "at {x}", x, x > 4), on,
                "10 at {x} 1 false\n50 at {x} 5 true\n90 at {x} 9 true\n");
}

TEST_CASE("the condition of print_when may vary where its words do not, and the other way round") {
  const Param<bool> on{"on"};
  check_printed(x * print_when(on && x > 8, 10), on, "10\n10\n");
  check_printed(10 * print_when(on, x), on, "0\n1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n");
  check_printed(print_when(false, x * 10), on, "");
}

TEST_CASE("a script's printed_when needs a condition") {
  const auto parse = [](const std::string& value) {
    script::parse("@pipeline(version=1)\ndef f(n: i32, out: Output[i32, 1]):\n    out[0] = " + value + "\n");
  };
  check_error(Errc::syntax, "condition, value", [&] { parse("printed_when(n, \"text\")"); });
  check_error(Errc::syntax, "write printed_when(", [&] { parse("print_when(n > 0, n)"); });
}

}  // namespace
