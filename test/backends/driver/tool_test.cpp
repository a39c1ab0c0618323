#include <weft/aot.hpp>

#include "backends/cpu/support.hpp"

#include <iostream>

namespace weft::test {
namespace {

const Var x{"x"};

AnyPipeline ramp(Generator& generator) {
  Func<float, 1> out{generator.option("label", "out")};
  const auto step = generator.option<uint8_t>("step", 2, "the rise for each element");
  out(x) = cast<float>(x * int32_t{step}) * generator.option("scale", 0.5F);
  if (generator.option("vectors", true)) out.vectorize(x, natural_lanes<float>(generator.target()));
  return Pipeline{"ramp", inputs(), outputs(out)};
}

AnyPipeline stages_a_param(Generator& /*generator*/) {
  const Param<int32_t> strength{"strength"};
  Func<int32_t, 1> curve{"curve"};
  Func<int32_t, 1> out{"out"};
  curve(x) = x * strength;
  out(x) = realize<Cpu>(curve, {4})(x % 4);
  return Pipeline{"staged", inputs(strength), outputs(out)};
}

AnyPipeline differs_by_target(Generator& generator) {
  Func<int32_t, 1> out{"out"};
  out(x) = x;
  if (generator.target().isa() == Target::Isa::avx2)
    return Pipeline{"p", inputs(Param<int32_t>{"extra"}), outputs(out)};
  return Pipeline{"p", inputs(), outputs(out)};
}

std::vector<float> first_noises;

AnyPipeline grain(Generator& /*generator*/) {
  Func<float, 1> out{"out"};
  out(x) = random_float();
  first_noises.push_back(realize<Cpu>(out, {1})(0));
  return Pipeline{"grain", inputs(), outputs(out)};
}

struct Tool : TemporaryDirectory {
  std::string printed;

  int run(std::vector<const char*> words) {
    words.insert(words.begin(), {"bin/tool", "-o", path().c_str()});
    const std::ostringstream text;
    std::streambuf* const out = std::cout.rdbuf(text.rdbuf());
    std::streambuf* const errors = std::cerr.rdbuf(text.rdbuf());
    const int status =
        aot::main<Cpu>(static_cast<int>(words.size()), words.data(),
                       {{"ramp", ramp}, {"staged", stages_a_param}, {"fickle", differs_by_target}, {"grain", grain}});
    std::cout.rdbuf(out);
    std::cerr.rdbuf(errors);
    printed = text.str();
    return status;
  }

  void check_refusal(const std::vector<const char*>& words, int status, const std::string& message) {
    CHECK(run(words) == status);
    CAPTURE(printed);
    CHECK(holds(printed, message));
    CHECK(names().empty());
  }
};

TEST_CASE_FIXTURE(Tool, "a tool writes the generators that are named, with their options") {
  CHECK(run({"ramp", "fickle"}) == 0);
  CHECK(printed.empty());
  CHECK(names() == std::vector<std::string>{"p.h", "p.o", "ramp.h", "ramp.o"});
  const std::string by_default = contents_of(*this / "ramp.o");
  CHECK(run({"ramp", "step=2", "scale=0.5", "vectors=true", "--float-mode", "contract"}) == 0);
  CHECK(contents_of(*this / "ramp.o") == by_default);
  for (const char* change :
       {"step=3", "scale=-1e3", "vectors=0", "--target=neon", "--checked", "--strict-layout", "--profile"}) {
    CHECK(run({"ramp", change}) == 0);
    CHECK(contents_of(*this / "ramp.o") != by_default);
  }
  CHECK(run({"ramp", "label=values", "--name", "slope"}) == 0);
  CHECK(holds(contents_of(*this / "slope.h"), "int slope(weft_context* context, weft_buffer* values);"));
}

TEST_CASE_FIXTURE(Tool, "--help lists generators and typed options") {
  CHECK(run({"--help"}) == 0);
  CHECK(printed.starts_with("usage: tool "));
  CHECK(holds(printed,
              "  ramp\n    label=out  (text)\n    step=2  the rise for each element (an integer from 0 to 255)\n"));
  CHECK(holds(printed, "  fickle\n"));
  CHECK(names().empty());
}

TEST_CASE_FIXTURE(Tool, "a tool names what is wrong, and then writes nothing") {
  check_refusal({"rump"}, 2, "no generator \"rump\". The generators are: ramp staged fickle");
  check_refusal({"ramp", "--fast"}, 2, "unknown flag --fast");
  check_refusal({"ramp", "--target"}, 2, "--target needs a value");
  check_refusal({"ramp", "--float-mode=loose"}, 2, "strict, contract or fast");
  check_refusal({"ramp", "stop=3"}, 2, "the option \"stop\"");
  check_refusal({"ramp", "step=1", "step=2"}, 2, "given twice");
  check_refusal({"--name=both"}, 2, "exactly one generator");
  check_refusal({"ramp", "step=256"}, 1, "the option step takes an integer from 0 to 255, not \"256\"");
  check_refusal({"ramp", "scale=1.5x"}, 1, "takes a number");
  check_refusal({"ramp", "vectors=maybe"}, 1, "takes true or false");
  check_refusal({"ramp", "ramp"}, 1, "two pipelines are named \"ramp\"");
  check_refusal({"ramp", "staged"}, 1, "strength");
  check_refusal({"ramp", "fickle", "--target=avx2,sse4.2"}, 1, "share a signature");
}

TEST_CASE_FIXTURE(Tool, "each level of a generator has the same noise") {
  first_noises.clear();
  REQUIRE(run({"grain", "--target", "avx512,avx2,sse4.2"}) == 0);
  REQUIRE(first_noises.size() == 3);
  CHECK(std::ranges::count(first_noises, first_noises[0]) == std::ssize(first_noises));
}

}  // namespace
}  // namespace weft::test
