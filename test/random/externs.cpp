#include "externs.hpp"

#include <weft/detail/box.hpp>

#include "dice.hpp"

#include <atomic>
#include <chrono>
#include <thread>

namespace {
constexpr int32_t anchor = 0;
std::atomic<int> delays_left;
}  // namespace

const int32_t* weft::random::pointer_argument() { return &anchor; }
void weft::random::allow_delays(int count) { delays_left = count; }

int16_t random_mix(int8_t a, uint16_t b, bool c, int64_t d) {
  return static_cast<int16_t>(a / 3 + b / 5 + (c ? 1000 : 0) + d % 1009 + (d >> 40));
}

double random_scale(float a, double b) { return a / 3.0 + b; }

int32_t random_peek(const int32_t* pointer, int32_t i) {
  const uintptr_t distance = reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(&anchor);
  return static_cast<int32_t>(distance % 1021) + i % 5;
}

int32_t random_delay(int32_t) {
  // Relaxed, so that the call orders nothing that the pipeline does not order itself.
  if (delays_left.load(std::memory_order_relaxed) <= 0) return 0;
  thread_local weft::random::Dice dice(std::hash<std::thread::id>{}(std::this_thread::get_id()));
  if (dice.percent(3) && delays_left.fetch_sub(1, std::memory_order_relaxed) > 0) {
    std::this_thread::sleep_for(std::chrono::microseconds(dice.between(1, 200)));
  }
  return 0;
}

int32_t random_neighbors(const weft_buffer* in, weft_buffer* out) {
  using namespace weft::detail;
  const int last = out->rank - 1;
  int32_t status = 0;
  for_each_point(Dims(out->dims, static_cast<size_t>(out->rank)), [&](const Point& point) {
    int32_t value = 0;
    for (const int offset : {-1, 1}) {
      Point neighbor = point;
      neighbor[last] += offset;
      for (int d = 0; d <= last; ++d) status |= covers(in->dims[d], neighbor[d]) ? 0 : 1;
      if (status == 0) value ^= *reinterpret_cast<const int32_t*>(address_of(*in, neighbor));
    }
    *reinterpret_cast<int32_t*>(address_of(*out, point)) = value;
  });
  return status;
}
