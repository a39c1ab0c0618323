// The printer and the parser.
#include "backends/script/helpers.hpp"
#include "loop/ir/spelling.hpp"
#include "loop/ir/verify.hpp"
#include "loop/support/large_stack.hpp"
#include "sanitizers.hpp"
#include "script/compare.hpp"
#include "script/parse.hpp"
#include "script/print.hpp"

#include <algorithm>
#include <fstream>
#include <random>
#include <regex>
#include <set>
#include <sstream>

using weft::Errc;
using weft::ir::Op;
using weft::ir::Type;
using namespace weft::ir::loop;

namespace {

const std::vector<weft::ir::Operation>& named_operations() {
  static const auto named = [] {
    std::vector<weft::ir::Operation> rows;
    std::ranges::copy_if(weft::ir::rows::all, std::back_inserter(rows),
                         [](const auto& row) { return row.accepts != Accepts::own_rule; });
    return rows;
  }();
  return named;
}

std::string read(const std::string& path) {
  std::ifstream file(SOURCE_ROOT "/" + path);
  REQUIRE(file.is_open());
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

std::string round_trip(const Module& module) {
  std::string text;
  weft::detail::on_large_stack([&] {
    verify(module);
    text = print(module);
    INFO(text.substr(0, 3000));
    const Module parsed = parse(text);
    CHECK(same_structure(parsed, module));
    CHECK(same_structure(module, parsed));
    CHECK(print(parsed) == text);
  });
  return text;
}

void check_refused(const std::string& body, const std::string& part, Errc code = Errc::syntax) {
  INFO(body.substr(0, 200));
  check_error(code, part, [&] { parse(with_body(body)); });
}

Module module_of(Block body, std::vector<Argument> arguments = {}) {
  return {.name = "f", .arguments = std::move(arguments), .body = std::move(body)};
}

/// Well-typed expressions of every operation, with much sharing.
class RandomExprs {
 public:
  explicit RandomExprs(unsigned seed) : random_(seed) {
    for (int t = 1; t <= static_cast<int>(Type::pointer); ++t) {
      const auto type = static_cast<Type>(t);
      arguments.push_back({.variable = fresh_variable("v", type)});
      arguments.push_back(
          {.storage = make_storage("a", t % 2 == 0 ? Storage::Kind::input : Storage::Kind::output, type, 1)});
    }
  }

  Type any_type() { return static_cast<Type>(1 + below(static_cast<int>(Type::index))); }

  Expr of(Type type, int depth) {
    std::vector<Expr>& made = made_[type];
    if (!made.empty() && below(8) == 0) return made[below(made.size())];
    Expr e;
    while (!e) e = depth == 0 || below(6) == 0 ? leaf(type) : compound(type, depth - 1);
    return made.emplace_back(e);
  }

  std::vector<Argument> arguments;

 private:
  size_t below(size_t n) { return random_() % n; }
  const Argument& argument(Type type, bool is_buffer) {
    return arguments[(2 * (static_cast<size_t>(type) - 1)) + is_buffer];
  }

  Expr leaf(Type type) {
    if (below(2) == 0) {
      return type == Type::index ? buffer_field(Op::buffer_min, arguments[1].storage, 0)
                                 : argument(type, false).variable;
    }
    const std::array<uint64_t, 6> patterns{0,         1,        ~uint64_t{0}, uint64_t{1} << (bits_of(type) - 1),
                                           random_(), random_()};
    return integer(type, static_cast<int64_t>(patterns[below(patterns.size())]));
  }

  Expr compound(Type type, int depth) {
    const Type other = any_type();
    const bool plain = type != Type::pointer && other != Type::pointer && !is_half(type) && !is_half(other);
    switch (below(10)) {
      case 0:
      case 1:
        return plain || (is_float(type) && is_float(other) && is_half(type) != is_half(other))
                   ? make(Op::cast, type, {of(other, depth)})
                   : Expr();
      case 2: return plain && is_integer(type) ? make(Op::saturating_cast, type, {of(other, depth)}) : Expr();
      case 3: return bits_of(type) == bits_of(other) ? make(Op::reinterpret, type, {of(other, depth)}) : Expr();
      case 4: return make(Op::select, type, {of(Type::boolean, depth), of(type, depth), of(type, depth)});
      case 5: return type == Type::index ? Expr() : load(argument(type, true).storage, {of(Type::index, depth)});
      default: return operation(type, below(2) == 0 ? type : other, depth);
    }
  }

  Expr operation(Type type, Type from, int depth) {
    const std::vector<weft::ir::Operation>& all = named_operations();
    const weft::ir::Operation& op = all[below(below(2) == 0 ? 8 : all.size())];
    if (is_half(from) || !accepts(op.accepts, from) || result_type(op.op, from) != type) return {};
    std::vector<Expr> operands;
    while (operands.size() < op.operands) operands.push_back(of(from, depth));
    if (is_shift(op.op) && below(2) == 0) operands.back() = of(Type::i32, depth);
    return make(op.op, type, std::move(operands));
  }

  std::mt19937_64 random_;
  std::map<Type, std::vector<Expr>> made_;
};

}  // namespace

TEST_CASE("a script with every statement prints as it was written") {
  const std::string text = read("test/backends/script/corpus/everything.py");
  CHECK(round_trip(parse(text)) == text);
}

TEST_CASE("random expressions round-trip in every kind of place") {
  for (unsigned seed = 0; seed < 150; ++seed) {
    RandomExprs random(seed);
    Block body;
    for (int i = 0; i < 4; ++i) {
      const Type type = random.any_type();
      const StoragePtr scratch = make_storage("s", Storage::Kind::scratch, type, 1);
      body.push_back({Let{fresh_variable("t", type), random.of(type, 4)}});
      body.push_back({Allocate{scratch, {{random.of(Type::index, 2), random.of(Type::index, 2)}}}});
      Block otherwise{{If{random.of(Type::boolean, 3), {{Store{scratch, {index(0)}, random.of(type, 2)}}}}}};
      body.push_back({If{random.of(Type::boolean, 2),
                         {{Store{scratch, {random.of(Type::index, 2)}, random.of(type, 4)}}},
                         otherwise}});
    }
    round_trip(module_of(body, random.arguments));
  }
}

TEST_CASE("16-bit floats keep their bits at the edges of every exponent") {
  for (const Type type : {Type::f16, Type::bf16}) {
    Block body;
    for (int bits = 0; bits < 0x10000; bits += bits % 0x80 == 1 ? 0x7E : 1) {
      body.push_back({Let{fresh_variable("t", type), integer(type, bits)}});
    }
    round_trip(module_of(body));
  }
}

TEST_CASE("float literals are short and exact") {
  const auto printed = [](const std::string& value) {
    return print(parse(with_body("print(" + value + ")")).body[0].as<Let>()->value[1]);
  };
  for (const char* value :
       {"0.1", "-0.0", "1e-45", "3.4028235e+38", "inf", "-inf", "nan", "f64(5e-324)", "f64(0.30000000000000004)",
        "from_bits(f32, 0xffc00000)", "from_bits(f64, 0x7ff0000000000001)"}) {
    CHECK(printed(value) == value);
  }
  CHECK(printed("f32(16_777_217)") == "16777216.0");
  CHECK(printed("u64(0xFFFF_FFFF_FFFF_FFFF)") == "u64(18446744073709551615)");
  CHECK(printed("0b101") == "5");
  CHECK(printed(".5E1") == "5.0");
}

TEST_CASE("the printer leaves out the casts that the parser puts back") {
  const auto printed = [](const std::string& body) { return round_trip(parse(with_body(body))); };
  check_contains(printed("t = u16(b[0, 0]) + u16(b[1, 0]) + u16(1)"), "t = u16(b[0, 0]) + b[1, 0] + 1\n");
  check_contains(printed("for x in range(index(n)):\n  out[index(b[x, 0])] = i32(x)"),
                 "range(n):\n        out[b[x, 0]] = x\n");
  check_contains(printed("out[0] = select(n > 0, i32(1), i32(2))"), "out[0] = 1 if n > 0 else 2\n");
  check_contains(printed("t = min(max(f32(n), 0), g)"), "t = clamp(f32(n), 0.0, g)\n");
  check_contains(printed("t = ((n + 1) + (n * 2)) - (n - 1)"), "t = n + 1 + n * 2 - (n - 1)\n");
}

TEST_CASE("a name for a number means the number written in its place") {
  for (const auto& [number, use] : std::vector<std::pair<std::string, std::string>>{
           {"0.1", "t = f64(n) * K"},
           {"1 / 3", "t = f64(n) * -K"},
           {"2654435761", "t = (u32(n) * K) >> 28"},
           {"1 << 32", "t = i64(n) < K + 1"},
           {"~3", "t = b[0, 0] & K"},
           {"2 * 2", "for x in range(0, 8, K): pass\nfor x in vectorize(K): pass"},
           {"4", "for x in unroll(n, max_extent=K): pass\ns = allocate(i32, [ring(K)])"}}) {
    INFO(use);
    const Module in_place = parse(with_body(replaced(use, "K", "(" + number + ")")));
    const std::string definitions = "first = " + number + "\nK = first\n";
    CHECK(same_structure(parse(with_body(definitions + use)), in_place));
    CHECK(same_structure(parse(definitions + with_body(use)), in_place));
    round_trip(in_place);
  }
  check_contains(round_trip(parse(with_body("out[0] = -7 // 2 * 10 + -7 % 2"))), "out[0] = -39\n");
  check_contains(round_trip(parse(with_body("t = i32(a.min[0] * 4294967296) + n"))), "i32(a.min[0] * 4294967296)");
  std::string doubling = "k0 = 1.0";
  for (int i = 0; i < 64; ++i)
    doubling += replaced(replaced("\nkJ = kI + kI", "I", std::to_string(i)), "J", std::to_string(i + 1));
  check_refused(doubling, "more than 10000 operations", Errc::limit);
}

TEST_CASE("names have Python's scopes where that is safe") {
  const auto check_same = [](const std::string& body, const std::string& spelled_out) {
    INFO(body);
    CHECK(round_trip(parse(with_body(body))) == round_trip(parse(with_body(spelled_out))));
  };
  check_same("if n > 0: t = 1\nelif n < 0: t = 2\nelse: t = n\nif g > 0: t = 4\nout[0] = t",
             "t = allocate(i32, [])\nif n > 0: t[()] = 1\nelif n < 0: t[()] = 2\nelse: t[()] = n\n"
             "if g > 0: t[()] = 4\nout[0] = t[()]");
  check_same("if n > 0: t = n\nelse: t = g\nt = 7\nout[0] = t", "if n > 0: t = n\nelse: t = g\nout[0] = 7");
  check_same("i = 0\nwhile i < n: i += 1\nfor i in range(i): out[i] = 1",
             "i = 0\nwhile i < n: i += 1\nfor i_2 in range(i): out[i_2] = 1");
  check_same("for _ in range(2):\n  for _ in range(3): pass", "for _ in range(2):\n  for v_2 in range(3): pass");
  check_same("out[0] = n\nwhile n > 2: n -= 1\nout[1] = n",
             "out[0] = n\nn_2 = n\nwhile n_2 > 2: n_2 -= 1\nout[1] = n_2");
}

TEST_CASE("any label prints as a valid name of its own") {
  Block body;
  const std::vector<std::string> labels{"lambda", "x",    "x",           "x_2", "x",     "",         "",     "a.b",
                                        "a b",    "2d",   "_1",          "_",   "_",     "min",      "min_", "u8",
                                        "nan",    "True", "caf\xC3\xA9", "\n",  "range", "__debug__"};
  Expr sum = index(0);
  for (const std::string& label : labels) {
    const Expr variable = fresh_variable(label);
    body.push_back({Let{variable, sum}});
    sum = variable + 1;
  }
  body.push_back({Assert{boolean(true), {Errc::bad_argument, std::string("\"\\\n\r\t\0\xFF caf\xC3\xA9 {{}}", 18)}}});
  Module module = module_of(body);
  module.name = "for each";
  const std::string text = round_trip(module);
  check_contains(text, "lambda_ = index(0)\n    x = lambda_ + 1\n    x_2 = x + 1\n    x_2_2 = x_2 + 1\n");
  check_contains(text, "__debug___ = ");
  check_contains(text, "\\x00\\xff caf\xC3\xA9");
}

TEST_CASE("deep and shared expressions stay small and shallow") {
  const Expr x = fresh_variable("x", Type::i32);
  Expr squared = x;
  for (int i = 0; i < 500; ++i) squared = squared * squared + 1;
  CHECK(round_trip(module_of({{Let{fresh_variable("t", Type::i32), squared}}}, {{x}})).size() < 30'000);

  Expr deep = x;
  for (int i = 0; i < weft::test::long_chain; ++i) deep = x - deep;
  std::istringstream lines(round_trip(module_of({{Let{fresh_variable("t", Type::i32), deep}}}, {{x}})));
  size_t longest = 0;
  for (std::string line; std::getline(lines, line);) longest = std::max(longest, line.size());
  CHECK(longest < 130);
  CHECK(print(deep).size() < 3000);
}

TEST_CASE("constants round-trip as numbers or as bytes") {
  for (const int count : {0, 3, 5000}) {
    for (const Type type : {Type::i8, Type::u64, Type::f32, Type::boolean, Type::pointer}) {
      std::vector<std::byte> bytes(static_cast<size_t>(count * size_of(type)));
      for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::byte>(255 - i);
      Module module = module_of({});
      module.constants.push_back({make_storage("t", Storage::Kind::constant, type, 1),
                                  {{-2, count}},
                                  std::make_shared<const std::vector<std::byte>>(bytes)});
      round_trip(module);
    }
  }
}

TEST_CASE("structure ignores labels and places, and nothing else") {
  const std::string text = read("test/backends/script/corpus/everything.py");
  const Module original = parse(text);
  CHECK(same_structure(original, parse("\n\n" + replaced(text, "rows", "lines"))));
  for (const auto& [from, to] : std::vector<std::pair<std::string, std::string>>{{"0.25", "0.5"},
                                                                                 {"interleaved(3)", "interleaved(4)"},
                                                                                 {"[1, 2, 3]", "[1, 2, 4]"},
                                                                                 {"ring(4)", "ring(8)"},
                                                                                 {"atomic=True", "atomic=False"},
                                                                                 {"max_extent=8", "max_extent=9"},
                                                                                 {"partition=False", "partition=True"},
                                                                                 {"depth=3", "depth=4"},
                                                                                 {"reader[2]", "reader[1]"},
                                                                                 {"src[x, y, 0]", "src[y, x, 0]"},
                                                                                 {"\"tone\"", "\"tune\""},
                                                                                 {"memory=stack", "memory=heap"},
                                                                                 {"out_of_bounds", "bad_argument"},
                                                                                 {"gpu_threads", "range"},
                                                                                 {"\"loops\"", "\"fold\""}}) {
    INFO(from);
    CHECK_FALSE(same_structure(original, parse(replaced(text, from, to))));
  }
}

TEST_CASE("a variable that is bound twice is matched afresh each time") {
  const Expr x = fresh_variable("x");
  const Expr y = fresh_variable("y");
  const Stmt use{Let{fresh_variable("t"), x - y}};
  const auto nest = [&](const Expr& outer, const Expr& inner) {
    return Stmt{For{outer, index(0), index(2), {}, {{For{inner, index(0), index(2), {}, {use}}}}}};
  };
  CHECK_FALSE(same_structure(module_of({nest(x, y), nest(x, y)}), module_of({nest(x, y), nest(y, x)})));
  round_trip(module_of({nest(x, y), nest(y, x)}));
}

TEST_CASE("files as people save them parse alike") {
  const std::string text =
      with_body("for x in range(n):\n    if a[x] > 0:\n        out[x] = a[x] + 1\n    else:\n        pass");
  std::string utf16 = "\xFF\xFE";
  for (const char c : replaced(text, "\n", "\r\n")) utf16 += {c, '\0'};
  for (const std::string& variant :
       {replaced(text, "\n", "\r\n"), replaced(text, "\n", "\r"), replaced(text, "    ", "\t"),
        replaced(text, "    ", " "), "\xEF\xBB\xBF# caf\xE9\n" + text, utf16, text.substr(0, text.size() - 1),
        text + "   ", replaced(text, "\n", " # c\n\n  # d\n"),
        "'''Module\n'text'.'''\n" + replaced(text, "]):\n", "]) -> None:\n    \"\"\"Says \"what\".\n\n\"\"\"\n"),
        replaced(text, "+ 1", "\\\n+ 1"), replaced(text, "a[x] + 1", "(a[x]  # c\n\n + 1);"),
        replaced(text, "1]):", "1],\n):"), replaced("\n" + text, "\n", "\n      "),
        replaced(text, "0:\n            out", "0: out"), "\f\n" + text}) {
    INFO(variant);
    CHECK(same_structure(parse(variant), parse(text)));
  }
}

TEST_CASE("UTF-16 opens in either byte order, with pairs, and with half a character") {
  const std::string text = with_body("assert n > 0, \"@\"\nout[0] = n  # $");
  const auto wanted = parse(replaced(text, "@\"", "\u00e9\U0001f9f5\""));
  for (const bool is_big_endian : {false, true}) {
    std::u16string units = u"\ufeff";
    for (size_t i = 0; i < text.size(); ++i) {
      const bool is_marked = text[i] == '@' && i > 0;
      units += is_marked ? u"\u00e9\U0001f9f5" : std::u16string(1, text[i] == '$' ? 0xD800 : text[i]);
    }
    std::string bytes;
    for (const char16_t unit : units) {
      for (const int shift : {is_big_endian ? 8 : 0, is_big_endian ? 0 : 8}) bytes += static_cast<char>(unit >> shift);
    }
    CHECK(same_structure(parse(bytes), wanted));
    CHECK(same_structure(parse(bytes + '\n'), wanted));
  }
}

TEST_CASE("an error shows the place, the line and a caret") {
  check_error(
      Errc::syntax, "mine.py:4:12: 'totl' is not defined; did you mean 'total'?\n\tout[0] =  totl\n\t          ^",
      [] { parse(replaced(replaced(with_body("total = n\nout[0] =  totl"), "    ", "\t"), "\n", "\r\n"), "mine.py"); });
}

TEST_CASE("mistakes are named") {
  for (const auto& [body, message] : std::vector<std::pair<std::string, std::string>>{
           {"out[0] = g", "3:14: a value stored in 'out' must be i32, but this is f32"},
           {"out[0] = 1.5", "must be i32, but this is f32"},
           {"t = u32(n) + n", "3:16: u32 and i32 do not mix"},
           {"t = b[0, 0] + 256", "256 does not fit in u8"},
           {"t = g * 1e39", "outside the range of f32"},
           {"t = n / 2", "write a // b"},
           {"t = g // 2", "write floor(a / b)"},
           {"t = g & 1", "takes integers or booleans, not f32"},
           {"t = 1.0f", "is not a number"},
           {"t = 010", "cannot start with 0"},
           {"t = b[0]", "'b' has 2 dimensions, but this gives 1"},
           {"t = b[0][1]", "write one subscript"},
           {"t = a(0)", "index it with [ ]"},
           {"t = a[g]", "must be index, but this is f32"},
           {"t = a.min[1]", "no dimension 1"},
           {"t = len(a)", "write a.extent[0]"},
           {"t = int(g)", "i32(x)"},
           {"t = sqrt(g, g)", "too many arguments; write sqrt(a)"},
           {"if n:\n  pass", "a condition must be bool"},
           {"if n > 0:\n  t = 1\nout[0] = t", "5:14: 't' is no longer defined"},
           {"a[0] = 1", "3:5: 'a' is an input, so it cannot be written"},
           {"for x in range(n):\n  x = 1", "copy it to a new name"},
           {"lim = 3000000000\nt = n < lim", "4:13: 3000000000 does not fit in i32"},
           {"m = 1 << 32\nt = n < m", "4294967296 does not fit in i32"},
           {"m = 1 << 32\nm += 1", "4294967296 does not fit in i32"},
           {"m = (1 << 100) * (1 << 100)", "too large"},
           {"for x in range(2):\n  out[x * 4294967296 + n] = 1", "4294967296 does not fit in i32"},
           {"w = 2\nw = 4\ns = allocate(i32, [ring(w)])", "never assigned again"},
           {"if n > 0: t = 1\nelif n < 0: t = 2\nout[0] = t", "'t' is no longer defined"},
           {"if n > 0: t = 1\nelse: t = t + 1\nout[0] = t", "4:15: 't' has no value yet"},
           {"inf = 1000000", "'inf' is a floating-point number, and cannot be a name"},
           {"t = a.extent(0)", "write a.extent[0]"},
           {"t = true", "write True"},
           {"n + 1", "this value is not used"},
           {"t = 0\nfor x in parallel(n):\n  t += 1", "5:7: 't' is shared by iterations"},
           {"for a in range(4):\n  pass", "'a' already names something else"},
           {"i = 0\nfor i in range(4): pass\nout[0] = i", "'i' is no longer defined"},
           {"for x in a:\n  pass", "a loop runs over range"},
           {"for x in vectorize(n):\n  pass", "add max_extent=N"},
           {"for x in range(0, n, 0):\n  pass", "a step cannot be 0"},
           {"s = allocate(i32, [4])\ndel s\ns[0] = 1", "'s' is no longer defined"},
           {"t: alias = out[0]\nout[1] = t\nout[2] = t", "5:14: alias 't'"},
           {"assert n > 0, bad_argument(\"{} {}\", n)", "one {} for each"},
           {"t = (n", "3:9: this bracket is never closed"},
           {"t = \"a", "never closed"},
           {"t = n \xE2\x80\x93 1", "plain ASCII"},
           {"if n > 0:\n    pass\n  pass", "indentation matches no block"},
           {"pass\n  pass", "does not start a block"},
           {"if n > 0:\npass", "expected an indented block"}}) {
    check_refused(body, message);
  }
  check_error(Errc::syntax, "1:1: the script has no pipeline", [] { parse(""); });
  check_error(Errc::syntax, "up to version 2", [] { parse(replaced(with_body("pass"), "=1", "=3")); });
  check_error(Errc::syntax, "the passes are loops, ",
              [] { parse(replaced(with_body("pass"), "version=1", "after='x'")); });
  check_error(Errc::syntax, "2:5: 'abs' has another signature on line 1",
              [] { parse("p = extern('abs', i32, [i32])\nq = extern('abs', f32, [f32])\n" + with_body("pass")); });
  check_error(Errc::syntax, "starts with 'llvm.'",
              [] { parse("p = extern('llvm.trap', i32, [])\n" + with_body("pass")); });
  check_error(Errc::syntax, "has data for 2 elements",
              [] { parse("t = constant(u8, [3], [1, 2])\n" + with_body("pass")); });
}

TEST_CASE("nesting and size have limits") {
  check_refused("t = " + repeated("(", 100'000) + "n" + repeated(")", 100'000), "nested more than 200", Errc::limit);
  check_refused("t = " + repeated("-", 100'000) + "n", "nested more than 200", Errc::limit);
  check_refused("t = " + repeated("n if n > 0 else ", 300) + "n", "nested more than 200", Errc::limit);
  check_refused("t = n" + repeated(" < n", 300), "nested more than 200", Errc::limit);
  check_refused("t = n" + repeated(" + n", 10'001), "more than 10000 operations", Errc::limit);
  check_refused("if n > 0: pass" + repeated("\nelif n > 0: pass", 1001), "nested more than 1000", Errc::limit);
  check_refused("for x in vectorize(1025): pass", "the limit is 1024", Errc::limit);
  CHECK(parse(with_body("t = " + repeated("(", 190) + "n" + repeated(")", 190) + repeated(" + n", 9000))).body.size() ==
        1);
}

TEST_CASE("the guide's scripts parse") {
  const std::string page = read("docs/script.md");
  const std::string fence = "```python\n";
  int count = 0;
  for (size_t start = page.find(fence); start != std::string::npos; start = page.find(fence, start)) {
    start += fence.size();
    round_trip(parse(page.substr(start, page.find("```", start) - start)));
    ++count;
  }
  CHECK(count >= 3);
}

// Each row of the page's tables has an example, which is a statement, or an expression that is then assigned.
TEST_CASE("the reference page agrees with the parser") {
  const std::regex row(R"(\| `(\w+)` +\| `(.+?)` +\| (yes|no) +\|.*)");
  std::set<std::string> listed;
  std::istringstream page(read("docs/script-reference.md"));
  bool is_expression = false;
  for (std::string line; std::getline(page, line);) {
    if (line.starts_with("## ")) is_expression = line != "## Statements";
    std::smatch match;
    if (!std::regex_match(line, match, row)) continue;
    INFO(line);
    listed.insert(match[1]);
    const std::string example = replaced(replaced(match[2], "\\|", "|"), " \xE2\x8F\x8E ", "\n");
    const std::string body = "s = allocate(i32, [8])\n" + std::string(is_expression ? "t = " : "") + example;
    if (match[3] == "yes") {
      round_trip(parse(with_body(body)));
    } else {
      check_refused(body, "; ");  // a refusal goes on to say what to write
    }
  }
  std::istringstream python_nodes(
      "FunctionDef AsyncFunctionDef ClassDef Return Delete Assign TypeAlias AugAssign AnnAssign For AsyncFor While If "
      "With "
      "AsyncWith Match Raise Try TryStar Assert Import ImportFrom Global Nonlocal Expr Pass Break Continue BoolOp "
      "NamedExpr "
      "BinOp UnaryOp Lambda IfExp Dict Set ListComp SetComp DictComp GeneratorExp Await Yield YieldFrom Compare Call "
      "FormattedValue JoinedStr Constant Attribute Subscript Starred Name List Tuple Slice And Or Add Sub Mult MatMult "
      "Div Mod "
      "Pow LShift RShift BitOr BitXor BitAnd FloorDiv Invert Not UAdd USub Eq NotEq Lt LtE Gt GtE Is IsNot In NotIn");
  for (std::string node; python_nodes >> node;) CHECK_MESSAGE(listed.contains(node), node);
  for (const auto& operation : named_operations()) check_contains(page.str(), "`" + std::string(operation.name));
}
