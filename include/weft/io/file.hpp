// Reading a file, and replacing one in a single step.
#pragma once

#include <weft/io/raster.hpp>

#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

namespace weft::detail::io {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

inline void check_errno(bool succeeded) {
  if (!succeeded) throw Error(Errc::bad_argument, std::generic_category().message(errno));
}

inline File open_file(const std::filesystem::path& path, const char* mode) {
  File file(std::fopen(path.c_str(), mode));
  check_errno(file != nullptr);
  return file;
}

/// Appends the next part of the file, and returns whether more may follow.
inline bool read_more(const File& file, Bytes& bytes) {
  constexpr size_t part = 1 << 16;
  const size_t before = bytes.size();
  bytes.resize(before + part);
  const size_t count = std::fread(bytes.data() + before, 1, part, file.get());
  check_errno(std::ferror(file.get()) == 0);
  bytes.resize(before + count);
  return count == part;
}

inline void write_all(const File& file, ByteView bytes) {
  check_errno(std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() && std::fflush(file.get()) == 0);
}

/// Where a chain of symbolic links ends, whether or not a file is there yet.
inline std::filesystem::path follow_links(std::filesystem::path path) {
  for (int links = 0; links < 40; ++links) {
    std::error_code not_a_link;
    const std::filesystem::path target = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link) return path;
    path = path.parent_path() / target;
  }
  throw Error(Errc::bad_argument, std::generic_category().message(ELOOP));
}

/// Writes beside the file and renames, so that a failure leaves the old one. Its permissions carry over.
inline void replace_file(const std::filesystem::path& path, ByteView bytes) {
  struct stat old{};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) return write_all(open_file(path, "wbe"), bytes);  // a pipe, say
  check_errno(!exists || ::access(path.c_str(), W_OK) == 0);

  const std::filesystem::path target = follow_links(path);
  static std::atomic<unsigned> serial;
  std::filesystem::path draft;
  File file;
  while (file == nullptr) {
    draft = target.parent_path() / (".weft-" + std::to_string(::getpid()) + "-" + std::to_string(serial++));
    file.reset(std::fopen(draft.c_str(), "wbxe"));
    check_errno(file != nullptr || errno == EEXIST);
  }
  try {
    if (exists) ::fchmod(::fileno(file.get()), old.st_mode & 0777);  // some file systems have no permissions
    write_all(file, bytes);
    check_errno(::fsync(::fileno(file.get())) == 0 && std::rename(draft.c_str(), target.c_str()) == 0);
  } catch (...) {
    std::remove(draft.c_str());
    throw;
  }
}

}  // namespace weft::detail::io
