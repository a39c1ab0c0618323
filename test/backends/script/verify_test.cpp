// The verifier of the loop IR. Scripts are the shortest way to write its cases.
#include "loop/ir/verify.hpp"

#include "backends/script/helpers.hpp"
#include "script/parse.hpp"

using weft::Errc;
using weft::ir::Type;
using namespace weft::ir::loop;

namespace {

void check_refused(const std::string& body, const std::string& part) {
  INFO(body);
  check_error(Errc::syntax, part, [&] { parse(with_body(body)); });
}

void check_accepted(const std::string& body) {
  INFO(body);
  CHECK_NOTHROW(parse(with_body(body)));
}

void check_invalid(Block body, const std::string& part) {
  const Module module{.name = "f", .body = std::move(body), .last_pass = "tidy"};
  check_error(Errc::internal, "after pass 'tidy': " + part, [&] { verify(module); });
}

const std::string ring = R"(s = allocate(i32, [4])
p = chain(depth=4)
c = chain(depth=4)
for i in range(n):
  with task(p, after=[p[0], c[0]]):
    s[i % 4] = i
  with task(c, after=[c[0], p[0]]):
    out[i] = s[i % 4]
wait(c[0])
del s)";

}  // namespace

TEST_CASE("a module that the compiler got wrong is an internal error that names the pass") {
  const Expr x = fresh_variable("x");
  const Expr t = fresh_variable("t");
  const StoragePtr s = make_storage("s", Storage::Kind::scratch, Type::index, 0);
  const Stmt use_x{Let{t, x + 1}};
  const Stmt use_s{If{boolean(true), {{Let{t, load(s, {}) + 1}}}}};
  check_invalid({{For{x, index(0), index(1), {}, {use_x}}}, use_x}, "'x' is used outside its scope");
  check_invalid({{Let{x, index(0)}}, {Let{x, index(1)}}}, "'x' is bound again");
  check_invalid({{Allocate{s, {}}}, use_s, {Free{s}}, use_s}, "'s' is used after it is freed");
  check_invalid({{Let{t, index(1) + integer(Type::i32, 1)}}}, "add cannot make index from (1: index, i32(1): i32)");
  check_invalid({{Let{t, boolean(true)}}}, "the value of a let must be index");
  check_invalid({{Allocate{s, {}}}, {Store{s, {index(0)}, index(0)}}}, "'s' has 0 dimensions, not 1");
}

TEST_CASE("statements have their places") {
  check_accepted("t = n\nif n > 0:\n  needs(region(a, [t]))");
  check_refused("out[0] = 1\nneeds(region(a, [1]))", "4:5: needs() can appear once");
  check_refused("needs()\nneeds()", "needs() can appear once");
  check_refused("for x in vectorize(4):\n  for y in parallel(4): pass",
                "a parallel loop cannot be inside a vectorized loop");
  check_refused("for x in vectorize(4):\n  c = chain()", "a chain cannot be inside a vectorized loop");
  check_refused("s = allocate(i32, [4])\nif n > 0:\n  del s", "only in the block that allocates it");
  check_refused("s = allocate(i32, [4, 4], order=[0, 0])", "each dimension once");
  check_refused("accumulate(out[0], sub, 1)", "cannot accumulate");
  check_refused("c = chain()\nfor y in parallel(4):\n  wait(c[0])", "declared outside this task or parallel loop");
  check_refused("c = chain()\nwait(c[1])", "no token of age 1");
}

TEST_CASE("each edge of a producer and a consumer is needed") {
  check_accepted(ring);
  check_refused(replaced(ring, "[p[0], c[0]]", "[p[0]]"),
                "7:7: this task writes 's' while a task of chain 'c' may still be reading");
  check_refused(replaced(ring, "[c[0], p[0]]", "[c[0]]"),
                "this task reads 's' while a task of chain 'p' may still be writing");
  check_refused(replaced(ring, "[c[0], p[0]]", "[c[0], p[1]]"), "this task reads 's'");
  check_refused(replaced(ring, "[c[0], p[0]]", "[p[0]]"), "must follow the last one of its own chain");
  check_refused(replaced(ring, "wait(c[0])", "wait(p[0])"), "'s' is freed while a task of chain 'c'");
  check_refused(replaced(ring, "wait(c[0])\ndel s", "pass"), "'s' goes out of scope while");
  check_refused(replaced(ring, "wait(c[0])", "if n > 1: wait(c[0])"), "'s' is freed while");
  check_refused(replaced(ring, "wait(c[0])", "for i in range(n): wait(c[0])"), "'s' is freed while");
  check_refused(replaced(ring, "wait(c[0])", "t = out[0]\nwait(c[0])"), "this statement reads 'out'");
  check_refused("c = chain()\nwith task(c): pass", "may have a task running when its block ends");
}

TEST_CASE("run_ahead excuses only that many readers") {
  const std::string ahead = replaced(ring, "[4])", "[4], run_ahead=2)");
  check_accepted(replaced(ahead, "[p[0], c[0]]", "[p[0], c[2]]"));
  check_refused(replaced(ahead, "[p[0], c[0]]", "[p[0], c[3]]"), "this task writes 's'");
  check_refused(replaced(ring, "[p[0], c[0]]", "[p[0], c[1]]"), "this task writes 's'");
  check_refused(replaced(ahead, "[c[0], p[0]]", "[c[0], p[1]]"), "this task reads 's'");
}

TEST_CASE("order follows paths of tokens, through branches and inner tasks") {
  const std::string three = "p = chain(depth=2)\nq = chain()\nr = chain()\n";
  const std::string ending = "\nwith task(r, after=[r[0], q[0]]): out[1] = out[0]\nwait(p[0], r[0])";
  check_accepted(three + "if n > 0:\n  with task(p): out[0] = 1\n  with task(q, after=[q[0], p[0]]): pass" + ending);
  check_refused(three + "with task(p): out[0] = 1\nif n > 0:\n  with task(q, after=[q[0], p[0]]): pass" + ending,
                "chain 'p'");
  check_accepted(three + "with task(p): out[0] = 1\nwith task(p): pass\nwait(p[1])\nout[0] = 2\nwait(p[0])");
  check_refused(three + "with task(p): pass\nwith task(p): out[0] = 1\nwait(p[1])\nout[0] = 2\nwait(p[0])",
                "writes 'out'");
  check_accepted(three + "for i in range(n):\n  out[0] = 1\n  with task(p): out[1] = 1\n  wait(p[0])");
  check_refused(three + "while out[0] > 0:\n  with task(p): out[1] = 1\nwait(p[0])", "reads 'out'");
  for (const std::string outer : {"with task(p):", "for y in parallel(n):"}) {
    const std::string nested = three + outer + "\n  c = chain()\n  with task(c): out[0] = 1\n  ";
    check_accepted(nested + "wait(c[0])\n  out[0] = 2\nwait(p[0])");
    check_refused(nested + "out[0] = 2\n  wait(c[0])\nwait(p[0])", "chain 'c'");
  }
}
