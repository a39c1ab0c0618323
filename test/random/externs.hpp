// The C functions that random pipelines call. The executable exports them, so scripts and objects find them by name.
#pragma once

#include <weft/runtime.h>

extern "C" {
/// Narrow arguments and a narrow result, which the C ABI extends in several ways.
int16_t random_mix(int8_t a, uint16_t b, bool c, int64_t d);
double random_scale(float a, double b);
/// Depends on how far `pointer` is from `pointer_argument()`. It reads no memory, so any pointer is safe.
int32_t random_peek(const int32_t* pointer, int32_t i);
/// Returns 0, sometimes after a delay.
int32_t random_delay(int32_t unused);
/// An extern stage on i32: the exclusive or of a point's two neighbours in the last dimension.
int32_t random_neighbors(const weft_buffer* in, weft_buffer* out);
}

namespace weft::random {

/// The value of every pointer Param.
const int32_t* pointer_argument();
/// Lets `random_delay` delay this many more times.
void allow_delays(int count);

}  // namespace weft::random
