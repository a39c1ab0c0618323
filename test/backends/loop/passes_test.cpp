// Each pass alone: a script in, and a check on the script that comes out.
#include "loop/ir/verify.hpp"
#include "loop/lower.hpp"
#include "script/parse.hpp"
#include "script/print.hpp"

#include "backends/cpu/support.hpp"

using namespace weft::ir::loop;
using weft::test::holds;

namespace {

Module through(const std::string& pass, const std::string& body) {
  const std::string before = *(std::ranges::find(pass_names(), pass) - 1);
  const std::string header =
      "@pipeline(version=1, after=\"" + before + "\")\ndef f(src: Input[i32, 1], n: i32, out: Output[i32, 1]):";
  return resume(parse(header + body), {}, pass);
}

std::string after(const std::string& pass, const std::string& body) { return print(through(pass, body)); }

size_t count(const std::string& text, const std::string& part) {
  size_t found = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++found;
  return found;
}

const std::string relay = R"(
    rows = allocate(i32, [(0, 4)], run_ahead=2)
    for y in range(n):
        with produce(rows, asynchronous=True):
            rows[y % 4] = src[y]
        out[y] = rows[y % 4]
)";

}  // namespace

TEST_CASE("fold indexes a ring modulo its size") {
  const std::string text = after("fold", R"(
    rows = allocate(i32, [ring(3), (5, 2)])
    for y in range(n):
        rows[y + 1, 5] = src[y]
        out[y] = rows[y, 6]
)");
  CHECK(holds(text, "allocate(i32, [(0, 3), (5, 2)])"));
  CHECK(holds(text, "rows[(y + 1) % 3, 5] = src[y]"));
  CHECK(holds(text, "out[y] = rows[y % 3, 6]"));
}

TEST_CASE("fork makes tasks of a producer and of its reader, with the lag that the storage allows") {
  const std::string text = after("fork", relay);
  CHECK(holds(text, "with task(rows_done, after=[rows_done[0], out_done[2]])"));
  CHECK(holds(text, "with task(out_done, after=[rows_done[0], out_done[0]])"));
  CHECK(holds(text, "wait(rows_done[0], out_done[0])"));
}

TEST_CASE("the verifier notices a write-after-read edge that is dropped, or too old") {
  Module module = through("fork", relay);
  Task* producer = nullptr;
  for_each_stmt(module.body, [&](Stmt& stmt) { producer = producer == nullptr ? stmt.as<Task>() : producer; });
  REQUIRE(producer != nullptr);
  REQUIRE(producer->after.size() == 2);
  SUBCASE("dropped") { producer->after.pop_back(); }
  SUBCASE("too old") { const_cast<Chain&>(*producer->after[1].chain).depth = ++producer->after[1].age + 1; }
  weft::test::check_error(weft::Errc::internal, "rows", [&] { verify(module); });
}

TEST_CASE("fork leaves work outside loops on the calling thread, and waits only for what it reads") {
  const std::string text = after("fork", R"(
    a = allocate(i32, [(0, 1)])
    with produce(a, asynchronous=True):
        a[0] = src[0]
    out[1] = n
    out[0] = a[0]
)");
  CHECK(count(text, "with task") == 1);
  CHECK(holds(text, "    out[1] = n\n    wait(a_done[0])\n    out[0] = a[0]\n"));
}

TEST_CASE("partition leaves no clamp or guard in the steady state, and keeps one copy for both edges") {
  const std::string loop = R"(
        for lane in vectorize(min(index(n) - x * 8, 8), max_extent=8):
            out[x * 8 + lane] = src[clamp(x * 8 + lane - 1, 0, src.extent[0] - 1)]
)";
  const std::string text = after("partition", "\n    for x in range((index(n) + 7) // 8):" + loop);
  const std::string steady = text.substr(text.find("for x in range(x_steady, x_steady_end"));
  CHECK(holds(steady, "vectorize(8):"));
  CHECK(holds(steady, "out[x * 8 + lane] = src[x * 8 + lane - 1]"));
  CHECK(count(text, "out[") == 2);
  CHECK(count(after("partition", "\n    for x in range((index(n) + 7) // 8, partition=False):" + loop), "out[") == 1);
}

TEST_CASE("partition decides a range test") {
  const std::string text = after("partition", R"(
    for x in range(n):
        out[x] = select(x < 2 or x > src.extent[0], 0, src[clamp(x - 2, 0, src.extent[0] - 1)])
)");
  CHECK(holds(text, "out[x] = src[x - 2]\n"));
}

TEST_CASE("partition does not let the tail of a reduction spoil a register tile") {
  const std::string text = after("partition", R"(
    for x in range(4):
        tile = allocate(i32, [(0, 1)])
        tile[0] = 0
        for r in range((index(n) + 1) // 2):
            for step in unroll(min(index(n) - r * 2, 2), max_extent=2):
                tile[0] = tile[0] + src[r * 2 + step]
        out[x] = tile[0]
)");
  CHECK(count(text, "allocate") == 1);
  CHECK(holds(text, "unroll(2):"));
}

TEST_CASE("unroll copies the body, decides what the counter decides, and guards a short loop") {
  const std::string text = after("unroll", R"(
    for c in unroll(2):
        out[c] = select(c == 0, src[4], src[9])
    for c in unroll(min(index(n), 2), max_extent=2):
        out[c + 5] = 1
)");
  CHECK(holds(text, "    out[0] = src[4]\n    out[1] = src[9]\n"));
  CHECK(count(text, "    if ") == 2);
  CHECK_FALSE(holds(text, "for "));
}

TEST_CASE("unroll leaves only the innermost of nested vector loops") {
  const std::string text = after("unroll", R"(
    for row in vectorize(2):
        for x in vectorize(8):
            out[row * 8 + x] = src[x]
)");
  CHECK(count(text, "vectorize(8)") == 2);
  CHECK_FALSE(holds(text, "vectorize(2)"));
}

TEST_CASE("tidy starts storage at 0 and gives it a constant size") {
  const std::string text = after("tidy", R"(
    for x in range(n):
        near = allocate(i32, [(x - 1, min(index(n), 3))])
        unused = x * x
        near[x - 1] = src[x]
        out[x] = near[x - 1]
)");
  CHECK(holds(text, "near = allocate(i32, [(0, 3)])"));
  CHECK(holds(text, "out[x] = near[0]"));
  CHECK_FALSE(holds(text, "unused"));
}
