// Compares a backend's outputs with Interp's.
#pragma once

#include <weft/impl/interp.hpp>
#include <weft/impl/linkage.hpp>
#include <weft/ir/validate.hpp>
#include <weft/verify.hpp>

namespace weft::detail {

inline bool may_reassociate(const ir::Image& log) {
  bool found = false;
  for (const ir::Directive& directive : log.schedule) {
    const ir::Image* const placeholder = ir::placeholder_of(directive.action);
    found = found || std::holds_alternative<ir::RFactor>(directive.action) ||
            std::holds_alternative<ir::Atomic>(directive.action) ||
            (placeholder != nullptr && may_reassociate(*placeholder));
  }
  return found;
}

/// Whether every backend must give the same floats.
inline bool has_exact_floats(const ir::Pipeline& pipeline, const Options& options) {
  for (const ir::Image* image : ir::ImageOrder(pipeline.outputs)) {
    const bool is_reordered = may_reassociate(*image);
    for (const NodePtr& node : ir::nodes_of(*image)) {
      if ((node->op >= Op::exp && node->op <= Op::erf) || (is_reordered && ir::is_float(node->type))) return false;
    }
  }
  return options.float_mode == FloatMode::strict;
}

/// A dense copy of a Buffer argument, or zeros in its shape.
class Scratch {
 public:
  Scratch(const weft_buffer& given, bool copies) : dims_(given.dims, given.dims + given.rank) {
    memory_ = allocate_dense(dims_, static_cast<size_t>(ir::size_of(element_type(given))), {});
    view = weft_wrap(memory_.data, static_cast<weft_type>(given.type), given.rank, dims_.data());
    if (copies) copy_elements(given, view, {});
  }

  weft_buffer view{};

 private:
  std::vector<Dim> dims_;
  Allocation memory_;
};

/// Interp's results for a call. The caller's Buffers stay as they are, even where an output overlaps an input.
class Expectation final : public Judge {
 public:
  /// The arguments have the right types, and none is null.
  Expectation(const ir::Pipeline& pipeline, const VerifyOptions& options, std::vector<void*> arguments)
      : parameters_(parameters_of(pipeline)),
        tolerance_(options.tolerance),
        is_exact_(has_exact_floats(pipeline, options.options)),
        arguments_(std::move(arguments)) {
    scratch_.reserve(arguments_.size());
    for (size_t i = 0; i < arguments_.size(); ++i) {
      if (parameters_[i].role == Role::scalar) continue;
      if (buffer_at(arguments_, i).device != nullptr)
        throw Error(Errc::bad_argument, "verify takes Buffers on the host");
      if (parameters_[i].role == Role::output)
        arguments_[i] = &scratch_.emplace_back(buffer_at(arguments_, i), false).view;
    }
    status_ = Interp::compile(pipeline, {})->run(nullptr, arguments_.data());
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
                               std::span<const AnyArgument> arguments, PassFinder find_pass) {
  check(check_types(&compiled, types_of(arguments), true));
  const std::vector<void*> pointers = pointers_to(arguments, false);
  for (size_t i = 0; i < pointers.size(); ++i) {
    if (pointers[i] == nullptr) throw_failure(default_buffer(compiled, i));
  }
  Expectation expectation(pipeline, options, pointers);
  if (find_pass != nullptr) expectation.keep_inputs();
  check(compiled.executable->run(nullptr, pointers.data()));
  Verdict verdict = expectation.judge(pointers);
  if (verdict || find_pass == nullptr) return verdict;
  const std::string pass = find_pass(pipeline, options.options, expectation);
  verdict.message +=
      pass.empty() ? ". Every pass is right, so the fault is in code generation" : ". The first wrong pass is " + pass;
  return verdict;
}

}  // namespace weft::detail
