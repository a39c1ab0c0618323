// Records directives.
#pragma once

#include <weft/impl/linkage.hpp>
#include <weft/impl/values.hpp>
#include <weft/lang/schedule_log.hpp>

namespace weft::detail {

inline ir::FuncName name_of(const ir::Image& image) { return {image.id, image.name}; }

template <class Handle>
std::vector<ir::VariablePtr> variables_of(std::span<const Handle> handles) {
  std::vector<ir::VariablePtr> variables;
  for (const Handle& handle : handles) variables.push_back(handle.variable());
  return variables;
}

WEFT_DEFINITION ir::Level loop_level(const ir::Image& func, const VarOrRVar& loop, int stage) {
  return {ir::Level::Kind::loop, name_of(func), stage, loop.variable()};
}

WEFT_DEFINITION void Recorder::add(ir::Directive::Action&& action) const {
  image_.schedule.push_back({std::move(action), name_, where_, stage_, branch_});
}

WEFT_DEFINITION std::string Recorder::subject() const { return std::string(name_) + " on " + image_.name + ": "; }

WEFT_DEFINITION void Recorder::refuse(const std::string& problem) const {
  ir::fail(Errc::bad_schedule, where_, subject() + problem);
}

/// Checks an expression, and returns it as the log may hold it.
WEFT_DEFINITION NodePtr Recorder::value(const Term& term, Type type) const {
  const NodePtr node = coerce(term, type, where_);
  ir::check_uniform(node, Errc::bad_schedule, subject() + "an argument", where_);
  // An Input owns its wrappers, so their logs must not own it.
  const ir::NodeOrder nodes({&node, 1});
  const ir::Rewrite borrow(nodes, [this](const NodePtr& part) -> NodePtr {
    if (!part->image || part->image->id != image_.wrapped_input) return part;
    const auto copy = ir::copy_node(*part);
    copy->image = ir::ImagePtr(ir::ImagePtr(), part->image.get());
    return copy;
  });
  return borrow(node);
}

// Loops.

WEFT_DEFINITION void Recorder::split(const TileAxis& axis, Tail tail) const {
  add(ir::Split{axis.old.variable(), axis.outer.variable(), axis.inner.variable(), value(axis.factor.value), tail});
}

WEFT_DEFINITION void Recorder::split_and_mark(const VarOrRVar& loop, const Amount& factor, Tail tail,
                                              ir::LoopKind kind) const {
  const ir::VariablePtr& outer = loop.variable();
  const ir::VariablePtr inner = ir::make_variable(outer->kind, Type::i32, outer->name + "i", where_);
  add(ir::Split{outer, outer, inner, value(factor.value), tail});
  add(ir::MarkLoop{kind == ir::LoopKind::parallel ? outer : inner, kind});
}

WEFT_DEFINITION void Recorder::fuse(const VarOrRVar& inner, const VarOrRVar& outer, const VarOrRVar& fused) const {
  add(ir::Fuse{inner.variable(), outer.variable(), fused.variable()});
}

WEFT_DEFINITION void Recorder::tile(std::span<const TileAxis> axes, Tail tail) const {
  ir::Reorder order;
  for (const TileAxis& axis : axes) value(axis.factor.value);  // so that a refusal leaves the log as it was
  for (const TileAxis& axis : axes) split(axis, tail);
  for (const TileAxis& axis : axes) order.innermost_first.push_back(axis.inner.variable());
  for (const TileAxis& axis : axes) order.innermost_first.push_back(axis.outer.variable());
  add(std::move(order));
}

WEFT_DEFINITION void Recorder::tile(Loops old, Loops outer, Loops inner, std::span<const Expr<int32_t>> factors,
                                    Tail tail) const {
  if (outer.size() != old.size() || inner.size() != old.size() || factors.size() != old.size()) {
    refuse("the lists of loops and of factors must have one length");
  }
  std::vector<TileAxis> axes;
  for (size_t i = 0; i < old.size(); ++i) axes.push_back({old[i], outer[i], inner[i], factors[i]});
  tile(axes, tail);
}

WEFT_DEFINITION void Recorder::gpu_tile(std::span<const TileAxis> axes, Tail tail) const {
  axes.size() == 1 ? split(axes[0], tail) : tile(axes, tail);
  for (const TileAxis& axis : axes) mark({&axis.outer, 1}, ir::LoopKind::gpu_block);
  for (const TileAxis& axis : axes) mark({&axis.inner, 1}, ir::LoopKind::gpu_thread);
}

WEFT_DEFINITION void Recorder::reorder(Loops loops) const { add(ir::Reorder{variables_of(loops)}); }

WEFT_DEFINITION void Recorder::mark(Loops loops, ir::LoopKind kind) const {
  for (const VarOrRVar& loop : loops) add(ir::MarkLoop{loop.variable(), kind});
}

WEFT_DEFINITION void Recorder::never_partition(Loops loops) const { add(ir::NeverPartition{variables_of(loops)}); }
WEFT_DEFINITION void Recorder::atomic() const { add(ir::Atomic{}); }
WEFT_DEFINITION void Recorder::compute_with(const ir::Level& level) const { add(ir::ComputeWith{level}); }

WEFT_DEFINITION void Recorder::specialize_fail(std::string_view message) const {
  add(ir::SpecializeFail{std::string(message)});
}

WEFT_DEFINITION void Recorder::prefetch(const ir::Image& image, const VarOrRVar& at, const VarOrRVar& from,
                                        const Amount& offset) const {
  add(ir::Prefetch{name_of(image), at.variable(), from.variable(), value(offset.value)});
}

// Placement and storage.

WEFT_DEFINITION void Recorder::compute_at(const ir::Level& level) const { add(ir::ComputeAt{level}); }
WEFT_DEFINITION void Recorder::store_at(const ir::Level& level) const { add(ir::StoreAt{level}); }
WEFT_DEFINITION void Recorder::hoist_storage(const ir::Level& level) const { add(ir::HoistStorage{level}); }
WEFT_DEFINITION void Recorder::async() const { add(ir::Async{}); }
WEFT_DEFINITION void Recorder::store_in(Memory memory) const { add(ir::StoreIn{memory}); }
WEFT_DEFINITION void Recorder::ring_buffer(const Amount& slots) const { add(ir::RingBuffer{value(slots.value)}); }

WEFT_DEFINITION void Recorder::fold_storage(const Var& dimension, const Amount& factor) const {
  add(ir::FoldStorage{dimension.variable(), value(factor.value)});
}

WEFT_DEFINITION void Recorder::reorder_storage(std::span<const Var> dimensions) const {
  add(ir::ReorderStorage{variables_of(dimensions)});
}

WEFT_DEFINITION void Recorder::align_storage(const Var& dimension, const Amount& alignment) const {
  add(ir::AlignStorage{dimension.variable(), value(alignment.value)});
}

WEFT_DEFINITION void Recorder::bound(const Var& dimension, const Amount& min, const Amount& extent) const {
  add(ir::Bound{dimension.variable(), value(min.value), value(extent.value)});
}

WEFT_DEFINITION void Recorder::align_bounds(const Var& dimension, const Amount& modulus,
                                            const Amount& remainder) const {
  add(ir::AlignBounds{dimension.variable(), value(modulus.value), value(remainder.value)});
}

WEFT_DEFINITION void Recorder::bound_extent(const Var& dimension, const Amount& extent) const {
  add(ir::BoundExtent{dimension.variable(), value(extent.value)});
}

WEFT_DEFINITION void Recorder::bound_storage(const Var& dimension, const Amount& extent) const {
  add(ir::BoundStorage{dimension.variable(), value(extent.value)});
}

WEFT_DEFINITION void Recorder::memoize() const { add(ir::Memoize{}); }

// Tracing.

WEFT_DEFINITION void Recorder::trace_loads() const { add(ir::TraceLoads{}); }
WEFT_DEFINITION void Recorder::trace_stores() const { add(ir::TraceStores{}); }

// Directives that give a new handle.

WEFT_DEFINITION int Recorder::update(int index) const {
  // Lowering makes a placeholder's updates, so only it can count them.
  const bool may_exist =
      image_.kind == ir::Image::Kind::placeholder || int64_t{index} + 1 < std::ssize(image_.definitions);
  if (index < 0 || index == INT32_MAX || !may_exist)
    refuse("there is no update " + std::to_string(index) + "; updates count from 0");
  return index + 1;
}

WEFT_DEFINITION int Recorder::specialize(const Expr<bool>& condition) const {
  int last_branch = 0;
  for (const ir::Directive& directive : image_.schedule) {
    const auto* earlier = std::get_if<ir::Specialize>(&directive.action);
    if (earlier == nullptr) continue;
    if (earlier->as_given.lock() == condition.node() && directive.stage == stage_ && directive.branch == branch_)
      return earlier->branch;
    last_branch = earlier->branch;
  }
  add(ir::Specialize{value(term(condition), Type::boolean), last_branch + 1, condition.node()});
  return last_branch + 1;
}

WEFT_DEFINITION std::shared_ptr<ir::Image> Recorder::rfactor(std::span<const KeptAxis> kept) const {
  std::vector<ir::VariablePtr> variables = image_.variables;
  std::vector<ir::RFactor::Kept> pairs;
  for (const KeptAxis& axis : kept) {
    variables.push_back(axis.pure.variable());
    pairs.push_back({axis.reduction.variable(), axis.pure.variable()});
  }
  auto intermediate = placeholder("_partial", std::move(variables));
  add(ir::RFactor{std::move(pairs), intermediate});
  return intermediate;
}

WEFT_DEFINITION std::shared_ptr<ir::Image> Recorder::wrap(std::span<const Reader> readers, bool clone) const {
  if (readers.empty()) refuse("the list of readers is empty");
  std::vector<ir::FuncName> names;
  ir::Numbering seen;
  for (const Reader& reader : readers) {
    if (seen.add(reader.image.get())) names.push_back(name_of(*reader.image));
  }
  return wrapper_for(std::move(names), clone);
}

WEFT_DEFINITION std::shared_ptr<ir::Image> Recorder::wrap_for_all() const { return wrapper_for({}, false); }

/// Neither list repeats a Func.
inline bool are_same_funcs(std::span<const ir::FuncName> some, std::span<const ir::FuncName> others) {
  size_t matches = 0;
  for (const ir::FuncName& one : some) {
    for (const ir::FuncName& other : others) matches += one.id == other.id ? 1 : 0;
  }
  return some.size() == others.size() && matches == some.size();
}

WEFT_DEFINITION std::shared_ptr<ir::Image> Recorder::wrapper_for(std::vector<ir::FuncName> readers, bool clone) const {
  for (const ir::Directive& directive : image_.schedule) {
    const auto* earlier = std::get_if<ir::Wrap>(&directive.action);
    if (earlier != nullptr && earlier->clone == clone && are_same_funcs(earlier->readers, readers))
      return earlier->wrapper;
  }
  auto wrapper =
      placeholder((clone ? "_clone_in" : "_in") + (readers.empty() ? "" : "_" + readers[0].name), image_.variables);
  add(ir::Wrap{std::move(readers), clone, wrapper});
  return wrapper;
}

WEFT_DEFINITION std::shared_ptr<ir::Image> Recorder::placeholder(const std::string& suffix,
                                                                 std::vector<ir::VariablePtr> variables) const {
  if (!image_.is_defined()) refuse("the Func has no definition yet");
  auto image =
      ir::make_image(ir::Image::Kind::placeholder, image_.name + suffix, image_.types, variables.size(), where_);
  image->variables = std::move(variables);
  image->wrapped_input = image_.kind == ir::Image::Kind::input ? image_.id : image_.wrapped_input;
  return image;
}

}  // namespace weft::detail
