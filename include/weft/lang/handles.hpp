// Finding the parts of an algorithm by their labels, for a schedule that is written away from it.
#pragma once

#include <weft/pipeline.hpp>

namespace weft {

/// The Funcs, Inputs, Params and variables that some outputs are made of. That includes the Funcs with no C++ name,
/// such as inline reductions and boundary conditions.
///
/// Of several with one label, `nth` counts from 0, producers first. A label that is not there, or that has another
/// type, is `bad_schedule`.
class Handles {
  using Location = ir::Location;
  using Kind = ir::Variable::Kind;

 public:
  template <std::convertible_to<AnyOutput>... F>
  explicit Handles(const F&... outputs) : Handles(std::vector<ir::ImagePtr>{AnyOutput(outputs).func()...}) {}
  /// For backends.
  WEFT_API explicit Handles(const std::vector<ir::ImagePtr>& outputs);

  template <class T, int N>
  Func<T, N> func(std::string_view label, int nth = 0, Location where = Location::current()) const {
    return {detail::FromNode{}, image(ir::Image::Kind::func, label, nth, detail::element_types<T>, N, where)};
  }
  template <class T, int N>
  Input<T, N> input(std::string_view label, int nth = 0, Location where = Location::current()) const {
    return {detail::FromNode{}, image(ir::Image::Kind::input, label, nth, detail::element_types<T>, N, where)};
  }
  template <class T>
  Param<T> param(std::string_view label, int nth = 0, Location where = Location::current()) const {
    return {detail::FromNode{}, variable(Kind::parameter, label, nth, detail::type_of<T>, where)};
  }
  Var var(std::string_view label, int nth = 0, Location where = Location::current()) const {
    return {detail::FromNode{}, variable(Kind::pure, label, nth, ir::Type::i32, where)};
  }
  RVar rvar(std::string_view label, int nth = 0, Location where = Location::current()) const {
    return {detail::FromNode{}, variable(Kind::reduction, label, nth, ir::Type::i32, where)};
  }

  /// The recorded forms, in the order that `nth` follows, for backends.
  const std::vector<ir::ImagePtr>& images() const noexcept { return images_; }
  const std::vector<ir::VariablePtr>& variables() const noexcept { return variables_; }

 private:
  WEFT_API std::shared_ptr<ir::Image> image(ir::Image::Kind kind, std::string_view label, int nth,
                                            std::span<const ir::Type> types, int rank, const Location& where) const;
  WEFT_API ir::NodePtr variable(Kind kind, std::string_view label, int nth, ir::Type type, const Location& where) const;

  std::vector<ir::ImagePtr> images_;
  std::vector<ir::VariablePtr> variables_;
};

}  // namespace weft
