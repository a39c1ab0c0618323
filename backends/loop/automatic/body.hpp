// What one point of a stored stage computes, as Funcs are inlined into it, and what that costs.
//
// Nothing is really inlined. A read stays a read until its Func's turn comes; then its definition is counted here too,
// but for the nodes that were counted before. So planning takes time in proportion to the code that results.
#pragma once

#include "loop/automatic/motion.hpp"

namespace weft::ir::loop::automatic {

struct Part;

inline constexpr size_t none = SIZE_MAX;

struct BodyVariable {
  enum class Kind : uint8_t {
    free,     // its iterations may run in any order
    ordered,  // an axis of the stage's own domain
    inner,    // of a Func with updates that is computed for each point
  };
  Kind kind = Kind::free;
  Expr variable;
  Span span;
  VariablePtr label = {};
  size_t dimension = none;  // of a pure variable
  Interval exact = {};      // of an axis
  bool is_open_ended = false;
};

/// The loops of one update: the stage's own, which is number 0, or one of a Func that is computed for each point.
struct Reduction {
  const Part* part = nullptr;
  const PlannedStage* stage = nullptr;
  size_t parent = none;
  Variables axes = 0;
  size_t first_axis = none;
  double steps = 1;             // for each point of the Body
  bool runs_everywhere = true;  // over all of its box, and so do those around it
};

/// A load, or the stage's store.
struct Access {
  Part* source = nullptr;
  Expr load;
  std::vector<Motion> indices;
  Variables variables = 0;
  size_t reduction = 0;
  bool is_store = false;
  bool is_inlined = false;
  Expr when = boolean(true);  // the conditions under which it is chosen
};

/// The first whose index moves with a variable, or `none`.
inline size_t dimension_following(const Access& access, size_t variable) {
  for (size_t d = 0; d < access.indices.size(); ++d) {
    if (access.indices[d].slope(variable) != 0) return d;
  }
  return none;
}

/// The loop that becomes lanes.
struct Lanes {
  size_t variable = none;
  /// In place of one variable: the first axis of each innermost reduction that may be regrouped.
  bool are_along_reductions = false;
};

/// The innermost loops of a stage.
struct Shape {
  Lanes lanes;
  int64_t width = 1;
  size_t row_variable = none;  // it is unrolled, to share loads or to transpose them
  int64_t rows = 1;
  bool transposes = false;
  std::vector<const Part*> in_registers;  // Funcs with updates that are computed for a whole block of lanes and rows
  std::vector<size_t> packed;             // accesses that go through a copy, made once for all the rows

  double cost = 0;  // cycles for each point
};

/// The outer loops of a stage at the root.
struct Tiling {
  std::vector<double> sides;  // for each variable; one that is as long as its span is not split
  size_t slide = none;        // the outermost loop in a tile
  bool is_parallel = false;
  int64_t strip = 0;  // if not 0: the last axis is cut into strips of at least so many steps, which are reduced apart
};

class Body {
 public:
  struct Mark {
    size_t nodes = 0, operations = 0, accesses = 0, reductions = 0, variables = 0;
  };

  Body(Part& owner, const PlannedStage& stage, Plan& plan, Sizes& sizes, const Target& target)
      : owner(owner), stage(stage), motions(plan, sizes), target_(target) {}

  /// Returns its number.
  size_t add_variable(BodyVariable variable);
  size_t number_of(const Expr& variable) const;
  /// Counts the nodes that are new, as computed in each step of a reduction.
  void add(std::span<const Expr> roots, size_t reduction, const std::function<Part*(const Expr&)>& source_of);
  void add_store(const Expr& place);

  Mark mark() const;
  void roll_back(const Mark& mark);

  /// Cycles for each point, of what was added since the mark.
  double cost(const Lanes& lanes, const Mark& since) const;
  double cost(const Lanes& lanes, const Access& access) const;
  /// The same, of the part of a reduction's steps that the points along `rows` have in common.
  double shared_cost(size_t lane, size_t rows, size_t reduction) const;
  /// The elements from one iteration's to the next one's. It is huge if that is not known.
  static double stride(const Access& access, size_t variable);
  static bool is_far(double stride);
  /// The variable that a reduction's lanes run along.
  size_t lane_in(const Lanes& lanes, size_t reduction) const;
  bool can_have_own_lanes(size_t reduction) const;

  /// The points of the free variables.
  double points() const;
  Spans spans() const;
  size_t size() const { return operations_.size() + accesses.size(); }
  bool any_node(const std::function<bool(const Expr&)>& test) const;
  /// To an Extern or to `print`.
  bool calls_out() const;
  /// The bytes of the widest value that varies along a variable.
  int widest(size_t variable) const;

  Part& owner;
  const PlannedStage& stage;
  Motions motions;
  std::vector<BodyVariable> variables;
  std::vector<Reduction> reductions;
  std::vector<Access> accesses;
  ExprMap<int64_t> periods;  // of the variables whose remainders a select goes by
  Variables uneven = 0;      // their points take steps at places that data gives, so their lanes would gather and idle
  int64_t cases = 0;         // the extent of its first axis, if that is short and only compared with constants
  Lanes likely_lanes;        // until the Shape is chosen
  Shape shape;
  Tiling tiling;

 private:
  struct Operation {
    Variables variables;
    size_t reduction;
    double weight;  // in simple instructions
    int bytes;
  };

  void note_periods(const Expr& condition);
  double repeats(Variables moving, size_t reduction) const;
  double cost(const Lanes& lanes, const Operation& operation) const;
  double share_of_register(size_t lane, int bytes) const;
  double cost_across_rows(const Access& access, size_t lane) const;
  Access access_of(const Expr& load_node, Part* source, size_t reduction);

  const Target& target_;
  std::vector<Operation> operations_;
  ExprMap<Variables> moving_;                      // the variables in each node
  std::vector<ExprSet> counted_;                   // for each reduction
  std::vector<std::pair<Expr, size_t>> in_order_;  // what counted_ holds
};

/// The points of a variable that one iteration of its loop covers, once the Shape is chosen.
inline double block_of(const Body& body, size_t variable) {
  if (variable == body.shape.lanes.variable) return static_cast<double>(body.shape.width);
  return variable == body.shape.row_variable ? static_cast<double>(body.shape.rows) : 1;
}

}  // namespace weft::ir::loop::automatic
