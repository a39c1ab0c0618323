// Lesson 5: compile a pipeline while your program is built, so that the program needs no compiler.
//
// This file is a build tool. It writes brighten.o and brighten.h, which main.c uses. meson.build and CMakeLists.txt
// each tie the two together. Run the tool with --help to see its options.
#include <weft/aot.hpp>

using namespace weft;

namespace {

/// A generator is a function that builds a pipeline. It runs once for each target.
AnyPipeline brighten(Generator& generator) {
  const float gamma = generator.option("gamma", 2.2F, "the exponent of the tone curve");
  const Var x{"x"};
  const Var y{"y"};

  // This runs now, in the tool, and its result becomes constant data in the object.
  Func<uint8_t, 1> curve{"curve"};
  curve(x) = saturating_cast<uint8_t>(round(pow(cast<float>(x) / 255.0F, 1.0F / gamma) * 255.0F));
  const Buffer<uint8_t, 1> table = realize<Cpu>(curve, {256});

  const Input<uint8_t, 2> src{"src"};
  const Param<uint8_t> lift{"lift"};
  Func<uint8_t, 2> out{"out"};
  out(x, y) = saturating_add(table(src(x, y)), lift);
  out.parallel(y).vectorize(x, natural_lanes<uint8_t>(generator.target()));
  return Pipeline{"brighten", inputs(src, lift), outputs(out)};
}

}  // namespace

int main(int argc, char** argv) { return aot::main<Cpu>(argc, argv, {{"brighten", brighten}}); }
