// The results of a run, and how they are shown. Times are in seconds.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace bench {

struct Times {
  double run = 0;
  double compile = 0;
};

struct WorkloadResult {
  std::string name;
  Times weft;
  std::optional<Times> halide, openblas;
  std::optional<Times> automatic, tuned;  // Weft's, with those schedules in place of the workload's own
  std::optional<Times> portable;          // with the workload's own
  bool is_tuned_for = false;
  double rate = 0;  // Weft's, a second: of operations if it is limited by them, and else of bytes
  double machine_rate = 0;
  bool is_arithmetic = false;
};

struct TinyResult {
  double start_up = 0;
  double call = 0;
};

struct Report {
  std::vector<std::string> setting;  // a line each
  std::vector<WorkloadResult> workloads;
  std::optional<TinyResult> weft_tiny, halide_tiny;
  std::string overheads;
};

/// With `digits` after the point.
std::string fixed(double value, int digits);

/// Aligned, so that it also reads well in a terminal.
std::string to_markdown(const Report& report);

/// Rewrites the results in performance.md, and the chart beside it. Every workload must have Halide's times.
void write_docs(const Report& report, const std::filesystem::path& directory);

}  // namespace bench
