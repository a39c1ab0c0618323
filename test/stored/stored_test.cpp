// Files that released versions wrote still open, and give what Interp gives for their pipelines.
#include <weft/bundle.hpp>
#include <weft/cuda.hpp>
#include <weft/script.hpp>
#include <weft/vulkan.hpp>

#include "backends/cpu/support.hpp"
#include "stored/pipelines.hpp"
#include "stored/v1/blur.h"
#include "stored/v1/ranks.h"

namespace weft::test {
namespace {

using Picture = Buffer<uint8_t, 2>;
using Filter = void(Buffer<const uint8_t, 2>, float, Picture);

const fs::path v1 = fs::path(STORED) / "v1";
constexpr int width = 53, height = 37;
constexpr float gain = 0.125F;

Picture noise() {
  Picture picture(width, height);
  for (int i = 0; i < width * height; ++i) picture.data()[i] = static_cast<uint8_t>((i * 2654435761U) >> 24);
  return picture;
}

std::vector<uint8_t> result_of(const std::function<Filter>& filter) {
  const Picture out(width, height);
  filter(noise(), gain, out);
  return {out.data(), out.data() + out.size()};
}

template <class Pipeline>
void check_computes(const std::function<Filter>& filter, const Pipeline& pipeline) {
  CHECK(result_of(filter) == result_of(jit<Interp>(pipeline)));
}

TEST_CASE("version 1: dumps compile from the pass that they name") {
  for (const std::string pass : {"loops", "fold", "fork", "partition", "unroll", "tidy"}) {
    CAPTURE(pass);
    check_computes(script::jit<Cpu, Filter>(script::load(v1 / ("blur." + pass + ".py"))), stored::blur());
  }
  for (const char* name : {"ranks.loops.py", "ranks.tidy.py"}) {
    check_computes(script::jit<Cpu, Filter>(script::load(v1 / name)), stored::ranks());
  }
}

TEST_CASE("version 1: a script written by hand keeps its meaning, also when it is printed again") {
  const std::vector<uint8_t> wanted = result_of([](const Buffer<const uint8_t, 2>& src, float, const Picture& out) {
    for (int y = 0; y < height; ++y) {
      int total = 0;
      for (int x = 0; x < width; ++x) {
        total += std::abs((x < 4 ? 0 : src(x - 4, y)) - (src(x, y) / 8));
        out(x, y) = static_cast<uint8_t>(total);
      }
    }
  });
  const script::Module module = script::load(v1 / "by_hand.py");
  CHECK(result_of(script::jit<Cpu, Filter>(module)) == wanted);
  CHECK(result_of(script::jit<Cpu, Filter>(script::parse(script::emit(module), "again.py"))) == wanted);
}

TEST_CASE("version 1: objects and their headers link with this runtime") {
  check_computes([](const auto& src, float by, const auto& out) { REQUIRE(::blur(src, by, out) == WEFT_OK); },
                 stored::blur());
  check_computes([](const auto& src, float by, const auto& out) { REQUIRE(::ranks(src, by, out) == WEFT_OK); },
                 stored::ranks());
  CHECK(::ranks(noise(), -1, Picture(1, 1)) == WEFT_REQUIREMENT_FAILED);
  CHECK(holds(weft_last_error(), "the gain is positive"));
}

TEST_CASE("version 1: a bundle opens, with the shared runtime or with its own") {
  for (const char* name : {"filters.so", "standalone.so"}) {
    const Bundle bundle = Bundle::open(v1 / name);
    check_computes(bundle.get<Filter>("blur"), stored::blur());
    check_computes(bundle.get<Filter>("ranks"), stored::ranks());
    CHECK(bundle.get<Filter>("ranks").required(noise(), gain, Picture(5, 5)).front().extent(0) == width);
  }
}

TEST_CASE("version 1: kernels run" * doctest::test_suite("gpu")) {
  const std::string gpu = std::getenv("WEFT_TEST_GPU");
  const auto pipeline = stored::on_gpu("on_gpu");
  check_computes(Bundle::open(v1 / "filters.so").get<Filter>("on_" + gpu), pipeline);
  const script::Module dump = script::load(v1 / "on_gpu.tidy.py");
  check_computes(gpu == "cuda" ? script::jit<Cuda, Filter>(dump) : script::jit<Vulkan, Filter>(dump), pipeline);
}

}  // namespace
}  // namespace weft::test
