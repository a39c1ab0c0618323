// Keeps the work of several streams on one block in the order in which it was queued, unless all of it only reads.
// The host never waits for that: one stream follows an event of another.
//
// A user's stream may be destroyed at any time, so it records an event after each use. The device's own queue records
// one only when another stream has to follow it.
#include "runtime/device/device.hpp"

#include <algorithm>

namespace weft::runtime {

Stream Device::stream_of(const weft_context& context) {
  if (context.cuda_stream == nullptr || driver_ == nullptr || driver_->streams == nullptr) return nullptr;
  has_seen_streams_.store(true, std::memory_order_relaxed);
  return context.cuda_stream;
}

bool Device::is_ready_for(const DeviceBlock& block, Stream stream) {
  if (!has_seen_streams()) return true;
  const Lock lock(order_mutex_);
  if (stream != nullptr && is_unfinished(std::max(block.read_until, block.written_until))) return false;
  return std::ranges::all_of(block.uses, [&](const BlockUse& use) {
    return use.stream == nullptr || use.stream == stream || driver_->streams->has_happened(use.event);
  });
}

bool Device::begin_use(DeviceBlock& block, Stream stream, bool writes, Problem& problem) {
  if (!has_seen_streams()) return true;
  const StreamFunctions& streams = *driver_->streams;
  const Lock lock(order_mutex_);
  const bool follows_own_queue =
      stream != nullptr && (is_unfinished(block.written_until) || (writes && is_unfinished(block.read_until)));
  if (follows_own_queue &&
      !(streams.record(own_event_, nullptr, problem) && streams.follow(stream, own_event_, problem)))
    return false;
  // A new stream may have the handle of one that is gone, so a stream follows its own events too.
  return std::ranges::all_of(block.uses, [&](const BlockUse& use) {
    const bool conflicts = use.stream != nullptr && (writes || use.writes || use.stream == stream);
    return !conflicts || streams.follow(stream, use.event, problem);
  });
}

void Device::end_use(DeviceBlock& block, Stream stream, bool writes) {
  const Lock lock(order_mutex_);
  if (stream == nullptr) {
    (writes ? block.written_until : block.read_until) = waits_begun_.load() + 1;
    return;
  }
  const StreamFunctions& streams = *driver_->streams;
  auto* use = std::ranges::find(block.uses, stream, &BlockUse::stream);
  if (use == block.uses.end()) use = std::ranges::find(block.uses, nullptr, &BlockUse::stream);
  Problem ignored;  // a stream that has failed goes on saying so
  if (use == block.uses.end()) {
    // This event is to stand for one of the others too.
    use = std::ranges::min_element(block.uses, {},
                                   [&](const BlockUse& each) { return !streams.has_happened(each.event); });
    streams.follow(stream, use->event, ignored);
  }
  if (!streams.record(use->event, stream, ignored)) {
    streams.wait(stream, ignored);
    return;
  }
  use->writes = writes || (use->stream != nullptr && use->writes);
  use->stream = stream;
}

}  // namespace weft::runtime
