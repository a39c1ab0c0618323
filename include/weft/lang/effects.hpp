// Expressions that do more than give a value: require, print, and calls to C.
#pragma once

#include <weft/runtime.h>
#include <weft/ir/format.hpp>
#include <weft/lang/expr.hpp>

namespace weft {
namespace detail {

template <class A>
concept Text = std::is_convertible_v<const A&, std::string_view>;
template <class A>
concept MessagePart = Text<A> || Operand<A>;

/// Adds to the message of a `require` or a `print`, after a space.
template <MessagePart A>
void add_to_message(ir::Node& node, const A& part) {
  if (!node.message.empty()) node.message += ' ';
  if constexpr (Text<A>) {
    node.message += ir::escape_braces(part);
  } else {
    const NodePtr detail = node_of(part, node.where);
    node.operands.push_back(ir::is_half(detail->type) ? ir::convert(Type::f32, detail) : detail);
    node.message += "{}";
  }
}

/// The C type that a parameter of an Extern may have.
template <class T>
concept Passable = Scalar<T> && !ir::is_half(type_of<T>);

}  // namespace detail

/// The value, or `requirement_failed` with a message made of strings and values.
template <detail::Operand A, detail::MessagePart... Parts>
auto require(const detail::Located<Expr<bool>>& condition, const A& value, const Parts&... message) {
  const std::array operands{detail::node_of(condition.value, condition.where), detail::node_of(value, condition.where)};
  const auto node = ir::make_node(ir::Op::require, operands[1]->type, operands, condition.where);
  (detail::add_to_message(*node, message), ...);
  if (node->message.empty()) node->message = "a requirement does not hold";
  return detail::wrap<detail::ValueType<A>>(node);
}

/// The value. Each evaluation writes it, and any strings and values after it, as a line on standard error.
template <detail::Operands A, detail::MessagePart... Parts>
auto print(const A& value, const Parts&... more) {
  const std::array operands{detail::node_of(value)};
  const auto node = ir::make_node(ir::Op::print, operands[0]->type, operands, operands[0]->where);
  detail::add_to_message(*node, detail::wrap<detail::ValueType<A>>(operands[0]));
  (detail::add_to_message(*node, more), ...);
  return detail::wrap<detail::ValueType<A>>(node);
}

template <class Signature>
class Extern;

/// A C function. A call of it may run any number of times, on any thread, and for any point of a Func's region.
template <class R, class... A>
class Extern<R(A...)> {
  static_assert(detail::Passable<R> && (detail::Passable<A> && ...),
                "weft: an Extern takes and returns bool, integers, float, double or pointers");

 public:
  /// Without an address, the symbol is looked up in the process, or left to the linker.
  explicit Extern(std::string symbol, R (*address)(A...) = nullptr, ir::Location where = ir::Location::current())
      : function_(std::make_shared<ir::ForeignFunction>(ir::ForeignFunction{std::move(symbol),
                                                                            reinterpret_cast<void*>(address),
                                                                            detail::type_of<R>,
                                                                            {detail::type_of<A>...},
                                                                            where,
                                                                            &invoke})) {
    if (function_->symbol.empty()) ir::fail(Errc::bad_definition, where, "an Extern needs the name of its symbol");
  }

  Expr<R> operator()(const Expr<A>&... arguments, ir::Location where = ir::Location::current()) const {
    const std::array<ir::NodePtr, sizeof...(A)> operands{detail::node_of(arguments, where)...};
    const auto node = ir::make_node(ir::Op::call_extern, detail::type_of<R>, operands, where);
    node->foreign = function_;
    return detail::wrap<R>(node);
  }

  /// The recorded form, for backends.
  const std::shared_ptr<const ir::ForeignFunction>& function() const noexcept { return function_; }

 private:
  static uint64_t invoke(void* address, [[maybe_unused]] const uint64_t* arguments) {
    return [&]<size_t... I>(std::index_sequence<I...>) {
      return detail::bits_of_value(reinterpret_cast<R (*)(A...)>(address)(detail::value_of_bits<A>(arguments[I])...));
    }(std::index_sequence_for<A...>{});
  }

  std::shared_ptr<const ir::ForeignFunction> function_;
};

template <class R, class... A>
Extern(std::string, R (*)(A...)) -> Extern<R(A...)>;

}  // namespace weft
