// What is particular to Portable. The random tester checks its values.
#include <weft/portable.hpp>

#include "backends/aot/workshop.hpp"

namespace weft::test {
namespace {

const Var x{"x"}, y{"y"};

auto doubler() {
  const Func<int32_t, 1> out{"out"};
  out(x) = 2 * x;
  return Pipeline{"doubler", inputs(), outputs(out)};
}

void write_program(const fs::path& path, const std::string& commands) {
  write_file(path, "#!/bin/sh\n" + commands + "\n");
  fs::permissions(path, fs::perms::owner_all);
}

TEST_CASE_FIXTURE(Workshop, "the source and the header are all that a C program needs, with or without vectors") {
  write<Portable>(pairs());
  CHECK(names() == std::vector<std::string>{"pairs.c", "pairs.h"});
  const std::string source = contents_of(*this / "pairs.c");
  for (const char* const label : {"sums[", "gain", "for (int64_t y"}) check_contains(source, label);
  write_file(*this / "main.c", calls_pairs);
  for (const std::string flags : {"-O0", "-O2 -march=native", "-O2 -DWEFT_NO_VECTORS -pedantic"})
    CHECK(run(c_compiler + flags + " -std=c11 main.c pairs.c" + static_runtime + " -lm && ./a.out") == none_wrong);
}

TEST_CASE_FIXTURE(Workshop, "a flag that would change values is refused, or has no effect") {
  const Param<float> small{"small"};
  const Func<float, 1> out{"out"};
  out(x) = min((small + 1e8F) - 1e8F, cast<float>(x));
  const Buffer<float, 1> result(64);
  for (const std::string compiler : {"gcc", "clang-22"}) {
    for (const std::string flag : {" -ffast-math", " -funsafe-math-optimizations", " -masm=intel"}) {
      if (!has_program(compiler) || !Target::host().is_x86()) continue;
      const ScopedVariable command("CC", compiler + flag);
      try {
        jit<Portable>(Pipeline{"cancel", inputs(small), outputs(out)})(1, result.fill(9));
        CHECK(result(63) == 0);
      } catch (const Error& error) {
        check_contains(error.what(), flag == " -masm=intel" ? "without -masm=intel" : "IEEE arithmetic");
      }
    }
  }
}

TEST_CASE_FIXTURE(Workshop, "the source and the runtime are cross-compiled") {
  if (!has_program("aarch64-linux-gnu-g++") || !has_program("qemu-aarch64")) return;
  write_file(*this / "main.c", calls_pairs);
  build_runtime_for_aarch64();
  for (const char* const target : {"neon", "avx512"}) {
    write<Portable>(pairs(), target);
    run("aarch64-linux-gnu-gcc -O2 -Wall -Wextra -Werror -static -I'" SOURCE_DIR
        "/include' main.c pairs.c runtime.o -lm -pthread");
    CHECK(run("qemu-aarch64 ./a.out") == none_wrong);
  }
}

TEST_CASE_FIXTURE(Workshop, "sources make a bundle") {
  write<Portable>(pairs());
  write<Portable>(doubler());
  run(c_compiler + std::string("-shared -fPIC pairs.c doubler.c -o both.so -lm") + shared_runtime);
  const Bundle bundle = Bundle::open(*this / "both.so");
  CHECK(bundle.names().size() == 2);
  const Buffer<int32_t, 1> out(9);
  bundle.get("doubler")(out);
  CHECK(out(8) == 16);
}

TEST_CASE_FIXTURE(Workshop, "a C file has one target, and a name of its own") {
  check_error(Errc::bad_argument, "one target", [&] { write<Portable>(doubler(), "avx2,sse4.2"); });
  check_error(Errc::bad_definition, "atomic_load", [&] { write<Portable>(pairs("atomic_load")); });
  CHECK(names().empty());
}

TEST_CASE_FIXTURE(Workshop, "a compiler that is missing or fails is an error, with its own words") {
  const auto with_compiler = [](const std::string& command) {
    const ScopedVariable compiler("CC", command);
    jit<Portable>(doubler());
  };
  check_error(Errc::unsupported, {"no-such-compiler", "set CC"}, [&] { with_compiler("no-such-compiler"); });
  write_program(*this / "a compiler", "echo 'the licence has expired' >&2; exit 3");
  check_error(Errc::unsupported, {"doubler", "status 3", "the licence has expired"},
              [&] { with_compiler(*this / "a compiler"); });
  check_error(Errc::unsupported, "made no library", [&] { with_compiler("true"); });
}

TEST_CASE_FIXTURE(Workshop, "no path goes through a shell, and nothing is left behind") {
  const fs::path odd = *this / "a b;$(touch x)'\"";
  fs::create_directory(odd);
  const ScopedVariable temporary("TMPDIR", odd);
  const Buffer<int32_t, 1> out(5);
  jit<Portable>(doubler())(out);
  CHECK(out(4) == 8);
  CHECK(fs::is_empty(odd));
}

TEST_CASE("labels and messages stay text") {
  const ScopedVariable compiler("CC", "cc -Wall -Wextra -Werror");
  for (const std::string label :
       {"*/ #error no\n", "\"); abort(); (\"%s%n", "int", "frame", "NULL", "\xFF\1?\?/", "f32x8", ""}) {
    CAPTURE(label);
    const Var column{label};
    const Param<int32_t> limit{label};
    const Input<float, 1> in{label};
    const Func<float, 1> first{label}, out{label};
    first(column) = in(column) + 1;
    out(column) = require(column < limit, first(column) * 2, label);
    first.compute_root().vectorize(column, 8).async();
    out.parallel(column, 4);
    const auto call = jit<Portable>(Pipeline{label, inputs(in, limit), outputs(out)});
    const Buffer<float, 1> ones = Buffer<float, 1>(20).fill(1), result(20);
    call(ones, 20, result);
    CHECK(result(19) == 4);
    check_error(Errc::requirement_failed, label, [&] { call(ones, 19, result); });
  }
}

int32_t halve_even(int32_t value) {
  if (value % 2 != 0) throw std::runtime_error("an odd number");
  return value / 2;
}

TEST_CASE("an Extern is called in each lane, and what it throws fails the call") {
  const Param<int32_t> step{"step"};
  const Func<int32_t, 1> out{"out"};
  out(x) = Extern{"halve_even", &halve_even}(x * step);
  out.vectorize(x, 8).parallel(x);
  const auto call = jit<Portable>(Pipeline{"halves", inputs(step), outputs(out)});
  const Buffer<int32_t, 1> result(50);
  check_error(Errc::extern_failed, "an odd number", [&] { call(3, result); });
  call(6, result);
  CHECK(result(49) == 147);
}

TEST_CASE("a product is fused just where the target fuses it") {
  const Input<float, 1> in{"in"};
  const Func<float, 1> out{"out"};
  out(x) = in(x)*in(x)-1;
  const auto values = Buffer<float, 1>(40).fill(1 + 0x1p-13F);
  const auto result_with = [&](const Options& options) {
    const Buffer<float, 1> result(40);
    jit<Portable>(Pipeline{"square", inputs(in), outputs(out)}, options)(values, result);
    return result(39);
  };
  CHECK(result_with({.float_mode = FloatMode::strict}) == 0x1p-12F);
  CHECK(result_with({}) == (Target::host().has_fma() ? 0x1p-12F + 0x1p-26F : 0x1p-12F));
}

TEST_CASE_FIXTURE(Workshop, "the later stages of a long pipeline are functions of their own, and can fail") {
  const Param<int32_t> limit{"limit"};
  Func<int32_t, 1> last{"first"};
  last(x) = x;
  for (int i = 1; i <= 40; ++i) {
    const Func<int32_t, 1> next{"stage" + std::to_string(i)};
    next(x) = i == 30 ? require(x < limit, last(x) + 1, "too far") : last(x) + 1;
    last.compute_root().vectorize(x, 4);
    last = next;
  }
  const Pipeline pipeline{"chain", inputs(limit), outputs(last)};
  write<Portable>(pipeline);
  check_contains(contents_of(*this / "chain.c"), "WEFT_APART int32_t weft_stage30");
  const auto call = jit<Portable>(pipeline);
  const Buffer<int32_t, 1> result(9);
  check_error(Errc::requirement_failed, "too far", [&] { call(8, result); });
  call(9, result);
  CHECK(result(8) == 48);
}

TEST_CASE("what Portable cannot do is refused") {
  check_error(Errc::unsupported, "cannot profile", [] { jit<Portable>(doubler(), {.profile = true}); });
  const Func<int32_t, 2> out{"out"};
  out(x, y) = x + y;
  out.gpu_blocks(y);
  check_error(Errc::bad_schedule, "GPU", [&] { realize<Portable>(out, {4, 4}); });
}

}  // namespace
}  // namespace weft::test
