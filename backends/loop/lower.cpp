#include "loop/lower.hpp"

#include "loop/gpu/passes.hpp"
#include "loop/ir/verify.hpp"
#include "loop/nest/build.hpp"
#include "loop/passes/passes.hpp"
#include "loop/passes/probes.hpp"
#include "loop/passes/splice.hpp"
#include "loop/support/guard.hpp"
#include "loop/support/plain_text.hpp"
#include "loop/vector/vectorize.hpp"

#include <algorithm>

namespace weft::ir::loop {
namespace {

struct Pass {
  const char* name;
  void (*run)(Module&, const LowerOptions&);
};

template <void (*Run)(Module&)>
void without_options(Module& module, const LowerOptions& /*options*/) {
  Run(module);
}

constexpr std::array passes{
    Pass{"loops", nullptr},  // build_loops, which makes the module
    Pass{"fold", without_options<fold_storage>},
    Pass{"fork", without_options<fork_tasks>},
    Pass{"partition", without_options<partition_loops>},
    Pass{"interleave", without_options<interleave_rows>},
    Pass{"unroll", without_options<unroll_loops>},
    Pass{"tidy", without_options<tidy>},
    Pass{"offload", offload},
    Pass{"threads", map_to_threads},
    Pass{"flatten", flatten_kernels},
    Pass{"narrow", narrow_indices},
    Pass{"vectorize", vectorize},
};

void finish_pass(const Pass& pass, Module& module, const LowerOptions& options) {
  module.last_pass = pass.name;
  if (options.verify_each_pass) run_pass(pass.name, [&] { verify(module); });
  if (options.after_pass) options.after_pass(module);
}

void run_through(size_t last, Module& module, const LowerOptions& options) {
  const size_t done = module.last_pass.empty() ? 0 : position_of_pass(module.last_pass);
  for (size_t p = done + 1; p <= last; ++p) {
    run_pass(passes[p].name, [&] { passes[p].run(module, options); });
    finish_pass(passes[p], module, options);
  }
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

std::optional<size_t> find_pass(std::string_view name) {
  const auto* const found = std::ranges::find(passes, name, &Pass::name);
  return found == passes.end() ? std::nullopt : std::optional(static_cast<size_t>(found - passes.begin()));
}

size_t position_of_pass(std::string_view name) {
  if (const std::optional<size_t> position = find_pass(name)) return *position;
  fail(Errc::bad_argument, {}, no_such_pass(name));
}

std::string no_such_pass(std::string_view name) {
  std::string names;
  for (const Pass& pass : passes) names += std::string(names.empty() ? "" : ", ") + pass.name;
  return "there is no pass " + in_quotes(name) + "; the passes are " + names;
}

LowerOptions lowering_for(const Options& options) {
  const Target target(options.target);
  return {.float_mode = options.float_mode,
          .float_unit = {target.has_fma()},
          .target = target,
          .checked = options.checked,
          .trusted = options.trusted,
          .profile = options.profile};
}

Module run_passes(const Pipeline& pipeline, const LowerOptions& options, std::string_view last) {
  if (!last.empty()) position_of_pass(last);
  Module module;
  run_pass(passes[0].name, [&] {
    module = build_loops(pipeline, options);
    splice_scripts(module, options);
    if (is_profiled(options, last)) name_stages_apart(module);
  });
  finish_pass(passes[0], module, options);
  return resume(std::move(module), options, last);
}

Module resume(Module module, const LowerOptions& options, std::string_view last) {
  LowerOptions later = options;
  if (is_profiled(options, last)) {
    run_through(position_of_pass(last_portable_pass), module, options);
    run_pass("probes", [&] { add_probes(module); });
    later.after_pass = {};  // no script can say what a probe is
  }
  run_through(last.empty() ? passes.size() - 1 : position_of_pass(last), module, later);
  run_pass(module.last_pass, [&] { verify(module); });
  return module;
}

}  // namespace weft::ir::loop
