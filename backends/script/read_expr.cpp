#include "script/read_expr.hpp"

#include <weft/ir/build.hpp>
#include <weft/ir/format.hpp>
#include <weft/ir/formulas.hpp>

#include <algorithm>

namespace weft::ir::script {
namespace {

using Kind = Syntax::Kind;
using Literal = Syntax::Literal;

Type default_type(const Syntax& e) {
  return e.literal == Literal::real ? loop::default_float_type : loop::default_integer_type;
}

Op op_of(std::string_view symbol) {
  static constexpr auto table = std::to_array<std::pair<std::string_view, Op>>({{"+", Op::add},
                                                                                {"-", Op::sub},
                                                                                {"*", Op::mul},
                                                                                {"/", Op::div},
                                                                                {"//", Op::div},
                                                                                {"%", Op::mod},
                                                                                {"&", Op::bit_and},
                                                                                {"|", Op::bit_or},
                                                                                {"^", Op::bit_xor},
                                                                                {"<<", Op::shift_left},
                                                                                {">>", Op::shift_right},
                                                                                {"==", Op::eq},
                                                                                {"!=", Op::ne},
                                                                                {"<", Op::lt},
                                                                                {"<=", Op::le},
                                                                                {">", Op::lt},
                                                                                {">=", Op::le}});
  return std::ranges::find(table, symbol, &std::pair<std::string_view, Op>::first)->second;
}

/// What to say about a call of a name that is neither a function nor an extern.
std::string advice_on_calling(std::string_view name) {
  if (name == "int" || name == "float") return "cast with a type's name, such as i32(x) or f32(x)";
  if (name == "len") return "write a.extent[0]";
  if (name == "sum" || name == "any" || name == "all" || name == "sorted") return "write it as a loop";
  if (name == "print") return "it is a statement; in an expression write printed(value, \"text {}\", details...)";
  if (name == "print_when")
    return "write printed_when(condition, value, \"text {}\", details...), or print under an if";
  if (loop::is_builtin(name)) return "it belongs in a statement of its own";
  return "declare a C function before the pipeline, as in: name = extern(\"symbol\", f32, [f32, i32])";
}

}  // namespace

void ExprReader::emit(const Syntax& at, loop::Stmt::Variant statement) {
  if (block_ == nullptr) fail(at, "this must be inside the pipeline");
  const auto* store = std::get_if<loop::Store>(&statement);
  if (store != nullptr && varies(store->value) && locals_.contains(store->storage)) {
    fail(at,
         "a name that is assigned again cannot hold a vector; use a new name, select(), or an array with an element "
         "for each lane");
  }
  block_->push_back({std::move(statement), source().location(at.offset)});
}

Block ExprReader::collect(const std::function<void()>& read) {
  Block statements;
  Block* const outer = std::exchange(block_, &statements);
  read();
  block_ = outer;
  return statements;
}

loop::StoragePtr ExprReader::allocate_local(const Syntax& at, std::string_view name, Type type) {
  loop::StoragePtr storage = loop::make_storage(std::string(name), loop::Storage::Kind::scratch, type, 0);
  emit(at, loop::Allocate{storage, {}});
  add_local(storage);
  return storage;
}

Expr ExprReader::alone(const Syntax& e) { return e.literal == Literal::no ? typed(e) : literal(e, default_type(e)); }

Expr ExprReader::expected(const Syntax& e, Type type, const std::string& place) {
  const bool takes_type =
      e.literal != Literal::no && (is_float(type) || (is_integer(type) && e.literal == Literal::integer));
  return takes_type ? literal(e, type) : coerce(e, alone(e), type, place);
}

Expr ExprReader::first_value(const Syntax& e, const std::string& place) {
  if (e.literal == Literal::integer) return literal(e, Type::i32);
  const Expr value = alone(e);
  return value->type == Type::index ? coerce(e, value, Type::i32, place) : value;
}

void ExprReader::name_constant(const Syntax& statement) {
  // A malformed number is an error even if it is never used.
  if (statement[1].literal == Literal::integer) {
    whole_number(statement[1]);
  } else {
    literal(statement[1], Type::f64);
  }
  bind(statement[0], {.kind = Symbol::Kind::alias});
}

void ExprReader::check_narrowing(const Syntax& at, const Expr& value, Type type) const {
  if (const std::optional<int64_t> lost = loop::constant_lost_in(type, value)) {
    fail(at, "this index becomes an i32 here, but " + std::to_string(*lost) +
                 " does not fit in i32; cast the other side with index(...) or i64(...), or wrap this with i32(...)");
  }
}

Expr ExprReader::condition(const Syntax& e) {
  Expr value = alone(e);
  if (value->type != Type::boolean) {
    fail(e, "a condition must be bool, but this is " + type_name(value->type) + "; compare it, as in x != 0");
  }
  return value;
}

Expr ExprReader::updated(const Syntax& statement, const Expr& current) {
  const Expr value = infix(statement, {&statement[0], current}, operand(statement[1]));
  return coerce(statement[1], value, current->type, "the result of " + std::string(statement.text) + "=");
}

Expr ExprReader::coerce(const Syntax& at, const Expr& value, Type type, const std::string& place) const {
  check_narrowing(at, value, type);
  if (value->type == type || loop::converts_implicitly(value->type, type)) return loop::cast(type, value);
  fail(at, place + " must be " + type_name(type) + ", but this is " + type_name(value->type) + "; cast it with " +
               type_name(type) + "(...)");
}

/// The IR converts 16-bit floats only to and from the wider floats.
Expr ExprReader::convert(const Syntax& at, const Expr& value, Type type) const {
  const Type from = value->type;
  if (from == type) return value;
  if (from == Type::pointer || type == Type::pointer) fail(at, "a pointer cannot be cast; use reinterpret with u64");
  const auto is_wide_float = [](Type t) { return t == Type::f32 || t == Type::f64; };
  if (is_half(from) && !is_wide_float(type)) return loop::cast(type, loop::cast(Type::f32, value));
  if (is_half(type) && !is_wide_float(from)) return loop::cast(type, loop::cast(Type::f64, value));
  return loop::cast(type, value);
}

Expr ExprReader::literal(const Syntax& e, Type type) {
  if (e.kind == Kind::number || (e.is_fixed && e.literal == Literal::integer)) {
    return loop::make({.op = Op::constant, .type = type, .bits = bits(e, type)});
  }
  if (e.kind == Kind::name) return literal(e.named_value(), type);
  if (e.kind == Kind::conditional) return conditional(e, type);
  // As in Python, a step such as the shift in (1 << 8) - 1 does not wrap at a narrow type.
  Type working = type;
  if (e.literal == Literal::integer && type != Type::i64 && type != Type::u64) working = loop::default_integer_type;
  const auto part = [&](size_t i) { return Operand{&e[i], literal(e[i], working)}; };
  const Operand first = part(0);
  const Expr value = e.kind == Kind::unary ? unary(e, first) : infix(e, first, part(1));
  check_narrowing(e, value, type);
  return convert(e, value, type);
}

Expr ExprReader::as_type(const Operand& operand, Type type) {
  if (!operand.value) return expected(*operand.syntax, type, "each operand");
  check_narrowing(*operand.syntax, operand.value, type);
  return convert(*operand.syntax, operand.value, type);
}

Type ExprReader::shared_type(const Syntax& at, std::span<const Operand> operands) const {
  std::optional<Type> shared;
  bool has_real_literal = false;
  for (const Operand& operand : operands) {
    has_real_literal |= !operand.value && operand.syntax->literal == Literal::real;
    if (!operand.value) continue;
    const Type type = operand.value->type;
    const std::optional<Type> common = loop::common_type(shared.value_or(type), type);
    if (!common) {
      fail(at, type_name(*shared) + " and " + type_name(type) +
                   " do not mix, as neither holds every value of the other; cast one of them");
    }
    shared = common;
  }
  const Type type = shared.value_or(loop::default_integer_type);
  return has_real_literal && is_integer(type) ? loop::default_float_type : type;
}

Expr ExprReader::apply(const Syntax& at, Op op, std::vector<Operand> operands) {
  const Operation& operation = ir::operation(op);
  Expr amount;
  if (is_shift(operation.op)) {
    const Operand& last = operands.back();
    amount = last.value ? last.value : as_type(last, loop::default_amount_type);
    if (!is_integer(amount->type)) fail(*last.syntax, "a shift amount must be an integer");
    operands.pop_back();
  }
  Type type = shared_type(at, operands);
  if (operation.accepts == loop::Accepts::floats && is_integer(type)) type = loop::default_float_type;
  if (!loop::accepts(operation.accepts, type)) {
    fail(at,
         in_quotes(at.text) + " takes " + std::string(loop::describe(operation.accepts)) + ", not " + type_name(type));
  }
  const Type working = is_half(type) ? Type::f32 : type;
  std::vector<Expr> values;
  for (const Operand& operand : operands) values.push_back(loop::cast(working, as_type(operand, type)));
  if (amount) values.push_back(amount);
  return loop::cast(loop::result_type(op, type), loop::make(op, loop::result_type(op, working), std::move(values)));
}

Expr ExprReader::infix(const Syntax& at, const Operand& left, const Operand& right) {
  if (at.text == ">" || at.text == ">=") return apply(at, op_of(at.text), {right, left});
  Expr result = apply(at, op_of(at.text), {left, right});
  if (at.text == "/" && !is_float(result->type)) fail(at, "'/' is for floats; write a // b, or f32(a) / b");
  if (at.text == "//" && is_float(result->type)) fail(at, "'//' is for integers; write floor(a / b)");
  return result;
}

Expr ExprReader::typed(const Syntax& e) {
  switch (e.kind) {
    case Kind::name: return name(e);
    case Kind::unary: return e.text == "not" ? loop::negate(condition(e[0])) : unary(e, operand(e[0]));
    case Kind::binary: {
      if (e.text == "and" || e.text == "or") {
        return short_circuit(e, e.text == "and" ? Op::bit_and : Op::bit_or, condition(e[0]),
                             [&] { return condition(e[1]); });
      }
      const Operand left = operand(e[0]);
      return infix(e, left, operand(e[1]));
    }
    case Kind::comparison: return comparison(e, operand(e[0]), 1);
    case Kind::conditional: return conditional(e);
    case Kind::call: return call(e);
    case Kind::subscript: {
      if (e[0].kind == Kind::attribute) return field(e);
      Element place = element(e);
      return loop::load(std::move(place.storage), std::move(place.indices));
    }
    case Kind::attribute: fail(e, "the only attributes are a.min[d], a.extent[d] and a.stride[d]");
    case Kind::string: fail(e, "a string is not a value; it can only be a message");
    case Kind::list: fail(e, "a list is not a value; use allocate(), or constant() before the pipeline");
    default: fail(e, "a tuple is not a value; give each part a name or a statement of its own");
  }
}

Expr ExprReader::name(const Syntax& e) const {
  if (e.text == "True" || e.text == "False") return loop::boolean(e.text == "True");
  const Symbol& symbol = resolve(e);
  if (!symbol.value) {
    fail(e, in_quotes(e.text) + (symbol.storage
                                     ? " is an array; name one element, as in a[x, y], or a[()] if it has no dimensions"
                                     : " is not a value"));
  }
  const bool may_change = symbol.value->reads_mutable || symbol.value->has_effects;
  if (symbol.kind == Symbol::Kind::alias && may_change && symbol.statement != statement_number_) {
    fail(e, "alias " + in_quotes(e.text) +
                " reads an output or an allocation, or has an effect, so only the statement " +
                "right after it can use it; remove ': alias' to keep its value");
  }
  return symbol.value;
}

Expr ExprReader::field(const Syntax& e) const {
  const Syntax& attribute = e[0];
  const std::string_view name = attribute.text;
  if ((name != "min" && name != "extent" && name != "stride") || e.parts.size() != 2) {
    fail(attribute, "the only attributes are a.min[d], a.extent[d] and a.stride[d]");
  }
  const loop::StoragePtr& storage = resolve(attribute[0], Symbol::Kind::array, "an array").storage;
  if (storage->kind != loop::Storage::Kind::input && storage->kind != loop::Storage::Kind::output) {
    fail(attribute, "only an Input or an Output has ." + std::string(name) + "; use the values that " +
                        in_quotes(storage->name) + " was made with");
  }
  const auto dimension = static_cast<int>(integer(e[1], 0));
  if (dimension >= storage->rank)
    fail(e[1], in_quotes(storage->name) + " has no dimension " + std::to_string(dimension));
  if (name == "stride") return loop::buffer_field(Op::buffer_stride, storage, dimension);
  return loop::buffer_field(name == "min" ? Op::buffer_min : Op::buffer_extent, storage, dimension);
}

ExprReader::Element ExprReader::element(const Syntax& subscript) {
  if (subscript.kind != Kind::subscript) fail(subscript, "expected an element of an array, such as a[x, y]");
  if (subscript[0].kind == Kind::subscript) fail(subscript, "write one subscript for all dimensions, as in a[x, y]");
  Element result{resolve(subscript[0], Symbol::Kind::array, "an array").storage, {}};
  std::span<const Syntax> indices = std::span(subscript.parts).subspan(1);
  if (indices.size() == 1 && indices[0].kind == Kind::tuple) indices = indices[0].parts;
  if (std::cmp_not_equal(indices.size(), result.storage->rank)) {
    fail(subscript, in_quotes(result.storage->name) + " has " + std::to_string(result.storage->rank) +
                        " dimensions, but this gives " + std::to_string(indices.size()));
  }
  for (const Syntax& part : indices) result.indices.push_back(index(part));
  return result;
}

Expr ExprReader::unary(const Syntax& e, const Operand& value) {
  return apply(e, e.text == "-" ? Op::neg : Op::bit_not, {value});
}

Expr ExprReader::comparison(const Syntax& e, const Operand& left, size_t symbol) {
  const Operand right = operand(e[symbol + 1]);
  Expr result = infix(e[symbol], left, right);
  if (symbol + 2 == e.parts.size()) return result;
  return short_circuit(e, Op::bit_and, result, [&] { return comparison(e, right, symbol + 2); });
}

void ExprReader::refuse_skipping_lanes(const Syntax& at, const Expr& test) const {
  if (varies(test))
    fail(at, "this would skip a load or an effect in some lanes of a vector; write &, |, select() or an if");
}

Expr ExprReader::short_circuit(const Syntax& at, Op op, const Expr& first, const std::function<Expr()>& read_second) {
  Expr second;
  Block steps = collect([&] { second = read_second(); });
  if (steps.empty() && loop::is_pure(second)) return loop::make(op, Type::boolean, {first, second});
  for (const Expr& side : {first, second}) refuse_skipping_lanes(at, side);
  const loop::StoragePtr holds = allocate_local(at, "holds", Type::boolean);
  Expr result = loop::load(holds, {});
  emit(at, loop::Store{holds, {}, first});
  steps.push_back({loop::Store{holds, {}, second}, source().location(at.offset)});
  emit(at, loop::If{op == Op::bit_and ? result : loop::negate(result), std::move(steps), {}});
  return result;
}

Expr ExprReader::conditional(const Syntax& e, std::optional<Type> of_literals) {
  const Expr test = condition(e[1]);
  std::array<Operand, 2> arms;
  std::array<Block, 2> steps;
  for (size_t i = 0; i < 2; ++i) steps.at(i) = collect([&] { arms.at(i) = operand(e[2 * i]); });
  const Type type = of_literals ? *of_literals : shared_type(e, arms);
  bool is_lazy = false;
  for (size_t i = 0; i < 2; ++i) {
    Operand& arm = arms.at(i);
    std::ranges::move(collect([&] { arm.value = of_literals ? literal(*arm.syntax, type) : as_type(arm, type); }),
                      std::back_inserter(steps.at(i)));
    is_lazy |= !steps.at(i).empty() || !loop::is_pure(arm.value);
  }
  if (!is_lazy) return loop::select(test, arms[0].value, arms[1].value);
  for (const Expr& part : {test, arms[0].value, arms[1].value}) refuse_skipping_lanes(e, part);
  const loop::StoragePtr chosen = allocate_local(e, "chosen", type);
  for (size_t i = 0; i < 2; ++i) {
    steps.at(i).push_back({loop::Store{chosen, {}, arms.at(i).value}, source().location(e.offset)});
  }
  emit(e, loop::If{test, std::move(steps[0]), std::move(steps[1])});
  return loop::load(chosen, {});
}

Expr ExprReader::call(const Syntax& e) {
  const std::string_view name = e.callee();
  if (const Syntax& f = e[0]; f.kind == Kind::attribute && f[0].kind == Kind::name && !f[0].is_unassigned &&
                              (f.text == "min" || f.text == "extent" || f.text == "stride")) {
    const std::string dimension(e.parts.size() == 2 && e[1].kind == Kind::number ? e[1].text : "d");
    fail(e, "a shape is indexed, not called; write " + std::string(f[0].text) + "." + std::string(f.text) + "[" +
                dimension + "]");
  }
  if (name.empty()) fail(e, "only a plain name can be called; write sqrt(x), not math.sqrt(x)");
  if (const Symbol* own = find(name); own != nullptr && own->function) return extern_call(e);
  if (const std::optional<Type> type = loop::find_type(name)) return cast_call(e, *type);
  if (const Operation* operation = loop::find_operation(name)) return operation_call(e, *operation);
  if (name == "cast" || name == "saturating_cast" || name == "reinterpret" || name == "from_bits")
    return conversion_call(e);
  if (name == "require" || name == "printed" || name == "printed_when") return effect_call(e);
  if (name == "div_round_to_zero" || name == "mod_round_to_zero") return round_to_zero_call(e);
  if (name == "fast_inverse" || name == "fast_inverse_sqrt") return inverse_call(e);
  if (Expr leaf = leaf_call(e)) return leaf;
  if (name == "approx") return approx_call(e);
  if (name == "clamp") {
    const Arguments given = arguments(e, {"value, low, high", 3, 3});
    const Expr raised = apply(e, Op::max, {operand(given[0]), operand(given[1])});
    return apply(e, Op::min, {{&e, raised}, operand(given[2])});
  }
  if (name == "select") {
    const Arguments given = arguments(e, {"condition, if_true, if_false", 3, 3});
    const Expr test = condition(given[0]);
    const std::array arms{operand(given[1]), operand(given[2])};
    const Type type = shared_type(e, arms);
    return loop::make(Op::select, type, {test, as_type(arms[0], type), as_type(arms[1], type)});
  }
  return extern_call(e);
}

Expr ExprReader::cast_call(const Syntax& e, Type type) {
  const Syntax& value = arguments(e, {"value", 1, 1})[0];
  const bool is_constant =
      value.literal != Literal::no && (is_float(type) || (is_integer(type) && value.literal == Literal::integer));
  return is_constant ? literal(value, type) : convert(e, alone(value), type);
}

Expr ExprReader::operation_call(const Syntax& e, const Operation& operation) {
  const bool folds = is_extreme(operation.op);
  const std::string_view names = std::string_view("a, b, c").substr(0, (3 * operation.operands) - 2);
  const Arguments given = arguments(e, {names, operation.operands, folds ? max_operations : operation.operands});
  std::vector<Operand> operands;
  for (const Syntax& argument : given.positional.first(operation.operands)) operands.push_back(operand(argument));
  Expr result = apply(e, operation.op, std::move(operands));
  for (const Syntax& more : given.positional.subspan(operation.operands)) {
    result = apply(e, operation.op, {{&e, result}, operand(more)});
  }
  return result;
}

Expr ExprReader::round_to_zero_call(const Syntax& e) {
  const Arguments given = arguments(e, {"a, b", 2, 2});
  const std::array sides{operand(given[0]), operand(given[1])};
  const Type type = shared_type(e, sides);
  if (!is_integer(type)) fail(e, in_quotes(e.callee()) + " takes integers, not " + type_name(type));
  return round_to_zero(
      e.callee() == "div_round_to_zero" ? Op::div : Op::mod, as_type(sides[0], type), as_type(sides[1], type),
      [&](Op op, const Expr& a, const Expr& b) { return loop::make(op, type, {a, b}); },
      [&](int64_t value) { return loop::integer(type, value); });
}

Expr ExprReader::inverse_call(const Syntax& e) {
  const Operand given = operand(arguments(e, {"value", 1, 1})[0]);
  const Type own = shared_type(e, {&given, 1});
  if (!loop::accepts(loop::Accepts::numbers, own))
    fail(e, in_quotes(e.callee()) + " takes a number, not " + type_name(own));
  const Type type = is_float(own) ? own : loop::default_float_type;
  const Type working = is_half(type) ? Type::f32 : type;
  Expr divisor = loop::cast(working, as_type(given, type));
  if (e.callee() == "fast_inverse_sqrt") divisor = loop::make(Op::sqrt, working, {divisor});
  return loop::cast(type, loop::make(Op::div, working, {loop::real(working, 1), divisor}));
}

Expr ExprReader::leaf_call(const Syntax& e) const {
  const auto numbered = [&](Op op, const char* usage, int64_t least, int64_t most) {
    return loop::make({.op = op, .bits = static_cast<uint64_t>(integer(arguments(e, {usage, 1, 1})[0], least, most))});
  };
  const auto array = [&](const Syntax& name) { return resolve(name, Symbol::Kind::array, "an array").storage; };
  if (e.callee() == "lane_id") return numbered(Op::lane_id, "lanes", 1, loop::max_vector_width);
  if (e.callee() == "thread_id") return numbered(Op::thread_id, "threads", 1, loop::max_gpu_threads);
  if (e.callee() == "block_id") return numbered(Op::block_id, "axis", 0, 2);
  if (e.callee() == "device_offset")
    return loop::buffer_field(Op::device_offset, array(arguments(e, {"array", 1, 1})[0]), 0);
  if (e.callee() != "device_stride") return {};
  const Arguments given = arguments(e, {"array, dimension", 2, 2});
  return loop::buffer_field(Op::device_stride, array(given[0]), static_cast<int>(integer(given[1], 0)));
}

Expr ExprReader::approx_call(const Syntax& e) {
  const Expr exact = alone(arguments(e, {"operation", 1, 1})[0]);
  if (!is_float(exact->type) || !may_be_approximate(exact->op))
    fail(e, "approx takes one operation on f32 or f64 that rounds, as in approx(a + b)");
  return loop::approximated(exact);
}

Expr ExprReader::conversion_call(const Syntax& e) {
  const Arguments given = arguments(e, {"type, value", 2, 2});
  const Type to = type(given[0]);
  if (e.callee() == "from_bits") {
    const uint64_t pattern = bits(given[1], Type::u64);
    if (bits_of(to) < 64 && pattern >> bits_of(to) != 0) fail(given[1], "these are too many bits for " + type_name(to));
    return loop::make({.op = Op::constant, .type = to, .bits = scalar::wrap(to, pattern)});
  }
  const Expr value = alone(given[1]);
  if (e.callee() == "cast") return value->type == to ? loop::make(Op::cast, to, {value}) : convert(e, value, to);
  if (e.callee() == "reinterpret") {
    if (bits_of(to) != bits_of(value->type)) {
      fail(e, "reinterpret needs types of one width, not " + type_name(value->type) + " and " + type_name(to));
    }
    return loop::make(Op::reinterpret, to, {value});
  }
  if (!is_integer(to) || value->type == Type::pointer) fail(e, "saturating_cast makes an integer from a number");
  return loop::make(Op::saturating_cast, to, {is_half(value->type) ? loop::cast(Type::f32, value) : value});
}

ExprReader::Report ExprReader::failure(const Syntax& check, const Syntax* message) {
  if (message == nullptr || message->kind == Kind::string) {
    const std::string text = message == nullptr ? "this condition does not hold" : string(*message);
    return {{Errc::requirement_failed, escape_braces(source().location(check.offset).text() + ": " + text)}, {}};
  }
  const std::optional<Errc> code = loop::find_by_name(message->callee(), Errc::unbound_input, Errc::internal);
  if (!code) fail(*message, "expected a string, or an error such as requirement_failed(\"x is {}\", x)");
  const Arguments given = arguments(*message, {"\"text {}\", values...", 1, any_number});
  Report report{{*code, string(given[0])}, {}};
  for (const Syntax& detail : given.positional.subspan(1)) report.details.push_back(alone(detail));
  return report;
}

Expr ExprReader::effect_call(const Syntax& e) {
  loop::NodeFields fields;
  Report report;
  Expr prints_if;
  if (e.callee() == "require") {
    const Arguments given = arguments(e, {"condition, value, \"message\"", 3, 3});
    fields = {.op = Op::require, .operands = {condition(given[0]), alone(given[1])}};
    report = failure(e, &given[2]);
  } else {
    const size_t first = e.callee() == "printed_when" ? 1 : 0;
    const Arguments given =
        first == 1 ? arguments(e, {"condition, value, \"text {}\", details...", 3, any_number})
                   : arguments(e, {"value, \"text {}\", details...", 2, any_number, {"load", "store", "element"}});
    if (first == 1) prints_if = condition(given[0]);
    fields = {.op = Op::print, .bits = prints_if ? conditional_print : 0, .operands = {alone(given[first])}};
    report.message.text = string(given[first + 1]);
    for (const Syntax& detail : given.positional.subspan(first + 2)) report.details.push_back(alone(detail));
    const Syntax* const loaded = given.keyword("load");
    const Syntax* const element = given.keyword("element");
    if (const Syntax* const label = loaded != nullptr ? loaded : given.keyword("store")) {
      const std::vector<Expr>& details = report.details;
      if (details.empty() || details.size() > WEFT_MAX_RANK + 1 || details.back()->type == Type::index)
        fail(e, "the details of a traced access are at most 16 coordinates, and then the value of an element");
      report.message.traced = {string(*label), loaded != nullptr ? WEFT_TRACE_LOAD : WEFT_TRACE_STORE,
                               element != nullptr ? static_cast<int>(integer(*element, 0)) : 0};
    }
  }
  fields.type = fields.operands.back()->type;
  fields.operands.insert(fields.operands.end(), report.details.begin(), report.details.end());
  if (prints_if) fields.operands.push_back(prints_if);
  fields.message = std::make_shared<const loop::Message>(std::move(report.message));
  return loop::make(std::move(fields));
}

Expr ExprReader::extern_call(const Syntax& e) {
  const std::string callee = in_quotes(e.callee());
  const Symbol* symbol = find(e.callee());
  if (symbol != nullptr && symbol->kind == Symbol::Kind::array) fail(e, callee + " is an array; index it with [ ]");
  if (symbol == nullptr || !symbol->function)
    fail(e, callee + " cannot be called here; " + advice_on_calling(e.callee()));
  const loop::ForeignPtr function = symbol->function;
  const size_t count = function->parameters.size();
  std::string types;
  for (const Type parameter : function->parameters) types += (types.empty() ? "" : ", ") + type_name(parameter);
  const Arguments given = arguments(e, {types, count, count});
  std::vector<Expr> values;
  values.reserve(count);
  for (size_t i = 0; i < count; ++i)
    values.push_back(expected(given[i], function->parameters[i], "this argument of " + callee));
  return loop::make(
      {.op = Op::call_extern, .type = function->result, .operands = std::move(values), .foreign = function});
}

}  // namespace weft::ir::script
