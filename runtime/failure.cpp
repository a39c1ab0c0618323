#include "runtime/failure.hpp"

#include <pthread.h>

#include <bit>
#include <cinttypes>
#include <cstdarg>
#include <cstdlib>
#include <utility>

namespace weft::runtime {
namespace {

thread_local const char* last_error = "";

constinit pthread_key_t key{};
constinit std::atomic<bool> has_key{false};

/// Keeps `message` until this thread's next failure, or its end.
bool keep_for_thread(char* message) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { has_key = pthread_key_create(&key, std::free) == 0; });
  if (!has_key) return false;
  void* previous = pthread_getspecific(key);
  if (pthread_setspecific(key, message) != 0) return false;
  std::free(previous);
  return true;
}

void add_detail(Text& text, char type, uint64_t bits) {
  switch (type) {
    case 'i': text.add("%" PRId64, static_cast<int64_t>(bits)); break;
    case 'b': text.add("%s", bits != 0 ? "true" : "false"); break;
    case 'f': text.add("%.17g", std::bit_cast<double>(bits)); break;
    case 's': text.add("%.9g", std::bit_cast<double>(bits)); break;
    case 'p': text.add("0x%" PRIx64, bits); break;
    default: text.add("%" PRIu64, bits); break;
  }
}

void add_message(Text& text, const char* message, const char* types, const uint64_t* details) {
  for (const char* at = message; *at != '\0'; ++at) {
    if (at[0] == '{' && at[1] == '}' && *types != '\0') {
      add_detail(text, *types++, *details++);
      ++at;
      continue;
    }
    text.add("%c", *at);
    if ((at[0] == '{' || at[0] == '}') && at[1] == at[0]) ++at;
  }
}

[[gnu::cold, gnu::noinline]] int32_t fail_cancelled(Call& call) {
  return fail(call, WEFT_CANCELLED, Text(*call.pipeline).add("the call was cancelled through its context"));
}

}  // namespace

Text::Text(const weft_pipeline_info& pipeline) : Text() {
  if (*pipeline.location != '\0') add("%s: ", pipeline.location);
  add("pipeline \"%s\": ", pipeline.name);
}

Text::~Text() { std::free(release()); }

Text& Text::add(const char* format, ...) {
  if (stream_ == nullptr) return *this;
  va_list values;
  va_start(values, format);
  std::vfprintf(stream_, format, values);
  va_end(values);
  return *this;
}

Text& Text::add_argument(const weft_pipeline_info& pipeline, int32_t index) {
  const weft_argument_info& argument = pipeline.arguments[index];
  const char* role = argument.role == WEFT_INPUT_ARGUMENT ? "input" : "output";
  if (argument.role == WEFT_SCALAR_ARGUMENT) role = "parameter";
  return *argument.name != '\0' ? add("%s \"%s\"", role, argument.name) : add("the %s at position %d", role, index + 1);
}

char* Text::release() {
  if (stream_ != nullptr) std::fclose(std::exchange(stream_, nullptr));
  return std::exchange(data_, nullptr);
}

int32_t fail(Call& call, int32_t code, Text& message) {
  int32_t earlier = WEFT_OK;
  if (!call.status.compare_exchange_strong(earlier, code, std::memory_order_acq_rel)) return earlier;
  call.message = message.release();
  return code;
}

int32_t report(int32_t code, char* message) {
  if (message != nullptr && keep_for_thread(message)) {
    last_error = message;
  } else {
    std::free(message);
    last_error = "a call failed, and no memory was left for its message";
  }
  return code;
}

void forget_messages() {
  if (!has_key.exchange(false)) return;
  last_error = "";
  std::free(pthread_getspecific(key));
  pthread_key_delete(key);
}

}  // namespace weft::runtime

using weft::runtime::Text;

const char* weft_last_error() { return weft::runtime::last_error; }

int32_t weft_rt_fail(weft_frame* frame, int32_t code, const char* message, const char* types, const uint64_t* details) {
  Text text;
  weft::runtime::add_message(text, message, types, details);
  return fail(*frame->call, code, text);
}

void weft_rt_print(const char* message, const char* types, const uint64_t* details) {
  Text text;
  weft::runtime::add_message(text, message, types, details);
  char* line = text.add("\n").release();
  if (line != nullptr) std::fputs(line, stderr);  // one write, so that threads do not mix their lines
  std::free(line);
}

int32_t weft_rt_poll(weft_frame* frame) {
  const int32_t status = weft::runtime::status_of(*frame);
  if (status != WEFT_OK || __atomic_load_n(&frame->call->context->cancelled, __ATOMIC_ACQUIRE) == 0) return status;
  if (frame->call->must_finish.load(std::memory_order_relaxed)) return WEFT_OK;
  return weft::runtime::fail_cancelled(*frame->call);
}

int32_t weft_rt_unwind(weft_frame* frame) {
  if (frame->tasks != nullptr) weft::runtime::finish_tasks(*frame);
  return weft::runtime::status_of(*frame);
}
