// Derivatives of a pipeline, as ordinary Funcs. Link with weft-cpu; the results run on any backend.
#pragma once

#include <weft/interface.hpp>

#include <algorithm>
#include <functional>

namespace weft {
namespace detail {

/// What a derivative is taken with respect to: an Input, a Func or a Param.
struct Source {
  ir::ImagePtr image = {};
  ir::VariablePtr param = {};

  bool operator==(const Source&) const = default;
};

struct Rules {
  struct OfFunc {
    ir::ImagePtr func;
    Source source;
    std::function<ir::ImagePtr(std::shared_ptr<ir::Image> adjoint)> make;
    Location where;
  };
  struct OfExtern {
    std::string symbol;
    size_t argument;
    std::function<NodePtr(std::span<const NodePtr> arguments)> make;
  };
  std::vector<OfFunc> of_funcs;
  std::vector<OfExtern> of_externs;
};

class Backward;

/// A null `adjoint` stands for 1.
WEFT_API std::shared_ptr<Backward> start_backward(const ir::ImagePtr& func, const ir::ImagePtr& adjoint,
                                                  std::span<const Range> box, const Rules& rules,
                                                  const Location& where);
WEFT_API std::shared_ptr<ir::Image> gradient_for(Backward& backward, const Source& source, const Location& where);
WEFT_API std::shared_ptr<ir::Image> adjoint_for(Backward& backward, const ir::ImagePtr& func, const Location& where);
/// The direction is `image` or, for a Param, `value`.
WEFT_API std::shared_ptr<ir::Image> derivative_of(const ir::ImagePtr& func, const Source& source,
                                                  const ir::ImagePtr& image, const NodePtr& value, const Rules& rules,
                                                  const Location& where);
WEFT_API NodePtr stop_gradient(const NodePtr& given, const Location& where);

template <class T>
inline constexpr bool holds_floats =
    std::ranges::any_of(element_types<T>, [](Type type) { return ir::is_float(type); });

template <class S>
struct SourceTraits {
  using Value = typename S::value_type;
  static constexpr int rank = S::rank;
  static Source source(const S& image) { return {.image = image.image()}; }
};
template <class T>
struct SourceTraits<Param<T>> {
  using Value = T;
  static constexpr int rank = 0;
  static Source source(const Param<T>& param) { return {.param = param.variable()}; }
};

/// A Func of a source's type and rank.
template <class S>
using FuncLike = Func<typename SourceTraits<S>::Value, SourceTraits<S>::rank>;

template <class S>
Source source_of(const S& source) {
  static_assert(holds_floats<typename SourceTraits<S>::Value>, "weft: only floats have derivatives");
  return SourceTraits<S>::source(source);
}

template <class Like, class I>
ir::ImagePtr image_like(const I& image, const Location& where) {
  static_assert(
      I::rank == Like::rank && std::is_same_v<std::remove_const_t<typename I::value_type>, typename Like::value_type>,
      "weft: an adjoint or a direction must have the type and the rank of what it is for");
  return image_of(image, where);
}

}  // namespace detail

/// Derivatives of your own, which take the place of those that Weft would work out or refuse, and of earlier ones.
class Adjoints {
 public:
  /// `rule` takes the adjoint of `f`, as a Func, and returns what `f` adds to the adjoint of `source`, as any image.
  /// `f` then needs a rule for each source that a gradient goes through. Only `gradient` uses these.
  template <class T, int N, class S, std::invocable<Func<T, N>> Rule>
  Adjoints& define(const Func<T, N>& f, const S& source, Rule rule, ir::Location where = ir::Location::current()) {
    const auto make = [rule, where](std::shared_ptr<ir::Image> adjoint) {
      return detail::image_like<detail::FuncLike<S>>(rule(Func<T, N>(detail::FromNode{}, std::move(adjoint))), where);
    };
    const detail::Source key = detail::source_of(source);
    std::erase_if(rules_.of_funcs, [&](const auto& old) { return old.func == f.image() && old.source == key; });
    rules_.of_funcs.push_back({f.image(), key, make, where});
    return *this;
  }

  /// `slope` takes the function's arguments, and returns its derivative with respect to the one numbered `Argument`.
  template <size_t Argument = 0, class R, class... A, std::invocable<Expr<A>...> Slope>
  Adjoints& define(const Extern<R(A...)>& function, Slope slope) {
    static_assert(Argument < sizeof...(A), "weft: the Extern has no such argument");
    const auto make = [slope](std::span<const ir::NodePtr> arguments) {
      return [&]<size_t... I>(std::index_sequence<I...>) {
        return Expr<R>(slope(detail::wrap<A>(arguments[I])...)).node();
      }(std::index_sequence_for<A...>{});
    };
    const std::string& symbol = function.function()->symbol;
    std::erase_if(rules_.of_externs, [&](const auto& old) { return old.symbol == symbol && old.argument == Argument; });
    rules_.of_externs.push_back({symbol, Argument, make});
    return *this;
  }

  /// The recorded form.
  const detail::Rules& rules() const noexcept { return rules_; }

 private:
  detail::Rules rules_;
};

/// What `gradient` returns. It makes each Func when it is first asked for, and copies share them.
class Gradient {
 public:
  Gradient(detail::FromNode, std::shared_ptr<detail::Backward> backward) : backward_(std::move(backward)) {}

  /// The gradient with respect to an Input, a Func or a Param. No other of these Funcs reads it, so it suits an output.
  template <class S>
  detail::FuncLike<S> operator()(const S& source, ir::Location where = ir::Location::current()) const {
    return {detail::FromNode{}, detail::gradient_for(*backward_, detail::source_of(source), where)};
  }

  /// The Func through which the gradients of `f`'s sources read that of `f`. It is for scheduling.
  template <class T, int N>
    requires std::is_floating_point_v<T>
  Func<T, N> adjoint(const Func<T, N>& f, ir::Location where = ir::Location::current()) const {
    return {detail::FromNode{}, detail::adjoint_for(*backward_, f.image(), where)};
  }

 private:
  std::shared_ptr<detail::Backward> backward_;
};

/// Reverse mode, of a loss.
template <class T>
Gradient gradient(const Func<T, 0>& loss, const Adjoints& own = {}, ir::Location where = ir::Location::current()) {
  static_assert(detail::Scalar<T> && detail::holds_floats<T>, "weft: a loss is one float");
  return {detail::FromNode{}, detail::start_backward(loss.image(), nullptr, {}, own.rules(), where)};
}

/// Reverse mode, of the sum of `f * adjoint` over a box.
template <class T, int N, IsImage I>
Gradient gradient(const Func<T, N>& f, const I& adjoint, const std::vector<Range>& box, const Adjoints& own = {},
                  ir::Location where = ir::Location::current()) {
  const ir::ImagePtr weights = detail::image_like<Func<T, N>>(adjoint, where);
  return {detail::FromNode{}, detail::start_backward(detail::source_of(f).image, weights, box, own.rules(), where)};
}

/// Forward mode: how fast `f` changes as an Input or a Func moves in a direction.
template <class T, int N, IsImage S, IsImage I>
Func<T, N> derivative(const Func<T, N>& f, const S& source, const I& direction, const Adjoints& own = {},
                      ir::Location where = ir::Location::current()) {
  const ir::ImagePtr along = detail::image_like<detail::FuncLike<S>>(direction, where);
  return {detail::FromNode{}, detail::derivative_of(detail::source_of(f).image, detail::source_of(source), along,
                                                    nullptr, own.rules(), where)};
}

/// The same, as a Param moves.
template <class T, int N, class P, detail::Fits<P> A>
Func<T, N> derivative(const Func<T, N>& f, const Param<P>& source, const A& direction, const Adjoints& own = {},
                      ir::Location where = ir::Location::current()) {
  const ir::NodePtr along = detail::coerce(detail::term(direction), detail::type_of<P>, where);
  return {detail::FromNode{}, detail::derivative_of(detail::source_of(f).image, detail::source_of(source), nullptr,
                                                    along, own.rules(), where)};
}

/// The value, as a constant for `gradient` and `derivative`.
template <detail::Operands A>
auto stop_gradient(const A& value, ir::Location where = ir::Location::current()) {
  const ir::NodePtr given = detail::coerce(detail::term(value), detail::value_type_of<A>, where);
  return detail::wrap<detail::ValueType<A>>(detail::stop_gradient(given, where));
}

}  // namespace weft
