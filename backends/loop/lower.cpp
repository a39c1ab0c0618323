#include "loop/lower.hpp"

#include "loop/ir/verify.hpp"
#include "loop/nest/build.hpp"
#include "loop/passes/passes.hpp"
#include "loop/passes/probes.hpp"
#include "loop/passes/splice.hpp"

#include <algorithm>

namespace weft::ir::loop {
namespace {

struct Pass {
  const char* name;
  void (*run)(Module&);
};

constexpr std::array passes{
    Pass{"loops", nullptr},  // build_loops, which makes the module
    Pass{"fold", fold_storage},   Pass{"fork", fork_tasks}, Pass{"partition", partition_loops},
    Pass{"unroll", unroll_loops}, Pass{"tidy", tidy},
};

size_t position_of(std::string_view name) {
  const auto* const found = std::ranges::find(passes, name, &Pass::name);
  if (found != passes.end()) return static_cast<size_t>(found - passes.begin());
  std::string names;
  for (const Pass& pass : passes) names += std::string(names.empty() ? "" : ", ") + pass.name;
  fail(Errc::bad_argument, {}, "there is no pass named '" + std::string(name) + "'; the passes are " + names);
}

/// A fault in the compiler reaches the user as an Error that names the pass.
void run_pass(const Pass& pass, Module& module, const LowerOptions& options, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    fail(Errc::out_of_memory, module.where, std::string("out of memory in the pass '") + pass.name + "'");
  } catch (const std::exception& fault) {
    fail(Errc::internal, module.where, std::string("the pass '") + pass.name + "' failed: " + fault.what());
  }
  module.last_pass = pass.name;
  if (options.verify_each_pass) verify(module);
  if (options.after_pass) options.after_pass(module);
}

/// Naming a pass asks for a module to print or to evaluate, and only compiled code can hold probes.
bool is_profiled(const LowerOptions& options, std::string_view last) { return options.profile && last.empty(); }

}  // namespace

const std::vector<std::string>& pass_names() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all;
    all.reserve(passes.size());
    for (const Pass& pass : passes) all.emplace_back(pass.name);
    return all;
  }();
  return names;
}

Module lower(const Pipeline& pipeline, const LowerOptions& options, std::string_view last) {
  if (!last.empty()) position_of(last);
  Module module;
  module.where = pipeline.where;
  run_pass(passes[0], module, options, [&] {
    module = build_loops(pipeline, options);
    splice_scripts(module, options);
    if (is_profiled(options, last)) name_stages_apart(module);
  });
  return resume(std::move(module), options, last);
}

Module resume(Module module, const LowerOptions& options, std::string_view last) {
  const size_t done = module.last_pass.empty() ? 0 : position_of(module.last_pass);
  const size_t wanted = last.empty() ? passes.size() - 1 : position_of(last);
  for (size_t p = done + 1; p <= wanted; ++p) run_pass(passes[p], module, options, [&] { passes[p].run(module); });
  verify(module);
  if (is_profiled(options, last)) add_probes(module);
  return module;
}

}  // namespace weft::ir::loop
