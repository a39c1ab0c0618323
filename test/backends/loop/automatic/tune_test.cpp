#include "include/lang/support.hpp"

#include <atomic>
#include <cstdlib>
#include <filesystem>

namespace weft::test {
namespace {

using namespace std::chrono_literals;

std::atomic<int> calls{0};
int32_t count_call(int32_t value) { return ++calls > 0 ? value : 0; }

/// `calls` counts the calls of the whole pipeline.
struct Counted {
  Input<int32_t, 2> src{"src"};
  Grid out{"out"};
  Buffer<int32_t, 2> picture{300, 200}, result{300, 200};

  Counted() {
    Func<int32_t, 0> once{"once"};
    Grid across{"across"};
    const Grid edge = repeat_edge(src);
    once() = Extern{"count_call", &count_call}(1);
    across(x, y) = (edge(x - 1, y) + edge(x, y) + edge(x + 1, y)) / 3;
    out(x, y) = across(x, y - 1) + across(x, y + 1) + once();
    picture.fill(6);
    result.fill(-1);
    calls = 0;
  }
  auto pipeline() const { return Pipeline{"counted", inputs(src), outputs(out)}; }
};

TEST_CASE_FIXTURE(Counted, "tuning gives the same values, and writes to no Buffer") {
  const auto tuned = tune<Cpu>(pipeline(), 1s, picture, result);
  CHECK(calls > 0);
  CHECK(values_of(result) == Ints(60'000, -1));
  jit<Cpu>(tuned)(picture, result);
  CHECK(values_of(result) == Ints(60'000, 13));
  tune<Cpu>(pipeline(), 300ms, picture, picture);
  CHECK(values_of(picture) == Ints(60'000, 6));
}

TEST_CASE_FIXTURE(Counted, "with no time, tuning runs nothing and gives the automatic schedule") {
  CHECK(loop_nest(tune<Cpu>(pipeline(), 0s, picture, result)) ==
        loop_nest(autoschedule<Cpu>(pipeline(), picture, result)));
  CHECK(calls == 0);
  check_error(Errc::bad_argument, "budget", [&] { tune<Cpu>(pipeline(), -1s, picture, result); });
}

TEST_CASE("tuning throws what a call would") {
  const Input<int32_t, 1> src{"src"};
  Line out{"out"};
  out(x) = src(x + 1);
  const Buffer<int32_t, 1> row(8);
  check_error(Errc::out_of_bounds, "src", [&] { tune<Cpu>(Pipeline{"p", inputs(src), outputs(out)}, 100s, row, row); });
}

TEST_CASE_FIXTURE(Counted, "a cache directory remembers the result for those arguments") {
  std::string directory = std::filesystem::temp_directory_path() / "weft-tune-XXXXXX";
  REQUIRE(mkdtemp(directory.data()) != nullptr);
  setenv("WEFT_CACHE_DIR", directory.c_str(), 1);
  const std::string first = loop_nest(tune<Cpu>(pipeline(), 500ms, picture, result));
  CHECK(calls.exchange(0) > 0);
  CHECK(loop_nest(tune<Cpu>(pipeline(), 500ms, picture, result)) == first);
  CHECK(calls == 0);
  tune<Cpu>(pipeline(), 500ms, picture, Buffer<int32_t, 2>(30, 20));
  CHECK(calls > 0);
  unsetenv("WEFT_CACHE_DIR");
  std::filesystem::remove_all(directory);
}

}  // namespace
}  // namespace weft::test
