// The arguments of weftc.
#pragma once

#include <weft/options.hpp>

#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace weft::weftc {

/// A mistake in the command line.
struct Misuse : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct CommandLine {
  std::string command;  // or "help" or "version"
  std::string script;
  std::vector<std::string> operands;  // after the script

  Options options;
  std::string output;
  std::string through;
  std::string expect;
  std::vector<std::string> sizes, mins;
  bool evaluate = false;
  bool time = false;
};

CommandLine read_command_line(int argc, char** argv);

extern const char* const usage;

}  // namespace weft::weftc
