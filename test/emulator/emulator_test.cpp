// Each detector of the emulated driver fires on a faulty kernel, and stays quiet on the mended one.
#include "driver.hpp"

#include <doctest/doctest.h>

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

namespace {

using doctest::Contains;
using doctest::String;
using Extents = std::array<unsigned, 3>;

String name_of(int status) {
  const char* name = nullptr;
  REQUIRE(cuGetErrorName(status, &name) == 0);
  return name;
}

/// A kernel whose parameter is in %data. %mine is the address of the thread's own word there, and %first is true in
/// thread 0.
std::string kernel_with(const std::string& body, const std::string& bounds = "") {
  return R"(.version 8.0
.target sm_80
.address_size 64
.const .align 4 .b8 table[8] = {1, 0, 0, 0, 7};
.visible .entry test(.param .u64 .ptr .global .align 1 data) )" +
         bounds + R"( {
  .reg .b64 %data, %mine, %d<4>;
  .reg .b32 %thread, %r<4>;
  .reg .b16 %h<4>;
  .reg .pred %first, %p<2>;
  .shared .align 16 .b8 tile[16];
  .shared .align 4 .b8 loose[16];
  .local .align 4 .b8 depot[8];
  ld.param.b64 %data, [data];
  mov.u32 %thread, %tid.x;
  mad.wide.u32 %mine, %thread, 4, %data;
  setp.eq.b32 %first, %thread, 0;
)" + body +
         "\n  ret;\n}\n";
}

class Variable {
 public:
  Variable(const char* name, const char* value) : name_(name) { setenv(name, value, 1); }
  ~Variable() { unsetenv(name_); }

 private:
  const char* name_;
};

/// A fresh context, with a few zeroed words.
struct Gpu {
  Gpu() {
    REQUIRE(cuInit(0) == 0);
    REQUIRE(cuDevicePrimaryCtxRetain(&context, 0) == 0);
    REQUIRE(cuCtxPushCurrent_v2(context) == 0);
    REQUIRE(cuMemAlloc_v2(&data, sizeof(Words)) == 0);
    REQUIRE(cuMemsetD32_v2(data, 0, Words().size()) == 0);
  }
  ~Gpu() {
    cuCtxPopCurrent_v2(nullptr);
    cuDevicePrimaryCtxRelease_v2(0);
  }

  /// Gives the error log.
  String load(const std::string& ptx) {
    std::array<char, 256> log{};
    const int options[] = {5, 6};
    void* values[] = {log.data(), reinterpret_cast<void*>(log.size())};
    const int status = cuModuleLoadDataEx(&module, ptx.c_str(), 2, options, values);
    REQUIRE((status == 0) == (log[0] == '\0'));
    if (status == 0) REQUIRE(cuModuleGetFunction(&function, module, "test") == 0);
    return log.data();
  }

  int launch(Extents blocks = {1, 1, 1}, Extents threads = {1, 1, 1}) {
    void* parameters[] = {&data};
    return cuLaunchKernel(function, blocks[0], blocks[1], blocks[2], threads[0], threads[1], threads[2], 0, nullptr,
                          parameters, nullptr);
  }

  /// Gives the status's name and what was printed, or nothing if all went well.
  String run(const std::string& body, unsigned threads = 1, unsigned blocks = 1) {
    REQUIRE(load(kernel_with(body)) == "");
    REQUIRE(launch({blocks, 1, 1}, {threads, 1, 1}) == 0);
    std::FILE* const capture = std::tmpfile();
    const int saved = dup(STDERR_FILENO);
    dup2(fileno(capture), STDERR_FILENO);
    const int status = cuCtxSynchronize();
    dup2(saved, STDERR_FILENO);
    close(saved);
    std::array<char, 512> printed{};
    REQUIRE(pread(fileno(capture), printed.data(), printed.size() - 1, 0) >= 0);
    std::fclose(capture);
    return (status == 0 ? "" : name_of(status) + " ") + printed.data();
  }

  using Words = std::array<uint32_t, 4>;
  Words words() const {
    Words result{};
    REQUIRE(cuMemcpyDtoH_v2(result.data(), data, sizeof result) == 0);
    return result;
  }

  void* context = nullptr;
  void* module = nullptr;
  void* function = nullptr;
  uint64_t data = 0;
};

String outcome(const std::string& body, unsigned threads = 1, unsigned blocks = 1) {
  return Gpu().run(body, threads, blocks);
}

const std::string count_once = "atom.relaxed.gpu.global.add.u32 %r0, [%data], 1;";

TEST_CASE("instructions give what the PTX manual says at their edges") {
  const std::pair<const char*, uint32_t> cases[] = {
      {"mul.hi.s32 %r0, -2, 3;", 0xffffffff},
      {"mul.hi.u32 %r0, -2, 3;", 2},
      {"mul.hi.u64 %d0, -1, -1; cvt.u32.u64 %r0, %d0;", 0xfffffffe},
      {"mul.wide.s16 %r0, -300, 300;", -90000U},
      {"div.s32 %r0, -7, 2;", -3U},
      {"rem.s32 %r0, -7, 2;", -1U},
      {"div.s32 %r0, 0x80000000, -1;", 0x80000000},
      {"add.sat.s32 %r0, 0x7fffffff, 1;", 0x7fffffff},
      {"add.cc.u32 %r1, -1, 1; addc.u32 %r0, 2, 3;", 6},
      {"sub.cc.u32 %r1, 0, 1; subc.u32 %r0, 5, 3;", 1},
      {"shl.b32 %r0, 1, 32;", 0},
      {"shr.s32 %r0, -8, 200;", -1U},
      {"shr.u16 %h0, -1, 12; cvt.u32.u16 %r0, %h0;", 15},
      {"shf.l.wrap.b32 %r0, 0x80000000, 1, 33;", 3},
      {"bfe.s32 %r0, 0x0f80, 4, 8;", -8U},
      {"bfe.u32 %r0, -1, 28, 8;", 15},
      {"bfi.b32 %r0, 0xab, 0x11111111, 8, 4;", 0x11111b11},
      {"prmt.b32 %r0, 0x33228100, 0x77665544, 0x9170U;", 0xff817700},
      {"clz.b32 %r0, 0;", 32},
      {"popc.b64 %r0, -1;", 64},
      {"mov.b32 %r0, {0x1234, 0x5678};", 0x56781234},
      {"{ .reg .b16 low; mov.b32 {low, %h0}, 0x80001234; } cvt.s32.s16 %r0, %h0;", 0xffff8000},
      {"cvt.s32.s8 %r0, 0x180;", -128U},
      {"cvt.sat.u8.s32 %r0, -5;", 0},
      {"cvt.rzi.s32.f32 %r0, 0f7F800000;", 0x7fffffff},
      {"cvt.rzi.u32.f32 %r0, 0f7FC00000;", 0},
      {"cvt.rni.s32.f32 %r0, 0f40200000;", 2},
      {"cvt.rmi.f32.f32 %r0, 0fBF000000;", 0xbf800000},
      {"cvt.rpi.f32.f32 %r0, 0fBF000000;", 0x80000000},
      {"cvt.rn.f32.u32 %r0, -1;", 0x4f800000},
      {"cvt.rz.f32.u32 %r0, -1;", 0x4f7fffff},
      {"cvt.rn.f32.u64 %r0, 0x8000008000000001;", 0x5f000001},
      {"cvt.rz.f32.f64 %r0, 0d7FE0000000000000;", 0x7f7fffff},
      {"cvt.rn.f16x2.f32 %r0, 0f477FF000, 0f33800000;", 0x7c000001},
      {"mov.b16 %h0, 0x8001; cvt.f32.f16 %r0, %h0;", 0xb3800000},
      {"mov.b32 %r1, 0x3c004000; add.rn.f16x2 %r0, %r1, %r1;", 0x40004400},
      {"fma.rn.f32 %r0, 0f3F800001, 0f3F800001, 0fBF800002;", 0x28800000},
      {"mul.rn.ftz.f32 %r0, 0f00800000, 0f3F000000;", 0},
      {"sqrt.rn.f32 %r0, 0fBF800000;", 0x7fffffff},
      {"copysign.f32 %r0, 0f80000000, 0f3F800000;", 0xbf800000},
      {"min.f32 %r0, 0f7FC00000, 0f3F800000;", 0x3f800000},
      {"max.NaN.f32 %r0, 0f3F800000, 0f7FC00000;", 0x7fffffff},
      {"setp.ne.f32 %p0, 0f7FC00000, 0f00000000; selp.b32 %r0, 1, 2, %p0;", 2},
      {"setp.geu.f32 %p0, 0f7FC00000, 0f00000000; selp.b32 %r0, 1, 2, %p0;", 1},
      {"setp.lt.u32 %p0, -1, 0; not.pred %p1, %p0; selp.b32 %r0, 1, 2, %p1;", 1},
      {"ld.const.b32 %r0, [table+4];", 7},
      {"cvta.local.u64 %d0, depot; st.b8 [%d0+1], 0x80; ld.local.s8 %r0, [depot+1];", -128U},
      {"st.shared.v2.b32 [tile+8], {5, 6}; ld.shared.v4.b32 {_, _, _, %r0}, [tile];", 6},
      {"mov.b32 %r0, 1; t: .branchtargets a, b; brx.idx %r0, t; a: add.s32 %r0, %r0, 2; b: add.s32 %r0, %r0, 4;", 5},
  };
  for (const auto& [body, expected] : cases) {
    INFO(std::string(body));
    Gpu gpu;
    CHECK(gpu.run(std::string(body) + "st.global.b32 [%data], %r0;") == "");
    CHECK(gpu.words()[0] == expected);
  }
}

TEST_CASE("an unknown instruction, modifier or name fails the load, with its text") {
  Gpu gpu;
  for (const char* line : {"frobnicate.b32 %r0, %r1;", "add.rz.f32 %r0, %r1, %r2;", "add.s32 %r0, %r1;",
                           "add.s32 %r0, %r1, %r99;", "ld.global.v4.b32 {%r0, %r1}, [%data];"}) {
    CHECK(gpu.load(kernel_with(line)) == Contains(line));
  }
  CHECK(gpu.load(kernel_with("bra nowhere;")) == Contains("no label nowhere"));
  CHECK(gpu.load(kernel_with("").substr(0, 200)) == Contains("ends too soon"));
  CHECK(gpu.load("") == Contains("ends too soon"));
}

TEST_CASE("the host cannot use a device pointer") {
  const Gpu gpu;
  const pid_t child = fork();
  if (child == 0) {
    std::signal(SIGSEGV, [](int) { _exit(42); });
    _exit(*reinterpret_cast<volatile uint8_t*>(gpu.data));
  }
  int status = 0;
  waitpid(child, &status, 0);
  CHECK(WEXITSTATUS(status) == 42);
}

TEST_CASE("fresh global, shared and local memory is poisoned") {
  Gpu gpu;
  REQUIRE(cuMemAlloc_v2(&gpu.data, 16) == 0);
  CHECK(gpu.run("ld.shared.b32 %r0, [tile]; ld.local.b32 %r1, [depot]; st.shared.b32 [tile], 1;"
                "st.local.b32 [depot], 1; st.global.v2.b32 [%data], {%r0, %r1};",
                1, 2) == "");
  for (const uint32_t word : gpu.words()) CHECK(word == 0xcdcdcdcd);
}

TEST_CASE("an access out of bounds is a fault that names the thread and the instruction") {
  CHECK(outcome("st.global.b32 [%mine], 1;", 4) == "");
  CHECK(outcome("st.global.b32 [%mine], 1;", 5) ==
        "CUDA_ERROR_ILLEGAL_ADDRESS emulated CUDA: out of bounds: 4 bytes at offset 16 of an allocation of 16 bytes; "
        "in test, block (0, 0, 0), thread (4, 0, 0), at st.global.b32 [%mine], 1;\n");
  CHECK(outcome("ld.b8 %r0, [%data+-1];") == Contains("offset -1 of an allocation"));
  CHECK(outcome("ld.shared.b32 %r0, [tile+16]; ld.shared.b32 %r0, [loose];") == Contains("offset 16 of tile"));
  CHECK(outcome("st.local.b32 [depot+8], 0;") == Contains("offset 8 of depot"));
  CHECK(outcome("mov.b64 %d0, tile; ld.b32 %r0, [%d0];") == Contains("in no allocation"));

  Gpu gpu;
  Gpu::Words words{};
  CHECK(name_of(cuMemcpyDtoH_v2(words.data(), gpu.data + 4, 16)) == "CUDA_ERROR_INVALID_VALUE");
  REQUIRE(cuMemFree_v2(gpu.data) == 0);
  CHECK(name_of(cuMemFree_v2(gpu.data)) == "CUDA_ERROR_INVALID_VALUE");
  CHECK(gpu.run("ld.global.b32 %r0, [%data];") == Contains("in no allocation"));
}

TEST_CASE("a misaligned access is a fault, and a variable is only as aligned as it asks to be") {
  CHECK(outcome("ld.global.v2.b32 {%r0, %r1}, [%data+8];") == "");
  CHECK(outcome("ld.global.v2.b32 {%r0, %r1}, [%data+4];") == Contains("CUDA_ERROR_MISALIGNED_ADDRESS"));
  CHECK(outcome("ld.shared.b64 %d0, [tile];") == "");
  CHECK(outcome("ld.shared.b64 %d0, [loose];") == Contains("misaligned access of 8 bytes"));
  CHECK(outcome("st.local.b16 [depot+1], 0;") == Contains("misaligned access of 2 bytes"));
}

TEST_CASE("a missing barrier is a race, whichever thread runs first") {
  for (const std::string place : {"cvta.shared.u64 %d0, tile;", "mov.b64 %d0, %data;"}) {
    const std::string read = "ld.b32 %r0, [%d0];";
    const std::string add = "red.add.u32 [%d0], 1;";
    for (const std::string guard : {"@%first ", "@!%first "}) {
      const std::string write = guard + "st.b32 [%d0], 5;";
      for (const auto& [before, after] : {std::pair(write, read), {read, write}, {write, add}, {add, read}}) {
        INFO(place, before, after);
        CHECK(outcome(place + before + after, 2) == Contains("race"));
        CHECK(outcome(place + before + "bar.sync 0;" + after, 2) == "");
      }
    }
    CHECK(outcome(place + "st.b32 [%d0], %thread;", 2) == Contains("race"));
    CHECK(outcome(place + "st.b32 [%d0], 5;" + read, 2) == "");
  }
}

TEST_CASE("a barrier does not order blocks") {
  CHECK(outcome("mov.u32 %r0, %ctaid.x; st.global.b32 [%data], %r0; bar.sync 0;", 1, 2) == Contains("another block"));
  CHECK(outcome("ld.global.b32 %r0, [%data+4]; bar.sync 0; st.global.b32 [%data+4], 5;", 1, 2) ==
        Contains("reads what another block wrote"));
  CHECK(outcome("@%first st.global.b32 [%data], 5; bar.sync 0; ld.global.b32 %r0, [%data];", 2, 2) == "");
  CHECK(outcome("st.global.b32 [%data], 5; ld.global.nc.b32 %r0, [%data];") == Contains("read-only"));
}

TEST_CASE("atomics do not race, and nor does a loop around cas") {
  Gpu gpu;
  CHECK(gpu.run(count_once + "ld.global.b32 %r0, [%data+4]; again: add.s32 %r1, %r0, 2;"
                             "atom.global.cas.b32 %r2, [%data+4], %r0, %r1; setp.ne.b32 %p0, %r2, %r0;"
                             "mov.b32 %r0, %r2; @%p0 bra again; membar.gl; red.global.add.f32 [%data+8], 0f3F800000;",
                4, 2) == "");
  CHECK(gpu.words() == Gpu::Words{8, 16, 0x41000000, 0});
}

TEST_CASE("every thread must reach the same barrier") {
  for (const char* body : {"@%first bar.sync 0;", "@!%first bar.sync 0;", "@%first bar.sync 0; @!%first bar.sync 0;"}) {
    CHECK(outcome(body, 2) == Contains("not every thread reaches the same barrier"));
  }
}

TEST_CASE("a fault lasts until the context is reset") {
  Gpu gpu;
  CHECK(gpu.run("trap;") == Contains("CUDA_ERROR_LAUNCH_FAILED"));
  CHECK(name_of(cuMemAlloc_v2(&gpu.data, 4)) == "CUDA_ERROR_LAUNCH_FAILED");
  CHECK(cuDevicePrimaryCtxReset_v2(0) == 0);
  CHECK(cuMemAlloc_v2(&gpu.data, 4) == 0);
}

TEST_CASE("nothing runs until something synchronizes") {
  Gpu gpu;
  REQUIRE(gpu.load(kernel_with(count_once)) == "");
  uint32_t count = 0;
  CHECK(gpu.launch({2, 3, 4}, {5, 6, 7}) == 0);
  CHECK(cuMemcpyDtoHAsync_v2(&count, gpu.data, 4, nullptr) == 0);
  CHECK(count == 0);
  CHECK(cuStreamSynchronize(nullptr) == 0);
  CHECK(count == 5040);
}

TEST_CASE("rows are copied by their pitches") {
  const Gpu gpu;
  uint32_t rows[] = {1, 2, 3, 4, 5, 6};
  CopyOfRows copy{{4, 0, CopyOfRows::on_host, rows, 0, nullptr, 12},
                  {0, 0, CopyOfRows::on_device, nullptr, gpu.data, nullptr, 8},
                  8,
                  2};
  CHECK(cuMemcpy2DUnaligned_v2(&copy) == 0);
  CHECK(gpu.words() == Gpu::Words{2, 3, 5, 6});
  copy.to.pitch = 9;
  CHECK(name_of(cuMemcpy2DUnaligned_v2(&copy)) == "CUDA_ERROR_INVALID_VALUE");
}

TEST_CASE("the hardware's limits hold") {
  Gpu gpu;
  REQUIRE(gpu.load(kernel_with("")) == "");
  CHECK(gpu.launch({1, 65535, 1}, {1, 1, 1}) == 0);
  CHECK(gpu.launch({1, 1, 1}, {32, 32, 1}) == 0);
  CHECK(gpu.launch({1, 1, 1}, {33, 32, 1}) != 0);
  CHECK(gpu.launch({1, 65536, 1}) != 0);
  CHECK(gpu.launch({1, 1, 65536}) != 0);
  CHECK(gpu.launch({0, 1, 1}) != 0);
  REQUIRE(gpu.load(kernel_with("", ".maxntid 64, 1, 1")) == "");
  CHECK(gpu.launch({1, 1, 1}, {63, 1, 1}) == 0);
  CHECK(gpu.launch({1, 1, 1}, {65, 1, 1}) != 0);
  REQUIRE(gpu.load(kernel_with("", ".reqntid 64")) == "");
  CHECK(gpu.launch({1, 1, 1}, {64, 1, 1}) == 0);
  CHECK(gpu.launch({1, 1, 1}, {63, 1, 1}) != 0);
  CHECK(gpu.load(kernel_with(".shared .b8 big[49152]; mov.b64 %d0, big;")) == "");
  CHECK(gpu.load(kernel_with(".shared .b8 big[49153]; mov.b64 %d0, big;")) == Contains("too much shared"));
  CHECK(gpu.load(".version 8.0\n.entry test(.param .b8 p[4097]) { ret; }") == Contains("too much parameter"));
}

TEST_CASE("each thread needs a current context, and then many may call at once") {
  Gpu gpu;
  REQUIRE(gpu.load(kernel_with(count_once)) == "");
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      CHECK(name_of(gpu.launch()) == "CUDA_ERROR_INVALID_CONTEXT");
      cuCtxPushCurrent_v2(gpu.context);
      for (int launch = 0; launch < 100; ++launch) CHECK(gpu.launch() + cuCtxSynchronize() == 0);
    });
  }
  threads.clear();
  CHECK(gpu.words()[0] == 400);
  CHECK(cuModuleUnload(gpu.module) == 0);
  CHECK(name_of(gpu.launch()) == "CUDA_ERROR_INVALID_HANDLE");
}

TEST_CASE("the environment injects faults") {
  Gpu gpu;
  const Variable no_device("CUDA_EMULATOR_NO_DEVICE", "1");
  CHECK(name_of(cuInit(0)) == "CUDA_ERROR_NO_DEVICE");
  const Variable memory("CUDA_EMULATOR_MEMORY", "100");
  uint64_t address = 0;
  CHECK(name_of(cuMemAlloc_v2(&address, 85)) == "CUDA_ERROR_OUT_OF_MEMORY");
  CHECK(cuMemAlloc_v2(&address, 50) == 0);
  const Variable lost("CUDA_EMULATOR_LOST_AFTER", "1");
  CHECK(gpu.run("") == "");
  CHECK(gpu.run("") == Contains("CUDA_ERROR_UNKNOWN"));
  CHECK(name_of(gpu.launch()) == "CUDA_ERROR_UNKNOWN");
}

TEST_CASE("the device says that it is emulated") {
  const Gpu gpu;
  char name[64];
  REQUIRE(cuDeviceGetName(name, sizeof name, 0) == 0);
  CHECK(String(name) == Contains("emulated"));
}

}  // namespace
