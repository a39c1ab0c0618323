// Checks a backend and a schedule against Interp, on the caller's own data.
#pragma once

#include <weft/interp/interp.hpp>
#include <weft/jit.hpp>

namespace weft {

struct VerifyOptions {
  Options options = {.float_mode = FloatMode::strict, .checked = true};
  /// The error allowed in a float, as a share of its output's largest finite magnitude. By default 0 where the language
  /// promises exact floats, and otherwise 1e-4, or one step of a 16-bit float.
  std::optional<double> tolerance = {};
};

/// It tests true if the backend and Interp agree.
struct [[nodiscard]] Verdict {
  /// Empty if they agree.
  std::string message = {};
  /// The output that differs, and its first point that does, dimension 0 fastest.
  std::string output = {};
  std::vector<int32_t> coordinates = {};

  explicit operator bool() const noexcept { return message.empty(); }
};

namespace detail {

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

/// Interp's results for a call. The caller's Buffers stay as they are, even where an output overlaps an input.
class Expectation {
 public:
  Expectation(const ir::Pipeline& pipeline, const VerifyOptions& options, const std::vector<AnyArgument>& arguments)
      : parameters_(parameters_of(pipeline)),
        tolerance_(options.tolerance),
        is_exact_(has_exact_floats(pipeline, options.options)),
        results_(arguments.size()) {
    const Compiled oracle{pipeline.name, parameters_, Interp::compile(pipeline, {})};
    check(check_types(&oracle, types_of(arguments), true));
    std::vector<void*> pointers = pointers_to(arguments, false);
    for (size_t i = 0; i < pointers.size(); ++i) {
      if (parameters_[i].role != Role::output || pointers[i] == nullptr) continue;
      pointers[i] = results_[i].allocate_like(*static_cast<const weft_buffer*>(pointers[i]));
    }
    status_ = run(&oracle, nullptr, std::span<void* const>(pointers));
  }

  /// Judges the outputs of a call that has succeeded.
  Verdict judge(const std::vector<AnyArgument>& arguments) const {
    if (status_.code() == Errc::bad_argument || status_.code() == Errc::out_of_memory) throw_failure(status_);
    if (!status_) return {"the backend succeeded, but Interp failed: " + status_.message()};
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (parameters_[i].role != Role::output) continue;
      Verdict verdict =
          compare(parameters_[i].name, results_[i].view, *static_cast<const weft_buffer*>(arguments[i].view()));
      if (!verdict) return verdict;
    }
    return {};
  }

 private:
  struct Result {
    std::array<Dim, WEFT_MAX_RANK> dims{};
    Allocation memory;
    weft_buffer view{};

    weft_buffer* allocate_like(const weft_buffer& given) {
      if (given.device != nullptr) throw Error(Errc::bad_argument, "verify takes Buffers on the host");
      std::copy_n(given.dims, given.rank, dims.begin());
      memory = allocate_dense({dims.data(), static_cast<size_t>(given.rank)},
                              static_cast<size_t>(ir::size_of(element_type(given))), {});
      view = weft_wrap(memory.data, static_cast<weft_type>(given.type), given.rank, dims.data());
      return &view;
    }
  };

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
  std::vector<Result> results_;  // one per argument
  Status status_;
};

}  // namespace detail

/// Calls the pipeline on a backend, which writes the outputs or throws as any call does, and compares with Interp.
template <IsBackend Backend>
Verdict verify(const AnyPipeline& pipeline, const VerifyOptions& options, const std::vector<AnyArgument>& arguments) {
  const AnyCallable call = jit<Backend>(pipeline, options.options);
  const detail::Expectation expectation(pipeline.ir(), options, arguments);
  call(arguments);
  return expectation.judge(arguments);
}

template <IsBackend Backend, std::same_as<AnyPipeline> P, std::convertible_to<AnyArgument>... A>
Verdict verify(const P& pipeline, const VerifyOptions& options, const A&... arguments) {
  return verify<Backend>(pipeline, options, std::vector<AnyArgument>{arguments...});
}

template <IsBackend Backend, class... A>
Verdict verify(const Pipeline<void(A...)>& pipeline, const VerifyOptions& options,
               const std::type_identity_t<A>&... arguments) {
  return verify<Backend>(static_cast<const AnyPipeline&>(pipeline), options, std::vector<AnyArgument>{arguments...});
}

template <IsBackend Backend, class P, std::convertible_to<AnyArgument>... A>
Verdict verify(const P& pipeline, const A&... arguments) {
  return verify<Backend>(pipeline, VerifyOptions{}, arguments...);
}

}  // namespace weft
