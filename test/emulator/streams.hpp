// Streams and events. Work runs as late as CUDA's rules allow, so a missing dependency shows as stale values.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <vector>

namespace emulator {

struct Stream;

/// The end of what a stream had been given at some time.
struct Mark {
  std::shared_ptr<Stream> stream;
  uint64_t count = 0;
};

struct Stream {
  struct Work {
    std::function<void()> run;
    std::vector<Mark> after;
  };
  bool is_blocking = true;  // it takes turns with the legacy default stream
  bool is_destroyed = false;
  std::deque<Work> waiting;
  uint64_t finished = 0;
};

inline Mark end_of(const std::shared_ptr<Stream>& stream) {
  return {stream, stream->finished + stream->waiting.size()};
}
inline bool has_passed(const Mark& mark) { return !mark.stream || mark.stream->finished >= mark.count; }

/// Runs what the mark depends on, and nothing else.
inline void run_to(const Mark& mark) {
  while (!has_passed(mark)) {
    Stream& stream = *mark.stream;
    for (const Mark& earlier : stream.waiting.front().after) run_to(earlier);
    stream.waiting.front().run();
    stream.waiting.pop_front();
    ++stream.finished;
  }
}

class Streams {
 public:
  const std::shared_ptr<Stream>& legacy() const { return all_.back(); }

  Stream* create(bool is_blocking) { return all_.emplace_front(std::make_shared<Stream>(Stream{is_blocking})).get(); }

  /// Null if the handle names none.
  std::shared_ptr<Stream> find(const void* handle) const {
    for (const auto& stream : all_) {
      if (stream.get() == handle && !stream->is_destroyed) return stream;
    }
    return nullptr;
  }

  void queue(const std::shared_ptr<Stream>& stream, std::function<void()> run, std::vector<Mark> after = {}) const {
    for (const auto& other : all_) {
      const bool takes_turns =
          other != stream && other->is_blocking && stream->is_blocking && (other == legacy() || stream == legacy());
      if (takes_turns) after.push_back(end_of(other));
    }
    stream->waiting.push_back({std::move(run), std::move(after)});
  }

  /// The newest stream goes first.
  void run_all() const {
    for (const auto& stream : all_) run_to(end_of(stream));
  }

 private:
  std::list<std::shared_ptr<Stream>> all_{std::make_shared<Stream>()};
};

}  // namespace emulator
