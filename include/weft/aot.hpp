// Compiling ahead of time, to an object and a C header that need only weft-runtime.
#pragma once

#include <weft/detail/standard.hpp>
// The check above comes first.
#include <weft/bundle.hpp>
#include <weft/cpu.hpp>
#include <weft/generator.hpp>

#include <filesystem>

namespace weft::aot {

struct Destination {
  /// It is made if it is missing.
  std::filesystem::path directory = ".";
  /// A Target's name, or several x86 levels with commas between them. If it is empty, Options::target is used.
  std::string target = {};
};

/// Writes `NAME.o` and `NAME.h`, where NAME is the pipeline's name, which must be a C identifier. `Portable`
/// writes `NAME.c` in place of the object.
template <class Backend>
void write(const AnyPipeline& pipeline, const Destination& destination = {}, const Options& options = {}) {
  const ir::Pipeline& recorded = detail::validated(pipeline);
  std::vector<detail::TargetedPipeline> variants;
  for (const Target& target : detail::parse_targets(destination.target.empty() ? options.target : destination.target)) {
    variants.push_back({recorded, target});
  }
  const detail::Library library = Backend::to_library(variants, options);
  detail::write_libraries({&library, 1}, destination.directory.string());
}

struct NamedGenerator {
  std::string name;
  std::function<AnyPipeline(Generator&)> make;
};

/// The `main` of a build tool: `return aot::main<Cpu>(argc, argv, {{"blur", blur}, {"sharpen", sharpen}});`
/// It prints its usage for `--help`, and failures to standard error. It returns 0, 1 for a failure or 2 for misuse.
template <class Backend>
int main(int argc, const char* const* argv, const std::vector<NamedGenerator>& generators) {
  std::vector<detail::ToolGenerator> erased;
  erased.reserve(generators.size());
  for (const NamedGenerator& generator : generators) {
    const auto make = [&generator](Generator& settings) {
      return ir::Pipeline(detail::validated(generator.make(settings)));
    };
    erased.push_back({generator.name, make});
  }
  return detail::run_generator_tool({argv, static_cast<size_t>(argc)}, erased, &Backend::to_library);
}

}  // namespace weft::aot
