#include "driver/compile.hpp"

#include "driver/cache.hpp"
#include "loop/lower.hpp"
#include "loop/support/guard.hpp"
#include "loop/support/large_stack.hpp"
#include "native/files.hpp"
#include "native/link.hpp"
#include "script/print.hpp"

#include <algorithm>

namespace weft::ir::cpu {
namespace {

std::string_view pass_after(std::string_view done) {
  const std::vector<std::string>& names = loop::pass_names();
  const auto found = std::ranges::find(names, done);
  if (found == names.end()) return names.front();
  return found + 1 == names.end() ? *found : found[1];
}

/// Only a script can have these: a schedule that asks for them is refused when it is lowered.
void refuse_gpu_loops(const loop::Module& module) {
  loop::for_each_stmt(module.body, [&](const loop::Stmt& stmt) {
    const auto* counted = stmt.as<loop::For>();
    if (counted == nullptr || (counted->kind != LoopKind::gpu_block && counted->kind != LoopKind::gpu_thread)) return;
    fail(Errc::unsupported, stmt.where.known() ? stmt.where : module.where,
         "the Cpu backend cannot run a loop over gpu_blocks or gpu_threads: use parallel, vectorize or range");
  });
}

/// Runs passes on the loop IR, of which the one named `done` has already run.
loop::Module run_loop_passes(std::string done, const Request& request, Dump& dump,
                             const std::function<loop::Module(const loop::LowerOptions&)>& passes) {
  const Options& options = request.options;
  const auto after_pass = [&](const loop::Module& module) {
    if (dump.is_on()) dump.write(module.last_pass + ".py", loop::print(module));
    done = module.last_pass;
  };
  loop::Module module;
  try {
    detail::on_large_stack([&] {
      module = passes({.float_mode = options.float_mode,
                       .float_unit = float_unit(request),
                       .has_gpu = request.accelerator != nullptr,
                       .verify_each_pass = verifies_each_pass(),
                       .after_pass = after_pass,
                       .trusted = options.trusted,
                       .profile = options.profile});
    });
  } catch (...) {
    rethrow_from_pass(pass_after(done));
  }
  if (request.accelerator == nullptr) detail::on_large_stack([&] { refuse_gpu_loops(module); });
  return module;
}

Machine machine_for_jit(const Request& request) {
  Machine machine(request.options.target, request.accelerator);
  if (!machine.is_at_hand()) {
    throw Error(Errc::unsupported, "this machine cannot run code for the target \"" + request.options.target +
                                       "\": use \"host\", or aot::write to compile for another machine");
  }
  return machine;
}

std::shared_ptr<const Executable> compile_pipeline(const Pipeline& pipeline, const Request& request) {
  const Machine machine = machine_for_jit(request);
  Dump dump(pipeline.name);
  std::optional<CacheEntry> entry;
  if (const std::string directory = environment("WEFT_CACHE_DIR"); !directory.empty()) {
    const Fingerprint fingerprint = fingerprint_of(pipeline, request.options, machine);
    entry.emplace(directory, fingerprint.digest);
    const bool must_compile = dump.is_on() || verifies_each_pass();
    if (const auto object = must_compile ? std::nullopt : entry->load()) return link(*object, fingerprint.externs);
  }
  const Variant variant{lower(pipeline, request, dump), machine, true, true};
  const std::string object = generate(variant, request.options, Product::object, dump);
  if (entry) entry->store(object);
  return link(object, externs_of(variant.module));
}

/// `source` is a pipeline or a module.
template <class Source>
std::string source_to_text(const Source& source, const Request& request, Product product) {
  std::string text;
  detail::on_large_stack([&] {
    const Machine machine(request.options.target, request.accelerator);
    Dump dump(source.name);
    text = generate({lower(source, request, dump), machine}, request.options, product, dump);
  });
  return text;
}

}  // namespace

FloatUnit float_unit(const Request& request) {
  const bool has_fma = std::ranges::all_of(detail::parse_targets(request.options.target), &Target::has_fma);
  if (request.accelerator == nullptr) return {has_fma};
  return {has_fma && request.accelerator->traits.has_fma, request.accelerator->traits.rounds_as_ieee};
}

loop::Module lower(const Pipeline& pipeline, const Request& request, Dump& dump, std::string_view last) {
  return run_loop_passes("", request, dump,
                         [&](const loop::LowerOptions& how) { return loop::lower(pipeline, how, last); });
}

loop::Module lower(const loop::Module& module, const Request& request, Dump& dump, std::string_view last) {
  const std::string done = module.last_pass.empty() ? loop::pass_names().front() : module.last_pass;
  return run_loop_passes(done, request, dump,
                         [&](const loop::LowerOptions& how) { return loop::resume(module, how, last); });
}

std::shared_ptr<const Executable> compile(const Pipeline& pipeline, const Request& request) {
  std::shared_ptr<const Executable> executable;
  detail::on_large_stack([&] { executable = compile_pipeline(pipeline, request); });
  return executable;
}

std::shared_ptr<const Executable> compile(const loop::Module& module, const Request& request) {
  std::shared_ptr<const Executable> executable;
  detail::on_large_stack([&] {
    const Machine machine = machine_for_jit(request);
    Dump dump(module.name);
    const Variant variant{lower(module, request, dump), machine, false, true};
    executable = link(generate(variant, request.options, Product::object, dump), externs_of(variant.module));
  });
  return executable;
}

std::string to_text(const Pipeline& pipeline, const Request& request, Product product) {
  return source_to_text(pipeline, request, product);
}

std::string to_text(const loop::Module& module, const Request& request, Product product) {
  return source_to_text(module, request, product);
}

std::string loop_nest(const Pipeline& pipeline) {
  const Accelerator any_gpu{.traits = {.rounds_as_ieee = true}};
  std::string text;
  detail::on_large_stack([&] {
    Dump dump(pipeline.name);
    text = loop::print(lower(pipeline, {.accelerator = &any_gpu}, dump, loop::pass_names().front()));
  });
  return text;
}

}  // namespace weft::ir::cpu
