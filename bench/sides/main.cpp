// Takes one measurement on one side, and prints it for the driver. Times are in seconds.
#include "../timing.hpp"
#include "../workloads/workload.hpp"
#include "side.hpp"

#include <cstdio>
#include <fstream>

namespace bench {
namespace {

using namespace weft;

std::vector<Entry> joined(std::initializer_list<std::vector<Entry>> lists) {
  std::vector<Entry> all;
  for (const std::vector<Entry>& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

std::vector<Entry> catalogue(bool is_tuned_for) {
  return is_tuned_for ? joined({picture_workloads(), array_workloads(), matrix_workloads()})
                      : joined({signal_workloads(), vision_workloads(), science_workloads(), media_workloads(),
                                model_workloads()});
}

Workload workload_named(const std::string& name) {
  constexpr std::string_view prefix = "generated_";
  if (name.starts_with(prefix)) return generated(std::stoull(name.substr(prefix.size())));
  for (const Entry& entry : joined({catalogue(true), catalogue(false)})) {
    if (entry.name == name) return entry.make();
  }
  throw std::runtime_error("there is no workload " + name);
}

struct TinyCall {
  using Row = Buffer<int32_t, 1>;
  Callable<void(Buffer<const int32_t, 1>, int32_t, Row)> call;
  Row in{4};
  Row out{4};

  /// Compiles, and checks a first result.
  explicit TinyCall(const Side& side)
      : call(side.prepare(tiny_pipeline()).as<void(Buffer<const int32_t, 1>, int32_t, Row)>()) {
    in(3) = 40;
    call(in, 2, out);
    if (out(3) != 42) throw std::runtime_error("the tiny pipeline gave a wrong result");
  }

  double seconds_each() const {
    constexpr int calls = 20'000;
    const auto call_often = [&] {
      for (int i = 0; i < calls; ++i) call(in, i, out);
    };
    return best_seconds(5, 0.05, call_often) / calls;
  }
};

void measure(const Side& side, const std::string& name, const std::string& output_path, const std::string& how) {
  Workload workload = workload_named(name);
  if (!how.empty()) workload.pipeline = side.reschedule(workload, how);
  // What a compiler does once in a process belongs to start-up, and not to this workload.
  if (side.is_compiler) side.prepare(tiny_pipeline());
  AnyCallable call;
  const double compile = best_seconds(1, 0, [&] { call = side.prepare(workload.pipeline); });
  const double run = best_seconds(5, 0.25, [&] { call(workload.arguments); });

  const std::span<const char> output = bytes_of(workload.arguments.back());
  if (!std::ofstream(output_path, std::ios::binary).write(output.data(), std::ssize(output)).flush()) {
    throw std::runtime_error("cannot write " + output_path);
  }
  size_t bytes = 0;
  for (const AnyArgument& argument : workload.arguments) bytes += bytes_of(argument).size();
  std::printf("%g %g %zu %g %g\n", run, compile, bytes, workload.flops, workload.tolerance);
}

void serve(const std::vector<std::string>& words) {
  const Side side = this_side();
  const std::string command = words.empty() ? "" : words[0];
  if (command == "list" || command == "list-untuned") {
    for (const Entry& entry : catalogue(command == "list")) std::puts(entry.name);
  } else if (command == "describe") {
    std::fputs(side.description.c_str(), stdout);
  } else if (command == "tiny") {
    const TinyCall tiny(side);
    const double first_result_at = seconds_now();
    std::printf("%.6f %g\n", first_result_at, tiny.seconds_each());
  } else if (command == "measure" && (words.size() == 3 || (words.size() == 4 && side.reschedule != nullptr))) {
    measure(side, words[1], words[2], words.size() == 4 ? words[3] : "");
  } else {
    throw std::runtime_error(
        "the commands are: list, list-untuned, describe, tiny, measure WORKLOAD OUTPUT_FILE [automatic|tuned]");
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    bench::serve({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
    return 1;
  }
}
