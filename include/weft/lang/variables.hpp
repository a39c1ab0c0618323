// Var, RVar, RDom and Param. Each is a shared handle, and its name is only a label.
#pragma once

#include <weft/buffer.hpp>
#include <weft/lang/expr.hpp>

namespace weft {

/// Something that can be indexed by `rank` coordinates: an Input, a Func or a Buffer.
template <class I>
concept IsImage = requires(const I& image) {
  typename std::remove_cvref_t<I>::value_type;
  image(std::array<Expr<int32_t>, std::remove_cvref_t<I>::rank>{});
};

namespace detail {

namespace opaque {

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
  WEFT_API VariableHandle(ir::Variable::Kind kind, Type type, std::string_view name, const Location& where);

 private:
  NodePtr node_;
};

}  // namespace opaque
using opaque::VariableHandle;

}  // namespace detail

/// A coordinate of a Func, or a loop over one.
class Var : public detail::VariableHandle {
 public:
  using staged_type = int32_t;
  Var(ir::Location where = ir::Location::current()) : Var("v", where) {}
  explicit Var(std::string_view name, ir::Location where = ir::Location::current())
      : VariableHandle(ir::Variable::Kind::pure, ir::Type::i32, name, where) {}
  Var(detail::FromNode, ir::NodePtr node) : VariableHandle(std::move(node)) {}
};

/// An axis of an RDom, or a loop that is made from one.
class RVar : public detail::VariableHandle {
 public:
  using staged_type = int32_t;
  RVar(ir::Location where = ir::Location::current()) : RVar("rv", where) {}
  explicit RVar(std::string_view name, ir::Location where = ir::Location::current())
      : VariableHandle(ir::Variable::Kind::reduction, ir::Type::i32, name, where) {}
  RVar(detail::FromNode, ir::NodePtr node) : VariableHandle(std::move(node)) {}

  // The bounds of an axis of an RDom. Any other RVar has none.
  WEFT_API Expr<int32_t> min(ir::Location where = ir::Location::current()) const;
  WEFT_API Expr<int32_t> extent(ir::Location where = ir::Location::current()) const;
};

/// A scalar argument of a pipeline. It holds no value: each call gives one.
template <class T>
class Param : public detail::VariableHandle, public detail::from_halide::ParamSpellings {
  static_assert(detail::Scalar<T>, "weft: a Param holds bool, an integer, a float or a pointer");

 public:
  using staged_type = T;
  Param(ir::Location where = ir::Location::current()) : Param("param", where) {}
  explicit Param(std::string_view name, ir::Location where = ir::Location::current())
      : VariableHandle(ir::Variable::Kind::parameter, detail::type_of<T>, name, where) {}
  Param(detail::FromNode, ir::NodePtr node) : VariableHandle(std::move(node)) {}
};

/// `extent` coordinates, from `min` up. A default Range has no bounds.
struct Range {
  Range() = default;
  WEFT_API Range(const detail::Index& min, const detail::Index& extent);
  Expr<int32_t> min, extent;
};

namespace detail {

/// An Input or a Buffer.
template <class I>
concept BoundedImage = IsImage<I> && !requires(const I& image) { image.compute_root(); };

/// The recorded form of any image. A Buffer becomes a constant.
template <class I>
ir::ImagePtr image_of(const I& image, const Location& where) {
  if constexpr (requires { image.image(); }) {
    return image.image();
  } else {
    return StagedBuffer<I>::image(image, where);
  }
}

/// A value that cannot be a coordinate. A pointer may be a name.
template <class A>
concept BadBound = Operand<A> && value_type_of<A> != Type::pointer && !Fits<A, int32_t>;

/// The box of an Input or a constant.
WEFT_API std::vector<Range> ranges_of(const ir::ImagePtr& image, const Location& where);

}  // namespace detail

/// A box that an update or an inline reduction runs over, axis 0 fastest. An extent below 1 makes it empty. Its bounds
/// may use the update's pure Vars and read images, so each point of those Vars may have a box of its own.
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

  template <class... A>
    requires(detail::BadBound<A> || ...)
  RDom(const A&...) = delete;  // each min and extent is an integer that int32_t holds: use cast<int32_t>

  WEFT_API explicit RDom(const std::vector<Range>& ranges, std::string_view name = "r",
                         ir::Location where = ir::Location::current());

  /// Every point of an Input or a Buffer.
  template <detail::BoundedImage I>
  explicit RDom(const I& image, std::string_view name = "r", ir::Location where = ir::Location::current())
      : RDom(detail::ranges_of(detail::image_of(image, where), where), name, where) {}

  // A handle is never empty, so a move copies.
  RDom(const RDom&) = default;
  RDom& operator=(const RDom&) = default;
  ~RDom() = default;

  int dimensions() const noexcept { return static_cast<int>(axes_.size()); }

  WEFT_API RVar operator[](const detail::Located<int>& axis) const;

  /// Keeps only the points where the condition holds, in the definitions and reductions that are made from now on.
  WEFT_API const RDom& where(const Expr<bool>& condition, ir::Location where = ir::Location::current()) const;
  /// For each point of the pure Vars, ends those definitions before the first step at which the condition holds.
  WEFT_API const RDom& until(const Expr<bool>& condition, ir::Location where = ir::Location::current()) const;

  /// The recorded forms, for backends. Only an RDom with one axis is a value.
  WEFT_API const ir::NodePtr& node() const;
  const std::shared_ptr<const ir::Domain>& domain() const noexcept { return axes_[0]->domain; }

  RVar x, y, z, w;

 private:
  struct Box {
    std::vector<Range> ranges;
    std::string_view name;
    ir::Location where;
  };

  template <class... More>
  static Box gather(Box box, const More&... name) {
    ((box.name = name), ...);
    return box;
  }
  template <class Min, class Extent, class... More>
  static Box gather(Box box, const Min& min, const Extent& extent, const More&... more) {
    box.ranges.emplace_back(detail::Index(min, box.where), detail::Index(extent, box.where));
    return gather(std::move(box), more...);
  }

  explicit RDom(const Box& box) : RDom(box.ranges, box.name, box.where) {}
};

/// Names a loop in a schedule.
class VarOrRVar {
 public:
  VarOrRVar(const Var& var) : variable_(var.variable()) {}
  VarOrRVar(const RVar& var) : variable_(var.variable()) {}
  VarOrRVar(const RDom& domain) : variable_(domain.node()->variable) {}

  const std::string& name() const noexcept { return variable_->name; }
  /// The recorded form, for backends.
  const ir::VariablePtr& variable() const noexcept { return variable_; }

 private:
  ir::VariablePtr variable_;
};

}  // namespace weft
