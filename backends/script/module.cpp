// The public functions that need no backend.
#include <weft/io/file.hpp>

#include <weft/loop.hpp>
#include "loop/lower.hpp"
#include "loop/passes/ring_checks.hpp"
#include "loop/passes/splice.hpp"
#include "loop/support/large_stack.hpp"
#include "script/compare.hpp"
#include "script/parse.hpp"
#include "script/source.hpp"
#include "script/state.hpp"

#include <algorithm>

namespace weft {
namespace {

namespace loop = ir::loop;

/// The pass that a statement cannot do without, or nothing.
std::string_view pass_needed_by(const loop::Stmt& stmt) {
  if (const auto* allocate = stmt.as<loop::Allocate>()) {
    const auto is_plain = [](const loop::Allocate::Dimension& d) { return d.fold == 0 && is_constant(d.min, 0); };
    return std::ranges::all_of(allocate->dimensions, is_plain) ? "" : "fold";
  }
  if (const auto* produce = stmt.as<loop::Produce>()) return produce->async ? "fork" : "";
  const auto* counted = stmt.as<loop::For>();
  return counted != nullptr && must_unroll(*counted) ? "unroll" : "";
}

void check_max_extents(loop::Block& body) {
  for (loop::Stmt& stmt : std::exchange(body, {})) {
    for_each_block(stmt, check_max_extents);
    if (const auto* counted = stmt.as<loop::For>()) check_max_extent(*counted, stmt.where, body);
    body.push_back(std::move(stmt));
  }
}

std::string signature_of(const ir::ForeignFunction& function) {
  std::string text;
  for (const ir::Type type : function.parameters) text.append(text.empty() ? "" : ", ").append(name_of(type));
  return std::string(name_of(function.result)) + "(" + text + ")";
}

template <class Work>
auto naming_file(const char* verb, const std::filesystem::path& path, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Error(error.code(), std::string("cannot ") + verb + " \"" + path.string() + "\": " + error.what());
  }
}

}  // namespace

namespace detail {

loop::Module with_rings_checked(const script::Module& module) {
  loop::Module result;
  on_large_stack([&] {
    result = module.state().module;
    // In a script that was written by hand, a ring may wrap on purpose.
    if (module.state().is_parsed && !result.last_pass.empty()) check_rings(result);
  });
  return result;
}

loop::Module resumable(const script::Module& module) {
  loop::Module result;
  on_large_stack([&] {
    result = with_rings_checked(module);
    if (result.last_pass.empty()) return;
    size_t done = std::min(loop::position_of_pass(result.last_pass), loop::position_of_pass(loop::last_portable_pass));
    for_each_stmt(result.body, [&](const loop::Stmt& stmt) {
      const std::string_view needed = module.state().is_parsed ? pass_needed_by(stmt) : "";
      if (!needed.empty()) done = std::min(done, loop::position_of_pass(needed) - 1);
    });
    result.last_pass = loop::pass_names()[done];
  });
  return result;
}

loop::Module compilable(const script::Module& module, Options& options, ir::FloatUnit unit) {
  if (!module.state().is_parsed) return resumable(module);
  options.checked |= !options.trusted;
  loop::Module result;
  on_large_stack([&] {
    result = resumable(module);
    if (!options.trusted) check_max_extents(result.body);
    approximate_floats(result.body, options.float_mode, unit);
  });
  return result;
}

void check_pass(std::string_view pass, const std::string& done) {
  if (pass.empty()) return;
  const size_t position = loop::position_of_pass(pass);
  if (!done.empty() && position < loop::position_of_pass(done)) {
    throw Error(Errc::bad_argument,
                "the script has been through '" + done + "', which comes after '" + std::string(pass) + "'");
  }
}

}  // namespace detail

namespace script {

const std::string& Module::name() const { return state_->module.name; }
const std::string& Module::last_pass() const { return state_->module.last_pass; }

bool Module::operator==(const Module& other) const {
  bool same = false;
  detail::on_large_stack([&] { same = same_structure(state_->module, other.state_->module); });
  return same;
}

std::vector<detail::Parameter> Module::parameters() const {
  std::vector<detail::Parameter> result;
  for (const loop::Argument& a : state_->module.arguments) {
    if (a.variable) {
      result.push_back({a.variable->variable->name, detail::Role::scalar, a.variable->type, 0});
    } else {
      const bool is_input = a.storage->kind == loop::Storage::Kind::input;
      result.push_back(
          {a.storage->name, is_input ? detail::Role::input : detail::Role::output, a.storage->type, a.storage->rank});
    }
  }
  return result;
}

Module Module::with_function(const loop::ForeignPtr& function) const {
  bool is_called = false;
  const auto rebind = [&](loop::ForeignPtr& callee) {
    if (callee->symbol != function->symbol) return;
    if (callee->result != function->result || callee->parameters != function->parameters) {
      ir::fail(Errc::bad_argument, function->where,
               "the Extern " + function->symbol + " is " + signature_of(*function) + ", but " + name() + " declares " +
                   signature_of(*callee));
    }
    callee = function;
    is_called = true;
  };
  loop::Module copy;
  detail::on_large_stack([&] {
    copy = state_->module;
    rewrite_exprs(copy.body, [&](const loop::Expr& e) {
      if (!e->foreign) return e;
      loop::NodeFields fields = *e.get();
      rebind(fields.foreign);
      return loop::make(std::move(fields));
    });
    for_each_stmt(copy.body, [&](loop::Stmt& stmt) {
      if (auto* stage = stmt.as<loop::CallStage>()) rebind(stage->function);
    });
  });
  if (!is_called) ir::fail(Errc::bad_argument, function->where, name() + " calls no function " + function->symbol);
  return detail::make_script(std::move(copy), state_->is_parsed);
}

const std::vector<std::string>& passes() { return loop::pass_names(); }

Module parse(std::string_view text, const std::string& name) {
  return detail::make_script(loop::parse(text, name), true);
}

Module load(const std::filesystem::path& path) {
  detail::io::Bytes bytes;
  naming_file("read", path, [&] {
    const detail::io::File file = detail::io::open_file(path, "rbe");
    while (bytes.size() <= ir::script::max_bytes && detail::io::read_more(file, bytes)) {
    }
  });
  return parse({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, path.string());
}

std::string emit(const Module& module) { return to_script(module.state().module); }

void emit(const Module& module, const std::filesystem::path& path) {
  const std::string text = emit(module);
  naming_file("write", path,
              [&] { detail::io::replace_file(path, {reinterpret_cast<const uint8_t*>(text.data()), text.size()}); });
}

}  // namespace script
}  // namespace weft
