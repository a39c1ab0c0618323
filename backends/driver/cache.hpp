// The disk cache: one file for each pipeline's objects, which any number of processes may share.
#pragma once

#include "driver/fingerprint.hpp"

#include <filesystem>

namespace weft::ir::driver {

/// A cache only saves time, so one that cannot be read or written is no error.
class CacheEntry {
 public:
  CacheEntry(const std::filesystem::path& directory, const Digest& key);

  /// Nothing if the entry is missing or damaged.
  std::optional<std::vector<std::string>> load() const;
  /// Also removes the entries that were used longest ago, while the cache is over its limits.
  void store(std::span<const std::string> objects) const;

 private:
  std::string seal(std::string_view packed) const;

  Digest key_;
  std::filesystem::path path_;
};

}  // namespace weft::ir::driver
