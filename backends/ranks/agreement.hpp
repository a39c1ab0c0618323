// Keeps the ranks in step. Each collective operation starts with the same reduction, before any message that could
// wait for ever, and that tells all ranks whether one has failed or is doing something else.
#pragma once

#include <weft/detail/ranks.hpp>

#include <algorithm>
#include <optional>

namespace weft::detail::ranks {

class Hash {
 public:
  template <class Number>
    requires std::is_integral_v<Number> || std::is_enum_v<Number>
  Hash& operator<<(Number number) {
    value_ = (value_ ^ static_cast<uint64_t>(number)) * 0x9E37'79B9'7F4A'7C15;
    value_ = (value_ ^ (value_ >> 29)) * 0xBF58'476D'1CE4'E5B9 + 1;
    return *this;
  }
  Hash& operator<<(std::string_view text) { return *this << std::hash<std::string_view>{}(text); }
  Hash& operator<<(const Box& box) {
    for (const Span& span : box) *this << span.min << span.extent;
    return *this << box.size();
  }
  uint64_t value() const { return value_; }

 private:
  uint64_t value_ = 0;
};

/// What `work` throws, as an Error.
std::optional<Error> attempt(const std::function<void()>& work);

/// What a rank is about to do.
struct Intent {
  uint64_t hash = 0;
  /// The same for people, a fact to a line.
  std::function<std::string()> describe = [] { return "another step"; };
};
Intent intent_to(const std::string& facts);

/// Throws on all ranks if any has failed, or if their intents differ. Otherwise tells whether all have the same
/// `version`.
bool agree(const Group& group, const std::optional<Error>& failure, const Intent& intent = {}, uint64_t version = 0);

/// The root's text, on every rank.
std::string broadcast(const Group& group, int root, const std::string& text);

template <class T>
std::vector<T> from_each_rank(const Group& group, std::span<const T> own) {
  std::vector<T> all(own.size() * static_cast<size_t>(group.size));
  std::ranges::copy(own, all.begin() + std::ssize(own) * group.rank);
  group.all_gather(all.data(), own.size_bytes());
  return all;
}

std::vector<Box> box_of_each_rank(const Group& group, const Box& own);

}  // namespace weft::detail::ranks
