// Runs each side's program in turn, checks that their outputs agree, and reports. bench/run builds and starts it.
#include "../timing.hpp"
#include "agreement.hpp"
#include "machine.hpp"
#include "process.hpp"
#include "report.hpp"

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <iterator>
#include <sstream>
#include <utility>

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
  bool is_generated = false;
};

/// `seeds` is FIRST-LAST.
std::vector<std::string> generated_names(const std::string& seeds) {
  std::istringstream stream(seeds);
  int first = 0;
  char dash = 0;
  int last = 0;
  if (!(stream >> first >> dash >> last) || dash != '-' || first < 0 || last < first) {
    throw std::runtime_error("--generated takes a range of seeds, such as 1-40");
  }
  std::vector<std::string> names;
  for (int64_t seed = first; seed <= last; ++seed) names.push_back("generated_" + std::to_string(seed));
  return names;
}

Request parse(const std::vector<std::string>& words) {
  Request request{.programs = fs::canonical(words[0]).parent_path()};
  for (const std::string& word : std::vector(words.begin() + 1, words.end())) {
    if (word == "--with=halide") {
      request.with_halide = true;
    } else if (word == "--with=openblas") {
      request.with_openblas = true;
    } else if (word.starts_with("--docs=")) {
      request.docs = word.substr(word.find('=') + 1);
    } else if (word.starts_with("--generated=")) {
      request.workloads = generated_names(word.substr(word.find('=') + 1));
      request.is_generated = true;
    } else if (word == "--quick") {
      request.rounds = 1;
    } else {
      request.workloads.push_back(word);
    }
  }
  const bool is_whole = request.with_halide && request.with_openblas && request.workloads.empty() &&
                        request.rounds > 1 && std::getenv("BENCH_TARGET") == nullptr;
  if (!request.docs.empty() && !is_whole) {
    throw std::runtime_error(
        "writing the docs takes every workload, both Halide and OpenBLAS, and no --quick or --target");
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

void check_agreement(const Sample& ours, const Sample& theirs, const std::string& peer) {
  if (is_blank(ours.output)) throw std::runtime_error("Weft's output is blank");
  if (!agree(ours.output, theirs.output, ours.tolerance))
    throw std::runtime_error("the outputs of Weft and " + peer + " differ");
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
    if (request_.is_generated && request_.with_halide) {
      std::ranges::sort(report_.workloads, {},
                        [](const WorkloadResult& each) { return each.halide->run / each.weft.run; });
    }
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

  std::vector<std::string> listed(const std::string& command) const {
    std::istringstream lines(ask("weft", {command}));
    return {std::istream_iterator<std::string>(lines), {}};
  }

  std::vector<std::string> chosen_workloads() const {
    std::vector<std::string> all = tuned_;
    std::ranges::copy(listed("list-untuned"), std::back_inserter(all));
    for (const std::string& name : request_.workloads) {
      if (std::ranges::count(all, name) != 0 || name.starts_with("generated_")) continue;
      throw std::runtime_error("no workload " + name + "; there are:\n" + ask("weft", {"list"}) +
                               ask("weft", {"list-untuned"}));
    }
    return request_.workloads.empty() ? all : request_.workloads;
  }

  void describe_setting() {
    report_.setting = {"Machine: " + processor_name() + ", " + std::to_string(threads_) + " threads; measured " +
                           fixed(copy_bandwidth(threads_, size_t{512} << 20) / 1e9, 0) + " GB/s from main memory",
                       "Weft: " + ask("weft", {"describe"})};
    if (request_.with_halide) report_.setting.push_back("Halide: " + ask("halide", {"describe"}));
  }

  Sample sample(const std::string& side, const std::string& name, const std::string& schedule = {}) const {
    const fs::path path = request_.programs / (side + ".output");
    Sample sample;
    std::vector<std::string> words{"measure", name, path};
    if (!schedule.empty()) words.push_back(schedule);
    read_values(ask(side, words), sample.times.run, sample.times.compile, sample.bytes, sample.flops, sample.tolerance);
    sample.output.resize(fs::file_size(path));
    std::ifstream(path, std::ios::binary).read(sample.output.data(), std::ssize(sample.output));
    fs::remove(path);
    return sample;
  }

  /// The sides take turns, so that a slow spell of the machine falls on all of them.
  WorkloadResult measure(const std::string& name) {
    const bool with_openblas = request_.with_openblas && name.starts_with("sgemm");
    if (with_openblas && !std::exchange(has_openblas_kernel_, true)) choose_openblas_kernel();
    Sample ours;
    std::optional<Times> weft;
    std::optional<Times> halide;
    std::optional<Times> openblas;
    std::optional<Times> automatic;
    std::optional<Times> tuned;
    std::optional<Times> portable;
    const auto run_peer = [&](const std::string& peer, std::optional<Times>& best, const std::string& schedule = {}) {
      const Sample theirs = sample(peer, name, schedule);
      check_agreement(ours, theirs, schedule.empty() ? peer : "its " + schedule + " schedule");
      keep_best(best, theirs.times);
    };
    for (int round = 0; round < request_.rounds; ++round) {
      ours = sample("weft", name);
      keep_best(weft, ours.times);
      if (request_.with_halide) run_peer("halide", halide);
      if (with_openblas) run_peer("openblas", openblas);
      run_peer("portable", portable);
      run_peer("weft", automatic, "automatic");
      if (round == 1) run_peer("weft", tuned, "tuned");
    }
    const bool is_arithmetic = ours.flops > 0;
    return {.name = name,
            .weft = *weft,
            .halide = halide,
            .openblas = openblas,
            .automatic = automatic,
            .tuned = tuned,
            .portable = portable,
            .is_tuned_for = std::ranges::count(tuned_, name) != 0,
            .rate = (is_arithmetic ? ours.flops : static_cast<double>(ours.bytes)) / weft->run,
            .machine_rate = is_arithmetic ? peak_flops(threads_) : copy_bandwidth(threads_, ours.bytes),
            .is_arithmetic = is_arithmetic};
  }

  /// OpenBLAS falls back to a slow kernel on a processor that is newer than it, so its own choice is one of several.
  void choose_openblas_kernel() {
    unsetenv("OPENBLAS_CORETYPE");
    const bool is_held_to_avx2 = std::getenv("BENCH_TARGET") != nullptr;
    double best = is_held_to_avx2 ? 1e30 : sample("openblas", "sgemm").times.run;
    std::string best_kernel;
    for (const std::string& kernel : openblas_kernels()) {
      if (is_held_to_avx2 && kernel == "SkylakeX") continue;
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
  std::vector<std::string> tuned_ = listed("list");
  bool has_openblas_kernel_ = false;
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
