// The command that `weftc reduce` tries each script on.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace weft::weftc {

class TestCommand {
 public:
  struct Outcome {
    /// As waitpid gives it. Nothing if the time ran out.
    std::optional<int> status;
    std::string output;  // standard output and standard error
    std::chrono::steady_clock::duration time{};
  };

  explicit TestCommand(std::vector<std::string> words);
  TestCommand(const TestCommand&) = delete;
  TestCommand& operator=(const TestCommand&) = delete;
  ~TestCommand();

  /// When the time runs out, it kills the command and what that has started.
  Outcome run(const std::string& script, std::chrono::steady_clock::duration limit);

 private:
  std::filesystem::path directory_;
  std::vector<std::string> words_;
};

}  // namespace weft::weftc
