#include "loop/ir/print_expr.hpp"

#include "loop/ir/spelling.hpp"

#include <algorithm>
#include <charconv>
#include <map>

namespace weft::ir::loop {
namespace {

/// Labels as they are, and aliases in a list that follows the expression.
class MessageNames : public Names {
 public:
  std::string of(const void* /*identity*/, const std::string& label) override { return label.empty() ? "_" : label; }
  const std::string* find_alias(const Expr& /*e*/) override { return nullptr; }
  std::string add_alias(const Expr& /*e*/, const std::string& text) override {
    std::string name = "_" + std::to_string(definitions_.size() + 1);
    definitions_.push_back(name + " = " + text);
    return name;
  }

  std::string legend() const {
    constexpr size_t most = 6;
    std::string text;
    for (size_t i = 0; i < std::min(definitions_.size(), most); ++i) {
      text += (i == 0 ? " where " : "; ") + definitions_[definitions_.size() - 1 - i];
    }
    return definitions_.size() > most ? text + "; ..." : text;
  }

 private:
  std::vector<std::string> definitions_;
};

std::string trace_keywords(const Message& message) {
  if (!message.traced) return "";
  const auto& [label, kind, element] = *message.traced;
  return (kind == WEFT_TRACE_LOAD ? ", load=" : ", store=") + quote(label) +
         (element != 0 ? ", element=" + std::to_string(element) : "");
}

}  // namespace

std::string print(const Expr& e) {
  if (!e) return "None";
  MessageNames names;
  const std::string text = ExprPrinter(names, std::span(&e, 1), {.any = 300, .shared = 100}).alone(e);
  return text + names.legend();
}

ExprPrinter::ExprPrinter(Names& names, std::span<const Expr> roots, Widths widths) : names_(names), widths_(widths) {
  for (const Expr& e : count_uses(roots)) add(e);
}

/// Returns the nodes that have no alias yet, operands first.
std::vector<Expr> ExprPrinter::count_uses(std::span<const Expr> roots) {
  std::vector<Expr> order;
  std::vector<std::pair<Expr, size_t>> path;
  const auto use = [&](const Expr& e) {
    Forms& entry = forms_[e.get()];
    if (++entry.uses > 1) return;
    if (const std::string* alias = names_.find_alias(e)) {
      entry.typed.text = *alias;
      entry.is_alias = true;
    } else {
      path.emplace_back(e, 0);
    }
  };
  for (const Expr& root : roots) {
    for (use(root); !path.empty();) {
      const Expr e = path.back().first;
      const size_t next = path.back().second++;
      if (next < e->operands.size()) {
        use(e[next]);
      } else {
        order.push_back(e);
        path.pop_back();
      }
    }
  }
  return order;
}

void ExprPrinter::add(const Expr& e) {
  Forms composed = compose(e);
  const size_t width = composed.typed.text.size();
  if (width > widths_.any && shorten_operands(e, width - widths_.any)) composed = compose(e);
  Forms& entry = forms_.at(e.get());
  composed.uses = entry.uses;
  entry = std::move(composed);
  if (entry.uses > 1 && !e->operands.empty() && entry.typed.text.size() > widths_.shared) make_alias(e);
}

/// Makes aliases of the longest operands, until about `excess` characters are saved.
bool ExprPrinter::shorten_operands(const Expr& e, size_t excess) {
  constexpr size_t not_worth_a_line = 24;
  const auto width = [&](const Expr& operand) { return forms(operand).typed.text.size(); };
  std::multimap<size_t, Expr, std::greater<>> longest_first;
  for (const Expr& operand : e->operands) longest_first.emplace(width(operand), operand);
  size_t saved = 0;
  for (const auto& [first_width, operand] : longest_first) {
    if (saved >= excess || operand->operands.empty() || width(operand) <= not_worth_a_line) continue;
    saved += width(operand);
    make_alias(operand);
  }
  return saved > 0;
}

void ExprPrinter::make_alias(const Expr& e) {
  Forms& entry = forms_.at(e.get());
  entry = {.typed = {names_.add_alias(e, entry.typed.text)}, .is_alias = true};
}

std::string ExprPrinter::alone(const Expr& e) const {
  const Forms& f = forms(e);
  const bool is_default = e->type == default_integer_type || e->type == default_float_type;
  return f.literal && is_default ? f.literal->text : f.typed.text;
}

std::string ExprPrinter::expected(const Expr& e) const {
  const Forms& f = forms(e);
  if (f.literal) return f.literal->text;
  return f.uncast && converts_implicitly(e[0]->type, e->type) ? f.uncast->text : f.typed.text;
}

std::string ExprPrinter::element(const Storage& storage, std::span<const Expr> indices) const {
  std::string list;
  for (const Expr& index : indices) list += (list.empty() ? "" : ", ") + expected(index);
  return names_.of(&storage, storage.name) + "[" + (list.empty() ? "()" : list) + "]";
}

std::string ExprPrinter::with_details(const std::string& text, std::span<const Expr> details) const {
  std::string result = quote(text);
  for (const Expr& detail : details) result += ", " + alone(detail);
  return result;
}

std::string ExprPrinter::failure(const Message& message, std::span<const Expr> details) const {
  return std::string(name_of(message.code)) + "(" + with_details(message.text, details) + ")";
}

/// One operand shows the type, and the others leave out what follows from it.
std::vector<ExprPrinter::Text> ExprPrinter::of_one_type(std::span<const Expr> operands) const {
  const auto may_drop_cast = [&](const Expr& e) {
    return operands.size() == 2 && forms(e).uncast && common_type(e[0]->type, e->type) == e->type;
  };
  const auto saving = [&](const Expr& e) { return forms(e).literal ? 2 : static_cast<int>(may_drop_cast(e)); };
  const Expr* const anchor = &*std::ranges::min_element(operands, {}, saving);
  std::vector<Text> texts;
  for (const Expr& e : operands) {
    const Forms& f = forms(e);
    if (&e != anchor && f.literal) {
      texts.push_back(*f.literal);
    } else {
      texts.push_back(&e != anchor && f.uncast && may_drop_cast(e) ? *f.uncast : f.typed);
    }
  }
  return texts;
}

ExprPrinter::Forms ExprPrinter::compose(const Expr& e) const {
  const std::span<const Expr> operands = e->operands;
  const std::string name(ir::operation(e->op).name);
  const auto array = [&] { return names_.of(e->storage.get(), e->storage->name); };
  switch (e->op) {
    case Op::constant: return constant(e);
    case Op::variable: return {{names_.of(e->variable.get(), e->variable->name)}};
    case Op::buffer_min:
    case Op::buffer_extent:
    case Op::buffer_stride: return {{array() + "." + name + "[" + std::to_string(e->bits) + "]"}};
    case Op::lane_id:
    case Op::thread_id:
    case Op::block_id: return {{name + "(" + std::to_string(e->bits) + ")"}};
    case Op::device_offset: return {{name + "(" + array() + ")"}};
    case Op::device_stride: return {{name + "(" + array() + ", " + std::to_string(e->bits) + ")"}};
    case Op::load:
    case Op::load_self: return {{element(*e->storage, operands)}};
    case Op::cast:
    case Op::saturating_cast:
    case Op::reinterpret: return conversion(e);
    case Op::select: return selection(e);
    case Op::require:
      return {{"require(" + alone(e[0]) + ", " + alone(e[1]) + ", " + failure(*e->message, operands.subspan(2)) + ")"}};
    case Op::print:
      return {{(is_conditional_print(*e.get()) ? "printed_when(" + alone(operands.back()) + ", " : "printed(") +
               alone(e[0]) + ", " + with_details(e->message->text, print_details(*e.get())) +
               trace_keywords(*e->message) + ")"}};
    case Op::call_extern: return {extern_call(e)};
    case Op::add... Op::le:
    case Op::bit_and... last_math_function: break;
  }
  return {is_approximate(*e.get()) ? Text{"approx(" + operation(e).text + ")"} : operation(e)};
}

ExprPrinter::Forms ExprPrinter::constant(const Expr& e) {
  const std::optional<std::string> literal = literal_of(e->type, e->bits);
  if (!literal) {
    std::array<char, 16> digits{};
    const std::string hex(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), e->bits, 16).ptr);
    return {{"from_bits(" + type_name(e->type) + ", 0x" + hex + ")"}};
  }
  if (e->type == Type::boolean) return {{*literal}};
  return {{type_name(e->type) + "(" + *literal + ")"},
          Text{*literal, literal->front() == '-' ? Precedence::unary : Precedence::atom}};
}

ExprPrinter::Forms ExprPrinter::conversion(const Expr& e) const {
  const Text& operand = forms(e[0]).typed;
  if (e->op == Op::cast && e->type != e[0]->type) {
    Forms result{{type_name(e->type) + "(" + operand.text + ")"}};
    if (!constant_lost_in(e->type, e[0])) result.uncast = operand;
    return result;
  }
  return {{std::string(ir::operation(e->op).name) + "(" + type_name(e->type) + ", " + operand.text + ")"}};
}

ExprPrinter::Forms ExprPrinter::selection(const Expr& e) const {
  const Text& condition = forms(e[0]).typed;
  const std::vector<Text> arms = of_one_type(std::span(e->operands).subspan(1));
  // Python skips one arm of `a if c else b` and the IR skips nothing, so that spelling is only for pure arms.
  if (!is_pure(e[1]) || !is_pure(e[2])) {
    return {{"select(" + condition.text + ", " + arms[0].text + ", " + arms[1].text + ")"}};
  }
  const auto conditional = [&](const Text& a, const Text& b) {
    return Text{a.at(Precedence::logical_or) + " if " + condition.at(Precedence::logical_or) + " else " + b.text,
                Precedence::conditional};
  };
  Forms result{conditional(arms[0], arms[1])};
  const std::optional<Text>& if_true = forms(e[1]).literal;
  const std::optional<Text>& if_false = forms(e[2]).literal;
  if (if_true && if_false) result.literal = conditional(*if_true, *if_false);
  return result;
}

ExprPrinter::Text ExprPrinter::extern_call(const Expr& e) const {
  std::string list;
  for (const Expr& operand : e->operands) list += (list.empty() ? "" : ", ") + expected(operand);
  return {names_.of(e->foreign.get(), e->foreign->symbol) + "(" + list + ")"};
}

std::optional<ExprPrinter::Text> ExprPrinter::infix_operator(const Expr& e) {
  const auto is_logic = [&] { return e->type == Type::boolean && is_pure(e[1]); };
  switch (e->op) {
    case Op::add: return Text{"+", Precedence::sum};
    case Op::sub: return Text{"-", Precedence::sum};
    case Op::mul: return Text{"*", Precedence::product};
    case Op::div: return Text{is_float(e->type) ? "/" : "//", Precedence::product};
    case Op::mod: return Text{"%", Precedence::product};
    case Op::eq: return Text{"==", Precedence::comparison};
    case Op::ne: return Text{"!=", Precedence::comparison};
    case Op::lt: return Text{"<", Precedence::comparison};
    case Op::le: return Text{"<=", Precedence::comparison};
    case Op::bit_and: return is_logic() ? Text{"and", Precedence::logical_and} : Text{"&", Precedence::bit_and};
    case Op::bit_or: return is_logic() ? Text{"or", Precedence::logical_or} : Text{"|", Precedence::bit_or};
    case Op::bit_xor: return Text{"^", Precedence::bit_xor};
    case Op::shift_left: return Text{"<<", Precedence::shift};
    case Op::shift_right: return Text{">>", Precedence::shift};
    default: return std::nullopt;
  }
}

ExprPrinter::Text ExprPrinter::operation(const Expr& e) const {
  const bool has_amount = is_shift(e->op);
  std::vector<Text> texts = of_one_type(std::span(e->operands).first(e->operands.size() - (has_amount ? 1 : 0)));
  if (has_amount) {
    const Forms& amount = forms(e->operands.back());
    texts.push_back(amount.literal && e->operands.back()->type == default_amount_type ? *amount.literal : amount.typed);
  }
  if (e->op == Op::bit_not && e->type == Type::boolean) {
    return {"not " + texts[0].at(Precedence::unary), Precedence::logical_not};
  }
  if (e->op == Op::bit_not || e->op == Op::neg) {
    return {(e->op == Op::neg ? "-" : "~") + texts[0].at(Precedence::atom), Precedence::unary};
  }
  std::optional<Text> infix = infix_operator(e);
  if (!infix) return function(e, texts);
  if (infix->text.starts_with('<') && !has_amount && e[0]->op == Op::constant) {
    infix->text[0] = '>';
    std::swap(texts[0], texts[1]);
  }
  const auto tighter = static_cast<Precedence>(static_cast<int>(infix->precedence) + 1);
  const Precedence left = infix->precedence == Precedence::comparison ? tighter : infix->precedence;
  return {texts[0].at(left) + " " + infix->text + " " + texts[1].at(tighter), infix->precedence};
}

ExprPrinter::Text ExprPrinter::function(const Expr& e, const std::vector<Text>& operands) const {
  const std::string name(ir::operation(e->op).name);
  // min(min(a, b), c) is min(a, b, c), and min(max(a, b), c) is clamp(a, b, c).
  if (is_extreme(e->op) && !forms(e[0]).is_alias) {
    const std::string& first = operands[0].text;
    const auto extend = [&] { return first.substr(3, first.size() - 4) + ", " + operands[1].text + ")"; };
    if (e[0]->op == e->op && first.starts_with(name)) return {name + extend()};
    if (e->op == Op::min && e[0]->op == Op::max && e[0][0]->op != Op::max) return {"clamp" + extend()};
  }
  std::string list;
  for (const Text& operand : operands) list += (list.empty() ? "" : ", ") + operand.text;
  return {name + "(" + list + ")"};
}

}  // namespace weft::ir::loop
