// weftc: checks, lowers, compiles, runs and reduces Weft Script.
//
// It compiles through the compiler library. Its own copy of the loop IR meets that library's only as text.
#include <weft/detail/script_module.hpp>

#include "loop/ir/spelling.hpp"
#include "loop/support/large_stack.hpp"
#include "script/parse.hpp"
#include "script/print.hpp"
#include "script/reduce.hpp"
#include "script/source.hpp"
#include "weftc/files.hpp"
#include "weftc/run.hpp"
#include "weftc/test_command.hpp"

#include <sys/wait.h>

#include <iostream>

namespace weft::weftc {
namespace {

constexpr int failure = 1;
constexpr int misuse = 2;

std::string name_of(const std::string& path) { return path == "-" ? "<stdin>" : path; }
std::string read_script(const std::string& path) { return read_file(path, ir::script::max_bytes); }

/// An error in a script starts with its place, as editors expect.
void report(const Error& error) {
  const bool has_place = error.code() == Errc::syntax || error.code() == Errc::limit;
  std::cerr << (has_place ? "" : "weftc: ") << error.what() << '\n';
}

int check(const CommandLine& line) {
  std::vector<std::string> paths = line.operands;
  paths.insert(paths.begin(), line.script);
  int status = 0;
  for (const std::string& path : paths) {
    try {
      script::parse(read_script(path), name_of(path));
    } catch (const Error& error) {
      report(error);
      status = failure;
    }
  }
  return status;
}

void reduce(const CommandLine& line) {
  if (line.operands.empty()) throw Misuse("reduce needs a test command after --");
  ir::loop::Module module = ir::loop::parse(read_script(line.script), name_of(line.script));
  TestCommand test(line.operands);
  const TestCommand::Outcome first = test.run(print(module), std::chrono::steady_clock::duration::max());
  if (first.output.find(line.expect) == std::string::npos) {
    throw Error(Errc::bad_argument,
                "on the whole script the test does not print '" + line.expect + "'. It prints:\n" + first.output);
  }
  const int status = *first.status;
  std::cerr << "weftc: keeping scripts on which the test " << (WIFEXITED(status) ? "exits with " : "dies of signal ")
            << (WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status)) << '\n';
  // An edit can make a loop endless.
  const auto limit = std::chrono::seconds(2) + (10 * first.time);
  module = ir::loop::reduce(std::move(module), [&](const std::string& text) {
    const TestCommand::Outcome outcome = test.run(text, limit);
    return outcome.status == status && outcome.output.find(line.expect) != std::string::npos;
  });
  write_file(line.output, print(module));
}

void translate(const CommandLine& line) {
  const script::Module module = script::parse(read_script(line.script), name_of(line.script));
  if (line.command == "build") {
    const detail::Library library = Cpu::Scripts::to_library(module, line.options);
    detail::write_libraries({&library, 1}, line.output.empty() ? "." : line.output);
  } else if (line.command == "lower") {
    write_file(line.output, emit(Cpu::Scripts::lower(module, line.through, line.options)));
  } else if (line.command == "mlir") {
    write_file(line.output, Cpu::Scripts::to_mlir(module, line.options));
  } else if (line.command == "llvm") {
    write_file(line.output, Cpu::Scripts::to_llvm(module, line.options));
  } else {
    write_file(line.output, Cpu::Scripts::to_assembly(module, line.options));
  }
}

int dispatch(const CommandLine& line) {
  if (line.command == "check") return check(line);
  if (line.command == "help") {
    write_file("-", usage);
  } else if (line.command == "version") {
    write_file("-", "weftc " WEFT_VERSION ", script format " + std::to_string(ir::loop::script_version) + "\n");
  } else if (line.command == "passes") {
    for (const std::string& pass : script::passes()) write_file("-", pass + "\n");
  } else if (line.command == "run") {
    run_script(read_script(line.script), name_of(line.script), line);
  } else if (line.command == "reduce") {
    detail::on_large_stack([&] { reduce(line); });
  } else {
    translate(line);
  }
  return 0;
}

}  // namespace
}  // namespace weft::weftc

int main(int argc, char** argv) {
  using namespace weft::weftc;
  try {
    return dispatch(read_command_line(argc, argv));
  } catch (const Misuse& error) {
    std::cerr << "weftc: " << error.what() << "\nTry 'weftc --help'.\n";
    return misuse;
  } catch (const weft::Error& error) {
    report(error);
  } catch (const std::exception& error) {
    std::cerr << "weftc: " << error.what() << '\n';
  }
  return failure;
}
