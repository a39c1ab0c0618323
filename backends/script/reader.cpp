#include "script/reader.hpp"

#include <weft/ir/scalar.hpp>

#include "loop/ir/spelling.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>

namespace weft::ir::script {
namespace {

using Kind = Syntax::Kind;

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (c == b[j - 1] ? 0 : 1)}));
    }
  }
  return row.back();
}

std::string without_underscores(std::string_view number) {
  std::string digits(number);
  std::erase(digits, '_');
  return digits;
}

using scalar::Wide;

std::string decimal(Wide value) {
  std::string digits;
  for (Wide rest = value < 0 ? -value : value; rest != 0 || digits.empty(); rest /= 10) {
    digits.insert(digits.begin(), static_cast<char>('0' + (rest % 10)));
  }
  return value < 0 ? "-" + digits : digits;
}

/// The script's operators on integers that do not wrap. Nothing if the result is huge, or a shift is negative.
std::optional<Wide> exactly(std::string_view symbol, Wide a, Wide b) {
  constexpr int most_bits = 120;
  if (symbol == "&") return a & b;
  if (symbol == "|") return a | b;
  if (symbol == "^") return a ^ b;
  if (symbol == "//") return scalar::euclidean_div(a, b);
  if (symbol == "%") return scalar::euclidean_mod(a, b);
  if (symbol == "<<" || symbol == ">>") {
    if (b < 0 || b > most_bits) return std::nullopt;
    if (symbol == ">>") return a >> b;
    b = Wide{1} << b;
  }
  const bool is_sum = symbol == "+" || symbol == "-";
  const Wide sum = symbol == "+" ? a + b : a - b;
  const double estimate = is_sum ? static_cast<double>(sum) : static_cast<double>(a) * static_cast<double>(b);
  if (std::abs(estimate) > std::ldexp(1.0, most_bits)) return std::nullopt;
  return is_sum ? sum : a * b;
}

const Syntax& written_out(const Syntax& literal) {
  const Syntax* e = &literal;
  while (e->kind == Kind::name && e->is_fixed) e = &e->named_value();
  return *e;
}

/// Such as ~3, which is negative and yet fits an unsigned type.
bool is_mask(const Syntax& e) { return e.text == "~" || e.text == "&" || e.text == "|" || e.text == "^"; }

}  // namespace

const Syntax* Arguments::keyword(std::string_view name) const {
  const auto found = std::ranges::find(keywords, name, &Syntax::text);
  return found == keywords.end() ? nullptr : &(*found)[0];
}

void Reader::bind(const Syntax& name, Symbol symbol) {
  if (name.text == "True" || name.text == "False") fail(name, in_quotes(name.text) + " cannot be assigned");
  if (!symbols_.emplace(name.text, std::move(symbol)).second) {
    fail(name, in_quotes(name.text) + " already names something else; choose another name");
  }
  bound_.push_back(name.text);
}

const Symbol* Reader::find(std::string_view name) const {
  const auto found = symbols_.find(name);
  return found == symbols_.end() ? nullptr : &found->second;
}

const Symbol& Reader::resolve(const Syntax& name) const {
  const Symbol* symbol = find(name.text);
  if (symbol == nullptr) unknown(name);
  if (name.is_unassigned && symbol->kind == Symbol::Kind::local) fail(name, in_quotes(name.text) + " has no value yet");
  return *symbol;
}

const Symbol& Reader::resolve(const Syntax& name, Symbol::Kind kind, const char* wanted) const {
  if (name.kind != Kind::name) fail(name, std::string("expected the name of ") + wanted);
  const Symbol& symbol = resolve(name);
  if (symbol.kind != kind) fail(name, in_quotes(name.text) + " is not " + wanted);
  return symbol;
}

void Reader::unknown(const Syntax& name) const {
  if (name.text == "true" || name.text == "false") {
    fail(name, in_quotes(name.text) + " is not defined; write " + (name.text == "true" ? "True" : "False"));
  }
  if (ended_.contains(name.text)) {
    fail(name, in_quotes(name.text) + " is no longer defined: a name lasts to the end of its block, to a del, or " +
                   "to a loop that reuses it. To set a value inside a loop, or in only some arms of an if, give it a " +
                   "first value before that");
  }
  constexpr size_t longest = 40;
  size_t best = name.text.size() > longest ? 0 : std::min<size_t>(3, (name.text.size() + 1) / 2);
  std::string advice;
  for (const std::string_view candidate : bound_) {
    if (best == 0 || candidate.size() > longest) continue;
    if (const size_t distance = edit_distance(name.text, candidate); distance < best) {
      best = distance;
      advice = "; did you mean " + in_quotes(candidate) + "?";
    }
  }
  fail(name, in_quotes(name.text) + " is not defined" + advice);
}

void Reader::remove(std::string_view name) {
  symbols_.erase(name);
  ended_.insert(name);
}

void Reader::end_scope(size_t mark) {
  for (; bound_.size() > mark; bound_.pop_back()) remove(bound_.back());
}

Arguments Reader::arguments(const Syntax& call, const Usage& usage) const {
  const std::span<const Syntax> all = std::span(call.parts).subspan(1);
  const auto count = static_cast<size_t>(std::ranges::find(all, Kind::keyword, &Syntax::kind) - all.begin());
  const Arguments result{all.first(count), all.subspan(count)};
  const auto refuse = [&](const Syntax& at, const std::string& what) {
    fail(at, what + "; write " + std::string(call.callee()) + "(" + std::string(usage.text) + ")");
  };
  for (const Syntax& keyword : result.keywords) {
    if (keyword.kind != Kind::keyword) refuse(keyword, "a plain argument cannot follow a keyword");
    if (std::ranges::find(usage.keywords, keyword.text) == usage.keywords.end()) {
      refuse(keyword, "there is no keyword " + in_quotes(keyword.text));
    }
    if (result.keyword(keyword.text) != &keyword[0]) refuse(keyword, in_quotes(keyword.text) + " is given twice");
  }
  if (count < usage.least) refuse(call, "too few arguments");
  if (count > usage.most) refuse(all[usage.most], "too many arguments");
  return result;
}

std::span<const Syntax> Reader::items(const Syntax& list, const char* wanted) const {
  if (list.kind != Kind::list && list.kind != Kind::tuple) fail(list, std::string("expected a list of ") + wanted);
  return list.parts;
}

Type Reader::type(const Syntax& name) const {
  const std::optional<Type> found = name.kind == Kind::name ? loop::find_type(name.text) : std::nullopt;
  if (!found) fail(name, "expected a type: bool, i8 to i64, u8 to u64, f16, bf16, f32, f64, pointer or index");
  return *found;
}

std::string Reader::string(const Syntax& literal) const {
  if (literal.kind != Kind::string) fail(literal, "expected a string");
  return std::string(literal.text);
}

bool Reader::flag(const Syntax* literal, bool otherwise) const {
  return literal == nullptr ? otherwise : bits(*literal, Type::boolean) != 0;
}

int64_t Reader::integer(const Syntax& literal, int64_t least, int64_t most) const {
  const auto value = static_cast<int64_t>(bits(literal, Type::i64));
  if (value < least || value > most) {
    fail(literal, "expected a number from " + std::to_string(least) + " to " + std::to_string(most));
  }
  return value;
}

uint64_t Reader::magnitude(const Syntax& number) const {
  const std::string digits = without_underscores(number.text);
  const size_t prefix =
      digits.size() > 2 && digits[0] == '0' ? std::string_view("bBoOxX").find(digits[1]) : std::string::npos;
  const int base = prefix == std::string::npos ? 10 : std::array{2, 8, 16}.at(prefix / 2);
  uint64_t value = 0;
  const char* const end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data() + (base == 10 ? 0 : 2), end, value, base);
  if (stop != end)
    fail(number, in_quotes(number.text) + " is not a number; give a literal its type as in f32(1) or u8(1)");
  if (error != std::errc()) fail(number, in_quotes(number.text) + " does not fit in 64 bits");
  if (base == 10 && digits[0] == '0' && value != 0) fail(number, "an integer cannot start with 0; write 0o for octal");
  return value;
}

template <class Float>
Float Reader::real(const Syntax& number, Type type) const {
  if (number.literal == Syntax::Literal::integer) return static_cast<Float>(magnitude(number));
  const std::string digits = without_underscores(number.text);
  Float value = 0;
  const char* const end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, value);
  if (stop != end) fail(number, in_quotes(number.text) + " is not a number; give a literal its type as in f32(1.5)");
  if (error != std::errc()) fail(number, in_quotes(number.text) + " is outside the range of " + type_name(type));
  return value;
}

uint64_t Reader::bits(const Syntax& literal, Type type) const {
  if (type == Type::boolean) {
    if (!literal.is_name("True") && !literal.is_name("False")) fail(literal, "expected True or False");
    return literal.is_name("True") ? 1 : 0;
  }
  const Syntax& written = written_out(literal);
  if (written.kind != Kind::number && !(written.is_fixed && written.literal == Syntax::Literal::integer)) {
    fail(literal, "expected a number, or a name that is given one and never assigned again");
  }
  if (type == Type::pointer) fail(literal, "a number is not a pointer; write from_bits(pointer, 0)");
  if (is_float(type)) return float_bits(written, type);
  if (written.literal == Syntax::Literal::real) {
    fail(literal, "expected " + type_name(type) + ", but " + std::string(literal.text.substr(0, 80)) + " is a float");
  }
  const Wide value = whole_number(written);
  const Wide lowest = is_mask(written) && scalar::lowest(type) == 0 ? ~scalar::highest(type) : scalar::lowest(type);
  if (value < lowest || value > scalar::highest(type)) {
    fail(literal, decimal(value) + " does not fit in " + type_name(type) + "; use a wider type");
  }
  return scalar::wrap(type, static_cast<uint64_t>(value));
}

uint64_t Reader::float_bits(const Syntax& literal, Type type) const {
  const auto in = [&]<class Float>(Float) -> double {
    return literal.kind == Kind::number ? real<Float>(literal, type) : static_cast<Float>(whole_number(literal));
  };
  const uint64_t result = scalar::from_double(type, type == Type::f32 ? in(0.0F) : in(0.0));
  if ((result & ~scalar::sign_bit(type)) == scalar::infinity(type) && literal.text != "inf") {
    const std::string text = literal.kind == Kind::number
                                 ? (literal.negative ? "-" : "") + std::string(literal.text.substr(0, 80))
                                 : decimal(whole_number(literal));
    fail(literal, text + " is outside the range of " + type_name(type));
  }
  return literal.negative ? result | scalar::sign_bit(type) : result;
}

Wide Reader::whole_number(const Syntax& e) const {
  if (e.kind == Kind::name) return whole_number(written_out(e));
  if (e.kind == Kind::number) return e.negative ? -Wide{magnitude(e)} : Wide{magnitude(e)};
  const Wide first = whole_number(e[0]);
  if (e.kind == Kind::unary) return e.text == "-" ? -first : ~first;
  const std::optional<Wide> result = exactly(e.text, first, whole_number(e[1]));
  if (!result) fail(e, "this constant is too large, or shifts by an amount that is negative or too large");
  return *result;
}

}  // namespace weft::ir::script
