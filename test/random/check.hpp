// Runs a pipeline on a backend and on the oracle, and compares. Generated cases and their printed tests both end here.
#pragma once

#include <weft/ir/pipeline.hpp>

#include <string>
#include <vector>

namespace weft::random {

struct Span {
  int min = 0;
  int extent = 0;
};

/// How a buffer's elements lie in memory.
enum class Spacing : uint8_t { dense, padded_rows, every_third, reversed, last_innermost };

/// The shape of a buffer argument. An input with no box gets the one that `required` gives.
struct Shape {
  std::vector<Span> box;
  Spacing spacing = Spacing::dense;
  bool may_grow = false;  // of an input: it also covers what `required` gives
};

/// The arguments of one call. Scalars (as bits) and buffers are each in the pipeline's order.
struct Call {
  uint64_t data_seed = 0;
  std::vector<uint64_t> scalars;
  std::vector<Shape> shapes;
};

/// What is compared with what.
enum class Mode : uint8_t {
  cpu,                  ///< Cpu with Interp
  evaluator,            ///< the lowered module, evaluated, with Interp
  passes,               ///< the module after each pass, printed, parsed and evaluated, with Interp
  async,                ///< Cpu on 1, 2 and 8 threads, with delays, with Interp
  aot,                  ///< an object file with the JIT
  vulkan,               ///< Vulkan with Interp
  cuda,                 ///< Cuda with Interp
  portable,             ///< Portable with Interp
  automatic_portable,   ///< the same, with the planner's directives added
  automatic,            ///< Cpu, with the planner's directives added, with Interp
  automatic_vulkan,     ///< Vulkan, with the planner's kernels, with Interp
  automatic_cuda,       ///< the same for Cuda
  automatic_evaluated,  ///< the same schedule, lowered and evaluated, with Interp
};

struct Outcome {
  enum class Kind : uint8_t { agreed, refused, wrong_value, leak, bad_error, round_trip, crash, hang };
  Kind kind = Kind::agreed;
  std::string detail;

  bool is_fault() const { return kind != Kind::agreed && kind != Kind::refused; }
};

/// Floats must have the same bits, but that one NaN is as good as another. Where the pipeline has math functions, the
/// oracle is its unscheduled form in place of Interp. Mode::cpu compiles twice: with `checked` on, then off.
Outcome check(const ir::Pipeline& pipeline, Mode mode, const std::vector<Call>& calls);

}  // namespace weft::random
