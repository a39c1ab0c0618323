#include "weftc/files.hpp"

#include <weft/io/file.hpp>

namespace weft::weftc {

namespace io = detail::io;

std::string read_file(const std::filesystem::path& path, size_t enough) {
  try {
    const io::File file = path == "-" ? io::File(::fdopen(::dup(STDIN_FILENO), "rb")) : io::open_file(path, "rbe");
    io::check_errno(file != nullptr);
    io::Bytes bytes;
    while (bytes.size() <= enough && io::read_more(file, bytes)) {
    }
    return {bytes.begin(), bytes.end()};
  } catch (const Error& error) {
    throw Error(error.code(), "cannot read \"" + path.string() + "\": " + error.what());
  }
}

void write_file(const std::filesystem::path& path, std::string_view contents) {
  const bool is_file = !path.empty() && path != "-";
  try {
    if (is_file) {
      io::replace_file(path, {reinterpret_cast<const uint8_t*>(contents.data()), contents.size()});
    } else {
      io::check_errno(std::fwrite(contents.data(), 1, contents.size(), stdout) == contents.size() &&
                      std::fflush(stdout) == 0);
    }
  } catch (const Error& error) {
    throw Error(error.code(),
                "cannot write " + (is_file ? '"' + path.string() + '"' : "standard output") + ": " + error.what());
  }
}

}  // namespace weft::weftc
