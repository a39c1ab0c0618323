#include "script/syntax.hpp"

#include "loop/support/large_stack.hpp"

#include "loop/ir/spelling.hpp"
#include "script/lexer.hpp"

#include <algorithm>

namespace weft::ir::script {
namespace {

using Kind = Syntax::Kind;
using Literal = Syntax::Literal;

/// A word or symbol that starts or continues something that scripts do not have, and what to write instead.
struct Refusal {
  std::string_view word, advice;
};
constexpr auto refusals = std::to_array<Refusal>({
    {"break", "use a while loop, and make its condition false"},
    {"continue", "put the rest of the loop's body under an if"},
    {"return", "store results in an Output argument, and skip code with an if"},
    {"raise", "write: assert condition, \"message\""},
    {"try", "a failed assert ends the call, and the caller gets the error"},
    {"import", "delete it; every built-in name is always there, and extern() declares a C function"},
    {"from", "delete the import; every built-in name is always there, and extern() declares a C function"},
    {"class", "keep each field in an array of its own"},
    {"global", "pass the value as an argument"},
    {"nonlocal", "a nested block can assign to a name without it"},
    {"async", "write: with task(chain, after=[...])"},
    {"await", "write: wait(chain[0])"},
    {"yield", "store each value in an Output argument"},
    {"lambda", "write the expression where it is used"},
    {"None", "leave it out, or use a number that stands for no value"},
    {"is", "compare with == or !="},
    {"in", "outside a for statement, compare with the bounds: low <= x < high"},
    {"for", "instead of a comprehension, allocate() an array and fill it in a for statement"},
    {"{", "instead of a dict or a set, allocate() an array"},
    {"**", "write pow(a, b), or a * a"},
    {"**=", "write a = pow(a, b)"},
    {"@", "write a matrix product as loops"},
    {"@=", "write a matrix product as loops"},
    {":=", "assign in a statement of its own"},
    {"*", "instead of unpacking, list each value"},
    {"...", "write pass for an empty block"},
    {"&&", "write 'and'"},
    {"||", "write 'or'"},
});

/// How tightly a binary operator binds, from 1. 0 for any other text.
int binding_of(std::string_view symbol) {
  static constexpr auto table = std::to_array<std::pair<std::string_view, int>>({{"|", 1},
                                                                                 {"^", 2},
                                                                                 {"&", 3},
                                                                                 {"<<", 4},
                                                                                 {">>", 4},
                                                                                 {"+", 5},
                                                                                 {"-", 5},
                                                                                 {"*", 6},
                                                                                 {"/", 6},
                                                                                 {"//", 6},
                                                                                 {"%", 6}});
  const auto* const found = std::ranges::find(table, symbol, &std::pair<std::string_view, int>::first);
  return found == table.end() ? 0 : found->second;
}

bool is_comparison(std::string_view s) {
  return s == "<" || s == "<=" || s == ">" || s == ">=" || s == "==" || s == "!=";
}

class Parser {
 public:
  Parser(const Source& source, std::deque<std::string>& strings)
      : source_(source), lexemes_(tokenize(source)), strings_(strings) {}

  Syntax file() {
    Syntax root;
    while (next().kind != Lexeme::Kind::end) statement(root);
    return root;
  }

 private:
  const Lexeme& next(size_t ahead = 0) const { return lexemes_[std::min(at_ + ahead, lexemes_.size() - 1)]; }
  const Lexeme& take() { return lexemes_[at_++]; }
  bool sees(std::string_view text) const { return next().text == text; }
  bool sees(Lexeme::Kind kind) const { return next().kind == kind; }

  template <class What>
  bool accept(What what) {
    if (!sees(what)) return false;
    ++at_;
    return true;
  }

  [[noreturn]] void refuse(const std::string& message) const { source_.fail(next().offset, message); }

  [[noreturn]] void unexpected(const std::string& wanted) const {
    const std::string_view word = sees("not") && next(1).text == "in" ? "in" : next().text;
    const auto* const refusal = std::ranges::find(refusals, word, &Refusal::word);
    if (refusal != refusals.end()) refuse(in_quotes(word) + " is not supported here; " + std::string(refusal->advice));
    if (sees(Lexeme::Kind::indent)) refuse("this line is indented, but the one before it does not start a block");
    const bool at_end = word.empty() || sees(Lexeme::Kind::newline);
    refuse("expected " + wanted + ", but found " + (at_end ? "the end of the line" : in_quotes(word)));
  }

  void expect(std::string_view text) {
    if (!accept(text)) unexpected(in_quotes(text));
  }

  const Lexeme& identifier() {
    if (!sees(Lexeme::Kind::name) || loop::is_python_keyword(next().text)) unexpected("a name");
    if (sees("inf") || sees("nan"))
      refuse(in_quotes(next().text) + " is a floating-point number, and cannot be a name; choose another");
    return take();
  }

  void append(Syntax& parent, Syntax part) const {
    parent.height = std::max(parent.height, part.height + 1);
    if (parent.kind < Kind::block && parent.height > max_operations) {
      source_.fail(
          parent.offset,
          "this expression has more than " + std::to_string(max_operations) + " operations in a row; name its parts",
          Errc::limit);
    }
    detail::need_stack_for(parent.height);
    parent.parts.push_back(std::move(part));
  }

  template <class... Parts>
  Syntax node(Kind kind, const Lexeme& at, Parts... parts) const {
    Syntax result{kind, at.offset, at.text};
    result.parts.reserve(sizeof...(parts));
    (append(result, std::move(parts)), ...);
    return result;
  }

  void check_depth(int depth, int limit, const char* what) const {
    if (depth <= limit) return;
    source_.fail(next().offset, std::string(what) + " are nested more than " + std::to_string(limit) + " deep",
                 Errc::limit);
  }

  Syntax nested(Syntax (Parser::*rule)()) {
    check_depth(++nesting_, max_nesting, "expressions");
    Syntax result = (this->*rule)();
    --nesting_;
    return result;
  }

  void statement(Syntax& block) {
    if (sees("@") || sees("def")) {
      append(block, function());
    } else if (sees("if")) {
      append(block, branch());
    } else if (sees("for") || sees("while")) {
      append(block, repetition());
    } else if (sees("with")) {
      const Lexeme& word = take();
      Syntax item = expression();
      if (sees("as") || sees(",")) refuse("'with' takes one produce(...) or task(...), and no 'as'");
      append(block, node(Kind::with, word, std::move(item), suite()));
    } else {
      simple_statements(block);
    }
  }

  Syntax suite() {
    expect(":");
    check_depth(++block_depth_, max_block_depth, "blocks");
    Syntax block = node(Kind::block, next());
    if (!accept(Lexeme::Kind::newline)) {
      simple_statements(block);
    } else if (accept(Lexeme::Kind::indent)) {
      while (!accept(Lexeme::Kind::dedent)) statement(block);
    } else {
      refuse("expected an indented block; write pass for an empty one");
    }
    --block_depth_;
    return block;
  }

  Syntax function() {
    if (block_depth_ > 0) refuse("a nested 'def' is not supported; write its body where it is called");
    if (!accept("@")) refuse("a 'def' needs @pipeline on the line before it, and a script has only one");
    Syntax decorator = expression();
    if (!accept(Lexeme::Kind::newline)) unexpected("the end of the line");
    expect("def");
    const Lexeme& name = identifier();
    Syntax parameters = node(Kind::list, next());
    for (expect("("); !accept(")");) {
      const Lexeme& parameter = identifier();
      if (!accept(":")) refuse("an argument needs a type, as in 'gain: f32' or 'src: Input[u8, 2]'");
      append(parameters, node(Kind::keyword, parameter, expression()));
      if (sees("=")) refuse("a default value is not supported; every call passes every argument");
      if (!sees(")")) expect(",");
    }
    if (accept("->") && !accept("None")) refuse("a pipeline returns nothing; add an Output argument");
    return node(Kind::function, name, std::move(decorator), std::move(parameters), suite());
  }

  Syntax branch() {
    const Lexeme& word = take();
    Syntax result = node(Kind::branch, word, expression());
    append(result, suite());
    if (sees("elif")) {
      check_depth(++block_depth_, max_block_depth, "blocks and elifs");
      const Lexeme& elif = next();
      append(result, node(Kind::block, elif, branch()));
      --block_depth_;
    } else {
      append(result, accept("else") ? suite() : Syntax{});
    }
    return result;
  }

  Syntax repetition() {
    const Lexeme& word = take();
    Syntax result = node(word.text == "for" ? Kind::for_loop : Kind::while_loop, word);
    if (result.kind == Kind::for_loop) {
      append(result, node(Kind::name, identifier()));
      if (sees(",")) refuse("a loop has one variable; nest one loop in another");
      expect("in");
    }
    append(result, expression());
    append(result, suite());
    if (sees("else")) refuse("'else' after a loop is not supported; put its statements after the loop");
    return result;
  }

  void simple_statements(Syntax& block) {
    do {
      if (!accept("pass")) append(block, simple_statement());
    } while (accept(";") && !sees(Lexeme::Kind::newline));
    if (!accept(Lexeme::Kind::newline)) unexpected("the end of the line");
  }

  Syntax simple_statement() {
    const Lexeme& first = next();
    if (accept("assert") || accept("del")) {
      Syntax result = node(first.text == "del" ? Kind::deletion : Kind::assertion, first, expression());
      while (accept(",")) append(result, expression());
      return result;
    }
    if ((sees("inf") || sees("nan")) && (next(1).text == "=" || next(1).text == ":")) identifier();
    Syntax target = expressions();
    if (first.text == "match" && (sees(Lexeme::Kind::name) || sees(Lexeme::Kind::number))) {
      source_.fail(first.offset, "'match' is not supported; use if and elif");
    }
    if (first.text == "type" && sees(Lexeme::Kind::name)) {
      source_.fail(first.offset, "a 'type' alias is not supported; write the type's own name");
    }
    if (accept(":")) {
      Syntax annotation = expression();
      if (!accept("=")) refuse("a name needs a value where it is declared");
      return node(Kind::annotated, first, std::move(target), expressions(), std::move(annotation));
    }
    if (accept("=")) {
      Syntax result = node(Kind::assign, first, std::move(target), expressions());
      if (sees("=")) refuse("a chained assignment is not supported; assign each name in a statement of its own");
      return result;
    }
    const std::string_view symbol = next().text.substr(0, next().text.size() - 1);
    if (!next().text.ends_with('=') || binding_of(symbol) == 0) return node(Kind::expression, first, std::move(target));
    ++at_;
    return node(Kind::augmented, {first.kind, first.offset, symbol}, std::move(target), expression());
  }

  /// One expression, or a tuple without parentheses.
  Syntax expressions() {
    const Lexeme& start = next();
    Syntax first = expression();
    if (!sees(",")) return first;
    Syntax tuple = node(Kind::tuple, start, std::move(first));
    while (accept(",") && !sees(")")) append(tuple, expression());
    return tuple;
  }

  Syntax expression() { return nested(&Parser::conditional); }

  Syntax conditional() {
    Syntax if_true = disjunction();
    if (!sees("if")) return if_true;
    const Lexeme& word = take();
    Syntax result = node(Kind::conditional, word, std::move(if_true), disjunction());
    expect("else");
    append(result, expression());
    return result;
  }

  Syntax logic(std::string_view word, Syntax (Parser::*operand)()) {
    Syntax left = (this->*operand)();
    while (sees(word)) {
      const Lexeme& at = take();
      left = node(Kind::binary, at, std::move(left), (this->*operand)());
    }
    return left;
  }
  Syntax disjunction() { return logic("or", &Parser::conjunction); }
  Syntax conjunction() { return logic("and", &Parser::inversion); }

  Syntax inversion() {
    if (!sees("not")) return comparison();
    const Lexeme& word = take();
    return node(Kind::unary, word, nested(&Parser::inversion));
  }

  Syntax comparison() {
    Syntax first = arithmetic(1);
    if (!is_comparison(next().text)) return first;
    Syntax result = node(Kind::comparison, next(), std::move(first));
    const int outer_nesting = nesting_;
    while (is_comparison(next().text)) {
      check_depth(++nesting_, max_nesting, "comparisons");
      append(result, node(Kind::symbol, take()));
      append(result, arithmetic(1));
    }
    nesting_ = outer_nesting;
    return result;
  }

  Syntax arithmetic(int loosest) {
    Syntax left = factor();
    for (int binding = binding_of(next().text); binding >= loosest; binding = binding_of(next().text)) {
      const Lexeme& symbol = take();
      left = node(Kind::binary, symbol, std::move(left), arithmetic(binding + 1));
    }
    return left;
  }

  Syntax factor() {
    if (!sees("-") && !sees("+") && !sees("~")) return primary();
    const Lexeme& symbol = take();
    Syntax operand = nested(&Parser::factor);
    if (symbol.text == "+") return operand;
    if (symbol.text == "-" && operand.kind == Kind::number && !operand.negative) {
      operand.negative = true;
      operand.offset = symbol.offset;
      return operand;
    }
    return node(Kind::unary, symbol, std::move(operand));
  }

  Syntax primary() {
    const Lexeme& start = next();
    Syntax result = atom();
    while (true) {
      if (accept("(")) {
        result = node(Kind::call, start, std::move(result));
        items(result, ")");
      } else if (accept("[")) {
        result = node(Kind::subscript, start, std::move(result));
        items(result, "]");
      } else if (accept(".")) {
        const Lexeme& name = identifier();
        result = node(Kind::attribute, name, std::move(result));
      } else {
        return result;
      }
    }
  }

  void items(Syntax& parent, std::string_view closing) {
    const auto refuse_slice = [&] {
      if (parent.kind == Kind::subscript && sees(":")) refuse("a slice is not supported; loop over the elements");
    };
    while (!accept(closing)) {
      refuse_slice();
      if (parent.kind == Kind::call && sees(Lexeme::Kind::name) && next(1).text == "=") {
        const Lexeme& name = identifier();
        ++at_;
        append(parent, node(Kind::keyword, name, expression()));
      } else {
        append(parent, expression());
      }
      refuse_slice();
      if (!sees(closing) && !accept(",")) unexpected("',' or " + in_quotes(closing));
    }
  }

  Syntax atom() {
    const Lexeme& start = next();
    if (sees(Lexeme::Kind::number) || sees("inf") || sees("nan")) return node(Kind::number, take());
    if (sees(Lexeme::Kind::string)) {
      std::string& value = strings_.emplace_back();
      while (sees(Lexeme::Kind::string)) value += string_value(source_, take());
      return {Kind::string, start.offset, value};
    }
    if (accept("(")) {
      Syntax inner = sees(")") ? node(Kind::tuple, start) : expressions();
      expect(")");
      return inner;
    }
    if (accept("[")) {
      Syntax list = node(Kind::list, start);
      items(list, "]");
      return list;
    }
    if (!sees(Lexeme::Kind::name) || (loop::is_python_keyword(start.text) && !sees("True") && !sees("False"))) {
      unexpected("a value");
    }
    return node(Kind::name, take());
  }

  const Source& source_;
  std::vector<Lexeme> lexemes_;
  std::deque<std::string>& strings_;
  size_t at_ = 0;
  int nesting_ = 0;
  int block_depth_ = 0;
};

}  // namespace

Literal literal_kind(const Syntax& e) {
  const auto of_both = [](const Syntax& a, const Syntax& b) {
    return a.literal == Literal::no || b.literal == Literal::no ? Literal::no : std::max(a.literal, b.literal);
  };
  switch (e.kind) {
    case Kind::number: {
      const bool is_hex = e.text.starts_with("0x") || e.text.starts_with("0X");
      return !is_hex && e.text.find_first_of(".eEn") != std::string_view::npos ? Literal::real : Literal::integer;
    }
    case Kind::unary: return e.text == "not" ? Literal::no : e[0].literal;
    case Kind::conditional: return of_both(e[0], e[2]);
    case Kind::binary: {
      const Literal both = binding_of(e.text) == 0 ? Literal::no : of_both(e[0], e[1]);
      return both != Literal::no && e.text == "/" ? Literal::real : both;
    }
    default: return Literal::no;
  }
}

SyntaxTree parse_syntax(const Source& source) {
  SyntaxTree tree;
  tree.root = Parser(source, tree.strings).file();
  return tree;
}

}  // namespace weft::ir::script
