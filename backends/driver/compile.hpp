// The compiler, for the rest of the library: from a pipeline or a module of the loop IR to code.
//
// Each function moves to a large stack by itself. A module may come from any pass, and goes through those that remain.
#pragma once

#include <weft/backend.hpp>
#include <weft/detail/library.hpp>

#include "driver/generate.hpp"
#include "loop/automatic/automatic.hpp"

namespace weft::ir::driver {

struct Request {
  Options options;
  const Accelerator* accelerator = nullptr;  // for the GPU loops; without one they are refused
  int32_t lacking_features = 0;              // the WEFT_NEEDS_* that the device at hand does not meet
};

/// The threads that a call has by default.
int threads_here();

/// What the request's code computes floats on. Of several targets, it is what they all have.
FloatUnit float_unit(const Request& request);

/// What the planner is asked, for code that runs in this process.
loop::automatic::Request planning_for(const Request& request);
/// The pipeline with the schedule that the options call for.
Pipeline as_compiled(const Pipeline& pipeline, const Request& request, int threads = threads_here());

/// Lowers what is written, through the pass named `last`, or through all of them.
loop::Module lower(const Pipeline& pipeline, const Request& request, Dump& dump, std::string_view last = {});
loop::Module lower(const loop::Module& module, const Request& request, Dump& dump, std::string_view last = {});

/// Lowers what is written through all passes, with a kernel for calls in place if it can have one.
Variant lower_to_variant(const Pipeline& pipeline, const Request& request, const LlvmTarget& machine, Dump& dump);

std::shared_ptr<const Executable> compile(const Pipeline& pipeline, const Request& request);
std::shared_ptr<const Executable> compile(const loop::Module& module, const Request& request);

/// MLIR as it is emitted, LLVM's IR after optimization, or assembly. With an accelerator, the assembly is the kernels'.
std::string to_text(const Pipeline& pipeline, const Request& request, Product product);
std::string to_text(const loop::Module& module, const Request& request, Product product);

/// An object and its header. detail::write_libraries stores them.
detail::Library to_library(std::span<const detail::TargetedPipeline> variants, const Request& request);
/// For the comma-separated targets of the options.
detail::Library to_library(const loop::Module& module, const Request& request);

}  // namespace weft::ir::driver
