// Compiling ahead of time: what an object cannot hold, and writing the files.
#include <weft/detail/cpu_backend.hpp>

#include "cpu/c_header.hpp"
#include "cpu/compile.hpp"
#include "cpu/externs.hpp"
#include "cpu/files.hpp"
#include "lower/large_stack.hpp"

#include <algorithm>
#include <list>
#include <set>

namespace weft::ir::cpu {
namespace {

void check_name(const std::string& name, const Location& where) {
  constexpr size_t max_length = 200;  // it names files too
  if (is_free_identifier(name) && name.size() <= max_length) return;
  fail(Errc::bad_definition, where,
       "the pipeline \"" + name +
           "\" cannot be compiled ahead of time, because its name becomes a C function's. Name it with a letter "
           "followed by letters, digits and underscores, and avoid keywords and the prefix weft_");
}

/// A null pointer means the same in every process.
bool is_fixed_address(const loop::Expr& e) {
  if (e->type != Type::pointer) return false;
  const loop::Expr& bits = e->op == Op::reinterpret ? e[0] : e;
  return bits->op == Op::constant && bits->bits != 0;
}

void refuse_host_addresses(const loop::Module& module) {
  const auto refuse = [&](const Location& where, const std::string& what) {
    fail(Errc::bad_definition, where.known() ? where : module.where,
         "the pipeline \"" + module.name + "\" holds a host address " + what +
             ", which would mean nothing in the program that links the object. Pass the pointer as a Param");
  };
  for_each_node(module, [&](const loop::Expr& e, const loop::Stmt& stmt) {
    if (is_fixed_address(e)) refuse(stmt.where, "as a constant");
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

detail::Library build(std::span<const Variant> variants, const Options& options, Dump& dump) {
  const loop::Module& first = variants.front().module;
  for (const auto& [module, machine] : variants) {
    refuse_host_addresses(module);
    if (module.name == first.name && std::ranges::equal(module.arguments, first.arguments, same_signature)) continue;
    fail(Errc::bad_definition, module.where,
         "the pipeline \"" + first.name + "\" has another name or other arguments for " + machine.target.name() +
             " than for " + variants.front().machine.target.name() + ": the variants in one object share a signature");
  }
  return {first.name, generate_library(variants, options, dump), c_header(variants)};
}

}  // namespace

detail::Library to_library(const loop::Module& module, const Options& options) {
  check_name(module.name, module.where);
  detail::Library library;
  detail::on_large_stack([&] {
    const std::vector<Target> targets = detail::parse_targets(options.target);
    Dump dump(module.name);
    const loop::Module lowered = lower(module, options, dump);
    std::vector<Variant> variants;
    variants.reserve(targets.size());
    for (const Target& target : targets) variants.push_back({lowered, Machine(target)});
    library = build(variants, options, dump);
  });
  return library;
}

}  // namespace weft::ir::cpu

namespace weft {

detail::Library Cpu::to_library(std::span<const detail::TargetedPipeline> variants, const Options& options) {
  if (variants.empty()) throw Error(Errc::bad_argument, "an object needs at least one target");
  const ir::Pipeline& first = variants.front().pipeline;
  ir::cpu::check_name(first.name, first.where);
  detail::Library library;
  detail::on_large_stack([&] {
    ir::cpu::Dump dump(first.name);
    std::vector<ir::cpu::Variant> lowered;
    for (const auto& [pipeline, target] : variants) {
      lowered.push_back({ir::cpu::lower(pipeline, options, dump), ir::cpu::Machine(target)});
    }
    library = ir::cpu::build(lowered, options, dump);
  });
  return library;
}

std::vector<Target> detail::parse_targets(std::string_view list) {
  std::vector<Target> targets;
  for (size_t start = 0; start <= list.size();) {
    const size_t end = std::min(list.find(',', start), list.size());
    std::string_view name = list.substr(start, end - start);
    while (name.starts_with(' ')) name.remove_prefix(1);
    const Target target(name);
    if (std::ranges::find(targets, target) == targets.end()) targets.push_back(target);
    if (target.is_x86() != targets.front().is_x86()) {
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
  std::list<ir::cpu::PendingFile> files;
  for (const Library& library : libraries) {
    if (!names.insert(library.name).second) {
      throw Error(Errc::bad_argument, "two pipelines are named \"" + library.name + "\", and would share their files");
    }
    files.emplace_back(std::filesystem::path(directory) / (library.name + ".o"), library.object);
    files.emplace_back(std::filesystem::path(directory) / (library.name + ".h"), library.header);
  }
  for (ir::cpu::PendingFile& file : files) file.commit();
}

}  // namespace weft
