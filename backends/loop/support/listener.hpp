// How `explain` hears the decisions that the compiler makes, at the place where it makes them.
#pragma once

#include <weft/runtime.h>

#include <functional>
#include <utility>

namespace weft::ir {

/// While it lives, it is given each Note that is told on its thread. One compilation runs on one thread.
template <class Note>
class WEFT_API Listener {
 public:
  explicit Listener(std::function<void(const Note&)> hear)
      : hear_(std::move(hear)), outer_(std::exchange(current_, this)) {}
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() { current_ = outer_; }

  /// Test this before making a Note that costs something.
  static bool is_present() { return current_ != nullptr; }

  static void tell(const Note& note) {
    if (current_ != nullptr) current_->hear_(note);
  }

 private:
  static inline thread_local const Listener* current_ = nullptr;

  std::function<void(const Note&)> hear_;
  const Listener* outer_;
};

template <class Note>
void tell(const Note& note) {
  Listener<Note>::tell(note);
}

}  // namespace weft::ir
