// Measures the stages of pipelines that were compiled with Options::profile. Using it needs weft-runtime.
#pragma once

#include <weft/profile.h>
#include <weft/error.hpp>

#include <cstdlib>
#include <memory>
#include <vector>

namespace weft {

/// Adds up the calls whose Context names it, and must outlive them. Any thread may use it at any time.
class Profile {
 public:
  using Row = weft_profile_row;

  /// The trace keeps at most so many spans.
  explicit Profile(size_t max_spans = 100'000) : native_(checked(weft_profile_create(max_spans))) {}
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;
  ~Profile() { weft_profile_destroy(native_); }

  /// For each pipeline, a row of its own and then one for each stage.
  std::vector<Row> rows() const {
    std::vector<Row> rows(weft_profile_rows(native_, nullptr, 0));
    weft_profile_rows(native_, rows.data(), rows.size());
    return rows;
  }

  /// The rows as a table.
  std::string report() const { return taken(weft_profile_report(native_)); }

  /// JSON for Perfetto or chrome://tracing.
  std::string trace() const { return taken(weft_profile_trace(native_)); }

  weft_profile* native() const noexcept { return native_; }

 private:
  template <class T>
  static T* checked(T* pointer) {
    if (pointer == nullptr) throw Error(Errc::out_of_memory, "out of memory for a Profile");
    return pointer;
  }

  static std::string taken(char* text) {
    return std::unique_ptr<char, void (*)(void*)>(checked(text), std::free).get();
  }

  weft_profile* native_;
};

}  // namespace weft
