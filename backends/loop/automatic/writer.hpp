// What the writers of directives for CPUs and for GPUs share.
#pragma once

#include <weft/ir/walk.hpp>

#include "loop/automatic/algorithm.hpp"
#include "loop/automatic/overlay.hpp"

#include <map>

namespace weft::ir::loop::automatic {

using Loops = std::vector<VariablePtr>;

inline NodePtr whole_number(int64_t value) { return number(Type::i32, value); }

/// The Vars that splits make. Stages share them, which keeps the source short.
class Labels {
 public:
  VariablePtr operator()(const VariablePtr& old, const std::string& suffix) {
    return named(old, old->name + suffix, old->kind);
  }
  VariablePtr named(const VariablePtr& old, const std::string& name,
                    ir::Variable::Kind kind = ir::Variable::Kind::pure) {
    VariablePtr& known = labels_[{old.get(), name}];
    if (!known) known = make_variable(kind, Type::i32, name, {});
    return known;
  }

 private:
  std::map<std::pair<const ir::Variable*, std::string>, VariablePtr> labels_;
};

/// Appends to the log of one stage.
class Log {
 public:
  Log(std::vector<Directive>& directives, Labels& labels, const Location& where, int stage = 0)
      : directives_(directives), labels_(labels), where_(where), stage_(stage) {}

  void add(const char* name, Directive::Action action) const {
    directives_.push_back({std::move(action), name, where_, stage_});
  }
  void place_at_root() const { add("compute_root", ComputeAt{{Level::Kind::root}}); }
  void mark(const VariablePtr& loop, LoopKind kind) const { add(name_for(kind), MarkLoop{loop, kind}); }

  /// Returns the inner loop.
  VariablePtr split_off(const VariablePtr& loop, int64_t factor, LoopKind kind) const {
    VariablePtr inner = labels_(loop, "i");
    add(name_for(kind), Split{loop, loop, inner, whole_number(factor)});
    mark(inner, kind);
    return inner;
  }

  void reorder(const Loops& wanted, const Loops& as_they_are) const {
    if (wanted == as_they_are) return;
    // `vectorize(x, 8)` gives its inner loop no name that a reorder could use.
    for (Directive& earlier : directives_) {
      if (earlier.stage == stage_ && std::holds_alternative<Split>(earlier.action)) earlier.name = "split";
    }
    add("reorder", Reorder{wanted});
  }

 private:
  static const char* name_for(LoopKind kind) {
    return std::array{
        "serial", "parallel", "vectorize", "unroll", "gpu_blocks", "gpu_threads"}[static_cast<size_t>(kind)];
  }

  std::vector<Directive>& directives_;
  Labels& labels_;
  Location where_;
  int stage_;
};

/// The loops of a stage as they are, innermost first.
class Nest {
 public:
  Nest(const Log& log, Loops loops) : log_(log), loops_(std::move(loops)) {}
  Nest(const Log& log, const PlannedStage& stage) : log_(log) {
    for (size_t position = stage.schedule.loops.size(); position-- > 0;)
      loops_.push_back(stage.schedule.label(position));
  }

  /// The inner loop comes next in the wanted order.
  void split_off(const VariablePtr& loop, int64_t factor, LoopKind kind) {
    wanted_.push_back(log_.split_off(loop, factor, kind));
    loops_.insert(std::ranges::find(loops_, loop), wanted_.back());
  }
  void tile(const VariablePtr& loop, const VariablePtr& outer, int64_t factor) {
    log_.add("split", Split{loop, outer, loop, whole_number(factor), Tail::guard});
    loops_.insert(std::ranges::find(loops_, loop) + 1, outer);
  }
  /// Returns `inner`.
  VariablePtr divide(const VariablePtr& loop, const VariablePtr& inner, int64_t factor) {
    log_.add("split", Split{loop, loop, inner, whole_number(factor), Tail::guard});
    loops_.insert(std::ranges::find(loops_, loop), inner);
    return inner;
  }
  void put_next(const VariablePtr& loop) {
    if (std::ranges::count(wanted_, loop) == 0) wanted_.push_back(loop);
  }
  /// In their order, but for those that are to go outside.
  void put_the_rest(const Loops& outside = {}) {
    for (const VariablePtr& loop : loops_) {
      if (std::ranges::count(outside, loop) == 0) put_next(loop);
    }
    for (const VariablePtr& loop : outside) put_next(loop);
    log_.reorder(wanted_, loops_);
  }
  const Loops& wanted() const { return wanted_; }

 private:
  const Log& log_;
  Loops loops_, wanted_;
};

class Writer {
 public:
  explicit Writer(const Algorithm& algorithm);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  virtual ~Writer() = default;

  Overlay run();

 protected:
  /// Of a stored Func. Its readers have had their turns.
  virtual void write(const Part& part) = 0;

  Log log_of(const Part& part, int stage = 0);
  static Level level_in(const Function& function, int stage, const VariablePtr& loop);
  static Level level_in(const Body& body, const VariablePtr& loop) {
    return level_in(*body.owner.function, body.stage.number, loop);
  }
  static void lay_out(const Log& log, const Loops& dimensions, const std::vector<size_t>& first);
  static void unroll_channels(const Part& part, const PlannedStage& stage, Nest& nest);
  static std::shared_ptr<Image> placeholder(const Function& source, const std::string& suffix, Loops variables,
                                            std::string reason);
  /// The same loops again, for arguments whose channels are as expected. There the unrolled coordinates and the
  /// strides are constants.
  void specialize(const Log& log, const Body& body) const;

  const Algorithm& algorithm_;
  Overlay overlay_;
  Labels labels_;

 private:
  void attach_copy(const Part& part);
  NodePtr has_shape(const Part& argument, Op field, size_t dimension, int64_t value) const;

  std::vector<const Part*> guessed_;  // the arguments whose shapes are expected
};

}  // namespace weft::ir::loop::automatic
