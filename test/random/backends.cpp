#include "backends.hpp"

#include <weft/callable.hpp>
#include <weft/detail/portable_backend.hpp>
#include <weft/interp.hpp>
#include <weft/ir/float_modes.hpp>

#include "arguments.hpp"
#include "dice.hpp"
#include "loop/automatic/automatic.hpp"
#include "loop/lower.hpp"
#include "loop/passes/ring_checks.hpp"
#include "loop/plan/steps.hpp"
#include "loop/support/large_stack.hpp"
#include "script/compare.hpp"
#include "script/evaluate.hpp"
#include "script/parse.hpp"
#include "script/print.hpp"

#ifdef WEFT_RANDOM_HAS_CPU
#include <weft/aot.hpp>
#include <weft/bundle.hpp>
#include <weft/cuda.hpp>
#include <weft/vulkan.hpp>

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

namespace weft::random {
namespace {

namespace loop = ir::loop;

/// The host, or in one case of four a lower level of it, whose vectors take other paths through the emitter.
std::string target_for(uint64_t seed) {
  if (seed % 4 != 0 || !Target{}.is_x86()) return "host";
  return seed % 8 == 0 || Target{}.isa() == Target::Isa::sse42 ? "sse4.2" : "avx2";
}

/// With the traits of CUDA or of Vulkan, but for their floats, which the evaluator computes as the host does.
loop::LowerOptions lowering_with_gpu(const Options& options, uint64_t seed) {
  loop::LowerOptions lowering = loop::lowering_for(options);
  lowering.verify_each_pass = true;
  lowering.checked = seed % 3 == 0;
  lowering.device = {
      .has_wide_accesses = seed % 4 == 1, .max_shared_bytes = 48 << 10, .may_cut_loops_short = seed % 4 == 3};
  return lowering;
}

loop::Module reparsed(const loop::Module& module) {
  const std::string text = loop::print(module);
  try {
    loop::Module parsed = loop::parse(text);
    if (loop::same_structure(parsed, module) && loop::print(parsed) == text) return parsed;
  } catch (const Error& error) {
    throw RoundTripFailure("the script after " + module.last_pass + " does not parse: " + error.what());
  }
  throw RoundTripFailure("the script after " + module.last_pass + " parses to another module");
}

std::vector<Subject> evaluators(const ir::Pipeline& pipeline, const Options& options, uint64_t seed,
                                bool for_every_pass) {
  std::vector<Subject> all;
  const auto add = [&](const loop::Module& module) {
    all.push_back({"after " + module.last_pass, loop::make_evaluator(module, options)});
  };
  const auto add_as_dump = [&](const loop::Module& module) {
    loop::Module parsed = reparsed(module);
    loop::check_rings(parsed);
    add(parsed);
  };
  loop::LowerOptions lowering = lowering_with_gpu(options, seed);
  if (for_every_pass) lowering.after_pass = add_as_dump;
  detail::on_large_stack([&] {
    loop::Module module = loop::run_passes(pipeline, lowering);
    if (for_every_pass) {
      // As when a final dump is edited and compiled.
      module.last_pass = seed % 4 < 2 ? "loops" : loop::last_portable_pass;
      lowering.after_pass = {};
      module = loop::resume(std::move(module), lowering);
      module.last_pass += ", a second time";
    }
    add(module);
  });
  return all;
}

std::vector<loop::automatic::Example> examples_for(const ir::Pipeline& pipeline, const Call& call) {
  std::vector<loop::automatic::Example> examples;
  const Arguments arguments(pipeline, call);
  for (const detail::Parameter& parameter : detail::parameters_of(pipeline)) {
    const void* const given = arguments.pointers()[examples.size()];
    const auto* buffer = static_cast<const weft_buffer*>(given);
    examples.push_back(parameter.role == detail::Role::scalar
                           ? loop::automatic::Example{{}, ir::load_bits(parameter.type, given)}
                           : loop::automatic::Example{{buffer->dims, buffer->dims + buffer->rank}});
  }
  return examples;
}

#ifdef WEFT_RANDOM_HAS_CPU
void link_library(std::string object, std::string library) {
  std::vector<std::string> words{"cc", "-shared", std::move(object), "-o", std::move(library)};
  std::vector<char*> arguments(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  pid_t child = 0;
  int status = 0;
  if (posix_spawnp(&child, "cc", nullptr, nullptr, arguments.data(), environ) != 0 || waitpid(child, &status, 0) < 0 ||
      status != 0) {
    throw std::runtime_error("cc could not link the object");
  }
}

/// The runtime and the externs come from this process.
std::shared_ptr<const Executable> load_object(const ir::Pipeline& pipeline, const Options& options) {
  namespace fs = std::filesystem;
  static int serial = 0;  // the loader would take a second library of one name for the first
  const fs::path folder =
      fs::temp_directory_path() / ("weft-random-" + std::to_string(getpid()) + "-" + std::to_string(serial++));
  const std::shared_ptr<void> cleanup(nullptr, [&](void*) { fs::remove_all(folder); });
  const detail::Library library = Cpu::to_library({{{pipeline, Target(options.target)}}}, options);
  detail::write_libraries({&library, 1}, folder.string());
  link_library(folder / (pipeline.name + ".o"), folder / "case.so");

  weft_bundle* opened = nullptr;
  if (weft_bundle_open((folder / "case.so").c_str(), &opened) != 0) throw std::runtime_error(weft_last_error());
  const std::shared_ptr<weft_bundle> bundle(opened, weft_bundle_close);
  return std::make_shared<detail::BundledPipeline>(
      std::shared_ptr<const weft_entry>(bundle, weft_bundle_entry(opened, 0)));
}

/// Runs a pipeline on copies of its buffers that are on the device, with the same strides.
class OnDevice : public Executable {
 public:
  OnDevice(const ir::Pipeline& pipeline, std::shared_ptr<const Executable> inner, const weft_device* device)
      : inner_(std::move(inner)), device_(device), inputs_(pipeline.inputs.size()) {
    for (const ir::PipelineInput& input : pipeline.inputs) is_buffer_.push_back(input.image != nullptr);
    for (const ir::ImagePtr& output : pipeline.outputs) is_buffer_.insert(is_buffer_.end(), output->types.size(), true);
  }

  Status run(weft_context* context, void* const* arguments) const override {
    std::vector<void*> moved(arguments, arguments + is_buffer_.size());
    std::vector<weft_buffer> copies(moved.size());
    const auto host = [&](size_t i) { return static_cast<const weft_buffer*>(arguments[i]); };
    for (size_t i = 0; i < moved.size(); ++i) {
      if (!is_buffer_[i]) continue;
      moved[i] = &(copies[i] = *host(i));
      expect(weft_device_allocate(device_, &copies[i]));
      expect(weft_device_copy(host(i), &copies[i]));
    }
    Status status = inner_->run(context, moved.data());
    for (size_t i = 0; i < moved.size(); ++i) {
      if (i >= inputs_) expect(weft_device_copy(&copies[i], host(i)));
      if (is_buffer_[i]) weft_device_free(&copies[i]);
    }
    return status;
  }

  Status required(void* const* arguments, weft_dim* const* regions) const override {
    return inner_->required(arguments, regions);
  }

 private:
  static void expect(int32_t status) {
    if (status != WEFT_OK) throw std::runtime_error(weft_last_error());
  }

  std::shared_ptr<const Executable> inner_;
  const weft_device* device_;
  size_t inputs_;
  std::vector<bool> is_buffer_;
};

std::vector<Subject> compiled(const ir::Pipeline& pipeline, Mode mode, uint64_t seed) {
  const Options unchecked = options_for(mode, seed);
  Options checked = unchecked;
  checked.checked = true;
  const std::string place = " on " + checked.target;
  if (mode == Mode::vulkan || mode == Mode::cuda) {
    // A driver compiles each kernel again, so a case gets only one of the two.
    const Options& options = seed % 4 == 1 ? checked : unchecked;
    const auto compile = mode == Mode::vulkan ? Vulkan::compile : Cuda::compile;
    const auto executable = compile(pipeline, options);
    const weft_device* device = mode == Mode::vulkan ? weft_vulkan() : weft_cuda();
    return {{"host buffers", executable}, {"device buffers", std::make_shared<OnDevice>(pipeline, executable, device)}};
  }
  if (mode == Mode::async) {
    // Checks do not change the tasks, so the cases take turns.
    const Options& options = seed % 2 == 1 ? checked : unchecked;
    return {{(options.checked ? "checked" : "unchecked") + place, Cpu::compile(pipeline, options)}};
  }
  if (mode == Mode::aot) {
    return {{"JIT" + place, Cpu::compile(pipeline, unchecked)}, {"AOT" + place, load_object(pipeline, unchecked)}};
  }
  return {{"checked" + place, Cpu::compile(pipeline, checked)},
          {"unchecked" + place, Cpu::compile(pipeline, unchecked)}};
}

constexpr auto compile_for_cpu = Cpu::compile;

Subject planned_for_gpu(const ir::Pipeline& pipeline, Mode mode, const Options& options, uint64_t seed) {
  const bool is_vulkan = mode == Mode::automatic_vulkan;
  Options automatic = options;
  automatic.schedule = Schedule::automatic;
  // Where some Funcs have directives, only `schedule` fills in the rest.
  const ir::Pipeline filled = loop::automatic::has_directives(pipeline)
                                  ? (is_vulkan ? Vulkan::schedule : Cuda::schedule)(pipeline, options, {})
                                  : pipeline;
  const auto executable = (is_vulkan ? Vulkan::compile : Cuda::compile)(filled, automatic);
  if (seed % 2 == 0) return {"planned, on host buffers", executable};
  return {"planned, on device buffers",
          std::make_shared<OnDevice>(pipeline, executable, is_vulkan ? weft_vulkan() : weft_cuda())};
}

#else

[[noreturn]] void fail_without_cpu() {
  throw std::runtime_error("this build has no Cpu backend: use --backend evaluator, --backend portable or --passes");
}
std::vector<Subject> compiled(const ir::Pipeline&, Mode, uint64_t) { fail_without_cpu(); }
Subject planned_for_gpu(const ir::Pipeline&, Mode, const Options&, uint64_t) { fail_without_cpu(); }
constexpr auto compile_for_cpu = Portable::compile;

#endif

}  // namespace

Options options_for(Mode mode, uint64_t seed) {
  // Vulkan divides as Interp does only when it is strict.
  const bool is_strict = mode == Mode::vulkan || mode == Mode::automatic_vulkan || seed % 11 == 0;
  return {.float_mode = is_strict ? FloatMode::strict : Options{}.float_mode,
          .target = target_for(seed),
          .schedule = Schedule::as_written};
}

bool regroups_floats(const ir::Pipeline& pipeline, const Options& options) {
  const loop::LowerOptions lowering = lowering_with_gpu(options, 0);
  bool found = false;
  detail::on_large_stack([&] {
    loop::Plan plan;
    loop::make_plan(plan, pipeline, lowering);
    for (const loop::Function& function : plan.functions) {
      for (const loop::PlannedStage& stage : function.stages) found = found || !stage.regrouped_by.empty();
    }
  });
  return found;
}

std::vector<Subject> subjects(const ir::Pipeline& pipeline, Mode mode, uint64_t seed) {
  if (mode == Mode::portable) {
    // The C compiler takes its time, so a case gets only one of the two.
    Options options = options_for(mode, seed);
    options.checked = seed % 5 == 1;
    return {{(options.checked ? "checked C for " : "C for ") + options.target, Portable::compile(pipeline, options)}};
  }
  if (mode != Mode::evaluator && mode != Mode::passes) return compiled(pipeline, mode, seed);
  return evaluators(pipeline, options_for(mode, seed), seed, mode == Mode::passes);
}

std::shared_ptr<const Executable> as_written(const ir::Pipeline& pipeline, uint64_t seed) {
  return evaluators(pipeline, options_for(Mode::evaluator, seed), seed, false)[0].executable;
}

Subject planned(const ir::Pipeline& pipeline, Mode mode, const Call& call) {
  const uint64_t seed = call.data_seed;
  Options options = options_for(mode, seed);
  if (mode == Mode::automatic_vulkan || mode == Mode::automatic_cuda)
    return planned_for_gpu(pipeline, mode, options, seed);
  Dice dice(seed);
  loop::automatic::Request request{loop::lowering_for(options), dice.percent(50) ? 2 : 16};
  if (dice.percent(25)) request.examples = examples_for(pipeline, call);
  loop::automatic::Proposal proposal;
  detail::on_large_stack([&] {
    proposal = loop::automatic::propose(pipeline, request);
    if (!proposal.refusal.empty() || dice.percent(50)) return;
    for (const loop::automatic::Tweak& tweak : proposal.alternatives) {
      if (dice.percent(35)) request.tweaks.push_back(tweak);
    }
    proposal = loop::automatic::propose(pipeline, request);
  });
  if (!proposal.refusal.empty()) throw std::logic_error("the planner fell back: " + proposal.refusal);
  if (mode == Mode::automatic_evaluated)
    return {"planned", evaluators(proposal.pipeline, options, seed, false)[0].executable};
  options.checked = seed % 3 == 0;
  const auto compile = mode == Mode::automatic_portable ? Portable::compile : compile_for_cpu;
  return {"planned on " + options.target, compile(proposal.pipeline, options)};
}

std::shared_ptr<const Executable> unscheduled(const ir::Pipeline& pipeline, const Options& options) {
  const ir::Pipeline copy = ir::with_float_modes(pipeline, options.float_mode, Interp::float_unit(options));
  for (const ir::Image* image : ir::ImageOrder(copy.outputs)) {
    if (image->kind != ir::Image::Kind::func) continue;
    ir::Image& func = *const_cast<ir::Image*>(image);  // it is this function's own copy
    const bool is_placed = std::ranges::any_of(func.schedule, [](const ir::Directive& directive) {
      return std::holds_alternative<ir::ComputeAt>(directive.action);
    });
    func.schedule.clear();
    if (is_placed) func.schedule.push_back({ir::ComputeAt{{ir::Level::Kind::root}}, "compute_root"});
    func.float_mode = FloatMode::strict;  // its products are fused already
  }
  return compile_for_cpu(copy, options);
}

}  // namespace weft::random
