// usage: compare_spellings [GROUP...]
//
// Times the spellings of each group in turn, checks that they agree, and prints the groups from the worst down.
#include "../driver/agreement.hpp"
#include "../timing.hpp"
#include "spelling.hpp"

#include <weft/detail/cpu_backend.hpp>

#include <cstdio>

namespace bench {
namespace {

// The same code runs up to a quarter slower at some addresses than at others, so each spelling gets several.
constexpr int copies = 4;
constexpr int rounds = 10;
constexpr double allowed_spread = 1.2;

struct Result {
  double spread = 1;  // the slowest time over the fastest
  std::string line;
};

std::string output_of(const Spelling& spelling) {
  const std::span<const char> bytes = bytes_of(spelling.workload.arguments.back());
  return {bytes.begin(), bytes.end()};
}

weft::AnyCallable compiled(const Spelling& spelling) {
  return weft::jit<weft::Cpu>(spelling.workload.pipeline, {.target = target().name()});
}

/// For each byte of the output. Where arrays lie in the caches matters too, so spellings that can share theirs.
std::vector<double> best_times(const Group& group, std::vector<weft::AnyCallable>& calls) {
  const size_t count = group.spellings.size();
  for (size_t i = 0; i < copies * count; ++i) calls.push_back(compiled(group.spellings[i % count]));
  std::vector<double> times(count, 1e30);
  for (size_t i = 0; i < rounds * calls.size(); ++i) {
    const Workload& workload = group.spellings[group.must_agree ? 0 : i % count].workload;
    const double seconds = best_seconds(3, 0.0005, [&] { calls[i % calls.size()](workload.arguments); });
    times[i % count] =
        std::min(times[i % count], seconds / static_cast<double>(bytes_of(workload.arguments.back()).size()));
  }
  return times;
}

Result measure(const Group& group) {
  std::vector<weft::AnyCallable> calls;
  const std::vector<double> times = best_times(group, calls);
  const auto [fastest, slowest] = std::ranges::minmax(times);
  Result result{slowest / fastest, group.name + ":"};
  std::string expected;
  for (size_t i = 0; i < times.size(); ++i) {
    const Spelling& each = group.spellings[i];
    calls[i](each.workload.arguments);
    if (i == 0) expected = output_of(each);
    if (is_blank(expected) || (group.must_agree && !agree(output_of(each), expected, each.workload.tolerance))) {
      throw std::runtime_error(group.name + ": the output of \"" + each.name + "\" is blank, or differs");
    }
    std::array<char, 32> ratio{};
    std::snprintf(ratio.data(), ratio.size(), " %.2f", times[i] / fastest);
    result.line += (i == 0 ? " " : "; ") + each.name + ratio.data();
  }
  return result;
}

void run(const std::vector<std::string>& names) {
  std::vector<Result> results;
  for (const auto& groups : {arithmetic_groups(), index_groups(), reduction_groups(), schedule_groups()}) {
    for (const Group& group : groups) {
      if (names.empty() || std::ranges::count(names, group.name) != 0) results.push_back(measure(group));
    }
  }
  if (results.size() < names.size()) throw std::runtime_error("one of those names is no group's");
  std::ranges::sort(results, std::greater{}, &Result::spread);
  for (const Result& result : results) std::printf("%6.2f  %s\n", result.spread, result.line.c_str());
  const auto within = std::ranges::count_if(results, [](const Result& each) { return each.spread <= allowed_spread; });
  std::printf("In %td of %zu groups the slowest is within 20%% of the fastest\n", within, results.size());
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    bench::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
    return 1;
  }
}
