// What a backend provides. A backend written outside this project needs only this header.
#pragma once

#include <weft/runtime.h>
#include <weft/error.hpp>
#include <weft/ir/pipeline.hpp>
#include <weft/options.hpp>

#include <concepts>
#include <memory>
#include <string>

namespace weft {

/// The outcome of a call. It tests true on success.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Errc code, std::string message) : code_(code), message_(std::move(message)) {}

  bool ok() const noexcept { return code_ == Errc{}; }
  explicit operator bool() const noexcept { return ok(); }
  /// `Errc{}`, which is 0, on success.
  Errc code() const noexcept { return code_; }
  const std::string& message() const noexcept { return message_; }

 private:
  Errc code_{};
  std::string message_;
};

/// A compiled pipeline. It is immutable, and may be called from many threads at once.
///
/// `arguments[i]` points to a scalar's value or to a `weft_buffer`, in the order that ir::Pipeline gives.
class Executable {
 public:
  virtual ~Executable() = default;

  /// `context` may be null.
  virtual Status run(weft_context* context, void* const* arguments) const = 0;

  /// Runs nothing, and sets the mins and extents of `regions[i]` to what is read of input buffer i.
  /// `regions[i]` is null for a scalar or an output.
  virtual Status required(void* const* arguments, weft_dim* const* regions) const = 0;
};

namespace ir {

namespace loop {
struct Module;
}

/// What script::stage records. Interp runs it, and lowering takes its module.
class ScriptStage : public Executable {
 public:
  /// It reads no stride, has no flat view, and calls no extern stage.
  virtual const loop::Module& module() const = 0;
  /// Whether its accesses are checked in a pipeline that is not trusted.
  virtual bool needs_checks() const = 0;
};

}  // namespace ir

namespace detail {

/// Runs an Executable on the arguments that `verify` was given, and tells whether it agrees with Interp.
class Judge {
 public:
  virtual bool operator()(const Executable& executable) const = 0;

 protected:
  ~Judge() = default;
};

}  // namespace detail

/// `compile` throws Error, and keeps no reference to the pipeline, which has passed `ir::validate`.
template <class B>
concept IsBackend = requires(const ir::Pipeline& pipeline, const Options& options) {
  { B::compile(pipeline, options) } -> std::convertible_to<std::shared_ptr<const Executable>>;
};

}  // namespace weft
