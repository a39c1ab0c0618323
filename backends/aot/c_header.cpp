// The header that goes with an object or a C file.

#include <weft/runtime.h>
#include <weft/loop/library.hpp>

#include "loop/support/files.hpp"

#include <algorithm>
#include <set>

namespace weft::ir::loop {

namespace {

// Keywords of either language, and the lower-case macros and namespaces that a program is likely to have.
constexpr std::string_view taken_names =
    " alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char class co_await co_return"
    " co_yield compl complex concept const const_cast consteval constexpr constinit continue decltype default delete do"
    " double dynamic_cast else enum errno explicit export extern false float for friend goto if imaginary inline int"
    " linux long main mutable namespace new noexcept noreturn not not_eq nullptr offsetof operator or or_eq private"
    " protected public register reinterpret_cast requires restrict return short signed sizeof static static_assert"
    " static_cast std stderr stdin stdout struct switch template this thread_local throw true try typedef typeid"
    " typename typeof typeof_unqual union unix unsigned using virtual void volatile weft while xor xor_eq NULL ";

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_digit(char c) { return c >= '0' && c <= '9'; }

struct Parameter {
  std::string name;
  Type type;
  const Storage* buffer;  // null for a scalar

  bool is_output() const { return buffer != nullptr && buffer->kind == Storage::Kind::output; }
};

/// A label reaches the header only through this, so no label can be read as code. Lower case keeps clear of macros.
std::string parameter_name(std::string_view label, std::set<std::string>& used) {
  std::string stem = label.empty() ? "argument" : plain_name(label);
  for (char& c : stem) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  stem.erase(std::ranges::unique(stem, [](char a, char b) { return a == '_' && b == '_'; }).begin(), stem.end());
  if (!is_free_identifier(stem + "_1")) stem.insert(0, "argument_");
  std::string name = stem;
  for (int repeat = 1; !is_free_identifier(name) || !used.insert(name).second; ++repeat) {
    name = stem + "_" + std::to_string(repeat);
  }
  return name;
}

std::vector<Parameter> parameters_of(const Module& module) {
  std::set<std::string> used{"context"};
  std::vector<Parameter> parameters;
  for (const Argument& argument : module.arguments) {
    const Storage* buffer = argument.storage.get();
    parameters.push_back({parameter_name(buffer != nullptr ? buffer->name : argument.variable->variable->name, used),
                          buffer != nullptr ? buffer->type : argument.variable->type, buffer});
  }
  return parameters;
}

std::string cpp_type(const Parameter& parameter) {
  std::string type = is_half(parameter.type) ? "weft::" + std::string(name_of(parameter.type)) : c_type(parameter.type);
  if (parameter.buffer == nullptr) return type;
  if (parameter.type == Type::pointer) type = "void*";
  if (!parameter.is_output()) type = parameter.type == Type::pointer ? type + " const" : "const " + type;
  return "const weft::Buffer<" + type + ", " + std::to_string(parameter.buffer->rank) + ">&";
}

std::string joined(const std::vector<std::string>& parts) {
  std::string text;
  for (const std::string& part : parts) text += (text.empty() ? "" : ", ") + part;
  return text;
}

std::string describe(const Parameter& parameter, const Layout& layout) {
  std::string text = " *   " + parameter.name + ": " + std::string(name_of(parameter.type));
  if (parameter.buffer == nullptr) return text + (is_half(parameter.type) ? ", as its bits\n" : "\n");
  text += (parameter.is_output() ? " output of rank " : " input of rank ") + std::to_string(parameter.buffer->rank);
  if (layout.interleaved != 0) text += ", interleaved(" + std::to_string(layout.interleaved) + ")";
  return text + "\n";
}

std::string c_declarations(const Module& module, std::span<const Parameter> parameters) {
  std::string notes;
  std::vector<std::string> run{"weft_context* context"};
  std::vector<std::string> required;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Parameter& parameter = parameters[i];
    notes += describe(parameter, module.arguments[i].layout);
    if (parameter.buffer == nullptr) {
      run.push_back(c_type(parameter.type) + " " + parameter.name);
      required.push_back(run.back());
    } else {
      run.push_back((parameter.is_output() ? "weft_buffer* " : "const weft_buffer* ") + parameter.name);
      required.push_back((parameter.is_output() ? "const weft_buffer* " : "weft_buffer* ") + parameter.name);
    }
  }
  return "/* Returns 0, or a weft_status with its message in weft_last_error(). The context may be NULL.\n" + notes +
         " */\nint " + module.name + "(" + joined(run) + ");\n\n" +
         "/* Runs nothing, and sets the mins and extents of each input to the region that a call would read. */\n" +
         "int " + module.name + "_required(" + (required.empty() ? "void" : joined(required)) + ");\n";
}

std::string cpp_overloads(const std::string& name, std::span<const Parameter> parameters) {
  std::vector<std::string> declared;
  std::vector<std::string> names;
  std::vector<std::string> views;
  std::vector<std::string> passed;
  for (const Parameter& parameter : parameters) {
    declared.push_back(cpp_type(parameter) + " " + parameter.name);
    names.push_back(parameter.name);
    if (parameter.buffer != nullptr) {
      passed.push_back(parameter.name + " ? &weft_views[" + std::to_string(views.size()) + "] : nullptr");
      views.push_back(parameter.name + ".native()");
    } else {
      passed.push_back(is_half(parameter.type) ? "std::bit_cast<uint16_t>(" + parameter.name + ")" : parameter.name);
    }
  }
  if (views.empty()) return "";
  return "\n#if defined(__cplusplus) && __cplusplus >= 202002L\n#include <weft/buffer.hpp>\n\n"
         "inline int " +
         name + "(weft_context* context, " + joined(declared) +
         ") {\n"
         "  weft_buffer weft_views[] = {" +
         joined(views) +
         "};\n"
         "  return ::" +
         name + "(context, " + joined(passed) +
         ");\n}\n\n"
         "inline int " +
         name + "(" + joined(declared) +
         ") {\n"
         "  return ::" +
         name + "(nullptr, " + joined(names) + ");\n}\n#endif\n";
}

}  // namespace

bool is_free_identifier(std::string_view name) {
  const bool is_identifier = !name.empty() && is_letter(name.front()) &&
                             std::ranges::all_of(name, [](char c) { return is_letter(c) || is_digit(c) || c == '_'; });
  const bool is_standard_type =
      name.ends_with("_t") && (name.starts_with("int") || name.starts_with("uint") ||
                               name.find("char") != std::string_view::npos || name == "size_t");
  return is_identifier && !is_standard_type && !name.starts_with("weft_") && !name.starts_with("WEFT_") &&
         taken_names.find(" " + std::string(name) + " ") == std::string_view::npos;
}

std::string c_type(Type type) {
  if (is_half(type)) return "uint16_t";
  if (is_integer(type)) return (is_signed(type) ? "int" : "uint") + std::to_string(bits_of(type)) + "_t";
  if (is_float(type)) return type == Type::f32 ? "float" : "double";
  return type == Type::boolean ? "bool" : "const void*";
}

std::vector<std::string> parameter_names(const Module& module) {
  std::vector<std::string> names;
  for (const Parameter& parameter : parameters_of(module)) names.push_back(parameter.name);
  return names;
}

std::string c_header(const Module& module, std::string_view advice) {
  const std::vector<Parameter> parameters = parameters_of(module);
  const std::string guard = "WEFT_GENERATED_" + module.name + "_H";
  return "/* " + std::string(advice) +
         " */\n"
         "#ifndef " +
         guard + "\n#define " + guard +
         "\n\n"
         "#include <stdbool.h>\n#include <weft/runtime.h>\n\n"
         "#if WEFT_ABI_VERSION != " +
         std::to_string(WEFT_ABI_VERSION) +
         "\n"
         "#error \"" +
         module.name +
         " was compiled for another version of the Weft runtime: generate it again\"\n#endif\n\n"
         "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n" +
         c_declarations(module, parameters) + "\n#ifdef __cplusplus\n}\n#endif\n" +
         cpp_overloads(module.name, parameters) + "\n#endif\n";
}

}  // namespace weft::ir::loop
