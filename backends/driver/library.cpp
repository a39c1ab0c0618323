// Compiling ahead of time: what an object cannot hold, and writing the files.
#include "driver/c_header.hpp"
#include "driver/compile.hpp"
#include "loop/support/large_stack.hpp"
#include "native/externs.hpp"
#include "native/files.hpp"

#include <dlfcn.h>
#include <gnu/lib-names.h>

#include <algorithm>
#include <list>
#include <set>

namespace weft::ir::driver {

using namespace native;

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

void check_name(const std::string& name, const Location& where) {
  check_identifier(name, where);
  refuse_c_library_name(name, where);
}

/// Tells the pointers that are baked into a module from those that come from its caller.
class Addresses {
 public:
  explicit Addresses(const loop::Module& module) {
    for (const loop::Argument& argument : module.arguments) {
      if (argument.variable) from_outside_[argument.variable] = is_wide(argument.variable);
    }
    loop::for_each_stmt(module.body, [&](const loop::Stmt& stmt) {
      if (const auto* let = stmt.as<loop::Let>()) values_.emplace(let->variable, let->value);
    });
  }

  /// A null pointer means the same in every process.
  bool is_fixed_address(const loop::Expr& e) {
    if (e->type != Type::pointer || (e->op != Op::constant && e->op != Op::reinterpret)) return false;
    const loop::Expr& bits = e->op == Op::reinterpret ? e[0] : e;
    return bits->op == Op::constant ? bits->bits != 0 : !is_from_outside(bits);
  }

 private:
  static bool is_wide(const loop::Expr& e) { return bits_of(e->type) == 64; }

  /// Whether the value depends on a Param, a load or an extern's result that is wide enough to hold an address.
  bool is_from_outside(const loop::Expr& e) {
    if (e->op == Op::load || e->op == Op::call_extern) return is_wide(e);
    if (const auto [known, is_new] = from_outside_.try_emplace(e, false); !is_new) return known->second;
    const auto let = values_.find(e);
    const bool result =
        let != values_.end()
            ? is_from_outside(let->second)
            : std::ranges::any_of(e->operands, [&](const loop::Expr& operand) { return is_from_outside(operand); });
    return from_outside_[e] = result;
  }

  loop::ExprMap<loop::Expr> values_;
  loop::ExprMap<bool> from_outside_;
};

void refuse_host_addresses(const loop::Module& module) {
  const auto refuse = [&](const Location& where, const std::string& what) {
    fail(Errc::bad_definition, where.known() ? where : module.where,
         "the pipeline \"" + module.name + "\" holds a host address " + what +
             ", which would mean nothing in the program that links the object. Pass the pointer as a Param");
  };
  Addresses addresses(module);
  for_each_node(module, [&](const loop::Expr& e, const loop::Stmt& stmt) {
    if (addresses.is_fixed_address(e)) refuse(stmt.where, "as a constant");
  });
  for (const loop::Constant& constant : module.constants) {
    const bool has_address = constant.storage->type == Type::pointer &&
                             std::ranges::any_of(*constant.bytes, [](std::byte byte) { return byte != std::byte{}; });
    if (has_address) refuse({}, "in the constant Buffer \"" + constant.storage->name + "\"");
  }
}

bool same_signature(const loop::Argument& a, const loop::Argument& b) {
  if (!a.storage || !b.storage) return !a.storage && !b.storage && a.variable->type == b.variable->type;
  return a.storage->kind == b.storage->kind && a.storage->type == b.storage->type && a.storage->rank == b.storage->rank;
}

Request for_target(Request request, const Target& target) {
  request.options.target = target.name();
  return request;
}

detail::Library build(std::span<const Variant> variants, const Options& options, Dump& dump) {
  const loop::Module& first = variants.front().module;
  for (const auto& [module, machine, overwrites_outputs, guards_externs, in_place] : variants) {
    refuse_host_addresses(module);
    if (module.name == first.name && std::ranges::equal(module.arguments, first.arguments, same_signature)) continue;
    fail(Errc::bad_definition, module.where,
         "the pipeline \"" + first.name + "\" has another name or other arguments for " + machine.target.name() +
             " than for " + variants.front().machine.target.name() + ": the variants in one object share a signature");
  }
  return {first.name, generate_library(variants, options, dump), c_header(variants)};
}

}  // namespace

detail::Library to_library(const loop::Module& module, const Request& request) {
  check_name(module.name, module.where);
  detail::Library library;
  detail::on_large_stack([&] {
    const std::vector<Target> targets = detail::parse_targets(request.options.target);
    Dump dump(module.name);
    std::vector<Variant> variants;
    variants.reserve(targets.size());
    for (const Target& target : targets)
      variants.push_back({lower(module, for_target(request, target), dump), LlvmTarget(target, request.accelerator)});
    library = build(variants, request.options, dump);
  });
  return library;
}

detail::Library to_library(std::span<const detail::TargetedPipeline> variants, const Request& request) {
  if (variants.empty()) throw Error(Errc::bad_argument, "an object needs at least one target");
  const Pipeline& first = variants.front().pipeline;
  check_name(first.name, first.where);
  detail::Library library;
  detail::on_large_stack([&] {
    Dump dump(first.name);
    std::vector<Variant> lowered;
    for (const auto& [pipeline, target] : variants) {
      const Request own = for_target(request, target);
      const Pipeline scheduled = as_compiled(pipeline, own, loop::automatic::threads_ahead_of_time);
      lowered.push_back(lower_to_variant(scheduled, own, LlvmTarget(target, request.accelerator), dump));
    }
    library = build(lowered, request.options, dump);
  });
  return library;
}

}  // namespace weft::ir::driver

namespace weft {

std::vector<Target> detail::parse_targets(std::string_view list) {
  std::vector<Target> targets;
  for (size_t start = 0; start <= list.size();) {
    const size_t end = std::min(list.find(',', start), list.size());
    std::string_view name = list.substr(start, end - start);
    while (name.starts_with(' ')) name.remove_prefix(1);
    const Target target(name);
    if (std::ranges::find(targets, target) == targets.end()) targets.push_back(target);
    if (target.architecture() != targets.front().architecture()) {
      throw Error(Errc::bad_argument, "one object cannot hold code for both x86-64 and AArch64, as \"" +
                                          std::string(list) + "\" asks: write one for each");
    }
    start = end + 1;
  }
  std::ranges::sort(targets, std::greater{}, [](const Target& one) { return std::pair(one.isa(), one.is_host()); });
  return targets;
}

void detail::write_libraries(std::span<const Library> libraries, const std::string& directory) {
  std::set<std::string> names;
  std::list<ir::native::PendingFile> files;
  for (const Library& library : libraries) {
    if (!names.insert(library.name).second) {
      throw Error(Errc::bad_argument, "two pipelines are named \"" + library.name + "\", and would share their files");
    }
    files.emplace_back(std::filesystem::path(directory) / (library.name + ".o"), library.object);
    files.emplace_back(std::filesystem::path(directory) / (library.name + ".h"), library.header);
  }
  for (ir::native::PendingFile& file : files) file.commit();
}

}  // namespace weft
