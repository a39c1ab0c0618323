// Makes a recorded call again, and compares.
#pragma once

#include <weft/device.h>

#include "recorded.hpp"

#include <array>
#include <cstring>
#include <deque>
#include <stdexcept>
#include <string>

namespace bench {

inline void expect_success(int status) {
  if (status != WEFT_OK) throw std::runtime_error(weft_last_error());
}

/// A recorded argument, in memory of its own.
class ReplayedArgument {
 public:
  ReplayedArgument(const weft_argument_info& info, const RecordedArgument& recorded, bool is_on_device)
      : info_(info), recorded_(recorded), words_(recorded.before.size() / sizeof(uint64_t) + 1), dims_(recorded.dims) {
    recorded.before.copy(bytes(), recorded.before.size());
    host_ = given_ = weft_wrap(bytes() + recorded.origin, static_cast<weft_type>(info.type), info.rank, dims_.data());
    if (!is_on_device || info.role == WEFT_SCALAR_ARGUMENT) return;
    expect_success(weft_device_allocate(weft_cuda(), &given_));
    expect_success(weft_device_copy(&host_, &given_));
  }
  ReplayedArgument(const ReplayedArgument&) = delete;
  ReplayedArgument& operator=(const ReplayedArgument&) = delete;
  ~ReplayedArgument() {
    if (given_.device != nullptr) weft_device_free(&given_);
  }

  void* pointer() { return info_.role == WEFT_SCALAR_ARGUMENT ? static_cast<void*>(bytes()) : &given_; }

  /// Empty if every element has the recorded bits. One NaN is as good as another.
  std::string difference() {
    if (given_.device != nullptr) expect_success(weft_device_copy(&given_, &host_));
    for (size_t at = 0; at < recorded_.after.size(); at += size()) {
      uint64_t got = 0, right = 0;
      std::memcpy(&got, bytes() + at, size());
      std::memcpy(&right, &recorded_.after[at], size());
      if (got != right && !(is_nan(got) && is_nan(right)))
        return std::string(info_.name) + " differs at byte " + std::to_string(at);
    }
    return {};
  }

 private:
  char* bytes() { return reinterpret_cast<char*>(words_.data()); }

  size_t size() const {
    constexpr std::array<size_t, WEFT_POINTER + 1> sizes{0, 1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8};
    return sizes.at(info_.type);
  }

  bool is_nan(uint64_t bits) const {
    constexpr std::array<uint64_t, 4> infinities{0x7c00, 0x7f80, 0x7f80'0000, 0x7ff0'0000'0000'0000};
    const uint64_t sign = uint64_t{1} << (8 * size() - 1);
    return info_.type >= WEFT_F16 && info_.type <= WEFT_F64 && (bits & ~sign) > infinities.at(info_.type - WEFT_F16);
  }

  const weft_argument_info& info_;
  const RecordedArgument& recorded_;
  std::vector<uint64_t> words_;
  std::vector<weft_dim> dims_;
  weft_buffer host_{}, given_{};
};

/// What went wrong, or nothing.
inline std::string replay(const weft_entry& entry, const RecordedCall& call, bool is_on_device) {
  std::deque<ReplayedArgument> arguments;
  std::vector<void*> pointers(call.arguments.size());
  for (size_t i = 0; i < pointers.size(); ++i)
    pointers[i] = arguments.emplace_back(entry.arguments[i], call.arguments[i], is_on_device).pointer();
  weft_context context{};
  context.tracer.trace = [](void*, const weft_trace_event*) -> const char* { return nullptr; };
  if (entry.run(&context, pointers.data()) != WEFT_OK) return weft_last_error();
  std::string problems;
  for (ReplayedArgument& argument : arguments) problems += argument.difference();
  return problems;
}

}  // namespace bench
