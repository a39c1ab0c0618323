// The command line of a build tool that aot::main makes.
#include <weft/generator.hpp>
#include <weft/ir/identity.hpp>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <set>

namespace weft::detail {
namespace {

constexpr const char* usage = R"( [GENERATOR...] [OPTION=VALUE...] [FLAG...]

Writes NAME.h, with NAME.o or NAME.c, for the pipeline of each generator that is named, or of all of them.

Flags:
  -o, --directory DIR  where to write (default: the current directory)
  --target LIST        host (the default), sse4.2, avx2, avx512 or neon; or several x86 levels, with commas
  --name NAME          the name of the function and of its files (default: the pipeline's own)
  --float-mode MODE    strict, contract (the default) or fast
  --as-written         do not schedule a pipeline that has no directive
  --checked            check every load and store as it runs
  --strict-layout      refuse an argument that would have to be repacked
  --profile            compile in the probes that a weft_profile listens to
  -h, --help           show this text

Generators and their options:
)";

struct Misuse : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Request {
  std::vector<const ToolGenerator*> generators;
  std::map<std::string, std::string> values;
  std::string directory = ".";
  std::optional<std::string> name;
  Options options;
  bool wants_help = false;
};

FloatMode parse_float_mode(const std::string& name) {
  if (const auto mode = detail::find_float_mode(name)) return *mode;
  throw Misuse("--float-mode takes strict, contract or fast, not \"" + name + "\"");
}

const ToolGenerator& find_generator(std::span<const ToolGenerator> generators, const std::string& name) {
  const auto found = std::ranges::find(generators, name, &ToolGenerator::name);
  if (found != generators.end()) return *found;
  std::string known;
  for (const ToolGenerator& generator : generators) known += " " + generator.name;
  throw Misuse("there is no generator \"" + name + "\". The generators are:" + known);
}

/// Takes a flag's value from after its `=`, or else from the next word.
void parse_flag(std::span<const char* const> words, size_t& at, Request& request) {
  const std::string word = words[at];
  const size_t equals = word.find('=');
  const std::string flag = word.substr(0, equals);
  const auto value = [&]() -> std::string {
    if (equals != std::string::npos) return word.substr(equals + 1);
    if (++at == words.size()) throw Misuse(flag + " needs a value");
    return words[at];
  };
  if (word == "-h" || word == "--help") {
    request.wants_help = true;
  } else if (word == "--as-written") {
    request.options.schedule = Schedule::as_written;
  } else if (word == "--checked") {
    request.options.checked = true;
  } else if (word == "--strict-layout") {
    request.options.strict_layout = true;
  } else if (word == "--profile") {
    request.options.profile = true;
  } else if (flag == "-o" || flag == "--directory") {
    request.directory = value();
  } else if (flag == "--target") {
    request.options.target = value();
  } else if (flag == "--name") {
    request.name = value();
  } else if (flag == "--float-mode") {
    request.options.float_mode = parse_float_mode(value());
  } else {
    throw Misuse("unknown flag " + word);
  }
}

Request parse(std::span<const char* const> words, std::span<const ToolGenerator> generators) {
  Request request;
  for (size_t at = 1; at < words.size(); ++at) {
    const std::string word = words[at];
    const size_t equals = word.find('=');
    if (word.starts_with('-')) {
      parse_flag(words, at, request);
    } else if (equals == std::string::npos) {
      request.generators.push_back(&find_generator(generators, word));
    } else if (!request.values.emplace(word.substr(0, equals), word.substr(equals + 1)).second) {
      throw Misuse("the option " + word.substr(0, equals) + " is given twice");
    }
  }
  if (request.generators.empty()) {
    for (const ToolGenerator& generator : generators) request.generators.push_back(&generator);
  }
  if (request.name && request.generators.size() != 1) throw Misuse("--name needs exactly one generator");
  return request;
}

/// A generator declares its options by running.
void print_help(const std::string& program, const Request& request) {
  std::cout << "usage: " << program << usage;
  for (const ToolGenerator* generator : request.generators) {
    std::cout << "  " << generator->name << "\n";
    Generator settings;
    std::string failure;
    try {
      generator->make(settings);
    } catch (const std::exception& error) {
      failure = error.what();
    }
    std::set<std::string> listed;
    for (const auto& [name, type, fallback, help] : settings.declared()) {
      if (!listed.insert(name).second) continue;
      std::cout << "    " << name << "=" << fallback << "  " << help << (help.empty() ? "(" : " (") << type << ")\n";
    }
    if (!failure.empty()) std::cout << "    With these values it fails: " << failure << "\n";
  }
}

void generate(const Request& request, LibraryCompiler compile) {
  const std::vector<Target> targets = parse_targets(request.options.target);
  std::map<std::string, std::string> unused = request.values;
  std::vector<std::vector<TargetedPipeline>> objects;
  const uint32_t first_stream = ir::random_streams_made;
  for (const ToolGenerator* generator : request.generators) {
    std::vector<TargetedPipeline>& variants = objects.emplace_back();
    for (const Target& target : targets) {
      // Noise depends neither on the level nor on which other generators were chosen.
      ir::random_streams_made = first_stream;
      Generator settings(target, request.values);
      variants.push_back({generator->make(settings), target});
      if (request.name) variants.back().pipeline.name = *request.name;
      for (const Generator::Declaration& option : settings.declared()) unused.erase(option.name);
    }
  }
  if (!unused.empty()) throw Misuse("no chosen generator has the option \"" + unused.begin()->first + "\"");
  std::vector<Library> libraries;
  libraries.reserve(objects.size());
  for (const std::vector<TargetedPipeline>& variants : objects) libraries.push_back(compile(variants, request.options));
  write_libraries(libraries, request.directory);
}

}  // namespace

int run_generator_tool(std::span<const char* const> command_line, std::span<const ToolGenerator> generators,
                       LibraryCompiler compile) {
  const std::string program = command_line.empty() ? "generator" : std::filesystem::path(command_line[0]).filename();
  try {
    const Request request = parse(command_line, generators);
    if (request.wants_help) {
      print_help(program, request);
    } else {
      generate(request, compile);
    }
    return 0;
  } catch (const Misuse& misuse) {
    std::cerr << program << ": " << misuse.what() << "\nTry " << program << " --help\n";
    return 2;
  } catch (const std::exception& error) {
    std::cerr << program << ": " << error.what() << "\n";
    return 1;
  }
}

}  // namespace weft::detail
