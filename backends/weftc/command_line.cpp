#include "weftc/command_line.hpp"

#include <getopt.h>

#include <algorithm>
#include <array>
#include <string_view>

namespace weft::weftc {

const char* const usage = R"(usage: weftc COMMAND SCRIPT [OPTION]...

Checks, lowers, compiles and runs Weft Script. A SCRIPT of - is standard input.

Commands:
  check SCRIPT...              report syntax, type, scope and token errors
  lower SCRIPT                 print the script after the passes that remain
  mlir SCRIPT                  print its MLIR
  llvm SCRIPT                  print its LLVM IR
  asm SCRIPT                   print its assembly
  build SCRIPT                 write NAME.o and NAME.h
  run SCRIPT NAME=VALUE...     run it: a scalar takes a number, and a buffer a .png, .jpg or .npy file;
                               an output of - is printed as text
  reduce SCRIPT -- TEST...     print a smaller script on which TEST exits with the same status;
                               each {} in TEST is the script's path, which is otherwise added at the end
  passes                       list the passes

Options:
  -o, --output PATH            write to this file; for build, to this directory
      --through PASS           lower: stop after this pass
      --target TARGET          compile for this machine (default: host)
      --float-mode MODE        strict, contract (default) or fast
      --trusted                do not check the script's loads and stores
      --size NAME=640x480      run: an output's extents (default: those of the first input that has enough)
      --min NAME=1,1           run: a buffer's first coordinates (default: 0)
      --evaluate               run: generate no code; also finds uses of uninitialized values
      --time                   run: report the time to compile, and the best time of repeated runs
      --expect TEXT            reduce: TEST must also print this
  -h, --help                   print this
      --version                print the versions of Weft and of the script format

The exit status is 0 for success, 1 for a failure and 2 for a mistake in the command line.
)";

namespace {

struct Command {
  std::string_view name;
  std::string_view options;  // by their letters below
  bool takes_operands = false;
};
constexpr auto commands = std::to_array<Command>({{"check", "", true},
                                                  {"lower", "opf"},
                                                  {"mlir", "oafu"},
                                                  {"llvm", "oafu"},
                                                  {"asm", "oafu"},
                                                  {"build", "oafu"},
                                                  {"run", "afusmet", true},
                                                  {"reduce", "ox", true},
                                                  {"passes", ""}});

constexpr auto long_options = std::to_array<option>({{"output", required_argument, nullptr, 'o'},
                                                     {"through", required_argument, nullptr, 'p'},
                                                     {"target", required_argument, nullptr, 'a'},
                                                     {"float-mode", required_argument, nullptr, 'f'},
                                                     {"trusted", no_argument, nullptr, 'u'},
                                                     {"size", required_argument, nullptr, 's'},
                                                     {"min", required_argument, nullptr, 'm'},
                                                     {"evaluate", no_argument, nullptr, 'e'},
                                                     {"time", no_argument, nullptr, 't'},
                                                     {"expect", required_argument, nullptr, 'x'},
                                                     {"help", no_argument, nullptr, 'h'},
                                                     {"version", no_argument, nullptr, 'v'},
                                                     {}});

FloatMode float_mode(const std::string& name) {
  if (const auto mode = detail::find_float_mode(name)) return *mode;
  throw Misuse("--float-mode takes strict, contract or fast, not '" + name + "'");
}

void set_option(CommandLine& line, int letter, const std::string& value) {
  switch (letter) {
    case 'o': line.output = value; break;
    case 'p': line.through = value; break;
    case 'a': line.options.target = value; break;
    case 'f': line.options.float_mode = float_mode(value); break;
    case 'u': line.options.trusted = true; break;
    case 's': line.sizes.push_back(value); break;
    case 'm': line.mins.push_back(value); break;
    case 'e': line.evaluate = true; break;
    case 't': line.time = true; break;
    default: line.expect = value; break;
  }
}

void set_command(CommandLine& line, std::span<const std::string> words, const std::string& letters) {
  if (words.empty()) throw Misuse("no command is given");
  line.command = words[0];
  const auto* const command = std::ranges::find(commands, line.command, &Command::name);
  if (command == commands.end()) throw Misuse("there is no command '" + line.command + "'");
  if (const size_t stray = letters.find_first_not_of(command->options); stray != std::string::npos) {
    throw Misuse(line.command + " has no option --" +
                 std::ranges::find(long_options, letters[stray], &option::val)->name);
  }
  const size_t fixed = line.command == "passes" ? 1 : 2;
  if (words.size() < fixed) throw Misuse(line.command + " needs a script, or - for standard input");
  if (words.size() > fixed && !command->takes_operands) throw Misuse("unexpected argument '" + words[fixed] + "'");
  line.script = words[fixed - 1];
  line.operands.assign(words.begin() + static_cast<ptrdiff_t>(fixed), words.end());
}

}  // namespace

CommandLine read_command_line(int argc, char** argv) {
  CommandLine line;
  std::vector<std::string> words;
  std::string letters;
  // The leading '-' hands over each plain word as option 1, and ':' keeps getopt from printing.
  for (int letter = 0; (letter = getopt_long(argc, argv, "-:ho:", long_options.data(), nullptr)) != -1;) {
    if (letter == 'h' || letter == 'v') return {.command = letter == 'h' ? "help" : "version"};
    if (letter == ':') throw Misuse(std::string(argv[optind - 1]) + " needs a value");
    if (letter == '?') throw Misuse("there is no option " + std::string(argv[optind - 1]));
    if (letter == 1) {
      words.emplace_back(optarg);
    } else {
      letters += static_cast<char>(letter);
      set_option(line, letter, optarg != nullptr ? optarg : "");
    }
  }
  words.insert(words.end(), argv + optind, argv + argc);
  if (!words.empty() && words[0] == "help") return {.command = "help"};
  set_command(line, words, letters);
  return line;
}

}  // namespace weft::weftc
