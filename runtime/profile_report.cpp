// A profile's life, and what can be read from it.
#include "runtime/failure.hpp"
#include "runtime/profile.hpp"
#include "runtime/profile_data.hpp"

#include <unistd.h>

#include <cinttypes>
#include <cstring>
#include <new>
#include <span>

namespace weft::runtime {
namespace {

int64_t cost_of_clock() {
  constexpr int tries = 16;
  int64_t least = INT64_MAX;
  for (int i = 0; i < tries; ++i) {
    const int64_t before = nanoseconds_now();
    least = std::min(least, nanoseconds_now() - before);
  }
  return least;
}

/// Never through a float, whose decimal point depends on the program's locale.
void add_thousandths(Text& text, int width, int64_t thousandths) {
  text.add("%*" PRId64 ".%03" PRId64, width, thousandths / 1000, thousandths % 1000);
}

void add_stage_line(Text& text, const weft_profile_row& row, int64_t calls, int64_t all_nanoseconds) {
  if (row.counted_in != nullptr) {
    text.add("%12s %5s %7s %12s", "-", "-", "-", "-");
  } else {
    add_thousandths(text, 8, row.nanoseconds / calls / 1000);
    text.add(" %4" PRId64 "%% %7d %12" PRId64, (row.nanoseconds * 100 + all_nanoseconds / 2) / all_nanoseconds,
             row.threads, row.runs / calls);
  }
  text.add(" %12" PRId64 " %8" PRId64 "  %s", row.peak_heap_bytes, row.stack_bytes, row.stage);
  if (row.counted_in != nullptr) text.add(" (not timed: part of %s)", row.counted_in);
  if (row.device_nanoseconds > 0) {
    add_thousandths(text.add(" ("), 0, row.device_nanoseconds / calls / 1000);
    text.add(" ms on the GPU)");
  }
  text.add("\n");
}

void add_table(Text& text, const weft_profile_row& pipeline, std::span<const weft_profile_row> stages) {
  text.add("%s: %" PRId64 " call%s, ", pipeline.pipeline, pipeline.runs, pipeline.runs == 1 ? "" : "s");
  add_thousandths(text, 0, pipeline.nanoseconds / pipeline.runs / 1000);
  text.add(" ms a call, %d thread%s, peak heap %" PRId64 " bytes\n", pipeline.threads, pipeline.threads == 1 ? "" : "s",
           pipeline.peak_heap_bytes);
  text.add("%12s %5s %7s %12s %12s %8s  stage\n", "ms a call", "share", "threads", "runs a call", "peak heap", "stack");
  int64_t all_nanoseconds = 1;
  for (const weft_profile_row& row : stages) all_nanoseconds += row.nanoseconds;
  for (const weft_profile_row& row : stages) add_stage_line(text, row, pipeline.runs, all_nanoseconds);
}

/// The compiler has made names printable. Without '<', the trace can also stand in a page's script element.
void add_json_string(Text& text, const char* name) {
  text.add("\"");
  while (*name != '\0') {
    const size_t plain = std::strcspn(name, "\"\\<");
    text.add("%.*s", static_cast<int>(plain), name);
    name += plain;
    if (*name != '\0') text.add("\\u%04x", static_cast<unsigned>(*name++));
  }
  text.add("\"");
}

void add_event(Text& text, const weft_profile& profile, const TraceSpan& span, int process) {
  constexpr weft_profile_row waiting{.pipeline = "weft", .stage = "(waiting)"};
  const weft_profile_row& row = span.row == waiting_stage ? waiting : profile.rows[span.row];
  add_json_string(text.add("{\"name\":"), row.stage != nullptr ? row.stage : row.pipeline);
  add_json_string(text.add(",\"cat\":"), row.pipeline);
  add_thousandths(text.add(",\"ph\":\"X\",\"ts\":"), 0, span.start - profile.created_at);
  add_thousandths(text.add(",\"dur\":"), 0, span.nanoseconds);
  text.add(",\"pid\":%d,\"tid\":%d}", process, span.thread);
}

}  // namespace
}  // namespace weft::runtime

using weft::runtime::Lock;
using weft::runtime::Text;

weft_profile* weft_profile_create(size_t max_spans) {
  void* memory = std::malloc(sizeof(weft_profile));
  if (memory == nullptr) return nullptr;
  return new (memory) weft_profile{.created_at = weft::runtime::nanoseconds_now(),
                                   .clock_nanoseconds = weft::runtime::cost_of_clock(),
                                   .max_spans = static_cast<int64_t>(std::min<size_t>(max_spans, INT64_MAX))};
}

void weft_profile_destroy(weft_profile* profile) {
  if (profile == nullptr) return;
  for (char* name : profile->names) std::free(name);
  profile->~weft_profile();
  std::free(profile);
}

size_t weft_profile_rows(weft_profile* profile, weft_profile_row* rows, size_t capacity) {
  const Lock lock(profile->mutex);
  std::copy_n(profile->rows.begin(), std::min(capacity, profile->rows.size()), rows);
  return profile->rows.size();
}

char* weft_profile_report(weft_profile* profile) {
  const Lock lock(profile->mutex);
  Text text;
  for (const weft_profile_row* first = profile->rows.begin(); first != profile->rows.end();) {
    const weft_profile_row* end = first + 1;
    while (end != profile->rows.end() && end->stage != nullptr) ++end;
    weft::runtime::add_table(text, *first, {first + 1, end});
    first = end;
  }
  if (profile->calls_without_probes > 0) {
    text.add("Calls left out, of pipelines that were compiled without Options::profile: %" PRId64 "\n",
             profile->calls_without_probes);
  } else if (profile->rows.size() == 0) {
    text.add("No call has run with this profile in its context.\n");
  }
  return text.release();
}

char* weft_profile_trace(weft_profile* profile) {
  const Lock lock(profile->mutex);
  const int process = getpid();
  Text text;
  text.add("{\"otherData\":{\"version\":1,\"dropped_spans\":%" PRId64 "},\"traceEvents\":[", profile->dropped_spans);
  for (const weft::runtime::TraceSpan& span : profile->spans)
    weft::runtime::add_event(text.add(&span == profile->spans.begin() ? "\n" : ",\n"), *profile, span, process);
  return text.add("\n]}\n").release();
}
