// Var, RVar, RDom and Param. Each is a shared handle, and its name is only a label.
#pragma once

#include <weft/ir/define.hpp>
#include <weft/lang/expr.hpp>

namespace weft {

/// Something that can be indexed by `rank` coordinates: an Input, a Func or a Buffer.
template <class I>
concept IsImage = requires(const I& image) {
  typename I::value_type;
  image(std::array<Expr<int32_t>, I::rank>{});
};

namespace detail {

class VariableHandle {
 public:
  const std::string& name() const noexcept { return variable()->name; }
  /// The recorded forms, for backends.
  const NodePtr& node() const noexcept { return node_; }
  const ir::VariablePtr& variable() const noexcept { return node_->variable; }

  // A handle is never empty, so a move copies.
  VariableHandle(const VariableHandle&) = default;
  VariableHandle& operator=(const VariableHandle&) = default;
  ~VariableHandle() = default;

 protected:
  explicit VariableHandle(NodePtr node) : node_(std::move(node)) {}
  [[gnu::noinline]] VariableHandle(ir::Variable::Kind kind, Type type, std::string name, const Location& where)
      : node_(ir::read(ir::make_variable(kind, type, std::move(name), where))) {}

 private:
  NodePtr node_;
};

}  // namespace detail

/// A coordinate of a Func, or a loop over one.
class Var : public detail::VariableHandle {
 public:
  using staged_type = int32_t;
  Var(ir::Location where = ir::Location::current()) : Var("v", where) {}
  explicit Var(std::string name, ir::Location where = ir::Location::current())
      : VariableHandle(ir::Variable::Kind::pure, ir::Type::i32, std::move(name), where) {}
  Var(detail::FromNode, ir::NodePtr node) : VariableHandle(std::move(node)) {}
};

/// An axis of an RDom, or a loop that is made from one.
class RVar : public detail::VariableHandle {
 public:
  using staged_type = int32_t;
  RVar(ir::Location where = ir::Location::current()) : RVar("rv", where) {}
  explicit RVar(std::string name, ir::Location where = ir::Location::current())
      : VariableHandle(ir::Variable::Kind::reduction, ir::Type::i32, std::move(name), where) {}
  RVar(detail::FromNode, ir::NodePtr node) : VariableHandle(std::move(node)) {}
};

/// A scalar argument of a pipeline. It holds no value: each call gives one.
template <class T>
class Param : public detail::VariableHandle {
  static_assert(detail::Scalar<T>, "weft: a Param holds bool, an integer, a float or a pointer");

 public:
  using staged_type = T;
  Param(ir::Location where = ir::Location::current()) : Param("param", where) {}
  explicit Param(std::string name, ir::Location where = ir::Location::current())
      : VariableHandle(ir::Variable::Kind::parameter, detail::type_of<T>, std::move(name), where) {}
};

/// `extent` coordinates, from `min` up. A default Range has no bounds.
struct Range {
  Range() = default;
  Range(const detail::Index& min, const detail::Index& extent)
      : min(detail::FromNode{}, min.node), extent(detail::FromNode{}, extent.node) {}
  Expr<int32_t> min, extent;
};

namespace detail {

/// An Input or a Buffer.
template <class I>
concept BoundedImage = IsImage<I> && !requires(const I& image) { image.compute_root(); };

template <BoundedImage I>
std::vector<Range> ranges_of(const I& image, const Location& where) {
  std::vector<Range> ranges(I::rank);
  for (int d = 0; d < I::rank; ++d) ranges[d] = Range(image.min(d, where), image.extent(d, where));
  return ranges;
}

}  // namespace detail

/// A box that an update or an inline reduction runs over, axis 0 fastest. An extent below 1 makes it empty.
class RDom {
  std::vector<ir::NodePtr> axes_;  // first, since the RVars are made from it

 public:
  using staged_type = int32_t;

  /// A min and an extent for each axis, and then an optional name.
  template <class... More>
    requires(sizeof...(More) % 2 == 0 ? (detail::Fits<More, int32_t> && ...)
                                      : (!detail::Fits<More, int32_t> + ... + 0) == 1)
  RDom(const detail::Index& min, const detail::Index& extent, const More&... more)
      : RDom(gather({{Range(min, extent)}, "r", min.where}, more...)) {}

  explicit RDom(const std::vector<Range>& ranges, std::string name = "r", ir::Location where = ir::Location::current())
      : RDom(Box{ranges, std::move(name), where}) {}

  /// Every point of an Input or a Buffer.
  template <detail::BoundedImage I>
  explicit RDom(const I& image, std::string name = "r", ir::Location where = ir::Location::current())
      : RDom(detail::ranges_of(image, where), std::move(name), where) {}

  // A handle is never empty, so a move copies.
  RDom(const RDom&) = default;
  RDom& operator=(const RDom&) = default;
  ~RDom() = default;

  int dimensions() const noexcept { return static_cast<int>(axes_.size()); }

  RVar operator[](const detail::Located<int>& axis) const {
    if (axis.value >= 0 && axis.value < dimensions()) return {detail::FromNode{}, axes_[axis.value]};
    ir::fail(Errc::bad_definition, axis.where,
             "an RDom with " + std::to_string(dimensions()) + " axes has no axis " + std::to_string(axis.value));
  }

  /// Keeps only the points where the condition holds, in the definitions and reductions that are made from now on.
  const RDom& where(const Expr<bool>& condition, ir::Location where = ir::Location::current()) const {
    const ir::NodeOrder nodes({&detail::checked(condition.node(), where), 1});
    const ir::Rewrite close(
        nodes, [this](const ir::NodePtr& node) { return node->domain == domain() ? ir::closed(node) : node; });
    axes_[0]->open_predicates->push_back(close(condition.node()));
    return *this;
  }

  /// The recorded forms, for backends. Only an RDom with one axis is a value.
  const ir::NodePtr& node() const {
    if (axes_.size() == 1) return axes_[0];
    ir::fail(Errc::bad_definition, domain()->where,
             "the RDom made here has " + std::to_string(dimensions()) + " axes, so it cannot stand for one: use " +
                 x.name() + ", " + y.name() + " and so on");
  }
  const std::shared_ptr<const ir::Domain>& domain() const noexcept { return axes_[0]->domain; }

  RVar x, y, z, w;

 private:
  struct Box {
    std::vector<Range> ranges;
    std::string name;
    ir::Location where;
  };

  static Box gather(Box box) { return box; }
  static Box gather(Box box, std::string name) { return {std::move(box.ranges), std::move(name), box.where}; }
  template <class Min, class Extent, class... More>
  static Box gather(Box box, const Min& min, const Extent& extent, const More&... more) {
    box.ranges.emplace_back(detail::Index(min, box.where), detail::Index(extent, box.where));
    return gather(std::move(box), more...);
  }

  [[gnu::noinline]] explicit RDom(const Box& box)
      : axes_(make_axes(box)), x(axis(box, 0)), y(axis(box, 1)), z(axis(box, 2)), w(axis(box, 3)) {}

  static std::vector<ir::NodePtr> make_axes(const Box& box) {
    if (box.ranges.empty()) ir::fail(Errc::bad_definition, box.where, "an RDom needs at least one axis");
    const auto domain = std::make_shared<ir::Domain>(ir::Domain{.where = box.where});
    const auto predicates = std::make_shared<std::vector<ir::NodePtr>>();
    std::vector<ir::NodePtr> axes;
    for (const Range& range : box.ranges) {
      const std::string name = box.name + "." + ir::dimension_name(axes.size());
      for (const ir::NodePtr& bound : {range.min.node(), range.extent.node()}) {
        ir::check_uniform(detail::checked(bound, box.where), Errc::bad_definition, "a bound of " + name, box.where);
      }
      const auto axis = ir::read(ir::make_variable(ir::Variable::Kind::reduction, ir::Type::i32, name, box.where));
      axis->domain = domain;
      axis->open_predicates = predicates;
      domain->axes.push_back({axis->variable, range.min.node(), range.extent.node()});
      axes.push_back(axis);
    }
    return axes;
  }

  /// Past the last axis, an RVar that any definition refuses.
  RVar axis(const Box& box, size_t d) const {
    return d < axes_.size() ? RVar(detail::FromNode{}, axes_[d])
                            : RVar(box.name + "." + ir::dimension_name(d), box.where);
  }
};

/// Names a loop in a schedule.
class VarOrRVar {
 public:
  VarOrRVar(const Var& var) : variable_(var.variable()) {}
  VarOrRVar(const RVar& var) : variable_(var.variable()) {}
  VarOrRVar(const RDom& domain) : variable_(domain.node()->variable) {}

  const std::string& name() const noexcept { return variable_->name; }
  bool is_rvar() const noexcept { return variable_->kind == ir::Variable::Kind::reduction; }
  /// The recorded form, for backends.
  const ir::VariablePtr& variable() const noexcept { return variable_; }

 private:
  ir::VariablePtr variable_;
};

}  // namespace weft
