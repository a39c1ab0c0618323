#include "driver/cache.hpp"

#include "loop/support/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <cstring>

namespace weft::ir::driver {

using namespace native;

namespace {

namespace fs = std::filesystem;

// An entry is this line, its key, the digest of the rest, and each object after its size.
constexpr std::string_view format_line = "weft cache 2\n";
constexpr size_t seal_size = format_line.size() + 2 * sizeof(Digest);
constexpr std::string_view extension = ".weft";
constexpr std::string_view hex_digits = "0123456789abcdef";

constexpr uint64_t default_max_bytes = uint64_t{256} << 20;
// Every store lists the directory, which must stay quick beside a compilation.
constexpr size_t max_entries = 4096;

std::string pack(std::span<const std::string> objects) {
  std::string packed;
  for (const std::string& object : objects) {
    const uint64_t size = object.size();
    packed.append(reinterpret_cast<const char*>(&size), sizeof size).append(object);
  }
  return packed;
}

std::vector<std::string> unpack(std::string_view packed) {
  std::vector<std::string> objects;
  for (uint64_t size = 0; packed.size() >= sizeof size; packed.remove_prefix(sizeof size + objects.back().size())) {
    std::memcpy(&size, packed.data(), sizeof size);
    objects.emplace_back(packed.substr(sizeof size, size));
  }
  return objects;
}

uint64_t max_bytes() {
  const std::string text = environment("WEFT_CACHE_MAX_BYTES");
  uint64_t bytes = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), bytes);
  return error == std::errc() && end == text.data() + text.size() ? bytes : default_max_bytes;
}

/// Entries, and the temporary files of writers that died. The directory's other files are not ours to remove.
bool is_ours(std::string_view name) {
  constexpr size_t digits = 2 * sizeof(Digest);
  if (name.find_first_not_of(hex_digits) != digits || !name.substr(digits).starts_with(extension)) return false;
  return name.size() == digits + extension.size() || name.ends_with(".tmp");
}

void evict(const fs::path& directory, uint64_t limit) {
  struct File {
    std::pair<time_t, long> used;
    uint64_t bytes;
    fs::path path;
  };
  std::vector<File> files;
  uint64_t total = 0;
  std::error_code error;
  for (fs::directory_iterator at(directory, error); !error && at != fs::directory_iterator(); at.increment(error)) {
    struct stat status{};
    if (!is_ours(at->path().filename().native()) || stat(at->path().c_str(), &status) != 0) continue;
    files.push_back(
        {{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, static_cast<uint64_t>(status.st_size), at->path()});
    total += files.back().bytes;
  }
  std::ranges::sort(files, std::greater{}, &File::used);
  for (; total > limit || files.size() > max_entries; files.pop_back()) {
    fs::remove(files.back().path, error);
    total -= files.back().bytes;
  }
}

}  // namespace

CacheEntry::CacheEntry(const fs::path& directory, const Digest& key) : key_(key) {
  std::string name;
  for (const uint8_t byte : key) name += {hex_digits[byte / 16], hex_digits[byte % 16]};
  path_ = directory / name.append(extension);
}

std::string CacheEntry::seal(std::string_view packed) const {
  const Digest digest = digest_of(packed);
  return std::string(format_line).append(key_.begin(), key_.end()).append(digest.begin(), digest.end());
}

std::optional<std::vector<std::string>> CacheEntry::load() const {
  const std::optional<std::string> contents = read_file(path_);
  if (!contents || contents->size() < seal_size) return std::nullopt;
  const std::string_view packed = std::string_view(*contents).substr(seal_size);
  if (!contents->starts_with(seal(packed))) return std::nullopt;
  utimensat(AT_FDCWD, path_.c_str(), nullptr, 0);  // marks it as used
  return unpack(packed);
}

void CacheEntry::store(std::span<const std::string> objects) const {
  const std::string packed = pack(objects);
  const uint64_t limit = max_bytes();
  try {
    if (seal_size + packed.size() <= limit) PendingFile(path_, seal(packed).append(packed)).commit();
  } catch (const Error&) {
    return;
  }
  evict(path_.parent_path(), limit);
}

}  // namespace weft::ir::driver
