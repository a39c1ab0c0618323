// Appends directives to a Func's log, without static types. Lowering decides whether they are legal.
#pragma once

#include <weft/lang/variables.hpp>

namespace weft::detail {

/// A number in a schedule. It is not a Var, so overloads can tell a factor from a loop.
struct Amount {
  template <Fits<int32_t> A>
    requires(!std::is_convertible_v<A, VarOrRVar>)
  Amount(const A& a, Location where = Location::current()) : node(node_as<int32_t>(a, where)) {}
  NodePtr node;
};

/// One definition of a Func, or one specialization of it.
struct StageId {
  std::shared_ptr<ir::Image> image;
  int stage = 0;
  int branch = 0;
};

inline ir::FuncName name_of(const ir::Image& image) { return {image.id, image.name}; }

/// One loop that `tile` or `gpu_tile` splits.
struct TileAxis {
  ir::VariablePtr old, outer, inner;
  NodePtr factor;
  TileAxis(const VarOrRVar& old, const VarOrRVar& outer, const VarOrRVar& inner, const Amount& factor)
      : old(old.variable()), outer(outer.variable()), inner(inner.variable()), factor(factor.node) {}
};

/// Records one call of a directive, which may have several parts.
class Recorder {
 public:
  Recorder(const StageId& target, const char* name, const Location& where)
      : target_(target), name_(name), where_(where) {}

  [[gnu::noinline]] void add(ir::Directive::Action&& action) const {
    target_.image->schedule.push_back({std::move(action), name_, where_, target_.stage, target_.branch});
  }

  [[noreturn]] void refuse(const std::string& problem) const {
    ir::fail(Errc::bad_schedule, where_, subject() + problem);
  }

  /// Checks an expression, and returns it as the log may hold it.
  [[gnu::noinline]] NodePtr value(const NodePtr& node) const {
    if (checked(node, where_)->op == Op::constant) return node;
    ir::check_uniform(node, Errc::bad_schedule, subject() + "an argument", where_);
    // An Input owns its wrappers, so their logs must not own it.
    const ir::NodeOrder nodes({&node, 1});
    const ir::Rewrite borrow(nodes, [this](const NodePtr& part) -> NodePtr {
      if (!part->image || part->image->id != target_.image->wrapped_input) return part;
      const auto copy = ir::copy_node(*part);
      copy->image = ir::ImagePtr(ir::ImagePtr(), part->image.get());
      return copy;
    });
    return borrow(node);
  }

  [[gnu::noinline]] void split(const TileAxis& axis, Tail tail) const {
    add(ir::Split{axis.old, axis.outer, axis.inner, value(axis.factor), tail});
  }

  [[gnu::noinline]] void mark(std::initializer_list<VarOrRVar> loops, ir::LoopKind kind) const {
    for (const VarOrRVar& loop : loops) add(ir::MarkLoop{loop.variable(), kind});
  }

  /// Splits off a fresh inner loop. A parallel loop is the outer one, and any other kind the inner one.
  [[gnu::noinline]] void split_and_mark(const VarOrRVar& loop, const Amount& factor, Tail tail,
                                        ir::LoopKind kind) const {
    TileAxis axis(loop, loop, loop, factor);
    axis.inner = ir::make_variable(axis.old->kind, Type::i32, loop.name() + "i", where_);
    split(axis, tail);
    add(ir::MarkLoop{kind == ir::LoopKind::parallel ? axis.outer : axis.inner, kind});
  }

  [[gnu::noinline]] void tile(std::span<const TileAxis> axes, Tail tail) const {
    ir::Reorder order;
    for (const TileAxis& axis : axes) value(axis.factor);  // so that a refusal leaves the log as it was
    for (const TileAxis& axis : axes) split(axis, tail);
    for (const TileAxis& axis : axes) order.innermost_first.push_back(axis.inner);
    for (const TileAxis& axis : axes) order.innermost_first.push_back(axis.outer);
    add(std::move(order));
  }

  [[gnu::noinline]] void gpu_tile(std::span<const TileAxis> axes, Tail tail) const {
    axes.size() == 1 ? split(axes[0], tail) : tile(axes, tail);
    for (const TileAxis& axis : axes) add(ir::MarkLoop{axis.outer, ir::LoopKind::gpu_block});
    for (const TileAxis& axis : axes) add(ir::MarkLoop{axis.inner, ir::LoopKind::gpu_thread});
  }

  /// The same condition again names the same branch.
  StageId specialize(const NodePtr& condition) const {
    int last_branch = 0;
    for (const ir::Directive& directive : target_.image->schedule) {
      const auto* earlier = std::get_if<ir::Specialize>(&directive.action);
      if (earlier == nullptr) continue;
      if (earlier->condition == condition && directive.stage == target_.stage && directive.branch == target_.branch) {
        return {target_.image, target_.stage, earlier->branch};
      }
      last_branch = earlier->branch;
    }
    add(ir::Specialize{value(condition), last_branch + 1});
    return {target_.image, target_.stage, last_branch + 1};
  }

  std::shared_ptr<ir::Image> rfactor(std::vector<ir::RFactor::Kept> kept) const {
    std::vector<ir::VariablePtr> variables = target_.image->variables;
    for (const ir::RFactor::Kept& pair : kept) variables.push_back(pair.pure);
    auto intermediate = placeholder("_partial", std::move(variables));
    add(ir::RFactor{std::move(kept), intermediate});
    return intermediate;
  }

  /// The same readers again give the same wrapper.
  std::shared_ptr<ir::Image> wrap(std::vector<ir::FuncName> readers, bool clone) const {
    for (const ir::Directive& directive : target_.image->schedule) {
      const auto* earlier = std::get_if<ir::Wrap>(&directive.action);
      if (earlier != nullptr && earlier->clone == clone && are_same(earlier->readers, readers)) return earlier->wrapper;
    }
    const std::string suffix = (clone ? "_clone_in" : "_in") + (readers.empty() ? "" : "_" + readers[0].name);
    auto wrapper = placeholder(suffix, target_.image->variables);
    add(ir::Wrap{std::move(readers), clone, wrapper});
    return wrapper;
  }

 private:
  std::string subject() const { return std::string(name_) + " on " + target_.image->name + ": "; }

  static bool are_same(const std::vector<ir::FuncName>& some, const std::vector<ir::FuncName>& others) {
    size_t matches = 0;
    for (const ir::FuncName& one : some) {
      for (const ir::FuncName& other : others) matches += one.id == other.id ? 1 : 0;
    }
    return some.size() == others.size() && matches == some.size();
  }

  std::shared_ptr<ir::Image> placeholder(const std::string& suffix, std::vector<ir::VariablePtr> variables) const {
    const ir::Image& source = *target_.image;
    if (!ir::is_defined(source)) refuse("the Func has no definition yet");
    auto image =
        ir::make_image(ir::Image::Kind::placeholder, source.name + suffix, source.types, variables.size(), where_);
    image->variables = std::move(variables);
    image->wrapped_input = source.kind == ir::Image::Kind::input ? source.id : source.wrapped_input;
    return image;
  }

  StageId target_;
  const char* name_;
  Location where_;
};

[[gnu::noinline]] inline std::vector<ir::VariablePtr> variables_of(std::span<const VarOrRVar> loops) {
  std::vector<ir::VariablePtr> variables;
  for (const VarOrRVar& loop : loops) variables.push_back(loop.variable());
  return variables;
}

inline StageId update_of(const std::shared_ptr<ir::Image>& func, int index, const Location& where) {
  // Lowering makes a placeholder's updates, so only it can count them.
  const bool may_exist =
      func->kind == ir::Image::Kind::placeholder || int64_t{index} + 1 < std::ssize(func->definitions);
  if (index < 0 || index == INT32_MAX || !may_exist) {
    Recorder({func}, "update", where).refuse("there is no update " + std::to_string(index) + "; updates count from 0");
  }
  return {func, index + 1};
}

}  // namespace weft::detail
