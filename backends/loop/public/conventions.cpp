#include <weft/loop/conventions.hpp>

#include "loop/ir/builders.hpp"
#include "runtime/float_control.hpp"
#include "runtime/query_flags.hpp"

namespace weft::ir::loop {
namespace {

bool reads_before_work(const Module& module) {
  bool reads = false;
  any_stmt(module.body, [&](const Stmt& stmt) {
    const bool is_check = is_a<Let>(stmt) || is_a<Assert>(stmt) || is_a<If>(stmt) || is_a<Needs>(stmt);
    if (is_check) for_each_expr(stmt, [&](const Expr& e) { reads |= e->reads_memory; });
    return !is_check;
  });
  return reads;
}

/// Through an extern, or through an executor.
bool may_run_users_code(const Module& module) {
  return any_stmt(module.body, [](const Stmt& stmt) {
    const bool only_probes = is_a<Let>(stmt) && is_probe(stmt.as<Let>()->value);
    return (has_effects(stmt) && !only_probes) || is_a<CallStage>(stmt) || is_a<Task>(stmt) ||
           is_loop(stmt, LoopKind::parallel);
  });
}

}  // namespace

int32_t pipeline_flags(const Module& module, const Options& options) {
  return (options.strict_layout ? WEFT_STRICT_LAYOUT : 0) |
         (reads_before_work(module) ? runtime::reads_inputs_in_query : 0) |
         (may_run_users_code(module) ? 0 : runtime::keeps_float_control);
}

std::vector<weft_argument_info> argument_infos(const Module& module) {
  std::vector<weft_argument_info> infos;
  for (const auto& [variable, storage, layout] : module.arguments) {
    if (variable) {
      infos.push_back(
          {variable->variable->name.c_str(), WEFT_SCALAR_ARGUMENT, static_cast<int32_t>(variable->type), 0, 0, 0});
    } else {
      infos.push_back({storage->name.c_str(), is_writable(*storage) ? WEFT_OUTPUT_ARGUMENT : WEFT_INPUT_ARGUMENT,
                       static_cast<int32_t>(storage->type), storage->rank, layout.any_stride, layout.interleaved});
    }
  }
  return infos;
}

}  // namespace weft::ir::loop
