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
  LoopLevel(const Func<T, N>& func, const VarOrRVar& loop, int stage = -1)
      : level_(detail::loop_level(*func.image(), loop, stage)) {}

  /// A loop of a Stage.
  template <detail::HasLoops S>
    requires(!detail::NamedImage<S>)
  LoopLevel(const S& stage, const VarOrRVar& loop)
      : level_(detail::loop_level(*stage.stage_id().image, loop, stage.stage_id().stage)) {}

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
  ir::Level level_;
};

namespace detail {

namespace opaque {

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
    record("fuse", where).fuse(inner, outer, fused);
    return self();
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
    record("tile", where).tile(old, outer, inner, factors, tail);
    return self();
  }
  const Self& tile(Loops old, Loops inner, const std::vector<Expr<int32_t>>& factors, Tail tail = {},
                   Location where = Location::current()) const {
    return tile(old, old, inner, factors, tail, where);
  }

  /// Innermost first.
  template <std::convertible_to<VarOrRVar>... More>
  const Self& reorder(const Located<VarOrRVar>& first, const More&... more) const {
    record("reorder", first.where).reorder({{first.value, VarOrRVar(more)...}});
    return self();
  }
  const Self& reorder(Loops loops, Location where = Location::current()) const {
    record("reorder", where).reorder(loops);
    return self();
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
    record("never_partition", first.where).never_partition({{first.value, VarOrRVar(more)...}});
    return self();
  }
  const Self& never_partition(Loops loops, Location where = Location::current()) const {
    if (!loops.empty()) record("never_partition", where).never_partition(loops);
    return self();
  }
  const Self& never_partition_all(Location where = Location::current()) const {
    record("never_partition_all", where).never_partition({});
    return self();
  }

  const Self& atomic(Location where = Location::current()) const {
    record("atomic", where).atomic();
    return self();
  }

  /// Where none of the specializations so far is taken, the call fails with `message` instead of running these loops.
  void specialize_fail(std::string_view message, Location where = Location::current()) const {
    record("specialize_fail", where).specialize_fail(message);
  }

  /// Shares the loops from the outermost down to `loop` with another Stage, or with a Func's pure definition.
  template <HasLoops S>
  const Self& compute_with(const S& other, Loop loop, Location where = Location::current()) const {
    record("compute_with", where).compute_with(loop_level(*other.stage_id().image, loop, other.stage_id().stage));
    return self();
  }
  const Self& compute_with(const LoopLevel& level, Location where = Location::current()) const {
    record("compute_with", where).compute_with(level.level());
    return self();
  }

  /// In each iteration of `at`, fetches what will be read of `image` once `from` has grown by `offset`.
  template <NamedImage I>
  const Self& prefetch(const I& image, Loop at, Loop from, Size offset = 1,
                       Location where = Location::current()) const {
    record("prefetch", where).prefetch(*image.image(), at, from, offset);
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

}  // namespace opaque
using opaque::LoopDirectives;

}  // namespace detail

/// One definition of a Func of any type, or one specialization of it.
class Stage : public detail::LoopDirectives<Stage> {
 public:
  /// An update, or a Func's pure definition.
  template <detail::HasLoops S>
  Stage(const S& other) : Stage(other.stage_id()) {}
  explicit Stage(const detail::StageId& id) : image_(id.image), stage_(id.stage), branch_(id.branch) {}

  // A handle is never empty, so a move copies.
  Stage(const Stage&) = default;
  Stage& operator=(const Stage&) = default;
  ~Stage() = default;

  /// A copy of the schedule so far, which runs where the condition holds. Earlier specializations are tried first.
  Stage specialize(const Expr<bool>& condition, ir::Location where = ir::Location::current()) const {
    return Stage(detail::StageId{image_, stage_, record("specialize", where).specialize(condition)});
  }

  detail::StageId stage_id() const noexcept { return {image_, stage_, branch_}; }

 private:
  std::shared_ptr<ir::Image> image_;
  int stage_;
  int branch_;
};

namespace detail {

namespace opaque {

/// A Stage that knows its Func's type, which `rfactor` needs.
template <class T, int N>
class Update : public LoopDirectives<Update<T, N>> {
 public:
  explicit Update(const StageId& id) : stage_(id) {}

  Update specialize(const Expr<bool>& condition, Location where = Location::current()) const {
    return Update(stage_.specialize(condition, where).stage_id());
  }

  /// Moves the reduction into a new Func, which keeps a result for each value of `reduction` in a new last dimension.
  auto rfactor(const VarOrRVar& reduction, const Var& pure, Location where = Location::current()) const {
    return rfactor({KeptAxis{reduction, pure}}, where);
  }
  template <size_t Count>
  auto rfactor(const KeptAxis (&kept)[Count], Location where = Location::current()) const {
    return Func<T, N + int{Count}>(FromNode{}, this->record("rfactor", where).rfactor(kept));
  }

  StageId stage_id() const noexcept { return stage_.stage_id(); }

 private:
  Stage stage_;
};

}  // namespace opaque
using opaque::Update;

}  // namespace detail
}  // namespace weft
