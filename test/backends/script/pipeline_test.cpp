// Pipelines as scripts, and scripts in pipelines.
#include <weft/bundle.hpp>
#include <weft/script.hpp>

#include "backends/cpu/support.hpp"
#include "backends/script/helpers.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>

using namespace weft;
using script::Evaluator;

namespace {

using Picture = Buffer<uint8_t, 2>;
using Blur = void(Buffer<const uint8_t, 2>, float, Picture);

using weft::test::TemporaryDirectory;

Picture noise(int width, int height) {
  Picture picture(width, height);
  for (int i = 0; i < width * height; ++i) picture.data()[i] = static_cast<uint8_t>((i * 7919) % 251);
  return picture;
}

template <class T, int N>
std::vector<int> values(const Buffer<T, N>& dense) {
  return {dense.data(), dense.data() + dense.size()};
}

Pipeline<Blur> blur(bool is_async) {
  const Var x{"x"}, y{"y"}, strip{"strip"};
  const Input<uint8_t, 2> src{"src"};
  const Param<float> gain{"gain"};
  const Func<uint8_t, 2> edge = repeat_edge(src), out{"out"};
  const Func<uint16_t, 2> across{"across"};
  across(x, y) = cast<uint16_t>(edge(x - 1, y)) + edge(x, y) + edge(x + 1, y);
  out(x, y) = saturating_cast<uint8_t>((across(x, y - 1) + across(x, y) + across(x, y + 1)) * gain);
  out.split(y, strip, y, 32).parallel(strip).vectorize(x, 32);
  across.store_at(out, strip).compute_at(out, y).vectorize(x, 16);
  if (is_async) across.async();
  return Pipeline{"blur", inputs(src, gain), outputs(out)};
}

int add_rows(int32_t bias, const weft_buffer* from, weft_buffer* to) {
  for (int x = 0; x < to->dims[0].extent; ++x) {
    const int32_t* const source = static_cast<const int32_t*>(from->data) + (to->dims[0].min + x - from->dims[0].min);
    static_cast<int32_t*>(to->data)[x] = source[0] + source[1] + bias;
  }
  return 0;
}

int32_t triple(int32_t value) { return 3 * value; }

const char* const compaction = R"(
@pipeline
def compact(src: Input[u8, 2], least: u8, kept: Output[u8, 1], where: Output[i32, 1]):
    count = 0
    for y in range(src.min[1], src.min[1] + src.extent[1]):
        for x in range(src.min[0], src.min[0] + src.extent[0]):
            if src[x, y] >= least:
                kept[count] = src[x, y]
                where[count] = x
                count += 1
    for i in range(count, kept.extent[0]):
        kept[i] = 0
        where[i] = -1
)";

script::Module sort_rows() { return script::load(SOURCE_ROOT "/test/backends/script/corpus/sort_rows.py"); }

/// A backend whose passes are right, and whose last step is not.
struct Faulty {
  static script::Module lowered(const ir::Pipeline& pipeline, const std::string& pass) {
    const std::string text = emit(Evaluator::Scripts::lower(pipeline, pass, {}));
    return script::parse(replaced(text, "* gain", "* gain * 2.0"));
  }
  static std::shared_ptr<const Executable> compile(const ir::Pipeline& pipeline, const Options& options) {
    return Evaluator::Scripts::compile(lowered(pipeline, ""), options);
  }
  static std::string first_wrong_pass(const ir::Pipeline& pipeline, const Options& options,
                                      const detail::Judge& is_right) {
    return Cpu::first_wrong_pass(pipeline, options, is_right);
  }
};

/// Finds fault with everything after the first few modules.
class Impatient : public detail::Judge {
 public:
  explicit Impatient(size_t patience) : patience_(patience) {}
  virtual ~Impatient() = default;
  bool operator()(const Executable& /*executable*/) const override { return patience_-- > 0; }

 private:
  mutable size_t patience_;
};

}  // namespace

TEST_CASE("the output of every pass round-trips, is Python, and gives Interp's result") {
  const TemporaryDirectory directory;
  const Picture src = noise(37, 35);
  const Picture expected(37, 35);
  jit<Interp>(blur(false))(src, 0.125F, expected);
  for (const bool is_async : {false, true}) {
    for (const std::string& pass : script::passes()) {
      INFO(pass, " ", is_async);
      const script::Module module = script::lower<Cpu>(blur(is_async), pass);
      const std::filesystem::path path = directory.path() / (pass + std::to_string(is_async) + ".py");
      emit(module, path);
      const script::Module parsed = script::load(path);
      CHECK(parsed.last_pass() == pass);
      CHECK(parsed == module);
      CHECK(emit(parsed) == emit(module));
      const Picture evaluated(37, 35);
      script::jit<Evaluator, Blur>(parsed)(src, 0.125F, evaluated);
      CHECK(values(evaluated) == values(expected));
      if (!is_async) continue;
      const Picture compiled(37, 35);
      script::jit<Cpu, Blur>(parsed)(src, 0.125F, compiled);
      CHECK(values(compiled) == values(expected));
    }
  }
  const std::string files =
      "'" + directory.path().string() + "'/*.py '" SOURCE_ROOT "'/test/backends/script/corpus/*.py";
  CHECK(std::system(("'" PYTHON "' -c 'import ast, sys; [ast.parse(open(f).read(), f) for f in sys.argv[1:]]' " + files)
                        .c_str()) == 0);
}

TEST_CASE("a module goes on through the passes that remain, and no others") {
  const script::Module folded = script::lower<Cpu>(blur(true), "fold");
  CHECK(script::lower<Cpu>(folded, "fold") == folded);
  CHECK(script::lower<Cpu>(folded, "fork") == script::lower<Cpu>(blur(true), "fork"));
  CHECK(script::lower<Cpu>(folded).last_pass() == script::passes().back());
  CHECK_FALSE(script::lower<Cpu>(folded, "fork") == folded);
  check_error(Errc::bad_argument, "has been through 'fold'", [&] { script::lower<Cpu>(folded, "loops"); });
  check_error(Errc::bad_argument, "the passes are loops, fold", [] { script::lower<Cpu>(blur(false), "slid"); });
}

TEST_CASE_TEMPLATE("a dump whose ring is edited gives the right values, or says that it is too small", B, Evaluator,
                   Cpu) {
  const Var x{"x"}, y{"y"};
  const Func<int32_t, 2> rows{"rows"}, out{"out"};
  rows(x, y) = x + (y * y);
  out(x, y) = rows(x, y) + rows(x, y + 2);
  rows.store_root().compute_at(out, y).fold_storage(y, 16).async();
  const Pipeline pipeline{"p", inputs(), outputs(out)};
  const Buffer<int32_t, 2> wanted(300, 60), got(300, 60);
  jit<Interp>(pipeline)(wanted);
  const auto run_with = [&](const std::string& ring) {
    const std::string text = replaced(script::emit(script::lower<Cpu>(pipeline, "loops")), "ring(16)", ring);
    script::jit<B, void(Buffer<int32_t, 2>)>(script::lower<Cpu>(script::parse(text)))(got.fill(0));
    return values(got);
  };
  CHECK(run_with("ring(16)") == values(wanted));
  CHECK(run_with("ring(32)") == values(wanted));
  check_error(Errc::out_of_bounds, "with a run_ahead of", [&] { run_with("ring(4)"); });
  check_error(Errc::out_of_bounds, "rows is a ring of 2 in dimension 1, but 3", [&] { run_with("ring(2)"); });
}

TEST_CASE("bad signatures and bad files are named") {
  check_error(Errc::bad_argument, "src",
              [] { script::jit<Evaluator, void(Buffer<const float, 2>, Picture)>(sort_rows()); });
  check_error(Errc::bad_argument, "cannot read \"no/such.py\"", [] { script::load("no/such.py"); });
  check_error(Errc::bad_argument, "cannot write \"no/such.py\"", [] { emit(sort_rows(), "no/such.py"); });
}

TEST_CASE("constants, externs and extern stages survive the text") {
  const Var x{"x"};
  const Buffer<int32_t, 1> table(4);
  for (int i = 0; i < 4; ++i) table(i) = i * i;
  const Extern times_three{"triple", &triple};
  const Extern rows{"add_rows", &add_rows};
  const Func<int32_t, 1> first{"class"}, second{"class"}, out{"a b"};
  first(x) = times_three(table(x % 4));
  second.define_extern(rows, {x}, 100, reads(first, {x}, {x + 1}));
  out(x) = second(x + 1);
  const script::Module module =
      script::parse(emit(script::lower<Cpu>(Pipeline{"p", inputs(), outputs(out)}))).bind(times_three).bind(rows);
  for (const AnyCallable& call : {script::jit<Evaluator>(module), script::jit<Cpu>(module)}) {
    const Buffer<int32_t, 1> result(4);
    call(result);
    CHECK(values(result) == std::vector{115, 139, 127, 103});
  }
}

TEST_CASE("verify looks for the first wrong pass") {
  const Pipeline<Blur> pipeline = blur(true);
  CHECK(verify<Evaluator>(pipeline, noise(9, 5), 0.125F, Picture(9, 5)));
  for (size_t i = 0; i < script::passes().size(); ++i) {
    CHECK(Cpu::first_wrong_pass(pipeline.ir(), {}, Impatient(i)) == script::passes()[i]);
  }
  check_contains(verify<Faulty>(pipeline, noise(9, 5), 0.125F, Picture(9, 5)).message, "code generation");
}

TEST_CASE_TEMPLATE("a sort is a stage", B, Interp, Evaluator, Cpu) {
  const Var x{"x"}, y{"y"};
  const Input<uint8_t, 2> src{"src"};
  const Func<uint8_t, 2> halved{"halved"}, out{"out"};
  halved(x, y) = src(x, y) / 2;
  const Func<uint8_t, 2> sorted =
      script::stage<uint8_t, 2>(sort_rows(), {2, 7, 0, src.extent(1)}, reads(halved, {2, 0}, {8, src.extent(1) - 1}));
  out(x, y) = sorted(x + 5, y);  // the upper half, from the median
  SUBCASE("by default") {}
  SUBCASE("asynchronously, in a parallel loop") {
    out.parallel(y);
    sorted.compute_at(out, y).async();
    halved.compute_at(out, y);
  }
  const auto call = jit<B>(Pipeline{"medians", inputs(src), outputs(out)});
  const Picture picture = noise(10, 3);
  const Picture result(4, 3);
  call(picture, result);
  for (int row = 0; row < 3; ++row) {
    std::vector<int> expected(&picture(2, row), &picture(9, row));
    std::ranges::sort(expected);
    for (int i = 0; i < 4; ++i) CHECK(result(i, row) == expected[i + 3] / 2);
  }
  check_error(Errc::out_of_bounds, "sort_rows", [&] { call(picture, Picture(5, 3)); });
}

TEST_CASE_TEMPLATE("a compaction is a stage with two outputs", B, Interp, Evaluator, Cpu) {
  const Var x{"x"};
  const Input<uint8_t, 2> src{"src"};
  const Param<int32_t> room{"room"};
  const auto compact =
      script::stage<std::tuple<uint8_t, int32_t>, 1>(script::parse(compaction, "compact.py"), {0, room}, src, 130);
  const Func<int32_t, 1> out{"out"};
  out(x) = compact(x).template get<1>() * 1000 + compact(x).template get<0>();
  const Pipeline pipeline{"kept", inputs(src, room), outputs(out)};
  const Picture picture = noise(3, 2).translated(0, 1);  // 0 138 25, 163 50 188
  const Buffer<int32_t, 1> result(4);
  for (const bool trusted : {false, true}) {
    jit<B>(pipeline, {.trusted = trusted})(picture, 4, result);
    CHECK(values(result) == std::vector{2138, 1163, 3188, -1000});
  }
  check_error(Errc::out_of_bounds, "compact.py:8", [&] { jit<B>(pipeline)(picture, 2, Buffer<int32_t, 1>(2)); });
}

TEST_CASE_TEMPLATE("one script is two stages, with its own storage and constants", B, Interp, Evaluator, Cpu) {
  const script::Module module = script::parse(R"(
step = constant(i32, [(1, 2)], [10, 20])
@pipeline
def reverse(src: Input[i32, 1], out: Output[i32, 1]):
    needs(region(src, [out.extent[0]]))
    copy = allocate(i32, [(-1, out.extent[0])])
    for x in range(out.extent[0]): copy[x - 1] = src[x] + step[1 + x % 2]
    for x in vectorize(out.extent[0], max_extent=4): out[x] = copy[out.extent[0] - 2 - x])");
  const Buffer<int32_t, 1> table(3);
  table(0) = 1;
  const Func<int32_t, 1> once = script::stage<int32_t, 1>(module, {0, 3}, table);
  CHECK(values(realize<B>(script::stage<int32_t, 1>(module, {0, 3}, reads(once, {0}, {2})), {3})) ==
        std::vector{21, 40, 20});
  check_error(Errc::out_of_bounds, "src", [&] { realize<B>(script::stage<int32_t, 1>(module, {0, 4}, table), {4}); });
}

TEST_CASE("a stage's arguments are typed") {
  const Input<uint8_t, 2> src{"src"};
  const Func<uint8_t, 2> unbounded = repeat_edge(src);
  const script::Module compact = script::parse(compaction);
  using Kept = std::tuple<uint8_t, int32_t>;
  const auto refuses = [](const std::string& part, const auto& action) {
    check_error(Errc::bad_definition, part, action);
  };
  refuses("src is Buffer<const u8, 2>, not Buffer<const f32, 2>",
          [] { script::stage<uint8_t, 2>(sort_rows(), {0, 1, 0, 1}, Input<float, 2>()); });
  refuses("out is Buffer<u8, 2>, not Buffer<u8, 1>", [&] { script::stage<uint8_t, 1>(sort_rows(), {0, 1}, src); });
  refuses("least is u8, not i32", [&] { script::stage<Kept, 1>(compact, {0, 1}, src, 256); });
  refuses("is given 1 arguments and 2 outputs", [&] { script::stage<Kept, 1>(compact, {0, 1}, src); });
  refuses("has no bounds, so pass reads(", [&] { script::stage<Kept, 1>(compact, {0, 1}, unbounded, 1); });
  refuses("pipeline_test.cpp", [&] { script::stage<Kept, 1>(compact, {0, Var("x")}, src, 1); });
  const Param<int32_t> room{"room"};
  check_error(Errc::unbound_input, "room", [&] {
    jit<Interp>(Pipeline{"p", inputs(src), outputs(script::stage<Kept, 1>(compact, {0, room}, src, 1))});
  });
}

TEST_CASE("a script, and a pipeline with a script stage, compile ahead of time") {
  const TemporaryDirectory directory;
  const Input<uint8_t, 2> src{"src"};
  const Func<uint8_t, 2> sorted = script::stage<uint8_t, 2>(sort_rows(), {0, src.extent(0), 0, src.extent(1)}, src);
  aot::write<Cpu>(sort_rows(), {.directory = directory.path()});
  aot::write<Cpu>(Pipeline{"staged", inputs(src), outputs(sorted)}, {.directory = directory.path()});
  const std::filesystem::path library = directory.path() / "sorts.so";
  REQUIRE(std::system(("cc -shared '" + directory.path().string() + "'/*.o -o '" + library.string() + "'").c_str()) ==
          0);
  for (const char* name : {"sort_rows", "staged"}) {
    const Picture result(3, 2);
    Bundle::open(library).get<void(Buffer<const uint8_t, 2>, Picture)>(name)(noise(3, 2), result);
    CHECK(values(result) == std::vector{0, 25, 138, 50, 163, 188});
  }
}
