#include "portable/externs.hpp"

#include "portable/access.hpp"
#include "portable/messages.hpp"

#include <algorithm>

namespace weft::ir::portable {
namespace {

template <class T>
std::string number_among(std::vector<T>& known, const T& one) {
  if (std::ranges::count(known, one) == 0) known.push_back(one);
  return std::to_string(std::ranges::find(known, one) - known.begin());
}

std::string passed_as(Type type) { return c_type(type == Type::pointer ? type : held_as(type)); }

std::string parameter_list(const ForeignFunction& function) {
  Texts types;
  for (const Type type : function.parameters) types.push_back(passed_as(type));
  return types.empty() ? "void" : joined(types);
}

/// Under a name of its own, so that it clashes with no label, and with no other declaration of the function.
std::string declaration(const ForeignFunction& function, const std::string& name) {
  const auto is_plain = [](char c) {
    return c == '_' || (c >= '0' && c <= '9') || ((c | ' ') >= 'a' && (c | ' ') <= 'z');
  };
  if (function.symbol.empty() || !std::ranges::all_of(function.symbol, is_plain) || function.symbol[0] <= '9') {
    fail(Errc::bad_definition, function.where,
         "C source cannot call the extern function \"" + function.symbol + "\", whose name is not a C identifier");
  }
  return passed_as(function.result) + " " + name + "(" + parameter_list(function) + ") __asm__(" +
         quoted(function.symbol) + ");\n\n";
}

/// A record of the result and the arguments, and the function that makes the call.
std::string invoker(const ForeignFunction& function, const std::string& name) {
  std::string fields = "  " + passed_as(function.result) + " result;\n";
  Texts arguments;
  for (const Type type : function.parameters) {
    const std::string field = "a" + std::to_string(arguments.size());
    fields += "  " + passed_as(type) + " " + field + ";\n";
    arguments.push_back("call->" + field);
  }
  const std::string callee = "((" + passed_as(function.result) + " (*)(" + parameter_list(function) + "))address)";
  return "struct " + name + " {\n" + fields + "};\nstatic void " + name +
         "(void (*address)(void), void* record) {\n  struct " + name +
         "* call = record;\n  call->result = " + call(callee, arguments) + ";\n}\n\n";
}

}  // namespace

std::string guard_table(size_t externs) {
  return filled(
      "WEFT_API int32_t (*$G)(weft_frame*, const void*, void (*)(void (*)(void), void*), void*);\nWEFT_API const void* "
      "$C[$N];\n\n",
      [&](char letter) {
        return letter == 'G' ? guard_symbol : letter == 'C' ? callees_symbol : std::to_string(externs + 1);
      });
}

/// Pointers are passed as pointers, and returned as integers.
std::string Externs::call_foreign(const ForeignPtr& function, const Texts& arguments) {
  Listing& listing = kernel_.listing;
  const std::string number = number_among(known_, function);
  const std::string name = "weft_call_" + identifier(function->symbol) + "_" + number;
  const std::string as_held = function->result == Type::pointer ? "(uintptr_t)" : "";
  const std::string type = c_type(held_as(function->result));
  std::string result = listing.name(type, "result");
  if (linking_ == Linking::ahead_of_time) {
    kernel_.helpers.define(name, [&] { return declaration(*function, name); });
    listing.add("const " + type + " " + result + " WEFT_UNUSED = " + as_held + call(name, arguments) + ";");
    return result;
  }
  kernel_.helpers.define(name, [&] { return invoker(*function, name); });
  const std::string record = listing.name("struct " + name, "call");
  listing.add("struct " + name + " " + record + " = {0, " + joined(arguments) + "};");
  kernel_.unwind_unless_zero(call(guard_symbol, {"frame", callees_symbol + ("[" + number + "]"), name, "&" + record}));
  listing.declare(result, "const " + type + " " + result + " = " + as_held + record + ".result;");
  return result;
}

Value Externs::call_in_each_lane(const Expr& e) {
  std::vector<Value> operands;
  int lanes = 1;
  for (const Expr& operand : e->operands) lanes = std::max(lanes, operands.emplace_back(kernel_.values(operand)).lanes);
  const bool gives_mask = e->type == Type::boolean && lanes > 1;
  return kernel_.for_each_lane(lanes, operands, gives_mask ? Type::i8 : held_as(e->type), [&](Texts arguments) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (e[i]->type == Type::pointer) arguments[i].insert(0, "(const void*)(uintptr_t)");
    }
    return (gives_mask ? "-" : "") + call_foreign(e->foreign, arguments);
  });
}

/// The address of a weft_buffer.
std::string Externs::buffer_for(const CallStage::Argument& argument) {
  const Array& array = arrays_[argument.storage];
  Expr is_used = boolean(true);
  std::vector<Expr> far_corner = argument.corner;
  Texts dimensions;
  for (size_t d = 0; d < argument.box.size(); ++d) {
    const Expr extent = max(cast(Type::i32, argument.box[d].extent), integer(Type::i32, 0));
    is_used = both(is_used, lt(integer(Type::i32, 0), extent));
    far_corner[d] = far_corner[d] + cast(Type::index, extent) - 1;
    Values& values = kernel_.values;
    dimensions.push_back("{" +
                         joined({values.text(cast(Type::i32, argument.box[d].min)), values.text(extent),
                                 values.text(array.strides[d])}) +
                         "}");
  }
  for (const std::vector<Expr>& corner : {argument.corner, far_corner})
    check_bounds(kernel_, array, corner, "passed to an extern stage", is_used);
  const std::string buffer = kernel_.listing.name("weft_buffer", argument.storage->name + "_view");
  const std::string data = "(void*)" + describe(kernel_, array, argument.corner).address();
  const std::string dims = dimensions.empty() ? "NULL" : "(weft_dim[]){" + joined(dimensions) + "}";
  const std::string type = std::to_string(static_cast<int>(argument.storage->type));
  kernel_.listing.add("weft_buffer " + buffer + " = {" +
                      joined({data, dims, type, std::to_string(dimensions.size()), "NULL", "0"}) + "};");
  return "&" + buffer;
}

void Externs::call_memo(const CallStage& stage, const MemoCall& memo) {
  Texts buffers;
  for (const CallStage::Argument& argument : std::span(stage.arguments).first(memo.keys + memo.values))
    buffers.push_back(buffer_for(argument));
  const Texts arguments{"frame", number_among(memo_sites_, stage.arguments[0].storage),
                        array_of("weft_buffer*", buffers), std::to_string(memo.keys), std::to_string(memo.values)};
  kernel_.listing.add(memo.recalls ? arrays_[stage.arguments.back().storage].data +
                                         "[0] = " + call("weft_rt_recall", arguments) + ";"
                                   : call("weft_rt_remember", arguments) + ";");
}

void Externs::call_stage(const CallStage& stage) {
  if (const std::optional<MemoCall> memo = as_memo_call(stage)) return call_memo(stage, *memo);
  Texts arguments;
  for (const auto& argument : stage.arguments) {
    const bool is_address = argument.scalar && argument.scalar->type == Type::pointer;
    arguments.push_back(argument.scalar
                            ? (is_address ? "(const void*)(uintptr_t)" : "") + kernel_.values(argument.scalar).text()
                            : buffer_for(argument));
  }
  const Expr status =
      kernel_.values.variable_for(scalar_value(Type::i32, call_foreign(stage.function, arguments)), Type::i32);
  const std::string text =
      escape_braces(stage.label) + ": the extern stage " + escape_braces(stage.function->symbol) + " returned {}";
  check(kernel_, eq(status, integer(Type::i32, 0)), {Errc::extern_failed, text}, std::span(&status, 1));
}

}  // namespace weft::ir::portable
