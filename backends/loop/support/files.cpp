#include "loop/support/files.hpp"

#include <weft/error.hpp>

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <fstream>

namespace weft::ir {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_write(const fs::path& path, const std::error_code& cause) {
  throw Error(Errc::bad_argument, "cannot write \"" + path.string() + "\": " + cause.message());
}

std::error_code last_system_error() { return {errno, std::generic_category()}; }

/// Opens a new file beside `path`. Processes in other containers may have the same id, so a name may be taken.
std::FILE* create_temporary(const fs::path& path, fs::path& temporary) {
  static std::atomic<uint64_t> serial{0};
  for (;;) {
    temporary = path.string() + "." + std::to_string(getpid()) + "-" + std::to_string(serial++) + ".tmp";
    if (std::FILE* file = std::fopen(temporary.c_str(), "wbxe")) return file;
    if (errno != EEXIST) fail_to_write(path, last_system_error());
  }
}

}  // namespace

PendingFile::PendingFile(fs::path path, std::string_view contents) : path_(std::move(path)) {
  std::error_code error;
  if (fs::is_directory(path_, error)) fail_to_write(path_, std::make_error_code(std::errc::is_a_directory));
  error.clear();
  if (path_.has_parent_path()) fs::create_directories(path_.parent_path(), error);
  if (error) fail_to_write(path_, error);
  std::FILE* file = create_temporary(path_, temporary_);
  if (std::fwrite(contents.data(), 1, contents.size(), file) != contents.size()) error = last_system_error();
  if (std::fclose(file) != 0 && !error) error = last_system_error();
  if (!error) return;
  unlink(temporary_.c_str());
  fail_to_write(path_, error);
}

PendingFile::~PendingFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void PendingFile::commit() {
  std::error_code error;
  fs::rename(temporary_, path_, error);
  if (error) fail_to_write(path_, error);
  temporary_.clear();
}

std::optional<std::string> read_file(const fs::path& path) {
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  if (error) return std::nullopt;
  std::string contents(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(contents.data(), static_cast<std::streamsize>(size)))
    return std::nullopt;
  return contents;
}

std::string environment(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

std::string plain_name(std::string_view label) {
  constexpr size_t max_length = 100;
  std::string name(label.empty() ? "pipeline" : label.substr(0, max_length));
  for (char& c : name) {
    const bool is_plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    if (!is_plain) c = '_';
  }
  return name;
}

}  // namespace weft::ir
