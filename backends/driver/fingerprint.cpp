// Each structure is taken apart by a structured binding, so that adding a field without adding it here does not
// compile.
#include "driver/fingerprint.hpp"

#include <weft/backend.hpp>
#include "loop/lower.hpp"
#include "loop/support/large_stack.hpp"
#include "script/print.hpp"

#include <llvm/Config/llvm-config.h>
#include <llvm/Support/BLAKE3.h>

#include <link.h>

#include <algorithm>

namespace weft::ir::driver {
namespace {

/// The notes of the library that holds an address. The linker's build id, a hash of that library, is among them.
std::string build_notes(const void* address) {
  struct Search {
    uintptr_t address;
    std::string notes = {};
  } search{reinterpret_cast<uintptr_t>(address)};
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* given) {
        auto& [own_address, notes] = *static_cast<Search*>(given);
        const std::span segments(library->dlpi_phdr, library->dlpi_phnum);
        const auto holds_own = [library, own_address = own_address](const auto& segment) {
          return segment.p_type == PT_LOAD && own_address - (library->dlpi_addr + segment.p_vaddr) < segment.p_memsz;
        };
        if (std::ranges::none_of(segments, holds_own)) return 0;
        for (const auto& segment : segments) {
          const auto* start = reinterpret_cast<const char*>(library->dlpi_addr + segment.p_vaddr);
          if (segment.p_type == PT_NOTE) notes.append(start, segment.p_memsz);
        }
        return 1;
      },
      &search);
  return search.notes;
}

/// Writes a pipeline as bytes. Addresses and ids differ from run to run, so things are numbered as they are first met.
class Encoder {
 public:
  template <class... Values>
  void all(const Values&... values) {
    (add(values), ...);
  }

  Fingerprint finish() && { return {digest_of(bytes_), std::move(externs_)}; }

 private:
  template <class T>
    requires std::is_arithmetic_v<T> || std::is_enum_v<T>
  void add(T value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void add(std::string_view text) {
    add(text.size());
    bytes_ += text;
  }
  template <class T>
  void add(const std::vector<T>& values) {
    add(values.size());
    for (const T& value : values) add(value);
  }
  template <class T>
  void add(const std::optional<T>& value) {
    add(value.has_value());
    if (value) add(*value);
  }
  template <class T>
  void add(const std::shared_ptr<T>& object) {
    if (!object) return add(uint32_t{0});
    const auto [known, is_new] = objects_.try_emplace(object.get(), objects_.size() + 1);
    add(known->second);
    if (!is_new) return;
    if constexpr (std::is_same_v<const T, const ForeignFunction>) {
      if (!object->script) add_extern(externs_, object);
    }
    detail::need_stack_for(++depth_);
    add(*object);
    --depth_;
  }
  /// What a directive only remembers while recording says nothing about the code.
  void add(const std::weak_ptr<const Node>& /*remembered*/) {}
  void add_id(uint64_t id) { add(id == 0 ? 0 : ids_.try_emplace(id, ids_.size() + 1).first->second); }

  // Messages hold locations, so they count.
  void add(const Location& where) { all(std::string_view(where.known() ? where.file : ""), where.line); }

  void add(const Options& options) {
    const auto& [float_mode, checked, strict_layout, trusted, target, profile, schedule] = options;
    all(float_mode, checked, strict_layout, trusted, target, profile, schedule);
  }
  void add(const Pipeline& pipeline) {
    const auto& [name, inputs, outputs, requirements, where] = pipeline;
    all(name, inputs, outputs, requirements, where);
  }
  void add(const PipelineInput& input) {
    const auto& [scalar, image, wrappers] = input;
    all(scalar, image, wrappers);
  }
  void add(const Requirement& requirement) {
    const auto& [condition, message, where] = requirement;
    all(condition, message, where);
  }
  void add(const Variable& variable) {
    const auto& [kind, type, name, where, is_point_hash] = variable;
    all(kind, type, name, where, is_point_hash);
  }
  void add(const ForeignFunction& function) {
    [[maybe_unused]] const auto& [symbol, address, result, parameters, where, invoke, script] = function;
    all(symbol, result, parameters, where, script != nullptr);
    if (script) add_script(*script);
  }
  void add_script(const ScriptStage& script) {
    all(std::string_view(print(script.module())), script.needs_checks());
    for_each_stmt(script.module().body, [&](const loop::Stmt& stmt) { add(stmt.where); });
    for (const auto& [symbol, function] : externs_of(script.module())) add_extern(externs_, function);
  }
  void add(const Node& node) {
    [[maybe_unused]] const auto& [op, type, bits, operands, variable, domain, image, output_id, foreign, message, where,
                                  open_predicates] = node;
    add_id(output_id);
    all(op, type, bits, operands, variable, domain, image, foreign, message, where);
  }
  void add(const Axis& axis) {
    const auto& [variable, min, extent] = axis;
    all(variable, min, extent);
  }
  void add(const Domain& domain) {
    const auto& [axes, where] = domain;
    all(axes, where);
  }
  void add(const Definition& definition) {
    const auto& [indices, values, domain, predicates, stops, where] = definition;
    all(indices, values, domain, predicates, stops, where);
  }
  void add(const Layout& layout) {
    const auto& [any_stride, interleaved] = layout;
    all(any_stride, interleaved);
  }
  void add(const ExternStage::Argument& argument) {
    const auto& [scalar, image, first, last] = argument;
    all(scalar, image, first, last);
  }
  void add(const ExternStage& stage) {
    const auto& [function, arguments, box] = stage;
    all(function, arguments, box);
  }
  void add(const Image& image) {
    [[maybe_unused]] const auto& [kind, id, name, types, rank, where, variables, definitions, extern_stage, constant,
                                  layout, schedule, why_scheduled_so, float_mode, is_inline_reduction, is_derived,
                                  readers, wrapped_input] = image;
    add_id(id);
    all(kind, name, types, rank, where, variables, definitions, extern_stage, layout, schedule, float_mode,
        is_inline_reduction, is_derived);
    if (kind != Image::Kind::constant) return;
    for (const weft_dim& dim : constant.dims) all(dim.min, dim.extent);
    add_elements(static_cast<const char*>(constant.data), constant.dims, size_of(types.front()));
  }

  void add_elements(const char* data, std::span<const weft_dim> dims, int64_t size) {
    const bool is_one_run = dims.empty() || (dims.size() == 1 && dims[0].stride == 1);
    if (is_one_run)
      return add(std::string_view(data, static_cast<size_t>(dims.empty() ? size : size * dims[0].extent)));
    const weft_dim& outer = dims.back();
    for (int64_t i = 0; i < outer.extent; ++i)
      add_elements(data + i * outer.stride * size, dims.first(dims.size() - 1), size);
  }

  void add(const FuncName& func) {
    const auto& [id, name] = func;
    add_id(id);
    add(name);
  }
  void add(const Level& level) {
    const auto& [kind, func, stage, loop] = level;
    all(kind, func, stage, loop);
  }
  void add(const RFactor::Kept& kept) { add_fields(kept); }
  void add(const Directive& directive) {
    const auto& [action, name, where, stage, branch] = directive;
    all(action.index(), std::string_view(name), where, stage, branch);
    std::visit([this](const auto& fields) { add_fields(fields); }, action);
  }

  /// Stands in for any field, to count them.
  struct AnyField {
    template <class T>
    operator T() const;
  };

  /// For aggregates of up to five fields, none of which is an id.
  template <class T>
  void add_fields([[maybe_unused]] const T& value) {
    if constexpr (requires(AnyField any) { T{any, any, any, any, any}; }) {
      const auto& [a, b, c, d, e] = value;
      all(a, b, c, d, e);
    } else if constexpr (requires(AnyField any) { T{any, any, any, any}; }) {
      const auto& [a, b, c, d] = value;
      all(a, b, c, d);
    } else if constexpr (requires(AnyField any) { T{any, any, any}; }) {
      const auto& [a, b, c] = value;
      all(a, b, c);
    } else if constexpr (requires(AnyField any) { T{any, any}; }) {
      const auto& [a, b] = value;
      all(a, b);
    } else if constexpr (!std::is_empty_v<T>) {
      const auto& [a] = value;
      add(a);
    }
  }

  std::string bytes_;
  size_t depth_ = 0;
  std::unordered_map<const void*, uint32_t> objects_;
  std::unordered_map<uint64_t, uint32_t> ids_;
  Externs externs_;
};

}  // namespace

Digest digest_of(std::string_view bytes) {
  llvm::BLAKE3 hasher;
  hasher.update(llvm::StringRef(bytes));
  return hasher.final();
}

Fingerprint fingerprint_of(const Pipeline& pipeline, const Options& options, const LlvmTarget& machine,
                           const std::vector<int64_t>& premises) {
  static const std::string compiler = build_notes(&compiler) + build_notes(&loop::pass_names()) + LLVM_VERSION_STRING;
  Encoder encoder;
  const std::string device = machine.accelerator != nullptr ? machine.accelerator->device_function : "";
  const auto [rounds_as_ieee, has_fma, has_f64, atomic_float_bits, subgroup_bits, converts_f16, converts_bf16,
              has_wide_accesses, max_shared_bytes, sure_shared_bytes, max_parameter_bytes, may_cut_loops_short] =
      machine.accelerator != nullptr ? machine.accelerator->traits : loop::DeviceTraits{};
  encoder.all(rounds_as_ieee, has_fma, has_f64, atomic_float_bits, subgroup_bits, converts_f16, converts_bf16,
              has_wide_accesses, max_shared_bytes, sure_shared_bytes, max_parameter_bytes, may_cut_loops_short);
  encoder.all(compiler, device, machine.triple, machine.tune_cpu, machine.features, options, pipeline, premises);
  return std::move(encoder).finish();
}

}  // namespace weft::ir::driver
