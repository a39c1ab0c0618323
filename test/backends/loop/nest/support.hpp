// What the tests of schedules share.
#pragma once

#include <weft/cpu.hpp>
#include <weft/verify.hpp>

#include "backends/cpu/support.hpp"

#include <atomic>
#include <cstdlib>
#include <mutex>

namespace weft::test {

using Row = Func<int32_t, 1>;
using Plane = Func<int32_t, 2>;

inline const Var x{"x"}, y{"y"}, xo{"xo"}, xi{"xi"}, yo{"yo"}, yi{"yi"}, u{"u"};

template <class T, int N>
auto pipeline_of(const Func<T, N>& f) {
  return Pipeline{"test", inputs(), outputs(f)};
}

template <class T, class... Extents>
Buffer<T, sizeof...(Extents)> noise(Extents... extents) {
  Buffer<T, sizeof...(Extents)> buffer(extents...);
  for (int64_t i = 0; i < buffer.size(); ++i) buffer.data()[i] = static_cast<T>((i * 2654435761U >> 9) % 97);
  return buffer;
}

template <class P, class... Arguments>
void check_agrees(const P& pipeline, const Arguments&... arguments) {
  CHECK(verify<Cpu>(pipeline, arguments...).message == "");
}

/// The schedule must be refused, with this file in the message.
template <class P>
void check_refused(const P& pipeline, const std::string& words, Errc code = Errc::bad_schedule) {
  check_error(code, words, [&] { jit<Cpu>(pipeline, {.float_mode = FloatMode::strict}); });
  check_error(code, "_test.cpp:", [&] { jit<Cpu>(pipeline, {.float_mode = FloatMode::strict}); });
}

inline std::atomic<int> evaluations;
inline int32_t count_evaluation(int32_t value) {
  ++evaluations;
  return value;
}

/// The value, counted each time it is computed.
inline Expr<int32_t> counted(const Expr<int32_t>& value) {
  return Extern{"count_evaluation", &count_evaluation}(value);
}

/// Checks the values of `f`, and tells how often one call computed a counted value.
template <int N, class... Extents>
int evaluations_in(const Func<int32_t, N>& f, Extents... extents) {
  const Buffer<int32_t, N> out(extents...);
  check_agrees(pipeline_of(f), out);
  const auto call = jit<Cpu>(pipeline_of(f), {.schedule = Schedule::as_written});
  evaluations = 0;
  call(out);
  return evaluations;
}

/// A Context whose allocator keeps count.
class MeteredContext {
 public:
  MeteredContext() { context.set_allocator({allocate, release, this}); }

  Context context;
  size_t live = 0, peak = 0, allocations = 0;

 private:
  static void* allocate(void* user, size_t bytes, size_t alignment) {
    auto& meter = *static_cast<MeteredContext*>(user);
    const std::scoped_lock lock(meter.mutex_);
    ++meter.allocations;
    meter.live += bytes;
    meter.peak = std::max(meter.peak, meter.live);
    return std::aligned_alloc(alignment, (bytes + alignment - 1) / alignment * alignment);
  }

  static void release(void* user, void* memory, size_t bytes) {
    auto& meter = *static_cast<MeteredContext*>(user);
    const std::scoped_lock lock(meter.mutex_);
    meter.live -= bytes;
    std::free(memory);
  }

  std::mutex mutex_;
};

}  // namespace weft::test
