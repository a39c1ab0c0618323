// What the planner decides, and who follows it.
#include <weft/aot.hpp>
#include <weft/script.hpp>
#include <weft/vulkan.hpp>

#include "include/lang/support.hpp"

namespace weft::test {
namespace {

struct Blurs {
  Input<uint16_t, 2> src{"src"};
  std::vector<Func<uint16_t, 2>> steps{repeat_edge(src)};

  explicit Blurs(int count) {
    for (int i = 1; i <= count; ++i) {
      const Func<uint16_t, 2> f = steps.back();
      steps.emplace_back("blur" + std::to_string(i))(x, y) =
          (f(x - 1, y) + f(x + 1, y) + f(x, y - 1) + f(x, y + 1) + f(x, y)) / 5;
    }
  }
  auto pipeline() const { return Pipeline{"blurs", inputs(src), outputs(steps.back())}; }
};

std::string source_of(const AnyPipeline& pipeline) {
  return schedule_source(autoschedule<Cpu>(pipeline, {.target = "avx2"}));
}

TEST_CASE("a pipeline with no directive is scheduled, unless the options or a directive say otherwise") {
  const Blurs blurs(2);
  const auto is_scheduled = [&](const Options& options) {
    return holds(to_mlir<Cpu>(blurs.pipeline(), options), "vector<");
  };
  CHECK(is_scheduled({}));
  CHECK(!is_scheduled({.schedule = Schedule::as_written}));
  CHECK(!holds(loop_nest(blurs.pipeline()), "parallel"));
  CHECK(!holds(script::emit(script::lower<Cpu>(blurs.pipeline())), "parallel"));
  blurs.steps[2].bound(x, 0, 640);
  CHECK(is_scheduled({}));
  blurs.steps[1].compute_inline();
  CHECK(!is_scheduled({}));
}

TEST_CASE("Interp adds no directive") {
  const Blurs blurs(2);
  CHECK(loop_nest(autoschedule<Interp>(blurs.pipeline())) == loop_nest(blurs.pipeline()));
}

TEST_CASE("the plan is the same each time, and the original is left alone") {
  const Blurs blurs(5);
  const std::string before = loop_nest(blurs.pipeline());
  const auto scheduled = autoschedule<Cpu>(blurs.pipeline());
  static_assert(std::is_same_v<decltype(scheduled), const decltype(blurs.pipeline())>);
  CHECK(loop_nest(blurs.pipeline()) == before);
  CHECK(loop_nest(scheduled) == loop_nest(autoschedule<Cpu>(Blurs(5).pipeline())));
  CHECK(loop_nest(autoschedule<Cpu>(scheduled)) == loop_nest(scheduled));
}

TEST_CASE("each target of an object gets its own lanes") {
  const auto lanes_for = [](const char* target) {
    const std::string source = schedule_source(autoschedule<Cpu>(Blurs(1).pipeline(), {.target = target}));
    return source.substr(source.find("vectorize(x, "), 16);
  };
  CHECK(lanes_for("neon") == "vectorize(x, 16)");
  CHECK(lanes_for("avx512") == "vectorize(x, 64)");
  const ir::Pipeline recorded = Blurs(1).pipeline().ir();
  const auto object = [&](const char* target, const Options& options) {
    return Cpu::to_library({{{recorded, Target(target)}}}, options).object;
  };
  CHECK(object("neon", {}) == object("neon", {.target = "avx512"}));
  CHECK(object("neon", {}) != object("neon", {.schedule = Schedule::as_written}));
}

TEST_CASE("a chain of stencils slides in groups, and explain says why") {
  const Blurs blurs(40);
  const std::string report = explain(blurs.pipeline()).text;
  check_contains(report, "fused into the tiles of blur40");
  check_contains(report, "It is at the root");
  check_contains(report, "it only copies");
  check_contains(source_of(blurs.pipeline()), "blur39.store_at(blur40, ");
  CHECK(!holds(explain(blurs.pipeline(), {.schedule = Schedule::as_written}).text +
                   explain(Blurs(1).pipeline(), {.schedule = Schedule::as_written}).text,
               "fused into"));
}

TEST_CASE("a reduction that is read inside another is not computed for each of its steps") {
  const Input<float, 2> src{"src"};
  const RDom r(0, src.width());
  Func<float, 1> peak{"peak"}, offset{"offset"};
  Func<float, 2> out{"out"};
  peak(y) = maximum(src(r, y));
  offset(y) = peak(y) + log(sum(exp(src(r, y) - peak(y))));
  out(x, y) = src(x, y) - offset(y);
  check_contains(source_of(Pipeline{"log_softmax", inputs(src), outputs(out)}), "maximum_in.compute_");
}

TEST_CASE("each kind of update gets its loops, and keeps its values") {
  const Input<uint8_t, 2> src{"src"};
  const RDom along(1, src.width() - 1), all(src);
  const auto at = [&](const auto& i, const auto& j) { return cast<int32_t>(src(i, j)); };
  Grid f{"f"}, out{"out"};
  std::string expected;
  SUBCASE("a product") {
    f(x, y) = sum(at(along, y) * cast<int32_t>(cast<float>(at(x, along % 50)) * 0.5F));
    expected = "unroll(";
  }
  SUBCASE("a sum along rows") {
    f(x, y) = sum(at(along, y)) + x;
    expected = "atomic().vectorize(";
  }
  SUBCASE("a scan along rows") {
    f(x, y) = at(x, y);
    f(along, y) = f(along - 1, y) * 3 + f(along, y);
    expected = "reorder_storage(y, x)";
  }
  SUBCASE("a histogram") {
    Line counts{"counts"};
    counts(x) = 0;
    counts(src(all.x, all.y)) += 1;
    f(x, y) = counts(src(x, y));
    expected = "rfactor(";
  }
  SUBCASE("an overwrite of the inside") {
    const RDom inside(1, src.width() - 2, 1, src.height() - 2);
    f(x, y) = 0;
    f(inside.x, inside.y) = at(inside.x - 1, inside.y) - at(inside.x, inside.y + 1);
    expected = "vectorize(r_x";
  }
  out(x, y) = f(x, y);
  const Pipeline pipeline{"updates", inputs(src), outputs(out)};
  check_contains(source_of(pipeline), expected);
  const Buffer<uint8_t, 2> source(101, 131);
  for (int i = 0; i < source.size(); ++i) source.data()[i] = static_cast<uint8_t>(i * i / 7);
  const Verdict verdict = verify<Cpu>(pipeline, source, Buffer<int32_t, 2>(45, 19));
  CHECK_MESSAGE(verdict.message.empty(), verdict.message);
}

TEST_CASE("autoschedule keeps a user's directives, and fills in around them") {
  const Blurs blurs(4);
  const Var mine{"mine"};
  blurs.steps[4].split(y, mine, y, 24).vectorize(x, 8);
  std::string expected = "blur3.compute_root()";
  SUBCASE("producers are free") {}
  SUBCASE("one is kept inline") {
    blurs.steps[3].compute_inline();
    expected = "blur2.compute_root()";
  }
  SUBCASE("what reads a Func in a loop stays inlined") {
    blurs.steps[2].compute_at(blurs.steps[4], mine);
    expected = "blur1.compute_root()";
  }
  const auto filled = autoschedule<Cpu>(blurs.pipeline());
  check_contains(schedule_source(filled), "blur4.split(y, mine, y, 24).vectorize(x, 8);");
  check_contains(schedule_source(filled), expected);
  CHECK(verify<Cpu>(filled, Buffer<uint16_t, 2>(20, 20).fill(900), Buffer<uint16_t, 2>(35, 50)));
}

TEST_CASE("pixels whose channels come first are read as such, and any others still work") {
  const Input<uint8_t, 3> rgb{"rgb"};
  Func<uint8_t, 2> grey{"grey"};
  grey(x, y) = rgb(0, x, y) / 4 + rgb(1, x, y) / 2 + rgb(2, x, y) / 4;
  const Pipeline pipeline{"grey", inputs(rgb), outputs(grey)};
  const Buffer<uint8_t, 3> four(4, 70, 9);
  for (int i = 0; i < four.size(); ++i) four.data()[i] = static_cast<uint8_t>(i * 13);
  const Buffer<uint8_t, 2> result(70, 9);
  check_contains(source_of(pipeline), "rgb.stride(1) == weft::cast<int64_t>(3)");
  check_contains(schedule_source(autoschedule<Cpu>(pipeline, four, result)), "rgb.stride(1) == weft::cast<int64_t>(4)");
  CHECK(verify<Cpu>(pipeline, four, result));
  CHECK(verify<Cpu>(pipeline, four.cropped(0, 0, 3).copy(), result));
}

TEST_CASE("hints must be a call's arguments") {
  const Buffer<uint16_t, 2> picture(9, 9);
  check_error(Errc::bad_argument, "takes 2 arguments", [&] { autoschedule<Cpu>(Blurs(1).pipeline(), picture); });
  check_error(Errc::bad_argument, "default Buffer",
              [&] { autoschedule<Cpu>(Blurs(1).pipeline(), picture, Buffer<uint16_t, 2>()); });
  CHECK(!holds(loop_nest(autoschedule<Cpu>(Blurs(1).pipeline(), picture, picture)), "parallel"));
}

}  // namespace
}  // namespace weft::test
