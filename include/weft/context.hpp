// Settings for calls: who supplies threads and memory, and whether to stop.
#pragma once

#include <weft/runtime.h>
#include <weft/error.hpp>
#include <weft/profile.hpp>

#include <mutex>

namespace weft {
namespace detail {

/// Stands between the runtime and a user's function, which may throw and need not be thread-safe.
template <class Callback>
class Tracer {
 public:
  explicit Tracer(Callback callback) : callback_(std::move(callback)) {}

  static const char* trace(void* self, const weft_trace_event* event) noexcept {
    return static_cast<Tracer*>(self)->hear(*event);
  }

 private:
  const char* hear(const weft_trace_event& event) {
    static thread_local std::string complaint;
    try {
      const std::scoped_lock lock(mutex_);
      callback_(event);
      return nullptr;
    } catch (const std::exception& error) {
      complaint = error.what();
      return complaint.c_str();
    } catch (...) {
      return "it threw something that is not a std::exception";
    }
  }

  Callback callback_;
  std::mutex mutex_;
};

}  // namespace detail

/// The optional first argument of a call. Several calls may use one Context at once, and it must outlive them.
/// While one runs, only `cancel` and `cancelled` may be used.
class Context {
 public:
  Context() = default;
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() = default;

  /// Takes threads from `executor` in place of the default pool.
  Context& set_executor(const weft_executor& executor) {
    if (executor.submit == nullptr || executor.threads < 1) {
      throw Error(Errc::bad_argument, "an executor needs a submit function and a thread count of at least 1");
    }
    native_.executor = executor;
    return *this;
  }

  /// Takes scratch memory from `allocator` in place of the runtime's cache.
  Context& set_allocator(const weft_allocator& allocator) {
    if (allocator.allocate == nullptr || allocator.release == nullptr) {
      throw Error(Errc::bad_argument, "an allocator needs both an allocate and a release function");
    }
    native_.allocator = allocator;
    return *this;
  }

  /// Limits the threads that work on one call at once, counting the caller. 0 lifts the limit.
  Context& set_max_threads(int threads) {
    if (threads < 0) throw Error(Errc::bad_argument, "a thread limit cannot be negative: use 0 for no limit");
    native_.max_threads = threads;
    return *this;
  }

  /// Queues the work of `Cuda` pipelines on a `cudaStream_t` or a `CUstream`. Null is the legacy default stream.
  Context& set_cuda_stream(void* stream) noexcept {
    native_.cuda_stream = stream;
    return *this;
  }

  /// Adds to `profile` what pipelines that were compiled with Options::profile measure. Null stops that.
  Context& set_profile(Profile* profile) noexcept {
    native_.profile = profile != nullptr ? profile->native() : nullptr;
    return *this;
  }

  /// Calls a copy of `callback` for each traced load and store: from any of a call's threads, but from one at a time.
  /// If it throws, the call fails with Errc::extern_failed.
  template <class Callback>
    requires std::is_invocable_v<Callback&, const weft_trace_event&>
  Context& set_tracer(Callback callback) {
    if constexpr (std::is_constructible_v<Callback, std::nullptr_t>) {
      if (!callback) return set_tracer(nullptr);
    }
    tracer_ = std::make_shared<detail::Tracer<Callback>>(std::move(callback));
    native_.tracer = {&detail::Tracer<Callback>::trace, tracer_.get()};
    return *this;
  }
  /// Has them printed again.
  Context& set_tracer(std::nullptr_t) noexcept {
    native_.tracer = {};
    tracer_.reset();
    return *this;
  }

  /// Makes running and later calls end with Errc::cancelled, until `reset`. Any thread may call it.
  void cancel() noexcept { __atomic_store_n(&native_.cancelled, 1, __ATOMIC_RELEASE); }
  void reset() noexcept { __atomic_store_n(&native_.cancelled, 0, __ATOMIC_RELEASE); }
  bool cancelled() const noexcept { return __atomic_load_n(&native_.cancelled, __ATOMIC_ACQUIRE) != 0; }

  /// Waits for the device work that calls have left running, and throws its failure. Host calls leave none.
  void sync() {
    const char* message = "";
    const int32_t code = native_.sync == nullptr ? 0 : native_.sync(&native_, &message);
    if (code != 0) throw Error(static_cast<Errc>(code), message);
  }

  /// What a pipeline that was compiled ahead of time takes.
  weft_context* native() noexcept { return &native_; }

 private:
  weft_context native_{};
  std::shared_ptr<void> tracer_;
};

}  // namespace weft
