// Compares a backend's outputs with Interp's.
#pragma once

#include <weft/detail/scratch.hpp>
#include <weft/impl/interp.hpp>
#include <weft/impl/linkage.hpp>
#include <weft/ir/validate.hpp>
#include <weft/verify.hpp>

namespace weft::detail {

/// Whether a directive may change the order of a reduction's steps. Under FloatMode::strict, such a `reorder` is
/// refused.
inline bool may_regroup(const ir::Directive::Action& action, FloatMode mode) {
  const auto is_rvar = [](const ir::VariablePtr& loop) { return loop->kind == ir::Variable::Kind::reduction; };
  if (const auto* reorder = std::get_if<ir::Reorder>(&action))
    return mode != FloatMode::strict && std::ranges::count_if(reorder->innermost_first, is_rvar) > 1;
  return std::holds_alternative<ir::RFactor>(action) || std::holds_alternative<ir::Atomic>(action);
}

inline bool may_regroup(const ir::Image& log, FloatMode mode) {
  return std::ranges::any_of(log.schedule, [&](const ir::Directive& directive) {
    const auto* placeholder = ir::placeholder_in(directive.action);
    return may_regroup(directive.action, mode) || (placeholder != nullptr && may_regroup(**placeholder, mode));
  });
}

/// Whether a backend must give Interp's floats, for a pipeline that has been through ir::with_float_modes. One that is
/// not known to follow the rule of fusing may do as it likes with products that are not strict.
inline bool has_exact_floats(const ir::Pipeline& pipeline, bool is_known) {
  for (const ir::Image* image : ir::ImageOrder(pipeline.outputs)) {
    const FloatMode mode = image->float_mode.value_or(FloatMode::strict);
    const bool is_regrouped = mode == FloatMode::fast || may_regroup(*image, mode);
    for (const NodePtr& node : ir::nodes_of(*image)) {
      const bool is_approximate = ir::may_be_approximate(node->op) && node->bits == ir::approximate;
      const bool may_be_fused = !is_known && mode != FloatMode::strict && (node->op == Op::mul || node->op == Op::fma);
      const bool is_loose = is_regrouped || is_approximate || may_be_fused || ir::is_transcendental(node->op);
      if (is_loose && ir::is_float(node->type)) return false;
    }
  }
  return true;
}

/// Interp's results for a call. The caller's Buffers stay as they are, even where an output overlaps an input.
class Expectation final : public Judge {
 public:
  /// The pipeline has been through ir::with_float_modes. The arguments have the right types, and none is null.
  Expectation(const ir::Pipeline& pipeline, bool is_exact, const VerifyOptions& options, std::vector<void*> arguments)
      : parameters_(parameters_of(pipeline)),
        tolerance_(options.tolerance),
        is_exact_(is_exact),
        arguments_(std::move(arguments)) {
    scratch_.reserve(arguments_.size());
    for (size_t i = 0; i < arguments_.size(); ++i) {
      if (parameters_[i].role == Role::scalar) continue;
      if (buffer_at(arguments_, i).device != nullptr)
        throw Error(Errc::bad_argument, "verify takes Buffers on the host");
      if (parameters_[i].role == Role::output)
        arguments_[i] = &scratch_.emplace_back(buffer_at(arguments_, i), false).view;
    }
    status_ = interp::Interpreted(pipeline, {}).run(nullptr, arguments_.data());
  }

  /// Judges the outputs of a call that has succeeded.
  Verdict judge(std::span<void* const> given) const {
    if (status_.code() == Errc::bad_argument || status_.code() == Errc::out_of_memory) throw_failure(status_);
    if (!status_) return {"the backend succeeded, but Interp failed: " + status_.message()};
    for (size_t i = 0; i < given.size(); ++i) {
      if (parameters_[i].role != Role::output) continue;
      Verdict verdict = compare(parameters_[i].name, buffer_at(arguments_, i), buffer_at(given, i));
      if (!verdict) return verdict;
    }
    return {};
  }

  bool operator()(const Executable& executable) const override {
    std::vector<void*> trial = arguments_;
    std::vector<Scratch> outputs;
    outputs.reserve(trial.size());
    for (size_t i = 0; i < trial.size(); ++i) {
      if (parameters_[i].role == Role::output) trial[i] = &outputs.emplace_back(buffer_at(trial, i), false).view;
    }
    return executable.run(nullptr, trial.data()).ok() ? static_cast<bool>(judge(trial)) : !status_;
  }

  /// Copies the inputs, so that later trials see them as they are now even if a call overwrites them.
  void keep_inputs() {
    for (size_t i = 0; i < arguments_.size(); ++i) {
      if (parameters_[i].role == Role::input)
        arguments_[i] = &scratch_.emplace_back(buffer_at(arguments_, i), true).view;
    }
  }

 private:
  static const weft_buffer& buffer_at(std::span<void* const> arguments, size_t i) {
    return *static_cast<const weft_buffer*>(arguments[i]);
  }

  double allowed_error(const weft_buffer& expected) const {
    const Type type = element_type(expected);
    const double step = type == Type::f16 ? 0x1p-10 : type == Type::bf16 ? 0x1p-7 : 1e-4;
    double largest = 0;
    if (!ir::is_float(type)) return 0;
    for_each_point(dims_of(expected), [&](const Point& point) {
      const uint64_t magnitude = ir::load_bits(type, address_of(expected, point)) & ~ir::scalar::sign_bit(type);
      if (magnitude < ir::scalar::infinity(type)) largest = std::max(largest, ir::scalar::to_double(type, magnitude));
    });
    return tolerance_.value_or(is_exact_ ? 0 : step) * largest;
  }

  bool agree(Type type, uint64_t a, uint64_t b, double allowed) const {
    if (a == b || !ir::is_float(type)) return a == b;
    if (ir::scalar::is_nan(type, a) || ir::scalar::is_nan(type, b))
      return ir::scalar::is_nan(type, a) == ir::scalar::is_nan(type, b);
    const bool needs_same_bits = tolerance_ ? *tolerance_ == 0 : is_exact_;
    return !needs_same_bits && std::abs(ir::scalar::to_double(type, a) - ir::scalar::to_double(type, b)) <= allowed;
  }

  Verdict compare(const std::string& name, const weft_buffer& expected, const weft_buffer& actual) const {
    const DefaultFloatEnvironment environment;
    const Type type = element_type(expected);
    const double allowed = allowed_error(expected);
    Verdict verdict;
    for_each_point(dims_of(expected), [&](const Point& point) {
      const uint64_t right = ir::load_bits(type, address_of(expected, point));
      const uint64_t given = ir::load_bits(type, address_of(actual, point));
      if (!verdict || agree(type, right, given, allowed)) return;
      verdict = {name + describe(point, expected.rank) + " is " + ir::format_value(type, given) +
                     ", but Interp gives " + ir::format_value(type, right),
                 name,
                 {point.begin(), point.begin() + expected.rank}};
    });
    return verdict;
  }

  std::vector<Parameter> parameters_;
  std::optional<double> tolerance_;
  bool is_exact_;
  std::vector<void*> arguments_;
  std::vector<Scratch> scratch_;  // never grows past its first capacity, since `arguments_` points into it
  Status status_;
};

WEFT_DEFINITION Verdict verify(const ir::Pipeline& pipeline, const Compiled& compiled, const VerifyOptions& options,
                               std::span<const AnyArgument> arguments, std::optional<ir::FloatUnit> unit,
                               PassFinder find_pass) {
  check_arguments(pipeline, arguments);
  const std::vector<void*> pointers = pointers_to(arguments, false);
  const auto expect_on = [&](ir::FloatUnit assumed) {
    const ir::Pipeline applied = ir::with_float_modes(pipeline, options.options.float_mode, assumed);
    return Expectation(applied, has_exact_floats(applied, unit.has_value()), options, pointers);
  };
  // A backend that says nothing of its floats may fuse as Interp does, or not at all.
  Expectation expectation = expect_on(unit ? *unit : Interp::float_unit(options.options));
  const auto unfused = unit ? std::nullopt : std::optional(expect_on({.has_fma = false}));
  if (find_pass != nullptr) expectation.keep_inputs();
  check(compiled.executable->run(nullptr, pointers.data()));
  Verdict verdict = expectation.judge(pointers);
  if (!verdict && unfused && unfused->judge(pointers)) return {};
  if (verdict || find_pass == nullptr) return verdict;
  const std::string pass = find_pass(pipeline, options.options, expectation);
  verdict.message +=
      pass.empty() ? ". Every pass is right, so the fault is in code generation" : ". The first wrong pass is " + pass;
  return verdict;
}

}  // namespace weft::detail
