#include "portable/helpers.hpp"

#include <algorithm>

namespace weft::ir::portable {
namespace {

using Feature = Target::Feature;

constexpr std::array<std::string_view, 4> roundings{"round", "floor", "ceil", "trunc"};  // as x86 numbers them

std::string size_letter(Type type) { return {"bw d   q"[size_of(type) - 1]}; }

std::string each_lane(const std::string& statement) { return "for (int i = 0; i < $N; ++i) " + statement; }

/// `pattern` for each lane, with `$i` as its number.
std::string lane_list(int lanes, std::string_view pattern, std::string_view separator = ", ") {
  Texts parts;
  for (int lane = 0; lane < lanes; ++lane) parts.push_back(filled(pattern, [&](char) { return std::to_string(lane); }));
  return joined(parts, separator);
}

std::string instruction_on(const std::string& instruction, bool has_two_operands) {
  return "$V r;\n__asm__(\"" + instruction +
         (has_two_operands ? R"( %2, %1, %0" : "=$R"(r) : "$R"(a), WEFT_SOURCE(b));)"
                           : R"( %1, %0" : "=$R"(r) : "$R"(a));)") +
         "\nreturn r;";
}

std::string indented(const std::string& lines) {
  std::string text;
  for (size_t i = 0; i < lines.size(); ++i) {
    if ((i == 0 || lines[i - 1] == '\n') && lines[i] != '#') text += "  ";
    text += lines[i];
  }
  return text + "\n";
}

constexpr const char* rounding_product = R"(__extension__ typedef unsigned __int128 wide;
const wide beyond = (wide)1 << 64;
wide size = (wide)a_size * b_size;
if (size == 0 || by > 128) return 0;
if (by > 0) {
  size = (size - negative) >> (by - 1); /* a tie rounds up */
  size = (size >> 1) + (size & 1);
} else if (size < beyond) {
  size = by <= -64 ? beyond : size << -by;
}
return size < most ? (uint64_t)size : most;)";

}  // namespace

std::string x86_test(const Target& target) {
  if (!target.has(Feature::avx2)) return {};
  const bool is_wide = target.has(Feature::avx512);
  const std::string registers = is_wide ? "v" : "x";
  // The instructions are in AT&T's syntax, which clang would take for Intel's with the operands reversed.
  constexpr const char* dialect = R"c(__attribute__((used)) static void weft_check_syntax(void) {
  __asm__("{|.error \"compile this file without -masm=intel\"}" ::);
}
)c";
  return (is_wide ? "#if defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__) && defined(__FMA__)\n"
                  : "#if defined(__AVX2__) && defined(__FMA__)\n") +
         ("#define WEFT_X86\n#ifdef __clang__ /* given the choice, it always takes memory */\n#define WEFT_SOURCE \"" +
          registers + "\"\n#else\n#define WEFT_SOURCE \"" + registers + "m\"\n#endif\n" + dialect + "#endif\n");
}

bool Helpers::define(const std::string& key, const std::function<std::string()>& text) {
  if (!defined_.insert(key).second) return false;
  const std::string own = text();  // it may define what it needs first
  text_ += own;
  return true;
}

std::string Helpers::type(const Shape& shape) {
  if (shape.lanes == 1) return c_type(shape.type);
  define(shape.suffix(), [&] {
    const std::string size = " __attribute__((vector_size(" + std::to_string(shape.bytes()) + ")";
    const std::string start = "typedef " + c_type(shape.type) + " ";
    return start + shape.suffix() + size + "));\n" + start + "any_" + shape.suffix() + size +
           ", aligned(1), may_alias));\n\n";
  });
  return shape.suffix();
}

std::string Helpers::expand(std::string_view pattern, const Shape& shape) {
  return filled(pattern, [&](char letter) -> std::string {
    switch (letter) {
      case 'V': return type(shape);
      case 'A': return unaligned_type(shape);
      case 'T': return c_type(shape.type);  // of a lane
      case 'U': return type({unsigned_type(shape.type), shape.lanes});
      case 'M': return type({signed_type(size_of(shape.type)), shape.lanes});  // a mask
      case 'N': return std::to_string(shape.lanes);
      case 'B': return std::to_string(bits_of(shape.type));
      case 'S': return size_letter(shape.type);
      case 'R': return target_.has(Feature::avx512) ? "v" : "x";  // the registers that an instruction may use
      case '?': return use("select", shape);
      default: return {letter};
    }
  });
}

std::string Helpers::function(const std::string& name, const Shape& shape, const std::function<Recipe()>& recipe) {
  define(name, [&] {
    const auto [result, parameters, body, x86] = recipe();
    const bool has_x86 = !x86.empty() && target_.has(Feature::avx2);
    const std::string all = has_x86 ? "#ifdef WEFT_X86\n" + x86 + "\n#else\n" + body + "\n#endif" : body;
    return expand("WEFT_INLINE " + result + " " + name + "(" + parameters + ") {\n" + indented(all) + "}\n\n", shape);
  });
  return name;
}

/// C allows these to be declared without their header, whose macros could clash with labels.
std::string Helpers::from_c_library(std::string_view stem, Type type) {
  const std::string name = std::string(stem == "round" ? "nearbyint"
                                       : stem == "abs" ? "fabs"
                                                       : stem) +
                           (type == Type::f32 ? "f" : "");
  define(name, [&] { return c_type(type) + " " + call(name, Texts(stem == "fma" ? 3 : 1, c_type(type))) + ";\n\n"; });
  return name;
}

std::string Helpers::use(std::string_view stem, const Shape& shape) {
  const bool is_extreme = stem == "min" || stem == "max";
  if (shape.lanes == 1 && is_float(shape.type) && !is_extreme) return from_c_library(stem, shape.type);
  return function(std::string(stem) + "_" + shape.suffix(), shape, [&] {
    if (shape.lanes == 1) return for_scalars(stem, shape.type);
    const bool is_access = stem.starts_with("load") || stem.starts_with("store") || stem == "gather";
    return is_access ? access(stem, shape) : arithmetic(stem, shape);
  });
}

Helpers::Recipe Helpers::for_scalars(std::string_view stem, Type type) {
  if (stem == "min") return {"$V", "$V a, $V b", "return a < b ? a : b;"};
  if (stem == "max") return {"$V", "$V a, $V b", "return a > b ? a : b;"};
  if (stem == "abs") return {"$V", "$V a", "return ($V)(a < 0 ? 0 - ($U)a : ($U)a);"};
  if (stem == "popcount")
    return {"$V", "$V a", "$V count = 0;\nfor ($U bits = ($U)a; bits != 0; bits &= bits - 1) ++count;\nreturn count;"};
  if (stem == "rounded_product")
    return {"$V", "$V a_size, $V b_size, int by, bool negative, $V most", rounding_product};
  if (stem == "rounding_mul_shift_right") {
    const std::string product = use("rounded_product", {Type::u64});
    if (!is_signed(type)) return {"$V", "$V a, $V b, int by", "return " + product + "(a, b, by, false, UINT64_MAX);"};
    const std::string size = "($U)" + use("abs", {type});
    return {"$V", "$V a, $V b, int by",
            "const bool negative = (a < 0) != (b < 0);\nconst $U size = " + product + "(" + size + "(a), " + size +
                "(b), by, negative, ($U)INT64_MAX + negative);\nreturn ($V)(negative ? 0 - size : size);"};
  }
  // These wrap, which signed arithmetic in C must not.
  const std::string sign = stem == "add" ? "+" : stem == "sub" ? "-" : "*";
  return {"$V", "$V a, $V b", "return ($V)(($U)a " + sign + " ($U)b);"};
}

std::string Helpers::x86_instruction(std::string_view stem, Type type) const {
  const bool is_wide = target_.has(Feature::avx512);
  if (!target_.has(Feature::avx2)) return {};
  if (is_float(type)) {
    const std::string size = type == Type::f32 ? "ps" : "pd";
    if (stem == "min" || stem == "max" || stem == "sqrt") return "v" + std::string(stem) + size;
    const auto* const rounding = std::ranges::find(roundings, stem);
    if (rounding == roundings.end()) return {};
    constexpr int raises_no_flag = 8;
    return (is_wide ? "vrndscale" : "vround") + size + " $$" +
           std::to_string(raises_no_flag + (rounding - roundings.begin())) + ",";
  }
  if (size_of(type) == 8 && !is_wide) return {};
  if (stem == "min" || stem == "max") return "vp" + std::string(stem) + (is_signed(type) ? "s$S" : "u$S");
  if (stem == "abs") return is_signed(type) ? "vpabs$S" : "";
  if (size_of(type) > 2) return {};
  if (stem.starts_with("saturating_") && !stem.ends_with("cast"))
    return "vp" + std::string(stem.substr(stem.size() - 3)) + (is_signed(type) ? "s$S" : "us$S");
  return stem == "rounding_halving_add" && !is_signed(type) ? "vpavg$S" : "";
}

bool Helpers::has_instruction(Op op, const Shape& shape) const {
  return shape.lanes > 1 && shape.type != Type::boolean && !x86_instruction(operation(op).name, shape.type).empty();
}

Helpers::Recipe Helpers::arithmetic(std::string_view stem, const Shape& shape) {
  const Type type = shape.type;
  const std::string instruction = x86_instruction(stem, type);
  const auto of = [&](bool has_two, const std::string& body) {
    return Recipe{"$V", has_two ? "$V a, $V b" : "$V a", body,
                  instruction.empty() ? "" : instruction_on(instruction, has_two)};
  };
  if (stem == "splat") return {"$V", "$T a", "return a - ($V){0};"};
  if (stem == "select") return {"$V", "$M mask, $V a, $V b", "return ($V)((mask & ($M)a) | (~mask & ($M)b));"};
  if (stem == "any_of") {
    return {"bool", "$V mask", "$T found = 0;\n" + each_lane("found |= mask[i];") + "\nreturn found != 0;",
            shape.bytes() == 64
                ? "uint64_t bits;\n__asm__(\"vpmovb2m %1, %0\" : \"=k\"(bits) : \"v\"(mask));\nreturn bits != 0;"
                : "uint32_t bits;\n__asm__(\"vpmovmskb %1, %0\" : \"=r\"(bits) : \"x\"(mask));\nreturn bits != 0;"};
  }
  if (stem == "min") return of(true, "return $?(($M)(a < b), a, b);");
  if (stem == "max") return of(true, "return $?(($M)(a > b), a, b);");
  if (stem == "abs")
    return of(false, is_float(type) ? "return ($V)(($M)a & INT$B_MAX);" : "return $?(($M)(a < 0), ($V)-($U)a, a);");
  if (stem == "add" || stem == "sub" || stem == "mul") return for_scalars(stem, type);
  if (stem == "rounding_halving_add") return of(true, "return (a | b) - ((a ^ b) >> 1);");
  if (stem.starts_with("saturating_")) {
    const std::string exact = stem.ends_with("add") ? "a[i] + b[i]" : "a[i] - b[i]";
    const auto limit = [](scalar::Wide value) { return std::to_string(static_cast<int>(value)); };
    const std::string above = call(use("max", {Type::i32}), {exact, limit(scalar::lowest(type))});
    return of(true, each_lane("a[i] = ($T)" + call(use("min", {Type::i32}), {above, limit(scalar::highest(type))})) +
                        ";\nreturn a;");
  }
  if (stem != "fma") return of(false, each_lane("a[i] = " + use(stem, {type}) + "(a[i]);") + "\nreturn a;");
  return {"$V", "$V a, $V b, $V c", each_lane("c[i] = " + use(stem, {type}) + "(a[i], b[i], c[i]);") + "\nreturn c;",
          std::string("__asm__(\"vfmadd231") + (type == Type::f32 ? "ps" : "pd") +
              " %2, %1, %0\" : \"+$R\"(c) : \"%$R\"(a), WEFT_SOURCE(b));\nreturn c;"};
}

Helpers::Recipe Helpers::access(std::string_view stem, const Shape& shape) {
  if (stem == "load") return {"$V", "const $T* p", "return *(const $A*)p;"};
  if (stem == "store") return {"void", "$T* p, $V a", "*($A*)p = a;"};
  if (stem == "load_every")
    return {"$V", "const $T* p, int64_t step", "return ($V){" + lane_list(shape.lanes, "p[$i * step]") + "};"};
  if (stem == "store_every")
    return {"void", "$T* p, int64_t step, $V a", lane_list(shape.lanes, "p[$i * step] = a[$i];", " ")};
  if (stem == "gather")
    return {"$V", "const $T* p, const int32_t* at", "return ($V){" + lane_list(shape.lanes, "p[at[$i]]") + "};"};
  if (stem == "store_first") return {"void", "$T* p, size_t count, $V a", "memcpy(p, &a, count * sizeof *p);"};
  if (stem == "load_first") {
    // Half a register comes through an integer, and not through the stack.
    const std::string half =
        "uint64_t bits = 0;\nif (count * sizeof *p <= sizeof bits) {\n  memcpy(&bits, p, count * sizeof *p);\n  return "
        "($V)(" +
        type({Type::u64, shape.bytes() / 8}) + "){bits};\n}\n";
    return {"$V", "const $T* p, size_t count", half + "$V a = {0};\nmemcpy(&a, p, count * sizeof *p);\nreturn a;"};
  }
  const bool loads = stem == "load_where";
  std::string x86;
  if (target_.has(Feature::avx512)) {
    x86 =
        "uint64_t bits;\n__asm__(\"vpmov$S2m %1, %0\" : \"=Yk\"(bits) : \"v\"(mask));\n__asm__(\"vmovdqu$B %1, "
        "%0%{%2%}";
    x86 += loads ? R"(%{z%}" : "=v"(a) : "m"(*(const $A*)p), "Yk"(bits));)"
                 : R"(" : "+m"(*($A*)p) : "v"(a), "Yk"(bits));)";
  } else if (size_of(shape.type) >= 4) {
    x86 = "__asm__(\"vpmaskmov$S %1, %2, %0\" : ";
    x86 += loads ? R"("=x"(a) : "m"(*(const $A*)p), "x"(mask));)" : R"("+m"(*($A*)p) : "x"(a), "x"(mask));)";
  }
  if (!loads) return {"void", "$T* p, $M mask, $V a", each_lane("if (mask[i]) p[i] = a[i];"), x86};
  return {"$V", "const $T* p, $M mask", "$V a = {0};\n" + each_lane("if (mask[i]) a[i] = p[i];") + "\nreturn a;",
          x86.empty() ? "" : "$V a;\n" + x86 + "\nreturn a;"};
}

std::string Helpers::reinterpretation(Type from, Type to) {
  return function("bits_as_" + Shape{to}.suffix() + "_from_" + Shape{from}.suffix(), {to},
                  [&] { return Recipe{"$V", c_type(from) + " a", "$V r;\nmemcpy(&r, &a, sizeof r);\nreturn r;"}; });
}

std::string Helpers::saturation(Type from, Type to) {
  return function("saturate_" + Shape{from}.suffix() + "_to_" + Shape{to}.suffix(), {to}, [&] {
    const auto real = [&](scalar::Wide value) {
      return literal(from, scalar::from_double(from, static_cast<double>(value)));
    };
    const auto whole = [&](scalar::Wide value) { return literal(to, static_cast<uint64_t>(value)); };
    const scalar::Wide low = scalar::lowest(to), high = scalar::highest(to);
    return Recipe{"$V", c_type(from) + " a",
                  "if (a > " + real(low) + " && a < " + real(high + 1) + ") return ($V)a;\nreturn a > 0 ? " +
                      whole(high) + " : a < 0 ? " + whole(low) + " : 0;"};
  });
}

std::string Helpers::widening(Type from, const Shape& to) {
  const auto holding = [&](Type type) { return Shape{type, std::max(to.lanes, least_vector_bytes / size_of(type))}; };
  return function("widen_" + Shape{from}.suffix() + "_to_" + to.suffix(), to, [&] {
    std::string body;
    if (size_of(to.type) == 2 * size_of(from)) {
      type({from, to.lanes});
      body = "return __builtin_convertvector(__builtin_shufflevector(a, a, " + lane_list(to.lanes, "$i") + "), $V);";
    } else {  // gcc takes a longer step lane by lane
      const Type middle = integer_type(is_signed(from), 2 * static_cast<size_t>(size_of(from)));
      body = "return " + widening(middle, to) + "(" + widening(from, holding(middle)) + "(a));";
    }
    std::string instruction = (is_signed(from) ? "vpmovsx" : "vpmovzx") + size_letter(from) + "$S";
    if (is_float(to.type)) instruction = from == Type::f32 ? "vcvtps2pd" : from == Type::i32 ? "vcvtdq2pd" : "";
    const std::string x86 = "$V r;\n__asm__(\"" + instruction + " %1, %0\" : \"=$R\"(r) : WEFT_SOURCE(a));\nreturn r;";
    return Recipe{"$V", type(holding(from)) + " a", body, instruction.empty() ? "" : x86};
  });
}

std::string Helpers::conversion(const Shape& from, Type to) {
  return function("convert_" + Shape{to}.suffix() + "_from_" + from.suffix(), from, [&] {
    const Shape result{to, std::max(from.lanes, least_vector_bytes / size_of(to))};
    std::string body;
    if (is_integer(to)) {
      const std::string beyond =
          literal(from.type, scalar::from_double(from.type, static_cast<double>(scalar::highest(to) + 1)));
      body =
          "#ifdef __clang__ /* a lane that does not fit would spoil whatever it is masked into */\na = ($V)(($M)a & "
          "($M)(a < " +
          beyond + "));\n#endif\n";
    }
    const std::string lanes = "__builtin_convertvector(a, " + type({to, from.lanes}) + ")";
    body += "return " +
            (result.lanes == from.lanes ? lanes : call("__builtin_shufflevector", {lanes, lanes, "0, 1, 0, 1"})) + ";";
    return Recipe{type(result), "$V a", body};
  });
}

}  // namespace weft::ir::portable
