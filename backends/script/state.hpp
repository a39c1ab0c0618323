// What a script::Module holds.
#pragma once

#include <weft/detail/script_module.hpp>

#include <weft/loop/stmt.hpp>

namespace weft::detail {

struct ScriptState {
  ir::loop::Module module;
  /// It came from text, so nothing has shown that it stays inside its buffers.
  bool is_parsed = false;
};

inline script::Module make_script(ir::loop::Module module, bool is_parsed) {
  return script::Module(std::make_shared<const ScriptState>(ScriptState{std::move(module), is_parsed}));
}

/// The module as it stands. If it is a dump that came from text, its rings are checked.
ir::loop::Module with_rings_checked(const script::Module& module);

/// The module to hand to the remaining passes. An edit may have brought in what an earlier pass removes, and then
/// that pass runs again. So do those that depend on the target and the options.
ir::loop::Module resumable(const script::Module& module);

/// The same, with the checks that a module from text gets unless it is trusted. It sets `options.checked` for them.
/// Text fuses only what it writes out, but takes the other liberties of the options' float mode.
ir::loop::Module compilable(const script::Module& module, Options& options, ir::FloatUnit unit);

/// Throws bad_argument unless `pass` is empty, or is a pass that does not come before `done`.
void check_pass(std::string_view pass, const std::string& done = {});

}  // namespace weft::detail
