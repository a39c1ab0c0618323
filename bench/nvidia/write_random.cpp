// Compiles cases of the random tester for Cuda, every other one with no schedule, and records a call of each.
#include <weft/cuda.hpp>
#include <weft/detail/signature.hpp>
#include <weft/interp.hpp>

#include "../../test/random/arguments.hpp"
#include "../../test/random/backends.hpp"
#include "../../test/random/case.hpp"

#include <fstream>
#include <iostream>
#include <sstream>

namespace weft::random {
namespace {

/// Strict floats mean the same on every target.
constexpr FloatMode float_mode = FloatMode::strict;
constexpr size_t most_text_of_call = 200'000;

std::string literal(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) text += detail::printed("\\%o", static_cast<unsigned char>(byte));
  return "{\"" + text + "\", " + std::to_string(bytes.size()) + "}";
}

/// The initializer of a RecordedCall. Empty if the call is refused.
std::string record(const ir::Pipeline& pipeline, Call call) {
  if (check(pipeline, Mode::evaluator, {call}).kind != Outcome::Kind::agreed) return {};
  if (!fit_inputs(pipeline, *as_written(pipeline, call.data_seed), call)) return {};
  const Arguments before(pipeline, call), after(pipeline, call);
  if (!Interp::compile(pipeline, {.float_mode = float_mode})->run(nullptr, after.pointers())) return {};
  std::ostringstream text;
  text << "{\"" << pipeline.name << "\", {";
  size_t position = 0, buffers = 0;
  for (const detail::Parameter& parameter : detail::parameters_of(pipeline)) {
    const void* const given = before.pointers()[position++];
    if (parameter.role == detail::Role::scalar) {
      text << "{" << literal({static_cast<const char*>(given), sizeof(uint64_t)}) << "},\n";
      continue;
    }
    const weft_buffer& buffer = *static_cast<const weft_buffer*>(given);
    const std::string_view first = before.buffer(buffers).bytes(), last = after.buffer(buffers).bytes();
    ++buffers;
    text << "{" << literal(first) << ", " << literal(parameter.role == detail::Role::output ? last : "") << ", "
         << static_cast<const char*>(buffer.data) - first.data() << ", {";
    for (const weft_dim& dim : std::span(buffer.dims, buffer.rank))
      text << "{" << dim.min << ", " << dim.extent << ", " << dim.stride << "}, ";
    text << "}},\n";
  }
  return text.str() + "}}";
}

/// Writes the object, and returns the record of its largest call. Empty if the case is refused.
std::string write_case(uint64_t seed, bool is_automatic, const std::string& directory, const Target& target) try {
  const Case made = generate(seed, {.gpu = true, .unscheduled = is_automatic});
  ir::Pipeline pipeline = build(made);
  pipeline.name = (is_automatic ? "random_automatic_" : "random_") + std::to_string(seed);
  std::string largest;
  for (const Call& call : calls_of(made)) {
    const std::string text = record(pipeline, call);
    if (text.size() > largest.size() && text.size() <= most_text_of_call) largest = text;
  }
  if (largest.empty()) return {};
  const detail::Library library = Cuda::to_library({{{pipeline, target}}}, {.float_mode = float_mode});
  if (library.object.find("random_neighbors") != std::string::npos) return {};  // only the tester has that stage
  detail::write_libraries({&library, 1}, directory);
  return largest;
} catch (const Error& error) {
  if (error.code() != Errc::bad_schedule && error.code() != Errc::limit && error.code() != Errc::unsupported) throw;
  return {};
}

void write_cases(const std::string& directory, const Target& target, int count, std::ostream& source) {
  source << "#include \"recorded.hpp\"\n\nstd::vector<bench::RecordedCall> bench::recorded_calls() {\n"
         << "std::vector<RecordedCall> all;\n";
  for (uint64_t seed = 1; count > 0; ++seed) {
    const std::string call = write_case(seed, count % 2 == 0, directory, target);
    if (call.empty()) continue;
    source << "all.push_back(" << call << ");\n";
    --count;
  }
  source << "return all;\n}\n";
}

}  // namespace
}  // namespace weft::random

int main(int argc, char** argv) try {
  if (argc != 5) return std::cerr << "usage: write_random DIRECTORY TARGET COUNT SOURCE\n", 2;
  std::ofstream source;
  source.exceptions(std::ios::failbit | std::ios::badbit);
  source.open(argv[4]);
  weft::random::write_cases(argv[1], weft::Target(argv[2]), std::stoi(argv[3]), source);
  source.close();
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
