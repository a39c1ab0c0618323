#include "front_end/source_names.hpp"

#include <weft/ir/scalar.hpp>
#include <weft/loop/library.hpp>

#include "loop/support/files.hpp"

#include <map>
#include <sstream>

namespace weft::ir::source {
namespace {

std::string type_in_cpp(Type type) {
  if (is_integer(type)) return (is_signed(type) ? "int" : "uint") + std::to_string(bits_of(type)) + "_t";
  if (type == Type::f32 || type == Type::f64) return type == Type::f32 ? "float" : "double";
  if (is_float(type)) return "weft::" + std::string(name_of(type));
  return type == Type::boolean ? "bool" : "void*";
}

std::string types_in_cpp(const std::vector<Type>& types) {
  std::string list;
  for (const Type type : types) list += (list.empty() ? "" : ", ") + type_in_cpp(type);
  return types.size() == 1 ? list : "std::tuple<" + list + ">";
}

std::string arguments_for(const std::string& label, int nth) {
  return "(" + literal(label) + (nth == 0 ? "" : ", " + std::to_string(nth)) + ");";
}

std::string constant_in_cpp(Type type, uint64_t bits) {
  if (type == Type::i32 && static_cast<int64_t>(bits) != INT32_MIN) return std::to_string(static_cast<int64_t>(bits));
  const std::string target = "<" + type_in_cpp(type) + ">(";
  if (is_float(type) && std::isfinite(scalar::to_double(type, bits)))
    return "weft::cast" + target + detail::printed("%a", scalar::to_double(type, bits)) + ")";
  const std::string number = "uint64_t{" + std::to_string(bits) + "U})";
  if (is_integral(type)) return "weft::cast" + target + (bits <= INT32_MAX ? std::to_string(bits) + ")" : number);
  return "weft::reinterpret" + target + "weft::cast<uint" + std::to_string(bits_of(type)) + "_t>(" + number + ")";
}

std::optional<std::string> symbol_of(Op op, Type type) {
  static const std::map<Op, const char*> of_logic{
      {Op::bit_and, "&&"}, {Op::bit_or, "||"}, {Op::bit_xor, "!="}, {Op::bit_not, "!"}};
  static const std::map<Op, const char*> of_numbers{
      {Op::add, "+"},     {Op::sub, "-"},     {Op::mul, "*"},         {Op::div, "/"},
      {Op::mod, "%"},     {Op::neg, "-"},     {Op::eq, "=="},         {Op::ne, "!="},
      {Op::lt, "<"},      {Op::le, "<="},     {Op::bit_and, "&"},     {Op::bit_or, "|"},
      {Op::bit_xor, "^"}, {Op::bit_not, "~"}, {Op::shift_left, "<<"}, {Op::shift_right, ">>"}};
  const auto& symbols = type == Type::boolean && of_logic.contains(op) ? of_logic : of_numbers;
  const auto found = symbols.find(op);
  return found == symbols.end() ? std::nullopt : std::optional<std::string>(found->second);
}

}  // namespace

/// Octal escapes have a fixed length, so no byte of a label can end the literal or join the next one.
std::string literal(std::string_view label) {
  std::string text = "\"";
  for (const char letter : label) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool is_plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' && byte != '?';
    text += is_plain ? std::string(1, letter) : detail::printed("\\%03o", byte);
  }
  return text + '"';
}

SourceNames::SourceNames(const Pipeline& pipeline)
    : handles_(pipeline.outputs),
      taken_{"weft", "std", "handles", "Handles", "Var", "RVar", "Tail", "Memory", "LoopLevel"} {
  std::map<std::pair<int, std::string>, int> counts;
  for (const ImagePtr& image : handles_.images())
    images_by_id_[image->id] = {image.get(), counts[{static_cast<int>(image->kind), image->name}]++};
  counts.clear();
  for (const VariablePtr& variable : handles_.variables())
    nth_of_variable_[variable.get()] = counts[{static_cast<int>(variable->kind), variable->name}]++;
  for (const ImagePtr& output : pipeline.outputs)
    outputs_ += (outputs_.empty() ? "" : ", ") + fresh(output->name, output->id);
  // An argument that only a directive uses is also taken by its label.
  for (const PipelineInput& input : pipeline.inputs) {
    if (input.image && !is_in_algorithm(input.image->id)) fresh(input.image->name, input.image->id);
    if (input.scalar && !nth_of_variable_.contains(input.scalar.get()))
      variable_names_[input.scalar.get()] = fresh(input.scalar->name);
  }
}

std::string SourceNames::fresh(const std::string& label, uint64_t id) {
  std::string stem = plain_name(label);
  if (!loop::is_free_identifier(stem)) stem = "the_" + stem;
  std::string name = stem;
  while (!taken_.insert(name).second) name = stem + "_" + std::to_string(2 + next_suffix_[stem]++);
  if (id != 0) image_names_[id] = name;
  return name;
}

std::string SourceNames::of(const FuncName& image) {
  if (const auto known = image_names_.find(image.id); known != image_names_.end()) return known->second;
  std::string name = fresh(image.name, image.id);
  if (const auto found = images_by_id_.find(image.id); found != images_by_id_.end()) {
    const auto [recorded, nth] = found->second;
    found_.push_back("const auto " + name + " = handles." +
                     (recorded->kind == Image::Kind::input ? "input<" : "func<") + types_in_cpp(recorded->types) +
                     ", " + std::to_string(recorded->rank) + ">" + arguments_for(recorded->name, nth));
  }
  return name;
}

std::string SourceNames::of(const VariablePtr& variable) {
  const auto [known, is_new] = variable_names_.try_emplace(variable.get());
  if (!is_new) return known->second;
  const std::string& name = known->second = fresh(variable->name);
  const bool is_pure = variable->kind == Variable::Kind::pure;
  const auto nth = nth_of_variable_.find(variable.get());
  if (nth == nth_of_variable_.end()) {
    made_.push_back((is_pure ? "const Var " : "const RVar ") + name + "{" + literal(variable->name) + "};");
    return name;
  }
  const std::string finder = variable->kind == Variable::Kind::parameter ? "param<" + type_in_cpp(variable->type) + ">"
                             : is_pure                                   ? "var"
                                                                         : "rvar";
  found_.push_back("const auto " + name + " = handles." + finder + arguments_for(variable->name, nth->second));
  return name;
}

std::string SourceNames::of(const NodePtr& value) {
  const Node& node = *value;
  if (node.op == Op::constant) return constant_in_cpp(node.type, node.bits);
  if (node.op == Op::variable) return of(node.variable);
  if (is_effect(node.op) || (node.image && node.image->kind == Image::Kind::constant)) {
    fail(Errc::unsupported, node.where,
         "schedule_source cannot write a directive that holds a Buffer, an Extern, a require or a print");
  }
  if (!is_leaf(node.op)) return of_operation(node);
  const FuncName image =
      node.image ? FuncName{node.image->id, node.image->name} : FuncName{node.output_id, node.message};
  return of(image) + "." + std::string(operation(node.op).name) + "(" + std::to_string(node.bits) + ")";
}

std::string SourceNames::of_operation(const Node& node) {
  const auto operand = [&](size_t i) {
    const Node& inner = *node.operands[i];
    const std::string text = of(node.operands[i]);
    return symbol_of(inner.op, inner.type) || text.starts_with('-') ? "(" + text + ")" : text;
  };
  if (const auto symbol = symbol_of(node.op, node.type)) {
    if (node.operands.size() == 1) return *symbol + operand(0);
    const std::string left = operand(0);
    return left + " " + *symbol + " " + operand(1);
  }
  std::string call = node.op == Op::load ? of(FuncName{node.image->id, node.image->name})
                                         : "weft::" + std::string(operation(node.op).name);
  if (operation(node.op).kind == Operation::Kind::conversion) call += "<" + type_in_cpp(node.type) + ">";
  call += "(";
  for (size_t i = 0; i < node.operands.size(); ++i) call += (i == 0 ? "" : ", ") + of(node.operands[i]);
  return call + ")";
}

std::vector<std::string> SourceNames::declarations() const {
  std::vector<std::string> lines = found_;
  if (!lines.empty()) lines.insert(lines.begin(), "const Handles handles(" + outputs_ + ");");
  lines.insert(lines.end(), made_.begin(), made_.end());
  return lines;
}

}  // namespace weft::ir::source
