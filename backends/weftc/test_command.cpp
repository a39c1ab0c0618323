#include "weftc/test_command.hpp"

#include "weftc/files.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <system_error>
#include <thread>

namespace weft::weftc {
namespace {

/// The command has a process group of its own, which an interrupt from the terminal does not reach.
std::atomic<pid_t> running_group{0};

void stop_both(int signal_number) {
  if (const pid_t group = running_group.load(); group != 0) ::kill(-group, SIGKILL);
  std::signal(signal_number, SIG_DFL);
  std::raise(signal_number);
}

pid_t spawn(std::vector<std::string>& words, const std::filesystem::path& log) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run " + words[0]);
  return child;
}

}  // namespace

TestCommand::TestCommand(std::vector<std::string> words) : words_(std::move(words)) {
  std::string pattern = std::filesystem::temp_directory_path() / "weftc-XXXXXX";
  if (::mkdtemp(pattern.data()) == nullptr)
    throw std::system_error(errno, std::generic_category(), "cannot make " + pattern);
  directory_ = pattern;
  const std::string path = directory_ / "script.py";
  bool is_named = false;
  for (std::string& word : words_) {
    for (size_t at = 0; (at = word.find("{}", at)) != std::string::npos; at += path.size()) {
      word.replace(at, 2, path);
      is_named = true;
    }
  }
  if (!is_named) words_.push_back(path);
  for (const int signal_number : {SIGINT, SIGTERM}) std::signal(signal_number, stop_both);
}

TestCommand::~TestCommand() {
  std::error_code ignored;
  std::filesystem::remove_all(directory_, ignored);
}

TestCommand::Outcome TestCommand::run(const std::string& script, std::chrono::steady_clock::duration limit) {
  std::ofstream file(directory_ / "script.py", std::ios::binary);
  if (!(file << script << std::flush)) throw std::runtime_error("cannot write in " + directory_.string());
  const auto start = std::chrono::steady_clock::now();
  const pid_t child = spawn(words_, directory_ / "output");
  running_group = child;
  Outcome outcome;
  int status = 0;
  while (::waitpid(child, &status, WNOHANG) == 0) {
    outcome.time = std::chrono::steady_clock::now() - start;
    if (outcome.time > limit) ::kill(-child, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  running_group = 0;
  if (outcome.time <= limit) outcome.status = status;
  outcome.output = read_file(directory_ / "output");
  return outcome;
}

}  // namespace weft::weftc
