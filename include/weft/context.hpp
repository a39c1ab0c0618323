// Settings for calls: who supplies threads and memory, and whether to stop.
#pragma once

#include <weft/runtime.h>
#include <weft/error.hpp>
#include <weft/profile.hpp>

namespace weft {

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

  /// Adds to `profile` what pipelines that were compiled with Options::profile measure. Null stops that.
  Context& set_profile(Profile* profile) noexcept {
    native_.profile = profile != nullptr ? profile->native() : nullptr;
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
};

}  // namespace weft
