// What the front end records, and what it refuses, before any backend runs.
#include "include/lang/support.hpp"

namespace weft::test {
namespace {

/// `body` must be a bad definition, whose message starts with the line of this call.
template <class Body>
void check_refused(std::string_view words, const Body& body, ir::Location where = ir::Location::current()) {
  check_error(Errc::bad_definition, {where.text() + ": ", words}, body, where);
}

Line ramp(std::string_view name) {
  Line f{name};
  f(x) = x;
  return f;
}

TEST_CASE("a number must fit the type that it takes") {
  const Input<uint8_t, 1> in{"in"};
  const Func<int8_t, 1> f{"f"};
  check_refused("256 does not fit in u8", [&] { return in(x) + 256; });
  check_refused("-1 does not fit in u32", [&] { return cast<uint32_t>(x) > -1; });
  check_refused("300 does not fit in u8", [&] { return clamp(in(x), 0, 300); });
  check_refused("128 does not fit in i8", [&] { f(x) = 128; });
  check_refused("4294967296 does not fit in i32", [&] { return in(int64_t{1} << 32); });
  check_refused("2 does not fit in bool", [] { return Expr<bool>(2); });
  check_refused("before it has been given a value", [&] { f(x) = Expr<int8_t>(); });
}

TEST_CASE("a definition must have a meaning") {
  const Var stray{"stray"};
  const RDom r(0, 4, "r");
  const RDom other(0, 4, "other");
  const Line fresh{"fresh"};
  const Grid grid{"grid"};
  check_refused("uses the Var stray", [&] { fresh(x) = stray; });
  check_refused("not a Var in dimension 0", [&] { fresh(x + 1) = 0; });
  check_refused("has x twice", [&] { grid(x, x) = 0; });
  check_refused("uses the RVar r.x", [&] { fresh(x) = r; });
  check_refused("reads fresh, which has no definition", [&] { fresh(x) += 1; });
  check_refused("reads grid, which has no definition", [&] { fresh(x) = grid(x, x); });
  CHECK(!fresh.defined());

  const Line f = ramp("f");
  check_refused("each read of f must have just that Var", [&] { f(x) = f(x - 1); });
  check_refused("uses the Var x", [&] { f(x + 1) = 0; });
  check_refused("uses other.x and r.x", [&] { f(r) = other; });
  check_refused("r.y, which is not an axis", [&] { f(r.y) = 0; });
  CHECK(f.num_update_definitions() == 0);
}

TEST_CASE("Funcs form no cycle") {
  const Line a = ramp("a");
  const Line b{"b"};
  const Line c{"c"};
  b(x) = a(x);
  c(x) = b(x);
  const RDom r(0, 3);
  check_refused("cycle (a -> c -> b -> a)", [&] { a(x) += c(x); });
  check_refused("cycle (c -> sum -> c)", [&] { c(x) += sum(c(r)); });
}

TEST_CASE("domains and reductions are checked") {
  const Line f = ramp("f");
  const RDom r(0, 3);
  const RDom other(0, 3);
  check_refused("differs from step to step", [] { return RDom(0, random_int() % 4); });
  check_refused("uses the Var x", [&] { ramp("g")(0) += RDom(f(x), 3).x; });
  check_refused("has 2 axes", [] { return RDom(0, 1, 0, 1) + 1; });
  check_refused("has no axis 1", [&] { return r[1]; });
  check_refused("uses no RDom", [] { return sum(x); });
  check_refused("uses two RDoms", [&] { return maximum(r + other); });
  check_refused("write argmin<2>", [] { return argmin(RDom(0, 2, 0, 2).y * 1.0F).get<1>(); });
  check_refused("more bounds than f", [&] { return repeat_edge(f, {{0, 1}, {0, 1}}); });
  check_refused("no dimension 1", [&] { return f.extent(1); });
  check_refused("needs at least one value", [] { return mux(x, Ints{}); });

  const std::array<Var, WEFT_MAX_RANK + 1> many;
  Expr<int32_t> total = r;
  for (const Var& var : many) total += var;
  check_error(Errc::limit, {"17 dimensions"}, [&] { return sum(total); });
}

int no_op(const weft_buffer* /*in*/, int32_t /*scalar*/, weft_buffer* /*out*/) { return 0; }

TEST_CASE("extern stages and placeholders are checked") {
  const Extern stage{"no_op", &no_op};
  const Line f = ramp("f");
  const Line g{"g"};
  check_refused("defined already", [&] { f.define_extern(stage, {x}, reads(f, {x}, {x}), 0); });
  check_refused("depends on y", [&] { g.define_extern(stage, {x}, reads(f, {x}, {y}), 0); });
  check_refused("depends on x", [&] { g.define_extern(stage, {x}, reads(f, {x}, {x}), x); });
  check_refused("can only be scheduled", [&] { g(x) = f.in()(x); });
  check_refused("can only be scheduled", [&] { f.in()(x) = 0; });
  g.define_extern(stage, {x}, reads(f, {x}, {x}), 0);
  check_refused("has no updates", [&] { g(x) = 0; });
  check_refused("makes a cycle", [&] { f(x) += g(x); });
}

TEST_CASE("a pipeline lists each argument once") {
  const Param<int32_t> n{"n"};
  const Input<int32_t, 1> in{"in"};
  const Line f = ramp("f");
  const auto compile = [](const AnyPipeline& pipeline) { jit<Interp>(pipeline); };
  check_refused("the input n twice", [&] { compile({"p", inputs(n, n), outputs(f)}); });
  check_refused("the output f twice", [&] { compile({"p", inputs(), outputs(f, f)}); });
  check_refused("has no outputs", [&] { compile({"p", inputs(), outputs()}); });
  check_refused("g, which has no definition", [&] { compile({"p", inputs(), outputs(Line{"g"})}); });
  check_refused("can only be scheduled", [&] { compile({"p", inputs(), outputs(f.in())}); });
  AnyPipeline pipeline{"p", inputs(in), outputs(f)};
  check_refused("depends on x", [&] { pipeline.require(x > 0, ""); });
  check_refused("reads in", [&] { pipeline.require(in(0) > 0, ""); });
}

TEST_CASE("a symbol has one signature and one address") {
  const auto compile = [](const Expr<int32_t>& value) {
    const Line f;
    f(x) = value;
    realize<Interp>(f, {1});
  };
  const Extern<int(int)> by_name{"abs"};
  const Extern<int(int)> one{"abs", [](int) { return 1; }};
  const Extern<int(int)> two{"abs", [](int) { return 2; }};
  const Extern<int(float)> retyped{"abs"};
  check_error(Errc::bad_definition, {"two signatures", "abs"}, [&] { compile(by_name(x) + retyped(1.0F)); });
  check_error(Errc::bad_definition, {"two addresses", "abs"}, [&] { compile(one(x) + two(x)); });
  check_refused("no_such_symbol is not in", [&] { compile(Extern<int()>{"no_such_symbol"}()); });
}

TEST_CASE("an unlisted Param is found wherever it is used") {
  const Param<int32_t> hidden{"hidden"};
  const Var inner{"inner"};
  const RDom r(0, 4);
  const Line source = ramp("source");
  const Line middle{"middle"};
  const Line out{"out"};
  middle(x) = source(x);
  middle(x) += r;
  out(x) = middle(x);
  AnyPipeline pipeline{"p", inputs(), outputs(out)};
  std::string path = "out -> middle -> hidden";

  SUBCASE("an index") { middle(hidden) = 0; }
  SUBCASE("a domain") { middle(x) += RDom(0, hidden); }
  SUBCASE("a predicate") { middle(r.where(r < hidden)) = 0; }
  SUBCASE("a detail of a message") { middle(x) = require(x > 0, x, hidden); }
  SUBCASE("a split") { middle.update().vectorize(x, hidden); }
  SUBCASE("a specialization") { middle.specialize(hidden > 0); }
  SUBCASE("a bound") { middle.bound(x, hidden, 4); }
  SUBCASE("a fold") { middle.fold_storage(x, hidden); }
  SUBCASE("an alignment") { middle.align_storage(x, hidden); }
  SUBCASE("a ring") { middle.ring_buffer(hidden); }
  SUBCASE("a prefetch") { middle.prefetch(source, x, hidden); }
  SUBCASE("the wrapper of a wrapper") { middle.in(out).in().unroll(x, hidden); }
  SUBCASE("an rfactor") { middle.update().rfactor(r, inner).update().parallel(inner, hidden); }
  SUBCASE("a requirement") {
    pipeline.require(hidden > 0, "");
    path = "a requirement";
  }
  check_error(Errc::unbound_input, {"recording_test.cpp", "the Param hidden", path, "add hidden to inputs"},
              [&] { jit<Interp>(pipeline); });
}

TEST_CASE("an unlisted Input or output is found through its shape") {
  const Input<int32_t, 1> in{"in"};
  const Line other = ramp("other");
  const Line f{"f"};
  SUBCASE("an Input") {
    f(x) = in.extent(0);
    check_error(Errc::unbound_input, {"the Input in", "f -> in", "compute_root()"}, [&] { realize<Interp>(f, {1}); });
  }
  SUBCASE("an Input of an extern stage") {
    f.define_extern(Extern{"no_op", &no_op}, {x}, reads(in, {x}, {x}), 0);
    check_error(Errc::unbound_input, {"the Input in"}, [&] { realize<Interp>(f, {1}); });
  }
  SUBCASE("a Func") {
    f(x) = other.extent(0);
    check_error(Errc::unbound_input, {"the shape of other", "outputs("},
                [&] { jit<Interp>(Pipeline{"p", inputs(), outputs(f)}); });
  }
}

/// The log as text: each directive's name, and the loops that its parts name.
std::string log_of(const ir::Image& image) {
  const std::array kinds{"serial", "parallel", "vector", "unrolled", "block", "thread"};
  std::string text;
  for (const ir::Directive& directive : image.schedule) {
    text += std::string(text.empty() ? "" : "; ") + directive.name;
    if (directive.stage != 0 || directive.branch != 0)
      text += "@" + std::to_string(directive.stage) + "." + std::to_string(directive.branch);
    if (const auto* split = std::get_if<ir::Split>(&directive.action)) {
      text += " " + split->old->name + "=" + split->outer->name + "*" + std::to_string(split->factor->bits) + "+" +
              split->inner->name;
    } else if (const auto* mark = std::get_if<ir::MarkLoop>(&directive.action)) {
      text += " " + mark->loop->name + ":" + kinds.at(static_cast<size_t>(mark->kind));
    } else if (const auto* order = std::get_if<ir::Reorder>(&directive.action)) {
      for (const ir::VariablePtr& loop : order->innermost_first) text += " " + loop->name;
    }
  }
  return text;
}

TEST_CASE("composite directives are recorded as their parts") {
  const Var a{"a"};
  const Var b{"b"};
  const Grid f{"f"};
  f(x, y) = 0;
  SUBCASE("tile") {
    f.tile(x, y, a, b, 4, 2).tile({a}, {b}, {3});
    CHECK(log_of(*f.image()) == "tile x=x*4+a; tile y=y*2+b; tile a b x y; tile a=a*3+b; tile b a");
  }
  SUBCASE("a split and a mark") {
    f.vectorize(x, 8).parallel(y, 16).reorder(y, x);
    CHECK(log_of(*f.image()) ==
          "vectorize x=x*8+xi; vectorize xi:vector; parallel y=y*16+yi; parallel y:parallel; reorder y x");
  }
  SUBCASE("gpu_tile") {
    f.gpu_tile(x, a, b, 64, Tail::guard).gpu_threads(y);
    CHECK(log_of(*f.image()) == "gpu_tile x=a*64+b; gpu_tile a:block; gpu_tile b:thread; gpu_threads y:thread");
    CHECK(std::get<ir::Split>(f.image()->schedule[0].action).tail == Tail::guard);
  }
  SUBCASE("stages and branches") {
    f(x, y) += 1;
    const Expr<bool> wide = f.extent(0) > 8;
    f.specialize(wide).unroll(x);
    const Stage stage = f.update().specialize(wide).atomic();
    stage.specialize(wide).serial(y);
    f.specialize(wide).never_partition(x);
    CHECK(log_of(*f.image()) ==
          "specialize; unroll@0.1 x:unrolled; specialize@1.0; atomic@1.2; specialize@1.2; serial@1.3 y:serial; "
          "never_partition@0.1");
  }
}

TEST_CASE("a condition on an Input names one branch of its wrapper") {
  const Input<int32_t, 2> in{"in"};
  const auto wrapper = in.in();
  const Expr<bool> wide = in.extent(0) > 8;
  wrapper.specialize(wide);
  wrapper.specialize(wide).atomic();
  CHECK(log_of(*wrapper.image()) == "specialize; atomic@0.1");
}

TEST_CASE("a level names a Func, a stage and a loop") {
  const Line producer = ramp("producer");
  const Line consumer = ramp("consumer");
  consumer(x) += producer(x);
  const std::string place = (producer.compute_at(consumer, x), here());
  producer.store_at(consumer.update(), x)
      .hoist_storage_root()
      .compute_with(consumer, x)
      .async()
      .store_in(Memory::stack);
  const auto& log = producer.image()->schedule;
  CHECK(log[0].where.text() == place);
  CHECK(std::get<ir::ComputeAt>(log[0].action).level.func.id == consumer.image()->id);
  CHECK(std::get<ir::ComputeAt>(log[0].action).level.stage == -1);
  CHECK(std::get<ir::StoreAt>(log[1].action).level.stage == 1);
  CHECK(std::get<ir::HoistStorage>(log[2].action).level.kind == ir::Level::Kind::root);
  CHECK(std::get<ir::ComputeWith>(log[3].action).level.stage == 0);
  CHECK(std::get<ir::StoreIn>(log[5].action).memory == Memory::stack);
}

TEST_CASE("placeholders") {
  const RDom r(0, 4, 0, 4);
  const Var u{"u"};
  const Line f = ramp("f");
  const Line g = ramp("g");
  const Line h = ramp("h");
  f(x) += r.x;
  CHECK(f.in({g, h}).image() == f.in(std::vector{h, g}).image());
  CHECK(f.in(g).image() != f.in(h).image());
  CHECK(f.in(g).image() != f.clone_in(g).image());
  const Func<int32_t, 3> partial = f.update().rfactor({{r.x, u}, {r.y, y}});
  CHECK(partial.args()[1].variable() == u.variable());
  const Input<float, 2> in{"in"};
  CHECK(in.in(g).args()[1].variable() == in.args()[1].variable());
  CHECK(repeat_edge(in).args()[0].variable() == in.args()[0].variable());
}

TEST_CASE("a directive's arguments are checked") {
  const Line f = ramp("f");
  check_error(Errc::bad_schedule, {here(), "update on f", "no update 0"}, [&] { f.update(); });
  check_error(Errc::bad_schedule, {here(), "vectorize on f", "depends on x"}, [&] { f.vectorize(x, x + 1); });
  check_error(Errc::bad_schedule, {here(), "depends on the Func f"}, [&] { f.specialize(f(0) > 0); });
  check_error(Errc::bad_schedule, {here(), "one length"}, [&] { f.tile({x}, {x, y}, {4}); });
  check_error(Errc::bad_schedule, {here(), "list of readers is empty"}, [&] { f.in(std::vector<Line>{}); });
  check_error(Errc::bad_schedule, {here(), "no definition yet"}, [&] { Line{"later"}.in(f); });
  CHECK(f.image()->schedule.empty());
}

TEST_CASE("every use of a Buffer is one constant") {
  const Buffer<int32_t, 1> table(4);
  CHECK(table(x).node()->image == Buffer<const int32_t, 1>(table)(y).node()->image);
  CHECK(table(x).node()->image != table.translated(0, 1)(x).node()->image);
}

TEST_CASE("handles do not leak") {
  std::vector<std::weak_ptr<const void>> watched;
  {
    const Input<int32_t, 1> in{"in"};
    const RDom r(0, in.extent(0));
    const Line f{"f"};
    const Line g{"g"};
    f(x) = in(x);
    r.where(f(r) > 0);
    f(r) += f(r - 1);
    g(x) = f(x) + g.extent(0);
    f.compute_at(g, x).in(g).compute_at(g, x);
    in.in(f).bound(in.args()[0], in.min(0), in.extent(0));
    watched = {in.image(), f.image(), g.image(), r.domain(), in.in(f).image()};
  }
  for (const auto& object : watched) CHECK(object.expired());
}

// Types. misuse.cpp has what must not compile.

template <class T, class E>
constexpr bool is = std::is_same_v<E, Expr<T>>;
template <class T>
const Expr<T> an{};

static_assert(is<uint8_t, decltype(an<uint8_t> + 1)>);
static_assert(is<int16_t, decltype(an<uint8_t> * an<int16_t>)>);
static_assert(is<int64_t, decltype(an<uint32_t> - an<int64_t>)>);
static_assert(is<float, decltype(an<int64_t> / an<float>)>);
static_assert(is<float, decltype(an<float> * 0.5)>);
static_assert(is<double, decltype(an<uint8_t> * 0.5)>);
static_assert(is<f16, decltype(an<f16> * 0.5F + an<int8_t>)>);
static_assert(is<float, decltype(an<bf16> + an<float>)>);
static_assert(is<int16_t, decltype(clamp(an<uint8_t>, an<int8_t>, an<int16_t>))>);
static_assert(is<float, decltype(clamp(x, 0, 1.5F))>);
static_assert(is<int32_t, decltype(select(x > 0, 1, 0))>);
static_assert(is<int8_t, decltype(an<int8_t> << an<uint64_t>)>);
static_assert(is<const char*, decltype(select(x > 0, an<char*>, an<const char*>))>);
static_assert(is<int32_t, decltype(Expr(Line()(x)))>);
static_assert(IsImage<Line> && IsImage<Input<float, 0>> && IsImage<Buffer<const uint8_t, 3>> && !IsImage<Var>);
static_assert(IsBackend<Interp> && !IsBackend<int>);

}  // namespace
}  // namespace weft::test

// With both namespaces in use, Weft takes the staged operands and leaves the plain ones to std.
namespace beside_std {
using namespace std;
using namespace weft;
using namespace weft::test;
static_assert(is<int32_t, decltype(min(x, y))> && is<int32_t, decltype(clamp(x, y, y))>);
static_assert(is<float, decltype(max(an<float>, an<float>))> && is<float, decltype(pow(exp(abs(an<float>)), 2))>);
static_assert(min(1, 2) == 1 && clamp(5, 0, 3) == 3 && std::is_same_v<decltype(exp(1.0F)), float>);
}  // namespace beside_std
