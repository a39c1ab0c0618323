#include "backends/aot/workshop.hpp"

namespace weft::test {
namespace {

const Var x{"x"};
const Var y{"y"};

TEST_CASE_FIXTURE(Workshop, "a C program links an object with the shared or the static runtime") {
  write(pairs());
  CHECK(names() == std::vector<std::string>{"pairs.h", "pairs.o"});
  write_file(*this / "main.c", calls_pairs);
  for (const char* runtime : {shared_runtime, static_runtime}) {
    CHECK(run(c_compiler + std::string("-std=c99 -pedantic main.c pairs.o") + runtime + " && ./a.out") == none_wrong);
    const std::string libraries = run("ldd a.out");
    CHECK(!holds(libraries, "LLVM"));
    CHECK((IS_SANITIZED || !holds(libraries, "libstdc++")));
  }
}

TEST_CASE_FIXTURE(Workshop, "an AArch64 object gives the right answer") {
  if (!has_program("aarch64-linux-gnu-g++") || !has_program("qemu-aarch64")) return;
  write(pairs(), "neon");
  write_file(*this / "main.c", calls_pairs);
  build_runtime_for_aarch64();
  run("aarch64-linux-gnu-gcc -static -I'" SOURCE_DIR "/include' main.c pairs.o runtime.o -pthread");
  CHECK(run("qemu-aarch64 ./a.out") == none_wrong);
}

TEST_CASE_FIXTURE(Workshop, "an object with several levels runs the best that the CPU has") {
  if (IS_SANITIZED || !Target::host().is_x86() || !has_program("qemu-x86_64")) return;
  write_file(*this / "main.c", calls_pairs);
  const std::string build = c_compiler + std::string("main.c pairs.o") + static_runtime;
  write(pairs(), "sse4.2,avx512,avx2");
  CHECK(holds(contents_of(*this / "pairs.h"), "for avx512, avx2, sse4.2."));
  CHECK(run(build + " && ./a.out") == none_wrong);
  CHECK(run("qemu-x86_64 -cpu Haswell ./a.out") == none_wrong);
  CHECK(run("qemu-x86_64 -cpu Nehalem ./a.out") == none_wrong);
  CHECK(holds(run("qemu-x86_64 -cpu core2duo ./a.out"), "this CPU lacks features that the code needs: sse4.1 sse4.2"));
}

TEST_CASE_FIXTURE(Workshop, "every kind of scalar and an extern reach the code, from C++ without exceptions") {
  const Param<bool> flag{"new"};
  const Param<int8_t> small{"*/ #error"};
  const Param<uint16_t> medium{"context"};
  const Param<int64_t> large{"NULL"};
  const Param<double> real{"twice"};
  const Param<f16> half{"twice"};
  const Param<const int32_t*> pointer{"9"};
  const Extern<int32_t(const int32_t*, int8_t)> element{"element"};
  Func<double, 1> out{"scalars"};
  out(x) = select(flag, real, 0.0) + cast<double>(medium) + cast<double>(large) + cast<double>(half) +
           element(pointer, small);
  write(Pipeline{"scalars", inputs(flag, small, medium, large, real, half, pointer), outputs(out)});
  write_file(*this / "main.cpp", R"(
    #include "scalars.h"
    #include <cstdio>
    extern "C" int32_t element(const int32_t* base, int8_t i) { return base[i]; }
    int main() {
      const int32_t numbers[] = {300, 0, 0};
      weft::Buffer<double, 1> out(1);
      const int status = scalars(true, -2, 60000, -5000000000, 0.25, weft::f16(1.5f), numbers + 2, out);
      std::printf("%d %.2f %d", status, out(0), scalars(nullptr, true, 0, 0, 0, 0, weft::f16(0.0f), numbers, weft::Buffer<double, 1>()));
    })");
  CHECK(run(cpp_compiler + std::string("-std=c++20 -fno-exceptions main.cpp scalars.o") + shared_runtime +
            " && ./a.out") == "0 -4999939698.25 5");
  run(c_compiler + std::string("-std=c99 -pedantic -fsyntax-only -x c scalars.h -Wno-unused-function"));
  run(cpp_compiler + std::string("-std=c++11 -fsyntax-only -x c++ scalars.h -Wno-unused-function"));
}

TEST_CASE_FIXTURE(Workshop, "output is the same byte for byte") {
  write(pairs(), "avx2,sse4.2");
  const std::string object = contents_of(*this / "pairs.o");
  const std::string header = contents_of(*this / "pairs.h");
  aot::write<Cpu>(pairs("other"), {.directory = *this / "deeper/down"});
  aot::write<Cpu>(pairs(), {.directory = *this / "deeper/down"}, {.target = "sse4.2,avx2"});
  CHECK(contents_of(*this / "deeper/down/pairs.o") == object);
  CHECK(contents_of(*this / "deeper/down/pairs.h") == header);
}

TEST_CASE_FIXTURE(Workshop, "writing an object leaves no trace in the code generator") {
  const auto assembly = [&](const std::string& folder) {
    const ScopedVariable dump("WEFT_DUMP_DIR", (*this / folder).string());
    write(pairs());
    return contents_of(*this / folder / "pairs.21-codegen.s");
  };
  const std::string first = assembly("first");
  REQUIRE(holds(first, "weft_entries"));
  CHECK(assembly("second") == first);
}

TEST_CASE_FIXTURE(Workshop, "what an object cannot hold is refused, and nothing is written") {
  for (const char* name : {"", "two words", "../up", "3d", "int", "class", "main", "weft_rt_run", "_start"}) {
    check_error(Errc::bad_definition, "its name becomes a C function's", [&] { write(pairs(name)); });
  }
  for (const char* name : {"free", "gamma", "index", "select", "sqrt"}) {
    check_error(Errc::bad_definition, "the C library has that name", [&] { write(pairs(name)); });
  }
  check_error(Errc::bad_argument, "both x86-64 and AArch64", [&] { write(pairs(), "avx2,neon"); });
  check_error(Errc::bad_argument, "unknown target \"\"", [&] { write(pairs(), "avx2,"); });

  static const int32_t local = 0;
  const Extern<int32_t(const int32_t*)> read{"peek"};
  const auto reading = [&](const char* name, const Expr<const int32_t*>& pointer) {
    Func<int32_t, 1> f{"f"};
    f(x) = read(pointer) + x;
    return Pipeline{name, inputs(), outputs(f)};
  };
  const Buffer<const int32_t*, 1> table(2);
  table(1) = &local;
  const Expr<uint64_t> as_integer(uint64_t{reinterpret_cast<uintptr_t>(&local)});
  check_error(Errc::bad_definition, "host address", [&] { write(reading("p", &local)); });
  check_error(Errc::bad_definition, "host address",
              [&] { write(reading("p", reinterpret<const int32_t*>(as_integer))); });
  check_error(Errc::bad_definition, "host address", [&] { write(reading("p", table(x % 2))); });
  check_error(Errc::bad_definition, "host address",
              [&] { write(reading("p", reinterpret<const int32_t*>(as_integer + cast<uint64_t>(x) * 4))); });
  const Expr<const int32_t*> null(static_cast<const int32_t*>(nullptr));
  check_error(Errc::bad_definition, "also a function that it calls", [&] { write(reading("peek", null)); });
  CHECK(names().empty());

  fs::create_directory(*this / "pairs.h");
  check_error(Errc::bad_argument, "cannot write", [&] { write(pairs()); });
  CHECK(names() == std::vector<std::string>{"pairs.h"});
}

TEST_CASE_FIXTURE(Workshop, "a pointer may be computed from a Param") {
  const Param<uint64_t> base{"base"};
  const Extern<int32_t(const int32_t*)> peek{"peek"};
  Func<int32_t, 1> f{"f"};
  f(x) = peek(reinterpret<const int32_t*>(base + cast<uint64_t>(x) * 4));
  write(Pipeline{"offset", inputs(base), outputs(f)});
  CHECK(fs::exists(*this / "offset.o"));
}

using Pairs = void(Buffer<const uint8_t, 2>, float, Buffer<int32_t, 2>);

bool computes_pairs(const Callable<Pairs>& call) {
  const Buffer<uint8_t, 2> in(21, 6);
  const Buffer<int32_t, 2> out(20, 6);
  in(20, 5) = 10;
  call(in, 3.0F, out);
  return out(19, 5) == 39 && call.required(in, 3.0F, out).front().extent(0) == 21;
}

TEST_CASE_FIXTURE(Workshop, "a bundle lists its pipelines, and gives them out typed") {
  write(pairs("first"));
  write(pairs("second"), "host", {.strict_layout = true});
  const std::string link = c_compiler + std::string("-shared -Wl,--gc-sections first.o second.o");
  run(link + shared_runtime + " -o shared.so");
  run(link + static_runtime + " -o static.so");
  for (const char* library : {"shared.so", "static.so"}) {
    const auto outlives_bundle = Bundle::open(*this / library).get<Pairs>("second");
    CHECK(computes_pairs(outlives_bundle));
    const Bundle bundle = Bundle::open(*this / library);
    CHECK(bundle.names() == std::vector<std::string>{"first", "second"});
    CHECK(computes_pairs(bundle.get<Pairs>("first")));
    check_error(Errc::out_of_bounds, "pipeline \"first\": input \"in\"",
                [&] { bundle.get("first")(Buffer<uint8_t, 2>(4, 4), 1.0F, Buffer<int32_t, 2>(4, 4)); });
    check_error(Errc::bad_argument, "no pipeline \"third\". It has: first second", [&] { bundle.get("third"); });
    check_error(Errc::bad_argument, "gain is f32, not f64",
                [&] { bundle.get<void(Buffer<const uint8_t, 2>, double, Buffer<int32_t, 2>)>("first"); });
  }
}

TEST_CASE_FIXTURE(Workshop, "an object runs in place, memoizes and traces, from C") {
  const Input<int32_t, 1> in{"in"};
  const Param<int32_t> gain{"gain"};
  const Func<int32_t, 1> table{"table"}, out{"out"};
  table(x) = x * gain;
  out(x) = in(x) + table(x % 4);
  table.compute_root().memoize().trace_stores();
  const Func<int32_t, 1> doubled{"doubled"};
  doubled(x) = in(x) * 2;
  write(Pipeline{"add", inputs(in, gain), outputs(out)});
  write(Pipeline{"twice", inputs(in), outputs(doubled)}, Target::host().is_x86() ? "sse4.2,avx2" : "host");
  write_file(*this / "main.c", R"(
    #include "add.h"
    #include "twice.h"
    #include <stdio.h>
    static int stores;
    static const char* count(void* user, const weft_trace_event* event) { return stores += event->rank, (char*)user; }
    static void* refuse(void* user, size_t bytes, size_t alignment) { return (void)bytes, (void)alignment, user; }
    static void release(void* user, void* memory, size_t bytes) { (void)user, (void)memory, (void)bytes; }
    int main(void) {
      int32_t values[99] = {0};
      weft_dim dim = {0, 99, 1};
      weft_buffer data = weft_wrap(values, WEFT_I32, 1, &dim);
      weft_context context = {.tracer = {count, NULL}, .allocator = {refuse, release, NULL}};
      int failed = add(&context, &data, 5, &data) + add(&context, &data, 5, &data) + twice(&context, &data, &data);
      weft_set_memoize_limit(0);
      failed += add(&context, &data, 5, &data);
      return printf("%d %d %d %d", failed, stores, values[95], values[98]) < 0;
    })");
  for (const char* runtime : {shared_runtime, static_runtime}) {
    CHECK(run(c_compiler + std::string("main.c add.o twice.o") + runtime + " && ./a.out") == "0 8 75 50");
  }
}

TEST_CASE_FIXTURE(Workshop, "a bundle's memoized values go when it is closed") {
  const Func<int32_t, 1> table{"table"}, out{"out"};
  table(x) = x;
  out(x) = table(x);
  table.compute_root().memoize().trace_stores();
  write(Pipeline{"copy", inputs(), outputs(out)});
  run(c_compiler + std::string("-shared copy.o -o bundle.so") + shared_runtime);
  int stores = 0;
  Context context;
  context.set_tracer([&](const weft_trace_event& /*event*/) { ++stores; });
  for (const int expected : {8, 16, 24}) {
    const AnyCallable copy = Bundle::open(*this / "bundle.so").get("copy");
    for (int i = 0; i < 2; ++i) copy(context, Buffer<int32_t, 1>(8));
    CHECK(stores == expected);
  }
}

auto constant(int32_t value) {
  Func<int32_t, 1> out{"out"};
  out(x) = value;
  out.parallel(x);
  return Pipeline{"constant", inputs(), outputs(out)};
}

int32_t value_of(const Bundle& bundle) {
  const Buffer<int32_t, 1> out(64);
  bundle.get("constant")(out);
  return out(63);
}

TEST_CASE_FIXTURE(Workshop, "a bundle whose file is replaced or overwritten gives the new code, and the old lives on") {
  std::vector<Bundle> opened;
  for (const char* install : {"mv new.so bundle.so", "mv new.so bundle.so", "cat new.so >bundle.so"}) {
    write(constant(static_cast<int32_t>(opened.size())));
    run(c_compiler + std::string("-shared constant.o -o new.so") + shared_runtime + " && " + install);
    opened.push_back(Bundle::open(*this / "bundle.so"));
  }
  for (int32_t i = 0; i < 3; ++i) CHECK(value_of(opened[i]) == i);
}

TEST_CASE_FIXTURE(Workshop, "a bundle finds a library that lies beside it") {
  Func<int32_t, 1> out{"out"};
  out(x) = Extern<int32_t(int32_t)>{"neighbour"}(x);
  write(Pipeline{"constant", inputs(), outputs(out)});
  write_file(*this / "neighbour.c", "int neighbour(int x) { return x + 1; }");
  run(c_compiler + std::string("-shared -fPIC neighbour.c -o libneighbour.so"));
  run(c_compiler + std::string("-shared constant.o -L. -lneighbour -Wl,-rpath,'$ORIGIN' -o bundle.so") +
      shared_runtime);
  CHECK(value_of(Bundle::open(*this / "bundle.so")) == 64);
}

TEST_CASE_FIXTURE(Workshop, "a plug-in that holds the static runtime is unloaded, threads and all") {
  write(constant(7));
  write_file(*this / "host.c", R"(
    #include <dirent.h>
    #include <dlfcn.h>
    #include <stdio.h>
    #include <weft/runtime.h>
    static int threads(void) {
      DIR* tasks = opendir("/proc/self/task");
      int count = 0;
      while (readdir(tasks)) ++count;
      return closedir(tasks), count;
    }
    int main(void) {
      int32_t values[64];
      weft_dim dim = {0, 64, 1};
      weft_buffer out = weft_wrap(values, WEFT_I32, 1, &dim);
      int sum = 0, at_first = 0, i;
      for (i = 0; i < 30; ++i) {
        void* plug_in = dlopen("./plug-in.so", RTLD_NOW);
        if (((int (*)(weft_context*, weft_buffer*))dlsym(plug_in, "constant"))(NULL, &out) == 0) sum += values[63];
        dlclose(plug_in);
        if (i == 0) at_first = threads();
      }
      return printf("%d %d %d", sum, threads() > at_first + 3, dlopen("./plug-in.so", RTLD_NOW | RTLD_NOLOAD) != NULL) < 0;
    })");
  run(c_compiler + std::string("-shared constant.o -o plug-in.so") + static_runtime);
  CHECK(run(c_compiler + std::string("host.c && WEFT_NUM_THREADS=4 ./a.out")) == "210 0 0");
}

TEST_CASE_FIXTURE(Workshop, "NAME_required refuses to overwrite the dims that another buffer shares") {
  write(pairs());
  write_file(*this / "main.c", R"(
    #include "pairs.h"
    #include <stdio.h>
    int main(void) {
      weft_dim dims[] = {{0, 40, 1}, {0, 9, 40}};
      weft_buffer in = weft_wrap(NULL, WEFT_U8, 2, dims), out = weft_wrap(NULL, WEFT_I32, 2, dims);
      const int status = pairs_required(&in, 1.0f, &out);
      return printf("%d %d %s", status == WEFT_BAD_ARGUMENT, dims[0].extent, weft_last_error()) < 0;
    })");
  const std::string printed = run(c_compiler + std::string("main.c pairs.o") + shared_runtime + " && ./a.out");
  CHECK(printed.starts_with("1 40 "));
  CHECK(holds(printed, "shares its dims"));
}

TEST_CASE_FIXTURE(Workshop, "a file that is not a usable bundle is named, with the reason") {
  write(pairs());
  const auto refuses = [&](const std::string& name, Errc code, const std::string& reason) {
    check_error(code, name + "\": " + reason, [&] { Bundle::open(*this / name); });
  };
  const auto link = [&](const std::string& source, const std::string& library) {
    write_file(*this / "extra.c", "#include <weft/runtime.h>\n" + source);
    run(c_compiler + ("-shared -fPIC extra.c -o " + library));
  };
  refuses("missing.so", Errc::bad_argument, "No such file");
  refuses("pairs.h", Errc::bad_argument, "it is not a shared library");
  refuses("pairs.o", Errc::bad_argument, "it is not a shared library: link the objects");
  link("int unrelated;", "unrelated.so");
  refuses("unrelated.so", Errc::bad_argument, "it exports no pipelines");
  write_file(*this / "cut.so", contents_of(*this / "unrelated.so").substr(0, 1200));
  refuses("cut.so", Errc::bad_argument, "the file is cut off");

  const std::string table =
      "static const weft_entry* list[] = {&entry}; const void* weft_entry_table[] = {list, list + 1};";
  link("static const weft_entry entry = {.abi_version = 99};" + table, "future.so");
  refuses("future.so", Errc::unsupported, "it was compiled for ABI version 99");
  link(
      "static int32_t lacks(void) { return WEFT_UNSUPPORTED; } static const char* why(void) { return \"no avx9\"; }"
      "static const weft_entry entry = {.abi_version = 1, .name = \"p\", .check_cpu = lacks, .last_error = why};" +
          table,
      "demanding.so");
  check_error(Errc::unsupported, "no avx9", [&] { Bundle::open(*this / "demanding.so").get("p"); });
}

}  // namespace
}  // namespace weft::test
