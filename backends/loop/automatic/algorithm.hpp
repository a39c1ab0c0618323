// The pipeline as the planner sees it, and all that it decides.
#pragma once

#include "loop/automatic/body.hpp"

#include <map>

namespace weft::ir::loop::automatic {

/// What follows from computing a Func at more coordinates in one dimension, through all that it reads.
struct DimensionHazards {
  bool is_limited = false;   // they reach the index of something whose region is checked
  bool is_open = false;      // and no clamp lies on the way
  bool is_tied = false;      // that index also moves with another dimension
  bool is_scaled = false;    // it is more than a coordinate and an offset
  bool is_folded = false;    // it does not only rise or only fall
  bool is_tangled = false;   // and its interval is looser than its values
  bool is_decisive = false;  // a select on them decides whether such a read is there at all
  bool is_guarding = false;  // and it compares them, so it narrows that region
  bool may_fail = false;     // a failure or a call out depends on them
  // These only steer.
  int64_t cases = 0;        // one more than the largest constant that they are compared with
  int64_t longest = 0;      // if not 0, the extent of a constant Buffer that they index
  bool is_indexed = false;  // they reach an argument
  bool is_moved = false;    // they are used in any arithmetic
};

struct Hazards {
  std::vector<DimensionHazards> dimensions;
  bool may_fail = false;   // by a `require`, or an index that is checked as it runs
  bool calls_out = false;  // to an Extern or to `print`
};

/// What may be done to the loops of one stage.
struct Freedoms {
  bool may_regroup = false;          // in any order, with the same result
  bool sums_into_one_place = false;  // and its first axis does not move the element
  bool first_axis_is_independent = false;
  std::vector<bool> is_free;  // for each axis
  Spans axes;
};

/// A read that waits for its Func's turn.
struct Use {
  Body* body = nullptr;
  size_t access = 0;

  Access& operator*() const { return body->accesses[access]; }
  Access* operator->() const { return &**this; }
};

/// A dimension that is so short that each of its coordinates gets code of its own.
struct Unrolled {
  size_t dimension = 0;
  int64_t first = 0, count = 0;
};

/// How many times as much inlining must cost for a Func to be stored. It is infinite if that may not be.
struct Reluctance {
  double factor = 1;
  const char* reason = "";
};

/// A Func, an Input or a constant.
struct Part {
  enum class Role : uint8_t { given, free, inlined_by_user, stored_by_user };

  Function* function = nullptr;
  uint32_t position = 0;  // producers come first
  Role role = Role::free;
  bool is_derived = false;        // by differentiation
  std::vector<Freedoms> updates;  // for each stage
  Hazards hazards;
  const char* pinned_because = nullptr;  // it must be inlined

  /// Of a Func with updates: one that only reads it, and that may take over its readers, as `in()` does.
  Part* copy = nullptr;

  std::vector<Use> uses;
  Reluctance reluctance;
  std::vector<Expr> swept;  // inlined, it runs over these in the dimensions that its updates touch
  bool is_stored = false;
  bool could_be_stored = false, must_be_stored = false;
  std::string reason;
  Spans box;
  std::vector<bool> follows_output;  // for each dimension: its box moves when an output's Buffer does
  std::vector<Interval> exact_box;   // the same in terms of the arguments, once it has been asked for
  std::vector<Unrolled> unrolled;
  bool is_guessed = false;  // the unrolled dimensions are as short as that only if the outputs are as expected
  std::deque<Body> bodies;
  std::vector<double> strides;  // empty until it is laid out, and 0 where not known
  size_t dense_dimension = 0;
  bool has_guessed_stride = false;  // in dimension 1, of an argument whose channels come first

  Body* host = nullptr;  // in whose tiles it is computed; null at the root
  Spans box_in_tile;
  bool slides = false;

  const std::string& name() const { return function->name; }
  int bytes() const;
  bool has_updates() const { return function->stages.size() > 1; }
  bool has_bound() const;
  /// Those that are pure in every update.
  size_t pure_dimensions() const;
  void make_dense(size_t dimension);
  /// Has `copy` stored, over the same box.
  Part& wake_copy() const;
  /// Its copy, if it is stored through that.
  const Part& as_read() const { return copy != nullptr && copy->is_stored ? *copy : *this; }
  bool is_read_by_one_body() const;
  /// By one Body, outside its reductions, with each dimension that is not unrolled following a loop of its own.
  bool is_read_point_by_point() const;
  /// Whether the planner may arrange its loops.
  bool has_free_loops() const;
};

class Algorithm {
 public:
  Algorithm(const Pipeline& pipeline, const Request& request);

  Part& part_of(const Expr& load_node) { return *parts_by_function_.at(&plan.owner(load_node->storage)); }
  const Target& target() const { return request.lowering.target; }

  /// Also finds the Freedoms of each stage.
  void make_indices_exact();

  /// Whether a tweak reverses a decision. `ratio` is of the costs of its two sides.
  bool is_reversed(Tweak::Kind kind, const Part& part, double ratio);
  /// A size, as tweaks have scaled it.
  double scaled(Tweak::Kind kind, const Body& body, size_t variable, double size);
  std::vector<Tweak> alternatives() const;

  const Request& request;
  Plan plan;
  std::unordered_map<uint64_t, const Image*> recorded;  // by id
  std::optional<Sizes> sizes;
  std::deque<Part> parts;  // producers first
  bool may_guess = true;   // that an output has a few channels
  bool has_shapes = false;

 private:
  void list(Function& function, const std::unordered_set<uint64_t>& free_ids);
  Part& add_part(Function& function, Part::Role role);
  void add_copy(Part& part);

  Freedoms freedoms_of(const PlannedStage& stage, bool accumulated_as_written);

  std::unordered_map<const Function*, Part*> parts_by_function_;
  std::multimap<double, Tweak, std::greater<>> alternatives_;  // by their promise
};

/// The recorded form of a stage of a free Func.
const Definition& definition_of(const Algorithm& algorithm, const PlannedStage& stage);

/// The Var that names a stage's loop over one of its pure dimensions.
VariablePtr label_of(const PlannedStage& stage, size_t dimension);

/// The value of a pure Func at the place where it is read.
Expr value_at(const Function& function, const Expr& read);

}  // namespace weft::ir::loop::automatic
