// Func: a function of integer coordinates, and the directives that say where it is computed and stored.
#pragma once

#include <weft/lang/extern_stage.hpp>
#include <weft/lang/func_ref.hpp>

namespace weft {
namespace detail {

/// A Func that equals an Input or a constant.
inline std::shared_ptr<ir::Image> func_reading(const ir::ImagePtr& source, const Location& where) {
  auto func = ir::make_image(ir::Image::Kind::func, source->name + "_func", source->types, source->rank, where);
  const std::vector<NodePtr> indices = ir::read_all(source->variables);
  ir::define(*func, indices, {{ir::load(source, indices, 0, where)}}, where);
  return func;
}

}  // namespace detail

/// A shared handle. T is a scalar type, or a `std::tuple` of them.
template <class T, int N>
class Func : public detail::ImageHandle<Func<T, N>, FuncRef<T>, T, detail::Dimensions<N>>,
             public detail::LoopDirectives<Func<T, N>> {
  static_assert(detail::is_storable<T>, "weft: a Func holds bool, an integer, a float, a pointer, or a tuple of them");
  static_assert(N >= 0 && N <= WEFT_MAX_RANK, "weft: a Func has from 0 to WEFT_MAX_RANK dimensions");
  using Handle = detail::ImageHandle<Func, FuncRef<T>, T, detail::Dimensions<N>>;
  using Location = ir::Location;
  using Size = const detail::Amount&;
  friend Handle;

 public:
  Func(Location where = Location::current()) : Func("func", where) {}
  explicit Func(std::string name, Location where = Location::current())
      : Handle(ir::make_image(ir::Image::Kind::func, std::move(name), detail::element_types<T>, N, where)) {}
  template <std::same_as<T> U>
  Func(const Input<U, N>& input, Location where = Location::current())
      : Handle(detail::func_reading(input.image(), where)) {}
  Func(detail::FromNode, std::shared_ptr<ir::Image> image) : Handle(std::move(image)) {}

  bool defined() const noexcept { return ir::is_defined(*this->image()); }

  /// Defines the Func by a C function, which fills the boxes of its last parameters and returns 0.
  /// Each argument is a scalar, or `reads(image, first, last)` for a `const weft_buffer*`.
  template <class... Parameters, class... Given>
    requires(detail::is_stage_signature<detail::element_types<T>.size(), std::tuple<Parameters...>, Given...>())
  const Func& define_extern(const Extern<int(Parameters...)>& function, const detail::StageVars<N>& vars,
                            const Given&... arguments) const {
    ir::ExternStage stage{.function = function.function()};
    (detail::add_argument(stage, arguments, vars.where), ...);
    ir::define_extern(*this->image(), vars.variables, std::move(stage), vars.where);
    return *this;
  }

  // Stages.

  /// The updates count from 0.
  detail::Update<T, N> update(int index = 0, Location where = Location::current()) const {
    return detail::Update<T, N>(detail::update_of(this->image(), index, where));
  }
  int num_update_definitions() const noexcept {
    const auto count = static_cast<int>(this->image()->definitions.size());
    return count == 0 ? 0 : count - 1;
  }

  Stage specialize(const Expr<bool>& condition, Location where = Location::current()) const {
    return Stage(*this).specialize(condition, where);
  }

  /// A Func with the same definitions and a schedule of its own, which `readers` read in place of this one.
  Func clone_in(const std::vector<detail::Reader>& readers, Location where = Location::current()) const {
    return this->wrapper("clone_in", readers, true, where);
  }
  Func clone_in(const detail::Reader& reader, Location where = Location::current()) const {
    return clone_in(std::vector{reader}, where);
  }
  Func clone_in(std::initializer_list<detail::Reader> readers, Location where = Location::current()) const {
    return clone_in(std::vector(readers), where);
  }

  // Placement.

  const Func& compute_at(const LoopLevel& level, Location where = Location::current()) const {
    return this->add("compute_at", where, ir::ComputeAt{level.level()});
  }
  template <detail::HasLoops S>
  const Func& compute_at(const S& consumer, const VarOrRVar& loop, Location where = Location::current()) const {
    return compute_at(LoopLevel(consumer, loop), where);
  }
  const Func& compute_root(Location where = Location::current()) const {
    return this->add("compute_root", where, ir::ComputeAt{LoopLevel::root().level()});
  }
  const Func& compute_inline(Location where = Location::current()) const {
    return this->add("compute_inline", where, ir::ComputeAt{});
  }

  const Func& store_at(const LoopLevel& level, Location where = Location::current()) const {
    return this->add("store_at", where, ir::StoreAt{level.level()});
  }
  template <detail::HasLoops S>
  const Func& store_at(const S& consumer, const VarOrRVar& loop, Location where = Location::current()) const {
    return store_at(LoopLevel(consumer, loop), where);
  }
  const Func& store_root(Location where = Location::current()) const {
    return this->add("store_root", where, ir::StoreAt{LoopLevel::root().level()});
  }

  const Func& hoist_storage(const LoopLevel& level, Location where = Location::current()) const {
    return this->add("hoist_storage", where, ir::HoistStorage{level.level()});
  }
  template <detail::HasLoops S>
  const Func& hoist_storage(const S& consumer, const VarOrRVar& loop, Location where = Location::current()) const {
    return hoist_storage(LoopLevel(consumer, loop), where);
  }
  const Func& hoist_storage_root(Location where = Location::current()) const {
    return this->add("hoist_storage_root", where, ir::HoistStorage{LoopLevel::root().level()});
  }

  const Func& async(Location where = Location::current()) const { return this->add("async", where, ir::Async{}); }

  // Storage.

  const Func& store_in(Memory memory, Location where = Location::current()) const {
    return this->add("store_in", where, ir::StoreIn{memory});
  }

  const Func& fold_storage(const Var& dimension, Size factor, Location where = Location::current()) const {
    const detail::Recorder recorder = this->record("fold_storage", where);
    recorder.add(ir::FoldStorage{dimension.variable(), recorder.value(factor.node)});
    return *this;
  }

  /// Innermost first.
  template <std::same_as<Var>... More>
  const Func& reorder_storage(const detail::Located<Var>& first, const More&... more) const {
    return reorder_storage(std::vector<Var>{first.value, more...}, first.where);
  }
  const Func& reorder_storage(const std::vector<Var>& dimensions, Location where = Location::current()) const {
    ir::ReorderStorage order;
    for (const Var& dimension : dimensions) order.innermost_first.push_back(dimension.variable());
    return this->add("reorder_storage", where, std::move(order));
  }

  const Func& align_storage(const Var& dimension, Size alignment, Location where = Location::current()) const {
    const detail::Recorder recorder = this->record("align_storage", where);
    recorder.add(ir::AlignStorage{dimension.variable(), recorder.value(alignment.node)});
    return *this;
  }

  const Func& bound(const Var& dimension, Size min, Size extent, Location where = Location::current()) const {
    const detail::Recorder recorder = this->record("bound", where);
    recorder.add(ir::Bound{dimension.variable(), recorder.value(min.node), recorder.value(extent.node)});
    return *this;
  }

  const Func& ring_buffer(Size slots, Location where = Location::current()) const {
    const detail::Recorder recorder = this->record("ring_buffer", where);
    recorder.add(ir::RingBuffer{recorder.value(slots.node)});
    return *this;
  }

  detail::StageId stage_id() const { return {this->image()}; }

 private:
  FuncRef<T> at(const std::array<ir::NodePtr, N>& indices, const Location& where) const {
    return FuncRef<T>({this->image(), indices, where});
  }
};

template <class T, int N>
Func(const Input<T, N>&) -> Func<T, N>;

}  // namespace weft
