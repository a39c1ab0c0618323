// Func: a function of integer coordinates, and the directives that say where it is computed and stored.
#pragma once

#include <weft/lang/extern_stage.hpp>
#include <weft/lang/func_ref.hpp>

namespace weft {
namespace detail {

/// A Func that equals an Input.
WEFT_API std::shared_ptr<ir::Image> func_reading(const ir::ImagePtr& source, const Location& where);
WEFT_API void set_float_mode(ir::Image& func, FloatMode mode, const Location& where);

}  // namespace detail

/// A shared handle. T is a scalar type, or a `std::tuple` of them.
template <class T, int N>
class Func : public detail::ImageHandle<Func<T, N>, FuncRef<T>, T, detail::Dimensions<N>>,
             public detail::from_halide::FuncSpellings,
             public detail::LoopDirectives<Func<T, N>> {
  static_assert(detail::is_storable<T>, "weft: a Func holds bool, an integer, a float, a pointer, or a tuple of them");
  static_assert(N >= 0 && N <= WEFT_MAX_RANK, "weft: a Func has from 0 to WEFT_MAX_RANK dimensions");
  using Handle = detail::ImageHandle<Func, FuncRef<T>, T, detail::Dimensions<N>>;
  using Location = ir::Location;
  using Size = const detail::Amount&;

 public:
  Func(Location where = Location::current()) : Func("func", where) {}
  explicit Func(std::string_view name, Location where = Location::current())
      : Handle(detail::declare_image(ir::Image::Kind::func, name, detail::element_types<T>, N, where)) {}
  template <std::same_as<T> U>
  Func(const Input<U, N>& input, Location where = Location::current())
      : Handle(detail::func_reading(input.image(), where)) {}
  Func(detail::FromNode, std::shared_ptr<ir::Image> image) : Handle(std::move(image)) {}

  bool defined() const noexcept { return this->image()->is_defined(); }

  /// Defines the Func by a C function, which fills the boxes of its last parameters and returns 0.
  /// Each argument is a scalar, or `reads(image, first, last)` for a `const weft_buffer*`.
  template <class... Parameters, class... Given>
    requires(detail::is_stage_signature<detail::element_types<T>.size(), std::tuple<Parameters...>, Given...>())
  const Func& define_extern(const Extern<int(Parameters...)>& function, const detail::StageVars<N>& vars,
                            const Given&... arguments) const {
    detail::define_extern(*this->image(), function.function(), vars.vars, {arguments...}, vars.where);
    return *this;
  }

  /// Takes the place of Options::float_mode in this Func's definitions, and in the reductions that they hold, wherever
  /// they are inlined. It is part of the algorithm, not of the schedule.
  const Func& float_mode(FloatMode mode, Location where = Location::current()) const {
    detail::set_float_mode(*this->image(), mode, where);
    return *this;
  }

  // Stages.

  /// The updates count from 0.
  detail::Update<T, N> update(int index = 0, Location where = Location::current()) const {
    return detail::Update<T, N>({this->image(), this->record("update", where).update(index)});
  }
  int num_update_definitions() const noexcept {
    const auto count = static_cast<int>(this->image()->definitions.size());
    return count == 0 ? 0 : count - 1;
  }

  Stage specialize(const Expr<bool>& condition, Location where = Location::current()) const {
    return Stage(*this).specialize(condition, where);
  }

  /// A Func with the same definitions and a schedule of its own, which `readers` read in place of this one.
  Func clone_in(const detail::Readers& readers, Location where = Location::current()) const {
    return {detail::FromNode{}, this->record("clone_in", where).wrap(readers.list, true)};
  }

  // Placement.

  const Func& compute_at(const LoopLevel& level, Location where = Location::current()) const {
    this->record("compute_at", where).compute_at(level.level());
    return *this;
  }
  template <detail::HasLoops S>
  const Func& compute_at(const S& consumer, const VarOrRVar& loop, Location where = Location::current()) const {
    return compute_at(LoopLevel(consumer, loop), where);
  }
  const Func& compute_root(Location where = Location::current()) const {
    this->record("compute_root", where).compute_at(LoopLevel::root().level());
    return *this;
  }
  const Func& compute_inline(Location where = Location::current()) const {
    this->record("compute_inline", where).compute_at({});
    return *this;
  }

  const Func& store_at(const LoopLevel& level, Location where = Location::current()) const {
    this->record("store_at", where).store_at(level.level());
    return *this;
  }
  template <detail::HasLoops S>
  const Func& store_at(const S& consumer, const VarOrRVar& loop, Location where = Location::current()) const {
    return store_at(LoopLevel(consumer, loop), where);
  }
  const Func& store_root(Location where = Location::current()) const {
    this->record("store_root", where).store_at(LoopLevel::root().level());
    return *this;
  }

  const Func& hoist_storage(const LoopLevel& level, Location where = Location::current()) const {
    this->record("hoist_storage", where).hoist_storage(level.level());
    return *this;
  }
  template <detail::HasLoops S>
  const Func& hoist_storage(const S& consumer, const VarOrRVar& loop, Location where = Location::current()) const {
    return hoist_storage(LoopLevel(consumer, loop), where);
  }
  const Func& hoist_storage_root(Location where = Location::current()) const {
    this->record("hoist_storage_root", where).hoist_storage(LoopLevel::root().level());
    return *this;
  }

  const Func& async(Location where = Location::current()) const {
    this->record("async", where).async();
    return *this;
  }

  // Storage.

  const Func& store_in(Memory memory, Location where = Location::current()) const {
    this->record("store_in", where).store_in(memory);
    return *this;
  }

  const Func& fold_storage(const Var& dimension, Size factor, Location where = Location::current()) const {
    this->record("fold_storage", where).fold_storage(dimension, factor);
    return *this;
  }

  /// Innermost first.
  template <std::same_as<Var>... More>
  const Func& reorder_storage(const detail::Located<Var>& first, const More&... more) const {
    this->record("reorder_storage", first.where).reorder_storage({{first.value, more...}});
    return *this;
  }
  const Func& reorder_storage(const std::vector<Var>& dimensions, Location where = Location::current()) const {
    this->record("reorder_storage", where).reorder_storage(dimensions);
    return *this;
  }

  const Func& align_storage(const Var& dimension, Size alignment, Location where = Location::current()) const {
    this->record("align_storage", where).align_storage(dimension, alignment);
    return *this;
  }

  const Func& bound(const Var& dimension, Size min, Size extent, Location where = Location::current()) const {
    this->record("bound", where).bound(dimension, min, extent);
    return *this;
  }

  /// Widens what is computed, so that its min is `remainder` modulo `modulus` and its extent a multiple of `modulus`.
  const Func& align_bounds(const Var& dimension, Size modulus, Size remainder = 0,
                           Location where = Location::current()) const {
    this->record("align_bounds", where).align_bounds(dimension, modulus, remainder);
    return *this;
  }

  /// Fixes the extent of what is computed, and leaves its min to be inferred.
  const Func& bound_extent(const Var& dimension, Size extent, Location where = Location::current()) const {
    this->record("bound_extent", where).bound_extent(dimension, extent);
    return *this;
  }

  /// Fixes the extent of the storage, and changes nothing that is computed.
  const Func& bound_storage(const Var& dimension, Size extent, Location where = Location::current()) const {
    this->record("bound_storage", where).bound_storage(dimension, extent);
    return *this;
  }

  /// Keeps what is computed, and reuses it wherever the region and all that the values depend on are the same again.
  const Func& memoize(Location where = Location::current()) const {
    this->record("memoize", where).memoize();
    return *this;
  }

  const Func& ring_buffer(Size slots, Location where = Location::current()) const {
    this->record("ring_buffer", where).ring_buffer(slots);
    return *this;
  }

  /// Reports each element that is written to the Context's tracer, or prints it if there is none.
  const Func& trace_stores(Location where = Location::current()) const {
    this->record("trace_stores", where).trace_stores();
    return *this;
  }

  detail::StageId stage_id() const { return {this->image()}; }
};

template <class T, int N>
Func(const Input<T, N>&) -> Func<T, N>;

}  // namespace weft
