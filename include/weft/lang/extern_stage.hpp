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

namespace opaque {

/// What `reads` gives.
struct RegionRead {
  ir::ExternStage::Argument argument;
};

}  // namespace opaque
using opaque::RegionRead;
WEFT_API RegionRead read_region(ir::ImagePtr image, std::span<const Index> first, std::span<const Index> last);

/// A parameter that takes a scalar or a region.
struct StageArgument {
  template <Operand A>
  StageArgument(const A& a) : scalar(term(a)) {}
  StageArgument(const RegionRead& read) : region(&read) {}
  Term scalar{};
  const RegionRead* region = nullptr;
};

WEFT_API void define_extern(ir::Image& func, const ForeignPtr& function, std::span<const Var> vars,
                            std::initializer_list<StageArgument> arguments, const Location& where);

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

/// The Vars of an extern stage, and the place of the call.
template <int N, class = Dimensions<N>>
struct StageVars;
template <int N, size_t... D>
struct StageVars<N, std::index_sequence<D...>> {
  StageVars(const Repeated<Var, D>&... each, Location where = Location::current()) : vars{each...}, where(where) {}
  StageVars(const std::array<Var, size_t{N}>& all, Location where = Location::current())
      : StageVars(all[D]..., where) {}
  std::array<Var, N> vars;
  Location where;
};

}  // namespace detail

/// An array argument of an extern stage: one point of the stage reads `image` from `first` to `last`, both included.
template <IsImage I>
  requires detail::Scalar<typename I::value_type>
detail::RegionRead reads(const I& image, const detail::ListOf<detail::Index, I::rank>& first,
                         const detail::ListOf<detail::Index, I::rank>& last,
                         ir::Location where = ir::Location::current()) {
  return detail::read_region(detail::image_of(image, where), first.items, last.items);
}

}  // namespace weft
