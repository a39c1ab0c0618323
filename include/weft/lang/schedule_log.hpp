// Appends directives to a Func's log, without static types. Lowering decides whether they are legal.
#pragma once

#include <weft/lang/variables.hpp>

namespace weft::detail {

/// A parameter that takes a number in a schedule. It takes no Var, so overloads can tell a factor from a loop.
struct Amount {
  template <Fits<int32_t> A>
    requires(!std::is_convertible_v<A, VarOrRVar>)
  Amount(const A& a) : value(term(a)) {}
  Term value;
};

/// One definition of a Func, or one specialization of it. It refers to a handle.
struct StageId {
  const std::shared_ptr<ir::Image>& image;
  int stage = 0;
  int branch = 0;
};

/// One loop that is split.
struct TileAxis {
  const VarOrRVar &old, &outer, &inner;
  Amount factor;
};

/// One dimension that `rfactor` adds.
struct KeptAxis {
  VarOrRVar reduction;
  Var pure;
};

/// A Func of any type, as a reader in `in` and `clone_in`.
struct Reader {
  template <class F>
    requires requires(const F& func) { func.compute_root(); }
  Reader(const F& func) : image(func.image()) {}
  ir::ImagePtr image;
};

/// Records one call of a directive, which may have several parts.
class WEFT_API Recorder {
  using Loops = std::span<const VarOrRVar>;

 public:
  Recorder(const StageId& target, const char* name, const Location& where)
      : image_(*target.image), stage_(target.stage), branch_(target.branch), name_(name), where_(where) {}

  void split(const TileAxis& axis, Tail tail) const;
  /// Splits off a fresh inner loop. A parallel loop is the outer one, and any other kind the inner one.
  void split_and_mark(const VarOrRVar& loop, const Amount& factor, Tail tail, ir::LoopKind kind) const;
  void fuse(const VarOrRVar& inner, const VarOrRVar& outer, const VarOrRVar& fused) const;
  void tile(std::span<const TileAxis> axes, Tail tail) const;
  void tile(Loops old, Loops outer, Loops inner, std::span<const Expr<int32_t>> factors, Tail tail) const;
  void gpu_tile(std::span<const TileAxis> axes, Tail tail) const;
  void reorder(Loops loops) const;
  void mark(Loops loops, ir::LoopKind kind) const;
  /// No loops means all of them.
  void never_partition(Loops loops) const;
  void atomic() const;
  void specialize_fail(std::string_view message) const;
  void compute_with(const ir::Level& level) const;
  void prefetch(const ir::Image& image, const VarOrRVar& at, const VarOrRVar& from, const Amount& offset) const;

  void compute_at(const ir::Level& level) const;
  void store_at(const ir::Level& level) const;
  void hoist_storage(const ir::Level& level) const;
  void async() const;
  void store_in(Memory memory) const;
  void fold_storage(const Var& dimension, const Amount& factor) const;
  void reorder_storage(std::span<const Var> dimensions) const;
  void align_storage(const Var& dimension, const Amount& alignment) const;
  void bound(const Var& dimension, const Amount& min, const Amount& extent) const;
  void align_bounds(const Var& dimension, const Amount& modulus, const Amount& remainder) const;
  void bound_extent(const Var& dimension, const Amount& extent) const;
  void bound_storage(const Var& dimension, const Amount& extent) const;
  void ring_buffer(const Amount& slots) const;
  void memoize() const;

  void trace_loads() const;
  void trace_stores() const;

  /// Returns the stage of an update.
  int update(int index) const;
  /// Returns the branch. The same condition again names the same one.
  int specialize(const Expr<bool>& condition) const;
  std::shared_ptr<ir::Image> rfactor(std::span<const KeptAxis> kept) const;
  /// The same readers again give the same wrapper.
  std::shared_ptr<ir::Image> wrap(std::span<const Reader> readers, bool clone) const;
  std::shared_ptr<ir::Image> wrap_for_all() const;

 private:
  void add(ir::Directive::Action&& action) const;
  std::string subject() const;
  [[noreturn]] void refuse(const std::string& problem) const;
  NodePtr value(const Term& term, Type type = Type::i32) const;
  std::shared_ptr<ir::Image> wrapper_for(std::vector<ir::FuncName> readers, bool clone) const;
  std::shared_ptr<ir::Image> placeholder(const std::string& suffix, std::vector<ir::VariablePtr> variables) const;

  ir::Image& image_;
  int stage_;
  int branch_;
  const char* name_;
  Location where_;
};

WEFT_API ir::Level loop_level(const ir::Image& func, const VarOrRVar& loop, int stage);

}  // namespace weft::detail
