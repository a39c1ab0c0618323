// Runs each side's program in turn, checks that their outputs agree, and reports. bench/run builds and starts it.
#include "../timing.hpp"
#include "machine.hpp"
#include "process.hpp"
#include "report.hpp"

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>
#include <iterator>
#include <sstream>

namespace bench {
namespace {

namespace fs = std::filesystem;

struct Request {
  fs::path programs;  // the directory of this one
  std::vector<std::string> workloads;
  bool with_halide = false;
  bool with_openblas = false;
  fs::path docs;  // empty: leave them
  int rounds = 2;
};

Request parse(const std::vector<std::string>& words) {
  Request request{.programs = fs::canonical(words[0]).parent_path()};
  for (const std::string& word : std::vector(words.begin() + 1, words.end())) {
    if (word == "--with=halide") {
      request.with_halide = true;
    } else if (word == "--with=openblas") {
      request.with_openblas = true;
    } else if (word.starts_with("--docs=")) {
      request.docs = word.substr(word.find('=') + 1);
    } else if (word == "--quick") {
      request.rounds = 1;
    } else {
      request.workloads.push_back(word);
    }
  }
  const bool is_whole = request.with_halide && request.with_openblas && request.workloads.empty() && request.rounds > 1;
  if (!request.docs.empty() && !is_whole) {
    throw std::runtime_error("writing the docs takes every workload, both Halide and OpenBLAS, and no --quick");
  }
  return request;
}

/// What a side reports of one workload.
struct Sample {
  Times times;
  size_t bytes = 0;
  double flops = 0;
  double tolerance = 0;
  std::string output;
};

template <class... Values>
void read_values(const std::string& text, Values&... values) {
  std::istringstream stream(text);
  if (!(stream >> ... >> values)) throw std::runtime_error("a side's answer is not numbers: " + text);
}

bool floats_agree(const std::string& ours, const std::string& theirs, double tolerance) {
  double largest = 0;
  double worst = 0;
  for (size_t at = 0; at < ours.size(); at += sizeof(float)) {
    float our = 0;
    float their = 0;
    std::memcpy(&our, &ours[at], sizeof our);
    std::memcpy(&their, &theirs[at], sizeof their);
    if (!std::isfinite(our) || !std::isfinite(their)) return false;
    largest = std::max<double>(largest, std::abs(their));
    worst = std::max<double>(worst, std::abs(our - their));
  }
  return worst <= tolerance * largest;
}

void check_agreement(const Sample& ours, const Sample& theirs, const std::string& peer) {
  if (std::ranges::all_of(ours.output, [&](char byte) { return byte == ours.output[0]; })) {
    throw std::runtime_error("Weft's output is blank");
  }
  const bool agree =
      ours.output == theirs.output || (ours.tolerance > 0 && ours.output.size() == theirs.output.size() &&
                                       floats_agree(ours.output, theirs.output, ours.tolerance));
  if (!agree) throw std::runtime_error("the outputs of Weft and " + peer + " differ");
}

void keep_best(std::optional<Times>& best, const Times& times) {
  best = best ? Times{std::min(best->run, times.run), std::min(best->compile, times.compile)} : times;
}

class Benchmark {
 public:
  explicit Benchmark(Request request) : request_(std::move(request)) {
    for (const char* name : {"WEFT_NUM_THREADS", "HL_NUM_THREADS", "OPENBLAS_NUM_THREADS"}) {
      setenv(name, std::to_string(threads_).c_str(), 1);
    }
    for (const char* name : {"WEFT_CACHE_DIR", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"}) unsetenv(name);
  }

  /// False if a workload failed.
  bool run() {
    const std::vector<std::string> names = chosen_workloads();
    describe_setting();
    bool all_right = true;
    for (const std::string& name : names) {
      std::cerr << "Measuring " << name << '\n';
      try {
        report_.workloads.push_back(measure(name));
      } catch (const std::exception& error) {
        std::cerr << "FAILED: " << name << ": " << error.what() << '\n';
        all_right = false;
      }
    }
    if (request_.workloads.empty()) measure_overheads();
    std::cout << '\n' << to_markdown(report_) << '\n';
    std::cout << report_.workloads.size() << " of " << names.size()
              << (request_.with_halide ? " outputs agree with Halide's\n" : " ran, unchecked: Halide is missing\n");
    if (all_right && !request_.docs.empty()) write_docs(report_, request_.docs);
    return all_right;
  }

 private:
  std::string ask(const std::string& side, std::vector<std::string> words) const {
    words.insert(words.begin(), request_.programs / (side + "_side"));
    return output_of(std::move(words));
  }

  std::vector<std::string> chosen_workloads() const {
    const std::string list = ask("weft", {"list"});
    std::istringstream lines(list);
    const std::vector<std::string> all(std::istream_iterator<std::string>(lines), {});
    for (const std::string& name : request_.workloads) {
      if (std::ranges::count(all, name) == 0) throw std::runtime_error("no workload " + name + "; there are:\n" + list);
    }
    return request_.workloads.empty() ? all : request_.workloads;
  }

  void describe_setting() {
    report_.setting = {"Machine: " + processor_name() + ", " + std::to_string(threads_) + " threads; measured " +
                           fixed(copy_bandwidth(threads_, size_t{512} << 20) / 1e9, 0) + " GB/s from main memory",
                       "Weft: " + ask("weft", {"describe"})};
    if (request_.with_halide) report_.setting.push_back("Halide: " + ask("halide", {"describe"}));
  }

  Sample sample(const std::string& side, const std::string& name) const {
    const fs::path path = request_.programs / (side + ".output");
    Sample sample;
    read_values(ask(side, {"measure", name, path}), sample.times.run, sample.times.compile, sample.bytes, sample.flops,
                sample.tolerance);
    sample.output.resize(fs::file_size(path));
    std::ifstream(path, std::ios::binary).read(sample.output.data(), std::ssize(sample.output));
    fs::remove(path);
    return sample;
  }

  /// The sides take turns, so that a slow spell of the machine falls on all of them.
  WorkloadResult measure(const std::string& name) {
    const bool with_openblas = request_.with_openblas && name == "sgemm";
    if (with_openblas) choose_openblas_kernel();
    Sample ours;
    std::optional<Times> weft;
    std::optional<Times> halide;
    std::optional<Times> openblas;
    const auto run_peer = [&](const std::string& peer, std::optional<Times>& best) {
      const Sample theirs = sample(peer, name);
      check_agreement(ours, theirs, peer);
      keep_best(best, theirs.times);
    };
    for (int round = 0; round < request_.rounds; ++round) {
      ours = sample("weft", name);
      keep_best(weft, ours.times);
      if (request_.with_halide) run_peer("halide", halide);
      if (with_openblas) run_peer("openblas", openblas);
    }
    if (openblas) report_.openblas_run = openblas->run;
    const bool is_arithmetic = ours.flops > 0;
    return {.name = name,
            .weft = *weft,
            .halide = halide,
            .rate = (is_arithmetic ? ours.flops : static_cast<double>(ours.bytes)) / weft->run,
            .machine_rate = is_arithmetic ? peak_flops(threads_) : copy_bandwidth(threads_, ours.bytes),
            .is_arithmetic = is_arithmetic};
  }

  /// OpenBLAS falls back to a slow kernel on a processor that is newer than it, so its own choice is one of several.
  void choose_openblas_kernel() {
    unsetenv("OPENBLAS_CORETYPE");
    double best = sample("openblas", "sgemm").times.run;
    std::string best_kernel;
    for (const std::string& kernel : openblas_kernels()) {
      setenv("OPENBLAS_CORETYPE", kernel.c_str(), 1);
      const double run = sample("openblas", "sgemm").times.run;
      if (run < best) best_kernel = kernel;
      best = std::min(best, run);
    }
    best_kernel.empty() ? unsetenv("OPENBLAS_CORETYPE") : setenv("OPENBLAS_CORETYPE", best_kernel.c_str(), 1);
    report_.setting.push_back(ask("openblas", {"describe"}));
  }

  TinyResult measure_tiny(const std::string& side) const {
    TinyResult best{1e30, 1e30};
    for (int round = 0; round < 2 * request_.rounds; ++round) {
      const double started_at = seconds_now();  // the clock is the same in every process
      double first_result_at = 0;
      double call = 0;
      read_values(ask(side, {"tiny"}), first_result_at, call);
      best = {std::min(best.start_up, first_result_at - started_at), std::min(best.call, call)};
    }
    return best;
  }

  void measure_overheads() {
    std::cerr << "Measuring start-up, calls, tasks, the cache and bundles\n";
    report_.weft_tiny = measure_tiny("weft");
    if (request_.with_halide) report_.halide_tiny = measure_tiny("halide");
    const fs::path directory = request_.programs / "overheads";
    report_.overheads = output_of({directory / "call_overheads"});
    report_.overheads += output_of({directory / "open_bundle", directory / "libten_blurs.so"});
  }

  Request request_;
  int threads_ = thread_count();
  Report report_;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    return bench::Benchmark(bench::parse({argv, argv + argc})).run() ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << "bench/run: " << error.what() << '\n';
    return 1;
  }
}
