// Writes a case as the program that a user would have written.
#include <weft/ir/scalar.hpp>

#include "case.hpp"

#include <charconv>
#include <map>
#include <set>

namespace weft::random {
namespace {

using Kind = Image::Kind;
using Words = std::vector<std::string>;
using std::to_string;

std::string joined(const Words& words) {
  std::string text;
  for (const std::string& word : words) text += (text.empty() ? "" : ", ") + word;
  return text;
}
std::string braced(const Words& words) { return "{" + joined(words) + "}"; }
std::string applied(const std::string& function, const Words& arguments) {
  return function + "(" + joined(arguments) + ")";
}

std::string type_name(Type type) {
  if (ir::is_integer(type)) return (ir::is_signed(type) ? "int" : "uint") + to_string(ir::bits_of(type)) + "_t";
  if (type == Type::f32 || type == Type::f64) return type == Type::f32 ? "float" : "double";
  return type == Type::pointer ? "const int32_t*" : std::string(ir::name_of(type));
}

std::string literal(const Term& term) {
  if (term.type == Type::boolean) return term.bits != 0 ? "true" : "false";
  if (ir::is_unsigned(term.type)) return to_string(term.bits) + (term.bits > INT64_MAX ? "U" : "");
  if (ir::is_signed(term.type))
    return term.bits == uint64_t{1} << 63 ? "INT64_MIN" : to_string(static_cast<int64_t>(term.bits));
  const double value = ir::scalar::to_double(term.type, term.bits);
  if (!std::isfinite(value)) return std::isnan(value) ? "NAN" : value > 0 ? "INFINITY" : "-INFINITY";
  std::array<char, 32> digits{};
  const std::string text(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string box_text(const std::vector<Span>& box) {
  Words spans;
  for (const Span& span : box) spans.push_back(braced({to_string(span.min), to_string(span.extent)}));
  return braced(spans);
}

std::string call_text(const Call& call) {
  constexpr std::array spacings{"dense", "padded_rows", "every_third", "reversed", "last_innermost"};
  Words scalars;
  Words shapes;
  for (const uint64_t bits : call.scalars) scalars.push_back(to_string(bits) + (bits > INT64_MAX ? "U" : ""));
  for (const Shape& shape : call.shapes) {
    const std::string spacing = std::string("Spacing::") + spacings[static_cast<size_t>(shape.spacing)];
    shapes.push_back(braced({box_text(shape.box), spacing + (shape.may_grow ? ", true" : "")}));
  }
  return braced({to_string(call.data_seed), braced(scalars), braced(shapes)});
}

class Printer {
 public:
  explicit Printer(const Case& c) : case_(c), usage_(c) {}

  std::string run(Mode mode) {
    constexpr std::array modes{"cpu",
                               "evaluator",
                               "passes",
                               "async",
                               "aot",
                               "vulkan",
                               "cuda",
                               "portable",
                               "automatic_portable",
                               "automatic",
                               "automatic_vulkan",
                               "automatic_cuda",
                               "automatic_evaluated"};
    Words inputs;
    Words outputs;
    std::string requirements;
    for (int i = 0; i < std::ssize(case_.parameters); ++i) {
      if (!usage_.parameters[i]) continue;
      inputs.push_back("p" + to_string(i));
      declare("Param<" + type_name(case_.parameters[i].type) + ">", inputs.back());
      if (case_.parameters[i].is_range_required)
        requirements += applied(".require", {text(range_condition(case_, i)), "\"in range\""});
    }
    for (int i = 0; i < std::ssize(case_.images); ++i) {
      if (!usage_.images[i] || case_.images[i].kind == Kind::placeholder) continue;
      define(i);
      if (case_.images[i].kind == Kind::input) inputs.push_back(name(i));
      if (case_.images[i].is_output) outputs.push_back(name(i));
    }
    for (size_t i = 0; i < case_.steps.size(); ++i) {
      if (usage_.steps[i]) write(case_.steps[i]);
    }
    Words calls;
    for (const Call& call : calls_of(case_)) calls.push_back(call_text(call));
    const std::string pipeline =
        "Pipeline" + braced({"\"random_case\"", applied("inputs", inputs), applied("outputs", outputs)});
    line(applied("expect_agreement",
                 {pipeline + requirements, std::string("Mode::") + modes[static_cast<size_t>(mode)], braced(calls)}));
    return "TEST_CASE(\"seed " + to_string(case_.seed) + "\") {\n" + text_ + "}\n";
  }

 private:
  void line(const std::string& statement) { text_ += "  " + statement + ";\n"; }
  void declare(const std::string& type, const std::string& label) { line(type + " " + label + "{\"" + label + "\"}"); }
  std::string name(int image) const { return image_name(case_, image); }

  Words texts(const std::vector<Term>& terms, bool may_be_plain) {
    Words all;
    for (const Term& term : terms) {
      const bool is_plain = may_be_plain && term.kind == Term::Kind::constant && ir::is_integer(term.type);
      all.push_back(is_plain ? literal(term) : text(term));
    }
    return all;
  }

  /// Declares the domain on first use.
  std::string domain(int id) {
    const std::string label = "r" + to_string(id);
    if (!declared_.insert(label).second) return label;
    const Domain& source = case_.domains[id];
    Words bounds;
    for (size_t i = 0; i < source.mins.size(); ++i)
      bounds.push_back(joined(texts({source.mins[i], source.extents[i]}, true)));
    line("RDom " + applied(label, bounds));
    for (const Term& predicate : source.predicates) line(applied(label + ".where", {text(predicate)}));
    for (const Term& stop : source.stops) line(applied(label + ".until", {text(stop)}));
    return label;
  }

  std::string foreign(const std::string& function) {
    if (declared_.insert(function).second)
      line("Extern " + function + "{\"random_" + function + "\", &random_" + function + "}");
    return function;
  }

  std::string operation_text(const Term& term) {
    static const std::map<Op, const char*> symbols{
        {Op::add, "+"},    {Op::sub, "-"},     {Op::mul, "*"},         {Op::div, "/"},         {Op::mod, "%"},
        {Op::eq, "=="},    {Op::ne, "!="},     {Op::lt, "<"},          {Op::le, "<="},         {Op::bit_and, "&"},
        {Op::bit_or, "|"}, {Op::bit_xor, "^"}, {Op::shift_left, "<<"}, {Op::shift_right, ">>"}};
    const std::vector<Term>& x = term.operands;
    const auto is_staged = [&](size_t i) { return x[i].kind != Term::Kind::constant; };
    const bool is_shift =
        term.op == Op::shift_left || term.op == Op::shift_right || term.op == Op::rounding_shift_right;
    Words operands =
        texts(x, x.size() == 2 && term.op != Op::require && (is_staged(0) || (is_staged(1) && !is_shift)) &&
                     (!is_shift || x[1].type == Type::i32));
    if (symbols.contains(term.op)) return "(" + operands[0] + " " + symbols.at(term.op) + " " + operands[1] + ")";
    if (term.op == Op::neg) return "(-" + operands[0] + ")";
    if (term.op == Op::bit_not) return (term.type == Type::boolean ? "(!" : "(~") + operands[0] + ")";
    if (term.op == Op::require) operands.emplace_back("\"always holds\"");
    const bool converts = term.op >= Op::cast && term.op <= Op::reinterpret;
    return applied(std::string(ir::operation(term.op).name) + (converts ? "<" + type_name(term.type) + ">" : ""),
                   operands);
  }

  std::string reduction_text(const Term& term) {
    const auto kind = static_cast<Reduction>(term.ref);
    const std::string operand = text(term.operands[0]);
    if (kind < Reduction::argmin) return applied(name_of(kind), {operand});
    size_t rank = 1;
    for_each_term(case_, {.values = term.operands}, [&](const Term& part) {
      if (part.kind == Term::Kind::axis) rank = case_.domains[part.ref].mins.size();
    });
    return applied(name_of(kind) + ("<" + to_string(rank) + ">"), {operand}) + ".get<" + to_string(term.bits) + ">()";
  }

  /// Declares a random stream on first use.
  std::string expansion_text(const Term& term) {
    std::string call = applied(name_of(static_cast<Expansion>(term.ref)), texts(term.operands, false));
    if (static_cast<Expansion>(term.ref) < Expansion::random_float) return call;
    const std::string label = "noise" + to_string(term.bits);
    if (declared_.insert(label).second) line("auto " + label + " = " + call);
    return label;
  }

  std::string text(const Term& term) {
    constexpr std::array functions{"mix", "scale", "peek", "delay"};
    const int d = static_cast<int>(term.bits);
    switch (term.kind) {
      case Term::Kind::constant: return applied("cast<" + type_name(term.type) + ">", {literal(term)});
      case Term::Kind::var: return loop(-1, var_name(d));
      case Term::Kind::axis: return domain(term.ref) + "." + var_name(d);
      case Term::Kind::param: return "p" + to_string(term.ref);
      case Term::Kind::field:
        return applied(name(term.ref) + (term.op == Op::buffer_min ? ".min" : ".extent"), {to_string(d)});
      case Term::Kind::operation: return operation_text(term);
      case Term::Kind::reduction: return reduction_text(term);
      case Term::Kind::call: return applied(foreign(functions[term.ref]), texts(term.operands, false));
      case Term::Kind::expansion: return expansion_text(term);
      case Term::Kind::read: break;
    }
    const Image& image = case_.images[term.ref];
    return applied(name(term.ref), texts(term.operands, image.kind != Kind::table)) +
           (image.types.size() > 1 ? ".get<" + to_string(d) + ">()" : "");
  }

  void define(int i) {
    const Image& image = case_.images[i];
    Words types;
    for (const Type type : image.types) types.push_back(type_name(type));
    const std::string shape =
        "<" + (types.size() > 1 ? "std::tuple<" + joined(types) + ">" : types[0]) + ", " + to_string(image.rank) + ">";
    if (image.kind == Kind::table)
      return line("auto " + name(i) + " = " + applied("table" + shape, {box_text(image.box)}));
    if (image.kind == Kind::boundary) {
      Words arguments{name(image.source)};
      if (image.boundary == Boundary::constant_exterior) arguments.push_back(text(numeral(image.types[0], 9)));
      if (!image.box.empty()) arguments.push_back(box_text(image.box));
      origins_[i] = image.source;
      return line("auto " + name(i) + " = " + applied(name_of(image.boundary), arguments));
    }
    declare((image.kind == Kind::input ? "Input" : "Func") + shape, name(i));
    if (image.float_mode)
      line(name(i) + ".float_mode(FloatMode::" + (image.float_mode == FloatMode::strict ? "strict)" : "contract)"));
    for (const Definition& definition : image.definitions) {
      const Words indices = texts(definition.indices, true);
      if (image.kind == Kind::extern_stage) {
        const auto corner = [&](int k) { return braced(texts(definition.values[0].operands[k].operands, true)); };
        line(applied(name(i) + ".define_extern", {foreign("neighbors"), braced(indices),
                                                  applied("reads", {name(image.source), corner(0), corner(1)})}));
      } else {
        const Words values = texts(definition.values, false);
        line(applied(name(i), indices) + " = " + (values.size() > 1 ? braced(values) : values[0]));
      }
    }
    if (image.kind != Kind::input && !image.is_output) return;
    if (image.layout.interleaved != 0) line(applied(name(i) + ".interleaved", {to_string(image.layout.interleaved)}));
    for (int d = 0; d < image.rank; ++d) {
      if ((image.layout.any_stride >> d & 1) != 0) line(applied(name(i) + ".any_stride", {to_string(d)}));
    }
  }

  /// Declares the loop on first use. What wraps an Input has that Input's Vars.
  std::string loop(int owner, const std::string& label) {
    if (label.find('.') != std::string::npos) return label;
    while (origins_.contains(owner)) owner = origins_[owner];
    if (label.size() == 1 && owner >= 0 && case_.images[owner].kind == Kind::input) {
      return name(owner) + ".args()[" + to_string(label[0] - 'x') + "]";
    }
    if (declared_.insert(label).second) declare(is_rvar(label) ? "RVar" : "Var", label);
    return label;
  }

  std::string stage(int image, int index) const {
    return index == 0 ? name(image) : applied(name(image) + ".update", {to_string(index - 1)});
  }

  void write(const Step& step) {
    constexpr std::array tails{"", "Tail::guard", "Tail::round_up", "Tail::shift_inwards"};
    constexpr std::array memories{"", "Memory::stack", "Memory::heap", "Memory::registers", "Memory::gpu_shared"};
    Words arguments;
    for (const std::string& label : step.loops)
      arguments.push_back(loop(names_a_level(step.verb) ? step.other : step.image, label));
    if (step.verb == Verb::rfactor) {
      Words pairs;
      for (size_t i = 0; i < arguments.size(); i += 2) pairs.push_back(braced({arguments[i], arguments[i + 1]}));
      if (pairs.size() > 1) arguments = {braced(pairs)};
    }
    if (names_a_level(step.verb)) {
      arguments = {applied("LoopLevel", {name(step.other), arguments[0], to_string(step.other_stage)})};
    } else if (step.other >= 0) {
      arguments.insert(arguments.begin(), name(step.other));
    }
    for (const std::string& number : texts(step.numbers, true)) arguments.push_back(number);
    if (step.verb == Verb::specialize_fail) arguments.emplace_back("\"no branch is taken\"");
    if (step.tail != Tail::automatic) arguments.emplace_back(tails[static_cast<size_t>(step.tail)]);
    if (step.memory != Memory::automatic) arguments.emplace_back(memories[static_cast<size_t>(step.memory)]);

    const std::string directive = applied(std::string(".") + name_of(step.verb), arguments);
    if (step.made >= 0) origins_[step.made] = step.image;
    if (step.in_branch) {
      text_.insert(text_.rfind(';'), directive);  // it names no new loop, so `specialize` is still on the last line
    } else {
      line((step.made >= 0 ? "auto " + name(step.made) + " = " : "") + stage(step.image, step.stage) + directive);
    }
  }

  const Case& case_;
  Usage usage_;
  std::string text_;
  std::set<std::string> declared_;
  std::map<int, int> origins_;  // the image whose Vars each wrapper has
};

}  // namespace

std::string print(const Case& c, Mode mode) { return Printer(c).run(mode); }

}  // namespace weft::random
