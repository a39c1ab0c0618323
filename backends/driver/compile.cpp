#include "driver/compile.hpp"

#include "driver/cache.hpp"
#include "driver/in_place.hpp"
#include "loop/lower.hpp"
#include "loop/support/files.hpp"
#include "loop/support/large_stack.hpp"
#include "native/link.hpp"
#include "native/warm_up.hpp"
#include "runtime/pool.hpp"
#include "script/print.hpp"

#include <algorithm>

namespace weft::ir::driver {

using namespace native;

namespace {

loop::LowerOptions lowering_for(const Request& request) {
  Options options = request.options;
  options.target = detail::parse_targets(options.target).front().name();
  loop::LowerOptions how = loop::lowering_for(options);
  how.float_unit = float_unit(request);
  if (request.accelerator != nullptr) how.device = request.accelerator->traits;
  return how;
}

loop::LowerOptions lowering_for(const Request& request, Dump& dump) {
  loop::LowerOptions how = lowering_for(request);
  how.verify_each_pass = verifies_each_pass();
  if (dump.is_on()) {
    how.after_pass = [&](const loop::Module& module) { dump.write(module.last_pass + ".py", loop::print(module)); };
  }
  return how;
}

/// `passes` runs on a large stack.
loop::Module run_loop_passes(const Request& request, Dump& dump,
                             const std::function<loop::Module(const loop::LowerOptions&)>& passes) {
  const loop::LowerOptions how = lowering_for(request, dump);
  loop::Module module;
  detail::on_large_stack([&] { module = passes(how); });
  return module;
}

LlvmTarget machine_for_jit(const Request& request) {
  LlvmTarget machine(request.options.target, request.accelerator);
  if (!machine.is_at_hand()) {
    throw Error(Errc::unsupported, "this machine cannot run code for the target \"" + request.options.target +
                                       "\": use \"host\", or aot::write to compile for another machine");
  }
  return machine;
}

/// What decides an automatic schedule, besides the pipeline and the options.
std::vector<int64_t> premises_of_plan(const Pipeline& pipeline, const Request& request) {
  if (loop::automatic::has_directives(pipeline)) return {};
  const Target target = lowering_for(request).target;
  return {threads_here(), target.cache_bytes(1), target.cache_bytes(2), request.lacking_features};
}

std::shared_ptr<const Executable> compile_pipeline(const Pipeline& pipeline, const Request& request) {
  const LlvmTarget machine = machine_for_jit(request);
  Dump dump(pipeline.name);
  std::optional<CacheEntry> entry;
  if (const std::string directory = environment("WEFT_CACHE_DIR"); !directory.empty()) {
    const Fingerprint fingerprint =
        fingerprint_of(pipeline, request.options, machine, premises_of_plan(pipeline, request));
    entry.emplace(directory, fingerprint.digest);
    const bool must_compile = dump.is_on() || verifies_each_pass();
    if (const auto objects = must_compile ? std::nullopt : entry->load()) return link(*objects, fingerprint.externs);
  }
  const std::jthread warming = warm_up(machine);
  Variant variant = lower_to_variant(as_compiled(pipeline, request), request, machine, dump);
  variant.guards_externs = true;
  const std::vector<std::string> objects = generate_for_jit(variant, request.options, dump);
  if (entry) entry->store(objects);
  return link(objects, externs_of(variant.module));
}

/// `source` is a pipeline or a module.
template <class Source>
std::string source_to_text(const Source& source, const Request& request, Product product) {
  std::string text;
  detail::on_large_stack([&] {
    const LlvmTarget machine(request.options.target, request.accelerator);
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

int threads_here() { return weft_rt_threads(); }

loop::automatic::Request planning_for(const Request& request) {
  loop::automatic::Request planning{lowering_for(request), threads_here()};
  if (request.lacking_features == 0) return planning;
  // Only finished code shows all that a kernel needs: `sin` of an f32 has 64-bit integers in it.
  planning.try_on_device = [request](const Pipeline& planned) {
    Dump dump(planned.name + "_trial");
    const Variant variant{lower(planned, request, dump), LlvmTarget(request.options.target, request.accelerator)};
    if ((needs_of_kernels(variant, request.options, dump) & request.lacking_features) != 0)
      throw Error(Errc::unsupported, "the GPU kernel of " + planned.name + " needs a feature that the device lacks");
  };
  return planning;
}

Pipeline as_compiled(const Pipeline& pipeline, const Request& request, int threads) {
  Pipeline scheduled;
  loop::automatic::Request planning = planning_for(request);
  planning.threads = threads;
  detail::on_large_stack(
      [&] { scheduled = loop::automatic::as_compiled(pipeline, request.options.schedule, planning); });
  return scheduled;
}

loop::Module lower(const Pipeline& pipeline, const Request& request, Dump& dump, std::string_view last) {
  return run_loop_passes(request, dump,
                         [&](const loop::LowerOptions& how) { return loop::run_passes(pipeline, how, last); });
}

loop::Module lower(const loop::Module& module, const Request& request, Dump& dump, std::string_view last) {
  return run_loop_passes(request, dump, [&](const loop::LowerOptions& how) { return loop::resume(module, how, last); });
}

Variant lower_to_variant(const Pipeline& pipeline, const Request& request, const LlvmTarget& machine, Dump& dump) {
  Variant variant{.machine = machine, .overwrites_outputs = true};
  detail::on_large_stack([&] {
    variant.in_place.reset();  // the job may start again on a larger stack
    lower_with_in_place(pipeline, lowering_for(request, dump), variant);
  });
  return variant;
}

std::shared_ptr<const Executable> compile(const Pipeline& pipeline, const Request& request) {
  std::shared_ptr<const Executable> executable;
  detail::on_large_stack([&] { executable = compile_pipeline(pipeline, request); });
  return executable;
}

std::shared_ptr<const Executable> compile(const loop::Module& module, const Request& request) {
  std::shared_ptr<const Executable> executable;
  detail::on_large_stack([&] {
    const LlvmTarget machine = machine_for_jit(request);
    Dump dump(module.name);
    const Variant variant{lower(module, request, dump), machine, false, true};
    executable = link(generate_for_jit(variant, request.options, dump), externs_of(variant.module));
  });
  return executable;
}

std::string to_text(const Pipeline& pipeline, const Request& request, Product product) {
  return source_to_text(as_compiled(pipeline, request), request, product);
}

std::string to_text(const loop::Module& module, const Request& request, Product product) {
  return source_to_text(module, request, product);
}

}  // namespace weft::ir::driver
