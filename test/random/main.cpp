// Checks a range of seeds, and shrinks and prints the cases that fail. See docs/testing.md.
#include "case.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <map>
#include <set>
#include <system_error>

namespace weft::random {
namespace {

constexpr const char* usage_text = R"(usage: weft-random [OPTION...]
Checks random pipelines under random schedules.

  --backend cpu        compile each case and compare it with Interp (the default)
  --backend evaluator  evaluate the lowered IR in place of compiling it
  --backend portable   compile each case with the C compiler that CC names
  --backend vulkan     make GPU schedules, and compare each case with Interp
  --backend cuda       the same
  --async              use async() often, with random delays, on 1, 2 and 8 threads
  --automatic          write no schedule, and check the planner's against the pipeline as written
  --fill-in            the same, around a random schedule
  --passes             print, parse and evaluate the IR after every pass
  --aot                compare an object file with the JIT, bit for bit
  --count N            check N seeds (100); with 1, a refusal is shrunk and printed too
  --seed N             start at this seed (1)
  --shrink N           shrink and print the first N faults (3)
  --timeout SECONDS    count a case that takes longer as a hang (30)
  --print              print each case as generated, and check nothing
)";

struct Settings {
  Mode mode = Mode::cpu;
  Flavor flavor;
  uint64_t count = 100;
  uint64_t seed = 1;
  uint64_t shrinks = 3;
  uint64_t timeout = 30;
  bool only_print = false;
};

Settings parse_arguments(const std::vector<std::string>& words) {
  Settings settings;
  bool is_automatic = false;
  const std::map<std::string, uint64_t*> numbers{{"--count", &settings.count},
                                                 {"--seed", &settings.seed},
                                                 {"--shrink", &settings.shrinks},
                                                 {"--timeout", &settings.timeout}};
  const std::map<std::string, Mode> backends{{"cpu", Mode::cpu},
                                             {"evaluator", Mode::evaluator},
                                             {"portable", Mode::portable},
                                             {"vulkan", Mode::vulkan},
                                             {"cuda", Mode::cuda}};
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const std::string next = i + 1 < words.size() ? words[i + 1] : "";
    if (numbers.contains(word) && !next.empty() && next.size() < 19 && std::ranges::all_of(next, ::isdigit)) {
      *numbers.at(word) = std::stoull(words[++i]);
    } else if (word == "--backend" && backends.contains(next)) {
      settings.mode = backends.at(words[++i]);
    } else if (word == "--passes" || word == "--aot") {
      settings.mode = word == "--aot" ? Mode::aot : Mode::passes;
    } else if (word == "--automatic" || word == "--fill-in") {
      is_automatic = true;
      settings.flavor.unscheduled = word == "--automatic";
    } else if (word == "--async") {
      settings.flavor.async = true;
    } else if (word == "--print") {
      settings.only_print = true;
    } else {
      throw std::invalid_argument("cannot use the option " + word + " " + next + "\n" + usage_text);
    }
  }
  if (is_automatic) {
    const std::map<Mode, Mode> planned{{Mode::evaluator, Mode::automatic_evaluated},
                                       {Mode::portable, Mode::automatic_portable},
                                       {Mode::vulkan, Mode::automatic_vulkan},
                                       {Mode::cuda, Mode::automatic_cuda}};
    settings.mode = planned.contains(settings.mode) ? planned.at(settings.mode) : Mode::automatic;
  }
  if (settings.flavor.async && settings.mode == Mode::cpu) settings.mode = Mode::async;
  settings.flavor.gpu = settings.mode == Mode::vulkan || settings.mode == Mode::cuda;
  settings.flavor.only_strict = settings.mode == Mode::automatic_vulkan;
  return settings;
}

Case case_for(uint64_t seed, const Settings& settings) {
  Flavor flavor = settings.flavor;
  const bool is_compiled =
      settings.mode == Mode::cpu || settings.mode == Mode::async || settings.mode == Mode::portable;
  if (settings.mode == Mode::passes) flavor.gpu = seed % 2 == 1;
  flavor.inexact = settings.mode == Mode::aot || (is_compiled && seed % 5 == 0);
  return generate(seed, flavor);
}

Outcome check_case(const Case& c, Mode mode) {
  ir::Pipeline pipeline;
  try {
    pipeline = build(c);
  } catch (const Error& error) {
    const bool is_refusal = error.code() == Errc::bad_schedule || error.code() == Errc::limit;
    return {is_refusal ? Outcome::Kind::refused : Outcome::Kind::bad_error, error.what()};
  }
  return check(pipeline, mode, calls_of(c));
}

/// Runs up to `count` jobs in a child process. If one crashes or hangs, its outcome is the last.
std::vector<Outcome> run_isolated(size_t count, uint64_t timeout, const std::function<Outcome(size_t)>& job) {
  std::array<int, 2> ends{};
  std::fflush(nullptr);
  const pid_t child = pipe(ends.data()) == 0 ? fork() : -1;
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (child == 0) {
    for (size_t i = 0; i < count; ++i) {
      alarm(static_cast<unsigned>(timeout));
      const Outcome outcome = job(i);
      dprintf(ends[1], "%c%s%c", 'A' + static_cast<int>(outcome.kind), outcome.detail.c_str(), '\0');
    }
    _exit(0);
  }
  close(ends[1]);
  std::string text;
  std::array<char, 4096> chunk{};
  for (ssize_t size = 0; (size = read(ends[0], chunk.data(), chunk.size())) > 0;) text.append(chunk.data(), size);
  close(ends[0]);
  int status = 0;
  waitpid(child, &status, 0);

  std::vector<Outcome> outcomes;
  for (size_t at = 0; at < text.size(); at += outcomes.back().detail.size() + 2) {
    outcomes.push_back({static_cast<Outcome::Kind>(text[at] - 'A'), &text[at + 1]});
  }
  if (outcomes.size() == count) return outcomes;
  if (!WIFSIGNALED(status)) {
    outcomes.push_back({Outcome::Kind::crash, "exit status " + std::to_string(WEXITSTATUS(status))});
  } else if (WTERMSIG(status) == SIGALRM) {
    outcomes.push_back({Outcome::Kind::hang, "no result in " + std::to_string(timeout) + " s"});
  } else {
    outcomes.push_back({Outcome::Kind::crash, strsignal(WTERMSIG(status))});
  }
  return outcomes;
}

std::string describe(const Outcome& outcome) {
  constexpr std::array kinds{"agreed",           "refused",    "wrong value", "leak",
                             "unexpected error", "round trip", "crash",       "hang"};
  return kinds[static_cast<size_t>(outcome.kind)] + (": " + outcome.detail);
}

/// The words of a message without its names and numbers, so that messages with one cause count as one.
std::string reason_of(const Outcome& outcome) {
  std::string reason;
  int kept = 0;
  for (size_t at = 0; at < outcome.detail.size() && kept < 14;) {
    const size_t end = std::min(outcome.detail.find_first_of(" \n", at), outcome.detail.size());
    const std::string word = outcome.detail.substr(at, end - at);
    const bool is_name = std::ranges::any_of(word, ::isdigit) || (word.find_first_of("xyz") != std::string::npos &&
                                                                  std::ranges::count_if(word, ::isalpha) == 1);
    if (!is_name) ++kept;
    if (!is_name || !reason.ends_with("_ ")) reason += is_name ? "_ " : word + " ";
    at = end + 1;
  }
  return reason;
}

void shrink_and_print(const Case& failing, Outcome outcome, const Settings& settings) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(2 * settings.timeout);
  const auto fails_alike = [&](const Case& candidate, Mode mode) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    const Outcome now = run_isolated(1, settings.timeout, [&](size_t) { return check_case(candidate, mode); })[0];
    const bool has_reason = now.kind == Outcome::Kind::bad_error || now.kind == Outcome::Kind::refused;
    const bool is_same = now.kind == outcome.kind && (!has_reason || reason_of(now) == reason_of(outcome));
    if (is_same) outcome = now;
    return is_same;
  };
  // A fault in lowering shows without a compile too, and shrinks several times as fast that way.
  const bool is_compiled =
      settings.mode == Mode::cpu || settings.mode == Mode::async || settings.mode == Mode::automatic;
  const Mode quick = settings.mode == Mode::automatic ? Mode::automatic_evaluated : Mode::evaluator;
  const Mode mode = is_compiled && fails_alike(failing, quick) ? quick : settings.mode;
  const Case small = shrink(failing, [&](const Case& candidate) { return fails_alike(candidate, mode); });
  std::printf("\n/* %s */\n%s\n", describe(outcome).c_str(), print(small, mode).c_str());
}

class Tally {
 public:
  void add(const Case& c, const Outcome& outcome) {
    ++total_;
    if (outcome.is_fault()) ++faults_;
    if (outcome.kind == Outcome::Kind::refused) refusals_[reason_of(outcome)].push_back(c.seed);
    if (outcome.kind != Outcome::Kind::agreed) return;
    ++agreed_;
    const Usage usage(c);
    std::set<Verb> verbs;
    for (size_t i = 0; i < c.steps.size(); ++i) {
      if (usage.steps[i]) verbs.insert(c.steps[i].verb);
    }
    for (const Verb verb : verbs) ++uses_[verb];
    for (const std::string& construct : c.constructs) ++constructs_[construct];
  }

  uint64_t faults() const { return faults_; }
  /// A run in which most cases are refused proves little.
  bool is_convincing() const { return total_ < 20 || 3 * agreed_ > 2 * (total_ - faults_); }

  void report() const {
    std::vector<std::pair<std::string, std::vector<uint64_t>>> reasons(refusals_.begin(), refusals_.end());
    std::ranges::sort(reasons, std::greater{}, [](const auto& reason) { return reason.second.size(); });
    if (!reasons.empty()) std::printf("Refusals, each with its first seed:\n");
    for (const auto& [reason, seeds] : reasons)
      std::printf("%6.2f%% %6ju  %s\n", share(seeds.size()), seeds[0], reason.c_str());
    std::printf("Cases that agreed, by directive:");
    for (int i = 0; i <= static_cast<int>(Verb::clone_in); ++i) {
      const auto verb = static_cast<Verb>(i);
      std::printf("%s %s %d", i % 7 == 0 ? "\n " : ",", name_of(verb), uses_.contains(verb) ? uses_.at(verb) : 0);
    }
    std::printf("\nAnd by construct:");
    for (const auto& [construct, count] : constructs_) std::printf("\n%7d %s", count, construct.c_str());
    const uint64_t refused = total_ - agreed_ - faults_;
    std::printf("\n%ju cases: %ju agreed, %ju refused (%.1f%%), %ju faults\n", total_, agreed_, refused, share(refused),
                faults_);
    if (!is_convincing()) std::printf("Too many cases were refused.\n");
  }

 private:
  double share(uint64_t count) const {
    return 100.0 * static_cast<double>(count) / static_cast<double>(std::max<uint64_t>(total_, 1));
  }

  uint64_t total_ = 0, agreed_ = 0, faults_ = 0;
  std::map<std::string, std::vector<uint64_t>> refusals_;
  std::map<Verb, int> uses_;
  std::map<std::string, int> constructs_;
};

bool run(const Settings& settings) {
  constexpr uint64_t batch = 50;
  Tally tally;
  uint64_t shown = 0;
  for (uint64_t seed = settings.seed, end = seed + settings.count; seed < end;) {
    std::vector<Case> cases;
    while (cases.size() < std::min(batch, end - seed)) cases.push_back(case_for(seed + cases.size(), settings));
    const std::vector<Outcome> outcomes =
        run_isolated(cases.size(), settings.timeout, [&](size_t i) { return check_case(cases[i], settings.mode); });
    for (size_t i = 0; i < outcomes.size(); ++i, ++seed) {
      tally.add(cases[i], outcomes[i]);
      if (!outcomes[i].is_fault() && settings.count > 1) continue;
      std::printf("seed %ju: %.400s\n", seed, describe(outcomes[i]).c_str());
      if (outcomes[i].kind != Outcome::Kind::agreed && shown++ < settings.shrinks) {
        shrink_and_print(cases[i], outcomes[i], settings);
      }
    }
  }
  if (settings.count > 1) tally.report();
  return tally.faults() == 0 && tally.is_convincing();
}

}  // namespace
}  // namespace weft::random

int main(int argc, char** argv) try {
  using namespace weft::random;
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (std::ranges::count(words, "--help") > 0) {
    std::fputs(usage_text, stdout);
    return 0;
  }
  const Settings settings = parse_arguments(words);
  if (settings.mode == Mode::async) setenv("WEFT_NUM_THREADS", "8", 1);
  if (!settings.only_print) return run(settings) ? 0 : 1;
  for (uint64_t i = 0; i < settings.count; ++i) {
    std::puts(print(case_for(settings.seed + i, settings), settings.mode).c_str());
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "weft-random: %s\n", error.what());
  return 2;
}
