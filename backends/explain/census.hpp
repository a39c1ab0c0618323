// Counts how often each statement of a module runs, from its loops' bounds and its conditions alone.
#pragma once

#include <weft/loop/stmt.hpp>

namespace weft::ir::explain {

/// The bits of the variables and buffer fields that are known. What is in memory never is.
class Values {
 public:
  void set(const loop::Expr& leaf, std::optional<uint64_t> bits);
  std::optional<uint64_t> bits(const loop::Expr& e);
  std::optional<int64_t> number(const loop::Expr& e);

  /// How many nodes have been evaluated.
  int64_t steps() const { return steps_; }

 private:
  std::optional<uint64_t> evaluate(const loop::Expr& e);
  std::optional<uint64_t> combine(const loop::Expr& e);

  loop::ExprMap<uint64_t> leaves_;
  std::unordered_map<const loop::Node*, std::optional<uint64_t>> deep_nodes_;  // of the current expression
  int64_t steps_ = 0;
};

/// From the best to the worst.
enum class Certainty : uint8_t { exact, sampled, at_most, unknown };

struct Count {
  double times = 0;
  double in_short_vectors = 0;  // of those, in a vector loop that does not fill its lanes
  Certainty certainty = Certainty::exact;

  bool is_known() const { return certainty != Certainty::unknown; }
  bool may_run() const { return times > 0 || !is_known(); }
  Count& operator+=(const Count& other);
};

struct Census {
  std::unordered_map<const loop::Stmt*, Count> counts;
  /// The extents of the largest run of a loop, or of the largest allocation. Empty if they are not always known.
  std::unordered_map<const loop::Stmt*, std::vector<int64_t>> extents;
  /// The first Assert that fails, and the first argument that does not cover what is needed of it.
  std::string failure, shortfall;

  Count operator[](const loop::Stmt* stmt) const { return counts.contains(stmt) ? counts.at(stmt) : Count{}; }
};

double volume(const std::vector<int64_t>& extents);

/// Where visiting every iteration would take more than `max_steps`, it samples them. So its time is bounded.
Census take_census(const loop::Block& body, const Values& arguments, int64_t max_steps);

}  // namespace weft::ir::explain
