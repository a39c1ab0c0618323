// What the tests of code that is compiled ahead of time share.
#pragma once

#include <weft/aot.hpp>

#include "backends/cpu/support.hpp"

namespace weft::test {

/// A directory in which pipelines are written, and programs built and run.
struct Workshop : TemporaryDirectory {
  static constexpr const char* c_compiler = C_COMPILER " -Wall -Wextra -Werror -I'" SOURCE_DIR "/include' ";
  static constexpr const char* cpp_compiler = CPP_COMPILER " -Wall -Wextra -Werror -I'" SOURCE_DIR "/include' ";
  static constexpr const char* shared_runtime = " -L'" RUNTIME_DIR "' -Wl,-rpath,'" RUNTIME_DIR "' -lweft-runtime";
  static constexpr const char* static_runtime = " '" RUNTIME_DIR "/libweft-runtime.a' -pthread";

  template <class Backend = Cpu>
  void write(const AnyPipeline& pipeline, const std::string& target = "host", const Options& options = {}) const {
    aot::write<Backend>(pipeline, {.directory = path(), .target = target}, options);
  }

  bool succeeds(const std::string& command) const {
    return std::system(("cd '" + path().string() + "' && (" + command + ") >output 2>errors").c_str()) == 0;
  }

  std::string run(const std::string& command) const {
    const bool succeeded = succeeds(command);
    REQUIRE_MESSAGE(succeeded, command, "\n", contents_of(*this / "output"), contents_of(*this / "errors"));
    return contents_of(*this / "output");
  }

  /// Makes runtime.o from source.
  void build_runtime_for_aarch64() const {
    run("printf '#include \"%s\"\\n' '" SOURCE_DIR "'/runtime/*.cpp >runtime.cpp");
    run("aarch64-linux-gnu-g++ -std=c++20 -fno-exceptions -fno-rtti -I'" SOURCE_DIR "' -I'" SOURCE_DIR
        "/include' -c runtime.cpp");
  }

  bool has_program(const std::string& name) const {
    const bool found = succeeds("command -v " + name);
    if (!found) MESSAGE("skipped: ", name, " is not installed");
    return found;
  }
};

/// out(x, y) = (in(x, y) + in(x + 1, y)) * gain + squares(x % 4), through an async stage, threads and vectors.
inline auto pairs(const std::string& name = "pairs") {
  const Var x{"x"}, y{"y"};
  const Buffer<int32_t, 1> squares(4);
  for (int i = 0; i < 4; ++i) squares(i) = i * i;
  const Input<uint8_t, 2> in{"in"};
  const Param<float> gain{"gain"};
  Func<int32_t, 2> sums{"sums"};
  Func<int32_t, 2> out{"out"};
  sums(x, y) = cast<int32_t>(in(x, y)) + in(x + 1, y);
  out(x, y) = cast<int32_t>(sums(x, y) * gain) + squares(x % 4);
  sums.compute_root().vectorize(x, 16).async();
  out.parallel(y).vectorize(x, 16);
  return Pipeline{name, inputs(in, gain), outputs(out)};
}

inline constexpr const char* calls_pairs = R"(
#include "pairs.h"
#include <stdio.h>
#include <string.h>

int main(void) {
  uint8_t pixels[9][41];
  int32_t result[9][40];
  weft_dim in_dims[] = {{0, 0, 1}, {0, 0, 41}}, out_dims[] = {{0, 40, 1}, {0, 9, 40}};
  weft_buffer in = weft_wrap(pixels, WEFT_U8, 2, in_dims), out = weft_wrap(result, WEFT_I32, 2, out_dims);
  int status, wrong = 0, i;
  for (i = 0; i < 9 * 41; ++i) pixels[i / 41][i % 41] = (uint8_t)(i * 7);

  status = pairs(NULL, &in, 2.0f, &out);
  if (status == WEFT_UNSUPPORTED) return puts(weft_last_error()) < 0;
  wrong += status != WEFT_OUT_OF_BOUNDS || strstr(weft_last_error(), "[0, 40] x [0, 8]") == NULL;
  wrong += pairs(NULL, NULL, 2.0f, &out) != WEFT_BAD_ARGUMENT || pairs_required(NULL, 2.0f, &out) != WEFT_BAD_ARGUMENT;
  wrong += pairs_required(&in, 2.0f, &out) != 0 || pairs(NULL, &in, 2.0f, &out) != 0;
  for (i = 0; i < 9 * 40; ++i) {
    const int x = i % 40, y = i / 40;
    wrong += result[y][x] != (pixels[y][x] + pixels[y][x + 1]) * 2 + (x % 4) * (x % 4);
  }
  printf("%d wrong of %d x %d\n", wrong, in_dims[0].extent, in_dims[1].extent);
  return 0;
})";
inline constexpr const char* none_wrong = "0 wrong of 41 x 9\n";

}  // namespace weft::test
