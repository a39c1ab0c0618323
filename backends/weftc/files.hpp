// Whole files, where the path "-" is standard input or output.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace weft::weftc {

std::string read_file(const std::filesystem::path& path, size_t enough = SIZE_MAX);
/// An empty path is standard output too. A failure leaves any old file as it was.
void write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace weft::weftc
