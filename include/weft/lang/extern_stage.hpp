// The arguments of a Func that a C function computes.
#pragma once

#include <weft/lang/effects.hpp>
#include <weft/lang/image.hpp>

namespace weft {
namespace detail {

/// N things in braces. Unlike a std::array, it refuses a list that is too short.
template <class T, int N, class = Dimensions<N>>
struct ListOf;
template <class T, int N, size_t... D>
struct ListOf<T, N, std::index_sequence<D...>> {
  ListOf(const Repeated<T, D>&... each) : items{each...} {}
  template <std::convertible_to<T> U>
  ListOf(const std::array<U, size_t{N}>& all) : items{all[D]...} {}
  std::array<T, N> items;
};

struct RegionRead {
  ir::ExternStage::Argument argument;
};

/// Whether a function's parameters are `Given`, and then one `weft_buffer*` for each output.
template <size_t Outputs, class Parameters, class... Given>
constexpr bool is_stage_signature() {
  if constexpr (std::tuple_size_v<Parameters> != sizeof...(Given) + Outputs) {
    return false;
  } else {
    return []<size_t... G, size_t... O>(std::index_sequence<G...>, std::index_sequence<O...>) {
      return ((std::is_same_v<Given, RegionRead>
                   ? std::is_same_v<std::tuple_element_t<G, Parameters>, const weft_buffer*>
                   : Exactly<Given, std::tuple_element_t<G, Parameters>>) &&
              ...) &&
             (std::is_same_v<std::tuple_element_t<sizeof...(Given) + O, Parameters>, weft_buffer*> && ...);
    }(std::index_sequence_for<Given...>{}, std::make_index_sequence<Outputs>{});
  }
}

template <class A>
void add_argument(ir::ExternStage& stage, const A& given, const Location& where) {
  if constexpr (std::is_same_v<A, RegionRead>) {
    stage.arguments.push_back(given.argument);
  } else {
    stage.arguments.push_back(
        {.scalar = coerce(term(given), stage.function->parameters[stage.arguments.size()], where)});
  }
}

/// The Vars of an extern stage, and the place of the call.
template <int N, class = Dimensions<N>>
struct StageVars;
template <int N, size_t... D>
struct StageVars<N, std::index_sequence<D...>> {
  StageVars(const Repeated<Var, D>&... each, Location where = Location::current())
      : variables{each.variable()...}, where(where) {}
  StageVars(const std::array<Var, size_t{N}>& all, Location where = Location::current())
      : StageVars(all[D]..., where) {}
  std::vector<ir::VariablePtr> variables;
  Location where;
};

}  // namespace detail

/// An array argument of an extern stage: one point of the stage reads `image` from `first` to `last`, both included.
template <IsImage I>
  requires detail::Scalar<typename I::value_type>
detail::RegionRead reads(const I& image, const detail::ListOf<detail::Index, I::rank>& first,
                         const detail::ListOf<detail::Index, I::rank>& last,
                         ir::Location where = ir::Location::current()) {
  ir::ExternStage::Argument argument{.image = detail::image_of(image, where)};
  for (const detail::Index& index : first.items) argument.first.push_back(index.node);
  for (const detail::Index& index : last.items) argument.last.push_back(index.node);
  return {std::move(argument)};
}

}  // namespace weft
