// Numbers for the arguments: those of an example call, or those of a large picture.
#pragma once

#include "loop/automatic/automatic.hpp"
#include "loop/plan/function.hpp"

namespace weft::ir::loop::automatic {

/// Both ends are included.
struct Span {
  double lo = 0, hi = 0;

  double extent() const { return hi - lo + 1; }
  bool operator==(const Span&) const = default;
};
inline Span hull(const Span& a, const Span& b) { return {std::min(a.lo, b.lo), std::max(a.hi, b.hi)}; }

using Spans = std::vector<Span>;
double volume(const Spans& box);

class Sizes {
 public:
  Sizes(Plan& plan, const std::vector<Example>& examples);

  bool are_known() const { return are_known_; }
  /// Takes the place of an assumed extent.
  void assume(const Function& argument, size_t dimension, int64_t extent);

  /// With no example, an integer Param is taken for a small radius, or for a picture's side where it is a limit.
  enum class Role : uint8_t { offset, limit };
  /// Of an expression of the arguments alone.
  std::optional<double> value(const Expr& e, Role role = Role::offset);

  Span span(const Function& argument, size_t dimension);
  /// `is_window` if it is added to another variable.
  Span span(const ReductionAxis& axis, bool is_window);
  /// What a stored Func or an argument may hold.
  Span contents(const Expr& read);

 private:
  std::optional<uint64_t> bits(const Expr& e, Role role);
  void set_shape(const StoragePtr& storage, int dimension, const weft_dim& dim);

  Plan& plan_;
  bool are_known_;
  std::array<ExprMap<std::optional<uint64_t>>, 2> bits_;  // by Role
};

}  // namespace weft::ir::loop::automatic
