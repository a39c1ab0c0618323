// Traced loads and stores, on their way to the context's tracer.
#include "runtime/failure.hpp"
#include "runtime/float_control.hpp"

#include <array>
#include <cstring>

namespace weft::runtime {
namespace {

const char* tell(const weft_tracer& tracer, weft_trace_event event, const uint64_t* details) {
  std::array<int32_t, WEFT_MAX_RANK> coordinates{};
  for (int32_t d = 0; d < event.rank; ++d) coordinates[d] = static_cast<int32_t>(details[d]);
  event.coordinates = coordinates.data();
  std::memcpy(&event.value, &details[event.rank], sizeof event.value);
  const DefaultFloatControl floats;  // the tracer may change it
  return tracer.trace(tracer.user, &event);
}

}  // namespace
}  // namespace weft::runtime

int32_t weft_rt_trace(weft_frame* frame, const char* label, int32_t kind, int32_t element, int32_t type,
                      const char* message, const char* types, const uint64_t* details) {
  using namespace weft::runtime;
  Call& call = *frame->call;
  if (call.context->tracer.trace == nullptr) {
    weft_rt_print(message, types, details);
    return WEFT_OK;
  }
  const auto rank = static_cast<int32_t>(std::strlen(types)) - 1;
  const char* const complaint = tell(call.context->tracer, {label, kind, element, type, rank}, details);
  if (complaint == nullptr) return WEFT_OK;
  return fail(call, WEFT_EXTERN_FAILED, Text(*call.pipeline).add("the tracer failed on \"%s\": %s", label, complaint));
}
