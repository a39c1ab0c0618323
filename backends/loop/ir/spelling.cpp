#include "loop/ir/spelling.hpp"
#include "loop/support/plain_text.hpp"

#include <weft/half.hpp>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <unordered_set>

namespace weft::ir::loop {
namespace {

bool holds_every_value(Type wide, Type narrow) {
  if (is_float(wide) != is_float(narrow)) return is_float(wide);
  return bits_of(wide) > bits_of(narrow) && !(is_unsigned(wide) && is_signed(narrow));
}

/// `e` as a base, which may be absent, plus a constant.
std::pair<Expr, int64_t> split_offset(const Expr& e) {
  constexpr int64_t largest = int64_t{1} << 61;  // so that the difference of two offsets cannot overflow
  const bool has_offset = is_sum(e->op);
  const std::optional<int64_t> offset = constant_of(has_offset ? e[1] : e);
  if (!offset || *offset > largest || *offset < -largest) return {e, 0};
  return {has_offset ? e[0] : Expr(), e->op == Op::sub ? -*offset : *offset};
}

template <class Float, class Bits>
std::optional<std::string> float_literal(Bits bits) {
  const auto value = std::bit_cast<Float>(bits);
  if (std::isnan(value) && bits != std::bit_cast<Bits>(std::numeric_limits<Float>::quiet_NaN())) return std::nullopt;
  std::array<char, 32> digits{};
  std::string text(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
  if (text.find_first_of(".en") == std::string::npos) text += ".0";
  return text;
}

}  // namespace

const Operation* find_operation(std::string_view name) {
  const auto* const found = std::ranges::find_if(
      rows::all, [&](const Operation& row) { return row.accepts != Accepts::own_rule && row.name == name; });
  return found == rows::all.end() ? nullptr : found;
}

bool accepts(Accepts accepted, Type type) {
  switch (accepted) {
    case Accepts::numbers: return is_integer(type) || is_float(type);
    case Accepts::integers: return is_integer(type);
    case Accepts::floats: return is_float(type);
    case Accepts::bits: return is_integer(type) || type == Type::boolean;
    case Accepts::own_rule:
    case Accepts::comparable: break;
  }
  return type != Type::pointer;
}

std::string_view describe(Accepts accepted) {
  constexpr std::array names{"values", "numbers or booleans", "integers or floats", "integers",
                             "floats", "integers or booleans"};
  return names.at(static_cast<size_t>(accepted));
}

Type result_type(Op op, Type operand) {
  if (is_comparison(op) || op == Op::is_nan) return Type::boolean;
  if (op != Op::absd || !is_signed(operand)) return operand;
  return unsigned_type(operand);
}

std::optional<Type> common_type(Type a, Type b) {
  if (a == b) return a;
  if (!accepts(Accepts::numbers, a) || !accepts(Accepts::numbers, b)) return std::nullopt;
  if (a == Type::index && converts_implicitly(a, b)) return b;
  if (b == Type::index && converts_implicitly(b, a)) return a;
  if (holds_every_value(a, b)) return a;
  if (holds_every_value(b, a)) return b;
  return std::nullopt;
}

std::optional<int64_t> constant_lost_in(Type type, const Expr& value) {
  if (type != Type::i32 || value->type != Type::index) return std::nullopt;
  std::unordered_set<const Node*> seen;
  for (std::vector<Expr> pending{value}; !pending.empty();) {
    const Expr e = std::move(pending.back());
    pending.pop_back();
    if (e->type != Type::index || !seen.insert(e.get()).second) continue;
    if (const std::optional<int64_t> number = constant_of(e); number && !std::in_range<int32_t>(*number)) return number;
    // A remainder, a quotient or a mask may well bring a large constant back into range.
    const bool keeps_size = is_sum(e->op) || e->op == Op::mul || e->op == Op::neg || e->op == Op::select;
    if (keeps_size) pending.insert(pending.end(), e->operands.begin(), e->operands.end());
  }
  return std::nullopt;
}

bool converts_implicitly(Type from, Type to) {
  if (from == to) return false;
  if (from == Type::index) return to == Type::i32 || to == Type::i64;
  return to == Type::index && is_integer(from) && from != Type::u64;
}

int64_t implied_max_extent(LoopKind kind, const Expr& begin, const Expr& end) {
  if (kind != LoopKind::vectorized && kind != LoopKind::unrolled) return 0;
  const auto [end_base, end_offset] = split_offset(end);
  const auto [begin_base, begin_offset] = end_base == begin ? std::pair(begin, int64_t{0}) : split_offset(begin);
  return begin_base == end_base ? std::max<int64_t>(end_offset - begin_offset, 1) : 0;
}

std::string_view name_of(LoopKind kind) {
  constexpr std::array names{"range", "parallel", "vectorize", "unroll", "gpu_blocks", "gpu_threads"};
  return names.at(static_cast<size_t>(kind));
}

std::string_view name_of(Copy::Kind kind) { return kind == Copy::Kind::to_host ? "to_host" : "host_wrote"; }

std::string_view name_of(Memory memory) {
  constexpr std::array names{"automatic", "stack", "heap", "registers", "gpu_shared"};
  return names.at(static_cast<size_t>(memory));
}

std::string_view name_of(Errc code) {
  constexpr std::array names{
      "unbound_input", "bad_definition", "bad_schedule", "out_of_bounds", "bad_argument", "requirement_failed",
      "extern_failed", "out_of_memory",  "cancelled",    "syntax",        "limit",        "device",
      "unsupported",   "internal"};
  return names.at(static_cast<size_t>(code) - 1);
}

bool is_python_keyword(std::string_view name) {
  static constexpr auto keywords = std::to_array<std::string_view>(
      {"False", "None",     "True",  "and",    "as",   "assert", "async",  "await",    "break",
       "class", "continue", "def",   "del",    "elif", "else",   "except", "finally",  "for",
       "from",  "global",   "if",    "import", "in",   "is",     "lambda", "nonlocal", "not",
       "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield"});
  return std::ranges::binary_search(keywords, name);
}

bool may_name_extern(std::string_view name) {
  // clang-format off
  static constexpr auto later = std::to_array<std::string_view>(
      {"acos", "acosh", "approx", "asin", "asinh", "atanh", "barrier", "block_id", "cbrt", "cosh",
       "count_leading_zeros", "count_trailing_zeros", "device_offset", "device_stride", "div_round_to_zero", "erfc",
       "exp2", "expm1", "fast_inverse", "fast_inverse_sqrt", "flat_view", "fract", "host_word", "host_wrote", "hypot",
       "lane_id", "launch", "log1p", "log2", "mod_round_to_zero", "printed_when", "sinh", "thread_id", "to_host"});
  // clang-format on
  return std::ranges::binary_search(later, name);
}

bool is_builtin(std::string_view name) {
  static constexpr auto others = std::to_array<std::string_view>(
      {"accumulate", "allocate",        "call_stage", "cast",   "chain",       "clamp",
       "constant",   "extern",          "from_bits",  "needs",  "prefetch",    "print",
       "printed",    "produce",         "reads",      "region", "reinterpret", "require",
       "ring",       "saturating_cast", "select",     "task",   "wait",        "writes"});
  return std::ranges::binary_search(others, name) || may_name_extern(name) || find_operation(name) != nullptr ||
         find_type(name) || find_by_name(name, LoopKind::serial, LoopKind::gpu_thread);
}

std::string quote(std::string_view text) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string result = "\"";
  while (!text.empty()) {
    const auto byte = static_cast<unsigned char>(text.front());
    const size_t length = utf8_length(text);
    if (byte == '"' || byte == '\\') {
      result += {'\\', text.front()};
    } else if (byte == '\n') {
      result += "\\n";
    } else if (length == 0 || byte < ' ' || byte == 0x7F) {
      result += {'\\', 'x', hex[byte >> 4], hex[byte & 15]};
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result + '"';
}

std::optional<std::string> literal_of(Type type, uint64_t bits) {
  switch (type) {
    case Type::boolean: return bits != 0 ? "True" : "False";
    case Type::pointer: return std::nullopt;
    case Type::f16:
      return float_literal<float>(std::bit_cast<uint32_t>(float{f16::from_bits(static_cast<uint16_t>(bits))}));
    case Type::bf16: return float_literal<float>(static_cast<uint32_t>(bits << 16));
    case Type::f32: return float_literal<float>(static_cast<uint32_t>(bits));
    case Type::f64: return float_literal<double>(bits);
    default: return is_signed(type) ? std::to_string(static_cast<int64_t>(bits)) : std::to_string(bits);
  }
}

}  // namespace weft::ir::loop
