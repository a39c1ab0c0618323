// The header of NumPy's .npy format. NumPy's last axis is dimension 0.
#pragma once

#include <weft/ir/type.hpp>

#include <span>
#include <string>
#include <vector>

namespace weft::ir {

struct NpyHeader {
  Type type = Type::u8;
  /// In the order of the file, innermost first. That is the order of the dimensions, unless `is_fortran`.
  std::vector<int64_t> extents;
  bool is_fortran = false;
  bool is_big_endian = false;
  size_t bytes = 0;  // before the first element
};

bool has_npy_extension(std::string_view path);
bool npy_has_type(Type type);

/// Takes the start of a file, and its size. Throws bad_argument, with a cause such as "it is cut short".
NpyHeader read_npy_header(std::string_view start, uint64_t file_size);
std::string npy_header(Type type, std::span<const int64_t> extents);

/// Turns an element as the file has it into one that a Buffer may hold.
void mend_npy_element(const NpyHeader& header, char* element);

}  // namespace weft::ir
