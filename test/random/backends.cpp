#include "backends.hpp"

#include "lower/large_stack.hpp"
#include "lower/lower.hpp"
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

Options strict(bool checked) { return {.float_mode = FloatMode::strict, .checked = checked}; }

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

std::vector<Subject> evaluators(const ir::Pipeline& pipeline, bool for_every_pass) {
  std::vector<Subject> all;
  const auto add = [&](const loop::Module& module) {
    all.push_back({"after " + module.last_pass, loop::make_evaluator(module, strict(true))});
  };
  loop::LowerOptions options{.float_mode = FloatMode::strict, .verify_each_pass = true};
  if (for_every_pass) options.after_pass = [&](const loop::Module& module) { add(reparsed(module)); };
  detail::on_large_stack([&] {
    const loop::Module module = loop::lower(pipeline, options);
    if (!for_every_pass) add(module);
  });
  return all;
}

#ifdef WEFT_RANDOM_HAS_CPU

/// The host, or in one case of four a lower level of it, whose vectors take other paths through the emitter.
std::string target_for(uint64_t seed) {
  if (seed % 4 != 0 || !Target{}.is_x86()) return "host";
  return seed % 8 == 0 || Target{}.isa() == Target::Isa::sse42 ? "sse4.2" : "avx2";
}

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
  Options checked = strict(true);
  Options unchecked = strict(false);
  checked.target = unchecked.target = target_for(seed);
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

#else

std::vector<Subject> compiled(const ir::Pipeline&, Mode, uint64_t) {
  throw std::runtime_error("this build has no Cpu backend: use --backend evaluator or --passes");
}

#endif

}  // namespace

std::vector<Subject> subjects(const ir::Pipeline& pipeline, Mode mode, uint64_t seed) {
  if (mode == Mode::evaluator || mode == Mode::passes) return evaluators(pipeline, mode == Mode::passes);
  return compiled(pipeline, mode, seed);
}

}  // namespace weft::random
