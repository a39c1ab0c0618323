// What a library cannot hold: some names, and addresses of the process that wrote it.
#include <weft/loop/library.hpp>

#include <dlfcn.h>
#include <gnu/lib-names.h>

#include <algorithm>

namespace weft::ir::loop {
namespace {

void check_identifier(const std::string& name, const Location& where) {
  constexpr size_t max_length = 200;  // it names files too
  if (is_free_identifier(name) && name.size() <= max_length) return;
  fail(Errc::bad_definition, where,
       "the pipeline \"" + name +
           "\" cannot be compiled ahead of time, because its name becomes a C function's. Name it with a letter "
           "followed by letters, digits and underscores, and avoid keywords and the prefix weft_");
}

/// The program's own definition would clash with the library's, or take its place in every caller.
void refuse_c_library_name(const std::string& name, const Location& where) {
  // A search of libm goes on to libc.
  static void* const c_library = dlopen(LIBM_SO, RTLD_LAZY | RTLD_LOCAL);
  if (c_library == nullptr || dlsym(c_library, name.c_str()) == nullptr) return;
  fail(Errc::bad_definition, where,
       "the pipeline \"" + name +
           "\" cannot be compiled ahead of time, because its name becomes a C function's, and the C library has that "
           "name already. Choose another, such as \"" +
           name + "_pipeline\"");
}

/// Tells the pointers that are baked into a module from those that come from its caller.
class Addresses {
 public:
  explicit Addresses(const Module& module) {
    for (const Argument& argument : module.arguments) {
      if (argument.variable) from_outside_[argument.variable] = is_wide(argument.variable);
    }
    for_each_stmt(module.body, [&](const Stmt& stmt) {
      if (const auto* let = stmt.as<Let>()) values_.emplace(let->variable, let->value);
      if (const auto* launch = stmt.as<Launch>()) {
        for (const auto& [variable, value] : launch->words) values_.emplace(variable, value);
      }
    });
  }

  /// A null pointer means the same in every process.
  bool is_fixed_address(const Expr& e) {
    if (e->type != Type::pointer || (e->op != Op::constant && e->op != Op::reinterpret)) return false;
    const Expr& bits = e->op == Op::reinterpret ? e[0] : e;
    return bits->op == Op::constant ? bits->bits != 0 : !is_from_outside(bits);
  }

 private:
  static bool is_wide(const Expr& e) { return bits_of(e->type) == 64; }

  /// Whether the value depends on a Param, a load or an extern's result that is wide enough to hold an address.
  bool is_from_outside(const Expr& e) {
    if (e->op == Op::load || e->op == Op::call_extern) return is_wide(e);
    if (const auto [known, is_new] = from_outside_.try_emplace(e, false); !is_new) return known->second;
    const auto let = values_.find(e);
    const bool result =
        let != values_.end()
            ? is_from_outside(let->second)
            : std::ranges::any_of(e->operands, [&](const Expr& operand) { return is_from_outside(operand); });
    return from_outside_[e] = result;
  }

  ExprMap<Expr> values_;
  ExprMap<bool> from_outside_;
};

}  // namespace

void check_function_name(const std::string& name, const Location& where) {
  check_identifier(name, where);
  refuse_c_library_name(name, where);
}

void refuse_host_addresses(const Module& module) {
  const auto refuse = [&](const Location& where, const std::string& what) {
    fail(Errc::bad_definition, where.known() ? where : module.where,
         "the pipeline \"" + module.name + "\" holds a host address " + what +
             ", which would mean nothing in the program that links the object. Pass the pointer as a Param");
  };
  Addresses addresses(module);
  for_each_node(module, [&](const Expr& e, const Stmt& stmt) {
    if (addresses.is_fixed_address(e)) refuse(stmt.where, "as a constant");
  });
  for (const Constant& constant : module.constants) {
    const bool has_address = constant.storage->type == Type::pointer &&
                             std::ranges::any_of(*constant.bytes, [](std::byte byte) { return byte != std::byte{}; });
    if (has_address) refuse({}, "in the constant Buffer \"" + constant.storage->name + "\"");
  }
}

}  // namespace weft::ir::loop
