// The ways into a kernel.
#include "runtime/device_abi.h"
#include "runtime/device_descriptor.hpp"
#include "runtime/failure.hpp"
#include "runtime/float_control.hpp"
#include "runtime/profile.hpp"
#include "runtime/query_flags.hpp"
#include "runtime/repack.hpp"
#include "runtime/stack.hpp"
#include "runtime/team.hpp"

#include <alloca.h>

#include <algorithm>

namespace weft::runtime {
namespace {

constexpr weft_context default_context{};

[[gnu::cold, gnu::noinline]] int32_t report_other_version(int32_t version) {
  Text text;
  text.add("the pipeline was compiled for ABI version %d, but this runtime has version %d: compile it again", version,
           WEFT_ABI_VERSION);
  return report(WEFT_UNSUPPORTED, text.release());
}

[[gnu::cold, gnu::noinline]] int32_t report_half_allocator(const weft_pipeline_info& pipeline) {
  return report(WEFT_BAD_ARGUMENT,
                Text(pipeline).add("the context's allocator needs both an allocate and a release function").release());
}

void run_directly(Call& call) {
  weft_frame frame{&call};
  call.kernel()(&frame, call.arguments);
  finish(frame);
}

int32_t conclude(Call& call) {
  if (call.team != nullptr) call.team->disband();
  if (call.recording != nullptr) finish_recording(call);
  const int32_t status = call.status.load(std::memory_order_acquire);
  return status == WEFT_OK ? status : report(status, call.message);
}

void query_with_inputs(Call& call) {
  const auto count = static_cast<size_t>(call.pipeline->argument_count);
  auto* placements = static_cast<ArgumentSpan*>(alloca(count * sizeof(ArgumentSpan)));
  if (place_inputs(call, placements) == WEFT_OK) run_repacked(call, placements);
}

/// A region may be the dimensions of the very buffer that it is asked about, so the kernel sees none of them change.
void run_query(Call& call, weft_dim* const* regions) {
  const weft_pipeline_info& pipeline = *call.pipeline;
  weft_frame owner{&call};
  const int64_t count = pipeline.argument_count;
  auto* found = static_cast<weft_dim**>(weft_rt_allocate(&owner, sizeof(weft_dim*), 1, &count, "regions"));
  auto* dims = static_cast<weft_dim*>(weft_rt_allocate(&owner, sizeof(weft_dim) * WEFT_MAX_RANK, 1, &count, "regions"));
  if (found != nullptr && dims != nullptr) {
    std::fill_n(dims, count * WEFT_MAX_RANK, weft_dim{});
    for (int64_t i = 0; i < count; ++i) found[i] = dims + i * WEFT_MAX_RANK;
    call.regions = found;
    (pipeline.flags & reads_inputs_in_query) != 0 ? query_with_inputs(call) : run_directly(call);
  }
  if (status_of(owner) == WEFT_OK) check_regions(call, regions, found);
  for (int64_t i = 0; i < count && status_of(owner) == WEFT_OK; ++i) {
    if (regions[i] == nullptr || pipeline.arguments[i].role != WEFT_INPUT_ARGUMENT) continue;
    for (int32_t d = 0; d < pipeline.arguments[i].rank; ++d) {
      regions[i][d].min = found[i][d].min;
      regions[i][d].extent = found[i][d].extent;
    }
  }
  finish(owner);
}

[[gnu::noinline]] void check_and_run(Call& call, weft_context* context) {
  const weft_pipeline_info& pipeline = *call.pipeline;
  const auto count = static_cast<size_t>(pipeline.argument_count);
  auto* placements = static_cast<ArgumentSpan*>(alloca(count * sizeof(ArgumentSpan)));
  if (check_arguments(call, placements) != WEFT_OK) return;
  if (pipeline.gpu != nullptr) [[unlikely]] {
    pipeline.gpu->device()->run(call, placements, context);
  } else if (std::any_of(placements, placements + count, [](const ArgumentSpan& one) { return one.needs_repacking; })) {
    run_repacked(call, placements);
  } else {
    run_directly(call);
  }
}

}  // namespace
}  // namespace weft::runtime

int32_t weft_rt_run(const weft_pipeline_info* pipeline, weft_context* context, void* const* arguments) {
  using namespace weft::runtime;
  if (pipeline->abi_version != WEFT_ABI_VERSION) return report_other_version(pipeline->abi_version);
  Call call{pipeline, context != nullptr ? context : &default_context, arguments};
  if (context != nullptr) {
    const weft_allocator& allocator = context->allocator;
    if ((allocator.allocate == nullptr) != (allocator.release == nullptr)) return report_half_allocator(*pipeline);
    weft_frame entry{&call};
    if (weft_rt_poll(&entry) != WEFT_OK) return conclude(call);
    if (context->profile != nullptr) start_recording(call);
  }
  const DefaultFloatControl floats(context != nullptr || (pipeline->flags & keeps_float_control) == 0);
  with_stack_room(call, [&] { has_plain_arguments(call) ? run_directly(call) : check_and_run(call, context); });
  return conclude(call);
}

int32_t weft_rt_required(const weft_pipeline_info* pipeline, void* const* arguments, weft_dim* const* regions) {
  using namespace weft::runtime;
  if (pipeline->abi_version != WEFT_ABI_VERSION) return report_other_version(pipeline->abi_version);
  Call call{pipeline, &default_context, arguments, nullptr, true};
  const DefaultFloatControl floats;
  if (check_shapes(call) == WEFT_OK) with_stack_room(call, [&] { run_query(call, regions); });
  return conclude(call);
}
