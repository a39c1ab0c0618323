// Writing files so that a reader sees all of one or none of it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace weft::ir {

/// Contents under a temporary name, which is removed unless it is committed. Failures are bad_argument.
class PendingFile {
 public:
  /// Makes the directory too.
  PendingFile(std::filesystem::path path, std::string_view contents);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  /// For a writer that adds to the contents.
  const std::filesystem::path& temporary() const { return temporary_; }
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path temporary_;
};

/// Nothing if it is not a regular file that can be read.
std::optional<std::string> read_file(const std::filesystem::path& path);

/// Empty if the variable is not set.
std::string environment(const char* variable);

/// A label with `_` for everything but letters and digits, cut to a length that suits a file or a symbol.
std::string plain_name(std::string_view label);

}  // namespace weft::ir
