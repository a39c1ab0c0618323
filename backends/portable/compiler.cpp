#include "portable/compiler.hpp"

#include <weft/kernel_abi.h>

#include "abi_headers.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>
#include <vector>

namespace weft::ir::portable {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

/// A directory that only this user can enter, and that goes with all in it.
class Workshop {
 public:
  Workshop() {
    std::string pattern = fs::absolute(fs::temp_directory_path()) / "weft-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr)
      throw fs::filesystem_error("cannot make a directory", pattern, {errno, std::generic_category()});
    path_ = pattern;
  }
  Workshop(const Workshop&) = delete;
  Workshop& operator=(const Workshop&) = delete;
  ~Workshop() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  std::string operator/(const std::string& name) const { return path_ / name; }

  std::string write(const std::string& name, std::string_view text) const {
    fs::create_directories((path_ / name).parent_path());
    if (!(std::ofstream(path_ / name) << text << std::flush))
      throw fs::filesystem_error("cannot write", path_ / name, {errno, std::generic_category()});
    return *this / name;
  }

 private:
  fs::path path_;
};

/// As for make, CC may hold several words, unless all of it names a file.
Words compiler_command() {
  const char* const named = std::getenv("CC");
  if (named != nullptr && access(named, X_OK) == 0) return {named};
  std::istringstream text(named != nullptr ? named : "");
  const Words words{std::istream_iterator<std::string>(text), {}};
  return words.empty() ? Words{"cc"} : words;
}

/// They go before any flags in CC, which may overrule them.
Words flags_for_speed(const Target& target) {
  if (!target.is_x86()) return {"-O2"};
  if (target.is_host()) return {"-O2", "-march=native"};
  return {"-O2", "-march=x86-64-v" + std::to_string(2 + static_cast<int>(target.isa()))};
}

/// Naming it lets the code find the runtime even where that was loaded privately, by a plug-in.
std::string runtime_library() {
  Dl_info found{};
  dladdr(reinterpret_cast<void*>(&weft_rt_unwind), &found);
  return found.dli_fname;
}

/// Says how it ended, unless it succeeded.
std::string run(Words words, const std::string& log) {
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return std::string("cannot be run (") + std::strerror(error) + "). Install one, or set CC to another";
  int status = 0;  // it stays 0 in a program that ignores SIGCHLD, where a missing library tells of a failure
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (WIFSIGNALED(status)) return std::string("was stopped: ") + strsignal(WTERMSIG(status));
  return WEXITSTATUS(status) == 0 ? "" : "failed with status " + std::to_string(WEXITSTATUS(status));
}

std::string start_of(const std::string& log) {
  std::string text(size_t{8} << 10, '\0');
  std::ifstream file(log);
  text.resize(file.read(text.data(), std::ssize(text)).gcount());
  return text;
}

}  // namespace

LoadedLibrary compile_and_load(const std::string& source, const std::string& name, const Target& target) try {
  static std::atomic<uint64_t> serial{0};  // the loader would take a second library of one path for the first
  const Workshop workshop;
  workshop.write("weft/runtime.h", runtime_header);
  workshop.write("weft/kernel_abi.h", kernel_abi_header);
  const std::string library = workshop / ("pipeline" + std::to_string(serial++) + ".so"), log = workshop / "log";
  Words words = compiler_command();
  const std::string compiler = words[0];
  const auto first_flag = std::find_if(words.begin() + 1, words.end(), [](auto& word) { return word[0] == '-'; });
  std::ranges::copy(flags_for_speed(target), std::inserter(words, first_flag));
  // gcc copies a file's name into its assembly unescaped, so the path must not be that name.
  const std::string file = workshop.write("pipeline.c", "#line 1 \"pipeline.c\"\n" + source);
  // An extern's exception passes through one C function on its way to the guard.
  words.insert(words.end(), {"-std=c11", "-ffp-contract=off", "-fno-math-errno", "-fexceptions", "-fPIC", "-shared",
                             "-I" + workshop / "", file, runtime_library(), "-lm", "-o", library});
  std::string failure = run(words, log);
  if (failure.empty() && !fs::exists(library)) failure = "made no library";
  if (!failure.empty()) {
    const std::string said = start_of(log);
    throw Error(Errc::unsupported, "cannot compile \"" + name + "\": the C compiler \"" + compiler + "\" " + failure +
                                       (said.empty() ? "" : ":\n" + said));
  }
  void* const handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr)
    throw Error(Errc::unsupported,
                "cannot load what the C compiler \"" + compiler + "\" made of \"" + name + "\": " + dlerror());
  return {handle, dlclose};
} catch (const fs::filesystem_error& error) {
  throw Error(Errc::unsupported,
              "cannot compile \"" + name + "\" in the temporary directory, which TMPDIR names: " + error.what());
}

}  // namespace weft::ir::portable
