// Expressions that do more than give a value: require, print, and calls to C.
#pragma once

#include <weft/runtime.h>

#include <weft/lang/expr.hpp>

namespace weft {
namespace detail {

template <class A>
concept Text = std::is_convertible_v<const A&, std::string_view>;
template <class A>
concept MessagePart = Text<A> || Operand<A>;

/// A string or a value in a message.
struct Word {
  template <MessagePart A>
  Word(const A& part) {
    if constexpr (Text<A>) {
      text = part;
    } else {
      value = term(part);
    }
  }
  std::string_view text;
  Term value{};
};

WEFT_API NodePtr require(const Term& condition, const Term& value, std::initializer_list<Word> message,
                         const Location& where);
WEFT_API NodePtr print(const Term& value, std::initializer_list<Word> more);
WEFT_API NodePtr print_when(const Term& condition, const Term& value, std::initializer_list<Word> more);

using ForeignPtr = std::shared_ptr<const ir::ForeignFunction>;
using Invoker = uint64_t (*)(void* address, const uint64_t* arguments);
WEFT_API ForeignPtr declare_foreign(std::string_view symbol, void* address, Type result,
                                    std::initializer_list<Type> parameters, Invoker invoke, const Location& where);
WEFT_API NodePtr call_foreign(const ForeignPtr& function, std::initializer_list<Term> arguments, const Location& where);

/// The C type that a parameter of an Extern may have.
template <class T>
concept Passable = Scalar<T> && type_of<T> != Type::f16 && type_of<T> != Type::bf16;

}  // namespace detail

/// The value, or `requirement_failed` with a message made of strings and values.
template <detail::Operand A, detail::MessagePart... Parts>
auto require(const detail::Located<Expr<bool>>& condition, const A& value, const Parts&... message) {
  return detail::wrap<detail::ValueType<A>>(
      detail::require(detail::term(condition.value), detail::term(value), {message...}, condition.where));
}

/// The value. Each evaluation writes it, and any strings and values after it, as a line on standard error.
template <detail::Operands A, detail::MessagePart... Parts>
auto print(const A& value, const Parts&... more) {
  return detail::wrap<detail::ValueType<A>>(detail::print(detail::term(value), {more...}));
}

/// The same, but it writes only where the condition holds. The words are evaluated either way.
template <detail::Condition C, detail::Operand A, detail::MessagePart... Parts>
  requires detail::Operands<C, A>
auto print_when(const C& condition, const A& value, const Parts&... more) {
  return detail::wrap<detail::ValueType<A>>(
      detail::print_when(detail::term(condition), detail::term(value), {more...}));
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
  explicit Extern(std::string_view symbol, R (*address)(A...) = nullptr, ir::Location where = ir::Location::current())
      : function_(detail::declare_foreign(symbol, reinterpret_cast<void*>(address), detail::type_of<R>,
                                          {detail::type_of<A>...}, &invoke, where)) {}

  Expr<R> operator()(const Expr<A>&... arguments, ir::Location where = ir::Location::current()) const {
    return detail::wrap<R>(detail::call_foreign(function_, {detail::term(arguments)...}, where));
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
Extern(std::string_view, R (*)(A...)) -> Extern<R(A...)>;

}  // namespace weft
