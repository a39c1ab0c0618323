// The directives that arrange one definition's loops. docs/scheduling.md shows the loop nest that each makes.
#pragma once

#include <weft/lang/schedule_log.hpp>

namespace weft {

template <class T, int N>
class Func;

namespace detail {

/// A Func or a Stage.
template <class S>
concept HasLoops = requires(const S& s) { s.stage_id(); };

/// A Func or an Input.
template <class I>
concept NamedImage = requires(const I& image) { image.image()->id; };

}  // namespace detail

/// A place in the loop nest.
class LoopLevel {
 public:
  /// A loop of a Func. Stage 0 is the pure definition and stage i + 1 is update i; by default, the last that has the
  /// loop.
  template <class T, int N>
  LoopLevel(const Func<T, N>& func, const VarOrRVar& loop, int stage = -1) : LoopLevel(*func.image(), loop, stage) {}

  /// A loop of a Stage.
  template <detail::HasLoops S>
    requires(!detail::NamedImage<S>)
  LoopLevel(const S& stage, const VarOrRVar& loop) : LoopLevel(*stage.stage_id().image, loop, stage.stage_id().stage) {}

  /// Inlined.
  LoopLevel() = default;
  static LoopLevel inlined() { return {}; }
  static LoopLevel root() {
    LoopLevel level;
    level.level_.kind = ir::Level::Kind::root;
    return level;
  }

  /// The recorded form, for backends.
  const ir::Level& level() const noexcept { return level_; }

 private:
  [[gnu::noinline]] LoopLevel(const ir::Image& func, const VarOrRVar& loop, int stage)
      : level_{ir::Level::Kind::loop, detail::name_of(func), stage, loop.variable()} {}

  ir::Level level_;
};

namespace detail {

/// What Func and Stage share. A handle's constness is not the Func's, so every directive is const.
template <class Self>
class LoopDirectives {
  using Loop = const VarOrRVar&;
  using Loops = const std::vector<VarOrRVar>&;
  using Size = const Amount&;
  using Kind = ir::LoopKind;

 public:
  const Self& split(Loop old, Loop outer, Loop inner, Size factor, Tail tail = {},
                    Location where = Location::current()) const {
    record("split", where).split({old, outer, inner, factor}, tail);
    return self();
  }

  const Self& fuse(Loop inner, Loop outer, Loop fused, Location where = Location::current()) const {
    return add("fuse", where, ir::Fuse{inner.variable(), outer.variable(), fused.variable()});
  }

  const Self& tile(Loop x, Loop y, Loop xo, Loop yo, Loop xi, Loop yi, Size width, Size height, Tail tail = {},
                   Location where = Location::current()) const {
    record("tile", where).tile({{TileAxis{x, xo, xi, width}, TileAxis{y, yo, yi, height}}}, tail);
    return self();
  }
  const Self& tile(Loop x, Loop y, Loop xi, Loop yi, Size width, Size height, Tail tail = {},
                   Location where = Location::current()) const {
    return tile(x, y, x, y, xi, yi, width, height, tail, where);
  }
  const Self& tile(Loops old, Loops outer, Loops inner, const std::vector<Expr<int32_t>>& factors, Tail tail = {},
                   Location where = Location::current()) const {
    const Recorder recorder = record("tile", where);
    if (outer.size() != old.size() || inner.size() != old.size() || factors.size() != old.size()) {
      recorder.refuse("the lists of loops and of factors must have one length");
    }
    std::vector<TileAxis> axes;
    for (size_t i = 0; i < old.size(); ++i) axes.emplace_back(old[i], outer[i], inner[i], Amount(factors[i], where));
    recorder.tile(axes, tail);
    return self();
  }
  const Self& tile(Loops old, Loops inner, const std::vector<Expr<int32_t>>& factors, Tail tail = {},
                   Location where = Location::current()) const {
    return tile(old, old, inner, factors, tail, where);
  }

  /// Innermost first.
  template <std::convertible_to<VarOrRVar>... More>
  const Self& reorder(const Located<VarOrRVar>& first, const More&... more) const {
    return reorder(std::vector<VarOrRVar>{first.value, more...}, first.where);
  }
  const Self& reorder(Loops loops, Location where = Location::current()) const {
    return add("reorder", where, ir::Reorder{variables_of(loops)});
  }

  const Self& serial(Loop loop, Location where = Location::current()) const {
    return mark("serial", where, {loop}, Kind::serial);
  }
  const Self& parallel(Loop loop, Location where = Location::current()) const {
    return mark("parallel", where, {loop}, Kind::parallel);
  }
  const Self& vectorize(Loop loop, Location where = Location::current()) const {
    return mark("vectorize", where, {loop}, Kind::vectorized);
  }
  const Self& unroll(Loop loop, Location where = Location::current()) const {
    return mark("unroll", where, {loop}, Kind::unrolled);
  }

  // These split first, and `loop` then names the outer loop.
  const Self& parallel(Loop loop, Size task_size, Tail tail = {}, Location where = Location::current()) const {
    record("parallel", where).split_and_mark(loop, task_size, tail, Kind::parallel);
    return self();
  }
  const Self& vectorize(Loop loop, Size lanes, Tail tail = {}, Location where = Location::current()) const {
    record("vectorize", where).split_and_mark(loop, lanes, tail, Kind::vectorized);
    return self();
  }
  const Self& unroll(Loop loop, Size factor, Tail tail = {}, Location where = Location::current()) const {
    record("unroll", where).split_and_mark(loop, factor, tail, Kind::unrolled);
    return self();
  }

  template <std::convertible_to<VarOrRVar>... More>
  const Self& never_partition(const Located<VarOrRVar>& first, const More&... more) const {
    return never_partition(std::vector<VarOrRVar>{first.value, more...}, first.where);
  }
  const Self& never_partition(Loops loops, Location where = Location::current()) const {
    return loops.empty() ? self() : add("never_partition", where, ir::NeverPartition{variables_of(loops)});
  }
  const Self& never_partition_all(Location where = Location::current()) const {
    return add("never_partition_all", where, ir::NeverPartition{});
  }

  const Self& atomic(Location where = Location::current()) const { return add("atomic", where, ir::Atomic{}); }

  /// Shares the loops from the outermost down to `loop` with another Stage, or with a Func's pure definition.
  template <HasLoops S>
  const Self& compute_with(const S& other, Loop loop, Location where = Location::current()) const {
    const StageId id = other.stage_id();
    return add("compute_with", where,
               ir::ComputeWith{{ir::Level::Kind::loop, name_of(*id.image), id.stage, loop.variable()}});
  }
  const Self& compute_with(const LoopLevel& level, Location where = Location::current()) const {
    return add("compute_with", where, ir::ComputeWith{level.level()});
  }

  /// In each iteration of `at`, fetches what will be read of `image` once `from` has grown by `offset`.
  template <NamedImage I>
  const Self& prefetch(const I& image, Loop at, Loop from, Size offset = 1,
                       Location where = Location::current()) const {
    const Recorder recorder = record("prefetch", where);
    recorder.add(ir::Prefetch{name_of(*image.image()), at.variable(), from.variable(), recorder.value(offset.node)});
    return self();
  }
  template <NamedImage I>
  const Self& prefetch(const I& image, Loop at, Size offset = 1, Location where = Location::current()) const {
    return prefetch(image, at, at, offset, where);
  }

  template <std::convertible_to<VarOrRVar>... More>
    requires(sizeof...(More) < 3)
  const Self& gpu_blocks(const Located<VarOrRVar>& x, const More&... more) const {
    return mark("gpu_blocks", x.where, {x.value, more...}, Kind::gpu_block);
  }
  template <std::convertible_to<VarOrRVar>... More>
    requires(sizeof...(More) < 3)
  const Self& gpu_threads(const Located<VarOrRVar>& x, const More&... more) const {
    return mark("gpu_threads", x.where, {x.value, more...}, Kind::gpu_thread);
  }

  // The loops, then optionally their blocks, then their threads, then the threads in a block.
  const Self& gpu_tile(Loop x, Loop bx, Loop tx, Size width, Tail tail = {},
                       Location where = Location::current()) const {
    return gpu_tile_axes({{x, bx, tx, width}}, tail, where);
  }
  const Self& gpu_tile(Loop x, Loop tx, Size width, Tail tail = {}, Location where = Location::current()) const {
    return gpu_tile(x, x, tx, width, tail, where);
  }
  const Self& gpu_tile(Loop x, Loop y, Loop bx, Loop by, Loop tx, Loop ty, Size width, Size height, Tail tail = {},
                       Location where = Location::current()) const {
    return gpu_tile_axes({{x, bx, tx, width}, {y, by, ty, height}}, tail, where);
  }
  const Self& gpu_tile(Loop x, Loop y, Loop tx, Loop ty, Size width, Size height, Tail tail = {},
                       Location where = Location::current()) const {
    return gpu_tile(x, y, x, y, tx, ty, width, height, tail, where);
  }
  const Self& gpu_tile(Loop x, Loop y, Loop z, Loop bx, Loop by, Loop bz, Loop tx, Loop ty, Loop tz, Size width,
                       Size height, Size depth, Tail tail = {}, Location where = Location::current()) const {
    return gpu_tile_axes({{x, bx, tx, width}, {y, by, ty, height}, {z, bz, tz, depth}}, tail, where);
  }
  const Self& gpu_tile(Loop x, Loop y, Loop z, Loop tx, Loop ty, Loop tz, Size width, Size height, Size depth,
                       Tail tail = {}, Location where = Location::current()) const {
    return gpu_tile(x, y, z, x, y, z, tx, ty, tz, width, height, depth, tail, where);
  }

 protected:
  Recorder record(const char* name, const Location& where) const { return {self().stage_id(), name, where}; }

  const Self& add(const char* name, const Location& where, ir::Directive::Action&& action) const {
    record(name, where).add(std::move(action));
    return self();
  }

 private:
  friend Self;
  LoopDirectives() = default;

  const Self& self() const { return static_cast<const Self&>(*this); }

  const Self& mark(const char* name, const Location& where, std::initializer_list<VarOrRVar> loops, Kind kind) const {
    record(name, where).mark(loops, kind);
    return self();
  }

  const Self& gpu_tile_axes(std::initializer_list<TileAxis> axes, Tail tail, const Location& where) const {
    record("gpu_tile", where).gpu_tile(axes, tail);
    return self();
  }
};

}  // namespace detail

/// One definition of a Func of any type, or one specialization of it.
class Stage : public detail::LoopDirectives<Stage> {
 public:
  /// An update, or a Func's pure definition.
  template <detail::HasLoops S>
  Stage(const S& other) : id_(other.stage_id()) {}
  explicit Stage(detail::StageId id) : id_(std::move(id)) {}

  /// A copy of the schedule so far, which runs where the condition holds. Earlier specializations are tried first.
  Stage specialize(const Expr<bool>& condition, ir::Location where = ir::Location::current()) const {
    return Stage(record("specialize", where).specialize(condition.node()));
  }

  const detail::StageId& stage_id() const noexcept { return id_; }

 private:
  detail::StageId id_;
};

namespace detail {

/// A Stage that knows its Func's type, which `rfactor` needs.
template <class T, int N>
class Update : public LoopDirectives<Update<T, N>> {
 public:
  struct Kept {
    VarOrRVar reduction;
    Var pure;
  };

  explicit Update(StageId id) : id_(std::move(id)) {}

  Update specialize(const Expr<bool>& condition, Location where = Location::current()) const {
    return Update(this->record("specialize", where).specialize(condition.node()));
  }

  /// Moves the reduction into a new Func, which keeps a result for each value of `reduction` in a new last dimension.
  auto rfactor(const VarOrRVar& reduction, const Var& pure, Location where = Location::current()) const {
    return rfactor({Kept{reduction, pure}}, where);
  }
  template <size_t Count>
  auto rfactor(const Kept (&kept)[Count], Location where = Location::current()) const {
    std::vector<ir::RFactor::Kept> pairs;
    for (const Kept& pair : kept) pairs.push_back({pair.reduction.variable(), pair.pure.variable()});
    return Func<T, N + int{Count}>(FromNode{}, this->record("rfactor", where).rfactor(std::move(pairs)));
  }

  const StageId& stage_id() const noexcept { return id_; }

 private:
  StageId id_;
};

}  // namespace detail
}  // namespace weft
