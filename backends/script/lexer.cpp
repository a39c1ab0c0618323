#include "script/lexer.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

namespace weft::ir::script {
namespace {

using Kind = Lexeme::Kind;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word(char c) { return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_quote(char c) { return c == '"' || c == '\''; }

/// The three quotes, or the one, that a string opens with.
std::string_view delimiter(std::string_view from_quote) {
  return from_quote.substr(0, from_quote.starts_with(std::string(3, from_quote[0])) ? 3 : 1);
}

class Lexer {
 public:
  explicit Lexer(const Source& source) : source_(source), text_(source.text()) {}

  std::vector<Lexeme> run() {
    while (at_ < text_.size()) {
      const size_t start = std::exchange(at_, text_.find_first_not_of(" \t\f", at_));
      if (text_[at_] == '#' || text_[at_] == '\n') {
        at_ = text_.find('\n', at_) + 1;
        continue;
      }
      const std::string_view margin = text_.substr(start, at_ - start);
      indent_to(margin.substr(margin.rfind('\f') + 1));
      logical_line();
    }
    for (size_t i = 1; i < indents_.size(); ++i) add(Kind::dedent, 0);
    add(Kind::end, 0);
    return std::move(lexemes_);
  }

 private:
  void add(Kind kind, size_t length) {
    if (lexemes_.size() == max_tokens) {
      source_.fail(at_, "the script has more than " + std::to_string(max_tokens) + " tokens", Errc::limit);
    }
    lexemes_.push_back({kind, static_cast<uint32_t>(at_), text_.substr(at_, length)});
    at_ += length;
  }

  void indent_to(std::string_view margin) {
    if (indents_.empty()) indents_.push_back(margin);
    if (margin.size() > indents_.back().size() && margin.starts_with(indents_.back())) {
      indents_.push_back(margin);
      add(Kind::indent, 0);
    }
    for (; indents_.size() > 1 && margin.size() < indents_.back().size(); indents_.pop_back()) add(Kind::dedent, 0);
    if (margin != indents_.back()) {
      source_.fail(at_, "this line's indentation matches no block around it; check for a mix of tabs and spaces");
    }
  }

  void logical_line() {
    while (at_ < text_.size()) {
      const char c = text_[at_];
      if (c == '\n' && brackets_.empty()) break;
      if (c == ' ' || c == '\t' || c == '\f' || c == '\n') {
        ++at_;
      } else if (c == '#') {
        at_ = text_.find('\n', at_);
      } else if (c == '\\') {
        const size_t end = text_.find_first_not_of(" \t", at_ + 1);
        if (text_[end] != '\n') source_.fail(at_, "a backslash must end its line");
        at_ = end + 1;
      } else {
        lexeme();
      }
    }
    if (!brackets_.empty()) source_.fail(brackets_.back(), "this bracket is never closed");
    add(Kind::newline, at_ < text_.size() ? 1 : 0);
  }

  void lexeme() {
    const char c = text_[at_];
    size_t end = at_;
    while (is_word(text_[end])) ++end;
    if (is_digit(c) || (c == '.' && is_digit(text_[at_ + 1]))) {
      number();
    } else if (is_quote(text_[end]) && is_string_prefix(text_.substr(at_, end - at_))) {
      string(end);
    } else if (end > at_) {
      add(Kind::name, end - at_);
    } else {
      symbol();
    }
  }

  bool is_string_prefix(std::string_view word) const {
    if (word.size() > 2 || word.find_first_not_of("rRbBuUfF") != std::string_view::npos) return false;
    if (word.find_first_of("fF") != std::string_view::npos) {
      source_.fail(at_, "an f-string is not supported; write requirement_failed(\"x is {}\", x) or print(\"x is\", x)");
    }
    return true;
  }

  void number() {
    const bool is_hex = text_[at_ + 1] == 'x' || text_[at_ + 1] == 'X';
    const auto signs_exponent = [&](size_t i) {
      return (text_[i] == '+' || text_[i] == '-') && (text_[i - 1] == 'e' || text_[i - 1] == 'E') && !is_hex;
    };
    size_t end = at_ + 1;
    while (is_word(text_[end]) || text_[end] == '.' || signs_exponent(end)) ++end;
    add(Kind::number, end - at_);
  }

  void string(size_t quote) {
    const std::string_view closing = delimiter(text_.substr(quote));
    for (size_t i = quote + closing.size(); i < text_.size(); i += text_[i] == '\\' ? 2 : 1) {
      if (text_[i] == '\n' && closing.size() == 1) break;
      if (text_[i] == closing[0] && text_.substr(i).starts_with(closing)) {
        add(Kind::string, i + closing.size() - at_);
        return;
      }
    }
    source_.fail(at_, "this string is never closed");
  }

  void symbol() {
    static constexpr auto longest_first = std::to_array<std::string_view>(
        {"**=", "//=", "<<=", ">>=", "...", "**", "//", "<<", ">>", "<=", ">=", "==", "!=",
         "+=",  "-=",  "*=",  "/=",  "%=",  "&=", "|=", "^=", "@=", "->", ":=", "&&", "||"});
    const char c = text_[at_];
    if (std::string_view("()[]{},").find(c) != std::string_view::npos) {
      match_bracket(c);
      add(Kind::symbol, 1);
      return;
    }
    const auto* const found =
        std::ranges::find_if(longest_first, [&](std::string_view s) { return text_.substr(at_).starts_with(s); });
    if (found != longest_first.end() || std::string_view("+-*/%&|^~<>=.:;@").find(c) != std::string_view::npos) {
      add(Kind::symbol, found != longest_first.end() ? found->size() : 1);
      return;
    }
    if (c == '!') source_.fail(at_, "'!' is not an operator; write 'not'");
    if (c > ' ' && c < '\x7F') source_.fail(at_, in_quotes({&c, 1}) + " has no meaning in a script");
    source_.fail(at_,
                 "outside comments and strings a script is plain ASCII; retype this character, which may be a "
                 "typographic quote, dash or space");
  }

  void match_bracket(char c) {
    constexpr std::string_view opening = "([{";
    constexpr std::string_view closing = ")]}";
    if (opening.find(c) != std::string_view::npos) brackets_.push_back(at_);
    if (brackets_.size() > max_nesting) {
      source_.fail(at_, "brackets are nested more than " + std::to_string(max_nesting) + " deep", Errc::limit);
    }
    if (closing.find(c) == std::string_view::npos) return;
    if (brackets_.empty()) source_.fail(at_, "this bracket closes nothing");
    if (text_[brackets_.back()] != opening[closing.find(c)]) {
      source_.fail(at_, "this bracket does not match the one at " + source_.position(brackets_.back()));
    }
    brackets_.pop_back();
  }

  const Source& source_;
  std::string_view text_;
  size_t at_ = 0;
  std::vector<std::string_view> indents_;
  std::vector<size_t> brackets_;
  std::vector<Lexeme> lexemes_;
};

/// Appends the value of the escape that follows a backslash, and returns its length. 0 if it is not well formed.
size_t append_escape(std::string& value, std::string_view escape) {
  constexpr std::string_view letters = "abfnrtv\\'\"";
  constexpr std::string_view meanings = "\a\b\f\n\r\t\v\\'\"";
  const char c = escape[0];
  uint32_t code = 0;
  if (c >= '0' && c <= '7') {
    const std::string_view digits = escape.substr(0, 3);
    const char* const end = std::from_chars(digits.data(), digits.data() + digits.size(), code, 8).ptr;
    value += static_cast<char>(code);
    return static_cast<size_t>(end - digits.data());
  }
  if (const size_t kind = std::string_view("xuU").find(c); kind != std::string_view::npos) {
    const size_t count = size_t{2} << kind;
    const std::string_view digits = escape.substr(1, count);
    const char* const end = std::from_chars(digits.data(), digits.data() + digits.size(), code, 16).ptr;
    if (static_cast<size_t>(end - digits.data()) != count || code > 0x10FFFF) return 0;
    if (c == 'x') {
      value += static_cast<char>(code);
    } else {
      append_utf8(value, code);
    }
    return 1 + count;
  }
  if (letters.find(c) != std::string_view::npos) {
    value += meanings[letters.find(c)];
  } else if (c != '\n') {
    value += {'\\', c};
  }
  return 1;
}

}  // namespace

std::vector<Lexeme> tokenize(const Source& source) { return Lexer(source).run(); }

std::string string_value(const Source& source, const Lexeme& literal) {
  const size_t prefix = literal.text.find_first_of("\"'");
  const size_t quotes = delimiter(literal.text.substr(prefix)).size();
  const std::string_view body = literal.text.substr(prefix + quotes, literal.text.size() - prefix - (2 * quotes));
  if (literal.text.substr(0, prefix).find_first_of("rR") != std::string_view::npos) return std::string(body);
  std::string value;
  for (size_t i = 0; i < body.size(); ++i) {
    if (body[i] != '\\') {
      value += body[i];
      continue;
    }
    const size_t length = append_escape(value, body.substr(i + 1));
    if (length == 0) source.fail(literal.offset + prefix + quotes + i, "this escape needs its hexadecimal digits");
    i += length;
  }
  return value;
}

}  // namespace weft::ir::script
