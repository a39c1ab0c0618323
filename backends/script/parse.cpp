#include "script/parse.hpp"

#include <weft/ir/scalar.hpp>

#include "loop/ir/verify.hpp"
#include "loop/lower.hpp"
#include "loop/support/large_stack.hpp"
#include "script/read_stmt.hpp"

#include <algorithm>
#include <charconv>

namespace weft::ir::script {
namespace {

using Kind = Syntax::Kind;

/// About a second of work.
constexpr uint64_t max_token_steps = 20'000'000;
constexpr size_t max_extern_parameters = 256;

bool is_c_identifier(std::string_view name) {
  const auto is_allowed = [](char c) {
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '.' ||
           c == '$';
  };
  return !name.empty() && std::ranges::all_of(name, is_allowed);
}

class ModuleReader {
 public:
  explicit ModuleReader(const Source& source) : in_(source) {}

  loop::Module read(Syntax& file) {
    names_ = analyze_names(in_.source(), file);
    const Syntax* pipeline = nullptr;
    for (const Syntax& s : file.parts) {
      if (s.kind == Kind::function && pipeline != nullptr)
        in_.fail(s, "a script has one pipeline; put this one in another");
      if (s.kind == Kind::function) pipeline = &s;
    }
    if (pipeline == nullptr)
      in_.fail(file, "the script has no pipeline; start one with @pipeline, and def on the next line");
    module_.name = pipeline->text;
    module_.where = in_.source().location(pipeline->offset);
    settings((*pipeline)[0]);
    for (const Syntax& s : file.parts) {
      if (&s != pipeline) declaration(s);
    }
    for (const Syntax& parameter : (*pipeline)[1].parts) argument(parameter);
    module_.body = read_body(in_, names_, (*pipeline)[2]);
    check();
    return std::move(module_);
  }

 private:
  void settings(const Syntax& decorator) {
    if (decorator.is_name("pipeline")) return;
    if (decorator.callee() != "pipeline") in_.fail(decorator, "the only decorator is @pipeline");
    const Arguments given =
        in_.arguments(decorator, {"version=1, after=\"pass\", name=\"label\"", 0, 0, {"version", "after", "name"}});
    if (const Syntax* version = given.keyword("version");
        version != nullptr && in_.integer(*version, 1) > loop::script_version) {
      in_.fail(*version,
               "this Weft reads scripts up to version " + std::to_string(loop::script_version) + "; use a newer one");
    }
    if (const Syntax* name = given.keyword("name")) module_.name = in_.string(*name);
    if (const Syntax* after = given.keyword("after")) last_pass(*after);
  }

  void last_pass(const Syntax& name) {
    module_.last_pass = in_.string(name);
    if (!loop::find_pass(module_.last_pass)) in_.fail(name, loop::no_such_pass(module_.last_pass));
  }

  void declaration(const Syntax& s) {
    if (s.kind == Kind::expression && s[0].kind == Kind::string) return;
    if (s.kind != Kind::assign || s[0].kind != Kind::name) {
      in_.fail(s, "outside the pipeline a script can only name a value, a constant() or an extern()");
    }
    if (s[1].callee() == "constant") {
      constant(s[0], s[1]);
    } else if (s[1].callee() == "extern") {
      extern_function(s[0], s[1]);
    } else if (names_.constants.contains(&s)) {
      in_.name_constant(s);
    } else {
      in_.bind(s[0], {.kind = Symbol::Kind::alias, .value = in_.alone(s[1])});
    }
  }

  void extern_function(const Syntax& name, const Syntax& call) {
    const Arguments given = in_.arguments(call, {"\"symbol\", result type, [argument types...]", 3, 3});
    if (loop::is_builtin(name.text) && !loop::may_name_extern(name.text))
      in_.fail(name, in_quotes(name.text) + " is built in; choose another name");
    ForeignFunction function{
        .symbol = in_.string(given[0]), .result = extern_type(given[1]), .where = in_.source().location(name.offset)};
    if (!is_c_identifier(function.symbol)) in_.fail(given[0], "this is not the name of a C function");
    if (function.symbol.starts_with("llvm."))
      in_.fail(given[0], "a symbol that starts with 'llvm.' is not a C function");
    for (const Syntax& type : in_.items(given[2], "types")) function.parameters.push_back(extern_type(type));
    if (function.parameters.size() > max_extern_parameters) {
      in_.source().fail(given[2].offset,
                        "an extern takes at most " + std::to_string(max_extern_parameters) + " arguments", Errc::limit);
    }
    const ForeignFunction& first = externs_.try_emplace(function.symbol, function).first->second;
    if (first.result != function.result || first.parameters != function.parameters) {
      in_.fail(call, in_quotes(function.symbol) + " has another signature on line " + std::to_string(first.where.line) +
                         "; a C function has only one");
    }
    in_.bind(name, {.kind = Symbol::Kind::function,
                    .function = std::make_shared<const ForeignFunction>(std::move(function))});
  }

  Type extern_type(const Syntax& name) const {
    const Type type = c_type(name);
    if (type == Type::f16 || type == Type::bf16)
      in_.fail(name, "a C function cannot take or return a 16-bit float; use f32");
    return type;
  }

  Type c_type(const Syntax& name) const {
    const Type type = in_.type(name);
    if (type == Type::index) in_.fail(name, "index is only for coordinates inside a script; use i32 or i64");
    return type;
  }

  loop::Constant::Dimension constant_dimension(const Syntax& s) const {
    if (s.kind != Kind::tuple) return {0, static_cast<int32_t>(in_.integer(s, 0))};
    if (s.parts.size() != 2) in_.fail(s, "expected (min, extent)");
    const int64_t min = in_.integer(s[0]);
    return {static_cast<int32_t>(min),
            static_cast<int32_t>(in_.integer(s[1], 0, INT32_MAX - std::max<int64_t>(min - 1, 0)))};
  }

  void constant(const Syntax& name, const Syntax& call) {
    const Arguments given = in_.arguments(call, {"type, [(min, extent), ...], [values...]", 2, 3, {"hex"}});
    const Syntax* const hex = given.keyword("hex");
    if ((hex != nullptr) == (given.size() == 3))
      in_.fail(call, "a constant needs either a list of values or hex=\"...\"");
    const Type type = c_type(given[0]);
    loop::Constant result;
    double elements = 1;
    for (const Syntax& d : in_.items(given[1], "dimensions")) {
      elements *= result.dimensions.emplace_back(constant_dimension(d)).extent;
    }
    result.bytes =
        std::make_shared<const std::vector<std::byte>>(hex != nullptr ? from_hex(*hex) : from_list(given[2], type));
    if (elements * size_of(type) != static_cast<double>(result.bytes->size())) {
      in_.fail(call, in_quotes(name.text) + " has data for " + std::to_string(result.bytes->size() / size_of(type)) +
                         " elements, which is not the product of its extents");
    }
    result.storage = loop::make_storage(std::string(name.text), loop::Storage::Kind::constant, type,
                                        static_cast<int>(result.dimensions.size()));
    in_.bind(name, {.kind = Symbol::Kind::array, .storage = result.storage});
    module_.constants.push_back(std::move(result));
  }

  std::vector<std::byte> from_list(const Syntax& list, Type type) const {
    const std::span<const Syntax> values = in_.items(list, "values");
    const auto size = static_cast<size_t>(size_of(type));
    std::vector<std::byte> bytes(values.size() * size);
    for (size_t i = 0; i < values.size(); ++i) store_bits(type, &bytes[i * size], in_.bits(values[i], type));
    return bytes;
  }

  std::vector<std::byte> from_hex(const Syntax& literal) const {
    const std::string digits = in_.string(literal);
    std::vector<std::byte> bytes;
    for (size_t i = 0; i < digits.size(); i += 2) {
      uint8_t value = 0;
      const char* const end = digits.data() + i + 2;
      if (i + 1 == digits.size() || std::from_chars(&digits[i], end, value, 16).ptr != end) {
        in_.fail(literal, "expected two hexadecimal digits for each byte");
      }
      bytes.push_back(std::byte{value});
    }
    return bytes;
  }

  void argument(const Syntax& parameter) {
    const Syntax& annotation = parameter[0];
    const std::string name(parameter.text);
    loop::Argument& result = module_.arguments.emplace_back();
    if (annotation.kind == Kind::name && !annotation.is_name("Input") && !annotation.is_name("Output")) {
      result.variable = loop::fresh_variable(name, c_type(annotation));
      in_.bind(parameter, {.kind = Symbol::Kind::argument, .value = result.variable});
      return;
    }
    if (annotation.kind != Kind::subscript || annotation.parts.size() < 3 ||
        (!annotation[0].is_name("Input") && !annotation[0].is_name("Output"))) {
      in_.fail(annotation, "expected a type, Input[type, dimensions] or Output[type, dimensions]");
    }
    const auto kind = annotation[0].is_name("Input") ? loop::Storage::Kind::input : loop::Storage::Kind::output;
    const Type type = c_type(annotation[1]);
    result.storage =
        loop::make_storage(name, kind, type, static_cast<int>(in_.integer(annotation[2], 0, WEFT_MAX_RANK)));
    for (const Syntax& part : std::span(annotation.parts).subspan(3)) add_to_layout(result.layout, part);
    in_.bind(parameter, {.kind = Symbol::Kind::array, .storage = result.storage});
  }

  void add_to_layout(Layout& layout, const Syntax& part) const {
    if (part.callee() == "interleaved") {
      layout.interleaved = static_cast<int32_t>(in_.integer(in_.arguments(part, {"channels", 1, 1})[0], 1));
    } else if (part.callee() == "any_stride") {
      for (const Syntax& d : in_.arguments(part, {"dimensions...", 1, any_number}).positional) {
        layout.any_stride |= 1U << in_.integer(d, 0, WEFT_MAX_RANK - 1);
      }
    } else {
      in_.fail(part, "expected any_stride(dimensions...) or interleaved(channels)");
    }
  }

  void check() const {
    const std::optional<loop::Finding> finding = loop::find_fault(module_, max_token_steps);
    if (!finding) return;
    const Location& where = finding->stmt != nullptr ? finding->stmt->where : module_.where;
    in_.source().fail(in_.source().start_of(where.line), finding->message,
                      finding->is_limit ? Errc::limit : Errc::syntax);
  }

  ExprReader in_;
  NameFacts names_;
  std::unordered_map<std::string, ForeignFunction> externs_;
  loop::Module module_;
};

}  // namespace
}  // namespace weft::ir::script

namespace weft::ir::loop {

Module parse(std::string_view text, const std::string& name) {
  Module module;
  detail::on_large_stack([&] {
    const script::Source source(text, name);
    script::SyntaxTree tree = script::parse_syntax(source);
    module = script::ModuleReader(source).read(tree.root);
  });
  return module;
}

}  // namespace weft::ir::loop
