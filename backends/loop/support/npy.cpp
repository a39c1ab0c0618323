#include "loop/support/npy.hpp"

#include <weft/runtime.h>
#include <weft/error.hpp>
#include <weft/ir/scalar.hpp>

#include <algorithm>
#include <charconv>
#include <utility>

namespace weft::ir {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";

/// NumPy's name for a type, without its byte order.
std::string code_of(Type type) {
  const char* kind = type == Type::boolean ? "b" : is_float(type) ? "f" : is_signed(type) ? "i" : "u";
  return kind + std::to_string(size_of(type));
}

[[noreturn]] void refuse(const std::string& why) { throw Error(Errc::bad_argument, why); }

/// The value of a key in the header, which is a Python dict: a string or a tuple without its delimiters, or a word.
std::string_view field(std::string_view header, std::string_view key) {
  const size_t start = header.find_first_not_of(": ", header.find(':', header.find(key)));
  if (start == std::string_view::npos) refuse("its header has no " + std::string(key));
  const std::string_view value = header.substr(start);
  if (value[0] == '(') return value.substr(1, value.find(')') - 1);
  if (value[0] == '\'' || value[0] == '"') return value.substr(1, value.find(value[0], 1) - 1);
  return value.substr(0, value.find_first_of(", }"));
}

Type type_of(std::string_view description) {
  const std::string_view code = description.substr(std::min(description.find_first_not_of("<>|="), description.size()));
  for (auto i = static_cast<int>(Type::boolean); i <= static_cast<int>(Type::f64); ++i) {
    const auto type = static_cast<Type>(i);
    if (npy_has_type(type) && code_of(type) == code) return type;
  }
  refuse("its dtype is not a boolean, an integer, or a float of up to 64 bits");
}

std::vector<int64_t> shape_of(std::string_view tuple) {
  std::vector<int64_t> shape;
  for (size_t at = 0; (at = tuple.find_first_not_of(", L", at)) != std::string_view::npos;) {
    int32_t extent = 0;
    const auto [end, error] = std::from_chars(tuple.data() + at, tuple.data() + tuple.size(), extent);
    if (error != std::errc() || extent < 0 || shape.size() == WEFT_MAX_RANK)
      refuse("its shape is not one that a Buffer can have");
    shape.push_back(extent);
    at = static_cast<size_t>(end - tuple.data());
  }
  return shape;
}

/// Takes the header off the front of `bytes`.
std::string_view take_header(std::string_view& bytes) {
  constexpr size_t length_at = npy_magic.size() + 2;
  if (bytes.size() < length_at + 4) refuse("it is cut short");
  const char version = bytes[npy_magic.size()];
  if (version < 1 || version > 3) refuse("it has an unknown version of the .npy format");
  const Type length_type = version == 1 ? Type::u16 : Type::u32;
  const size_t length = load_bits(length_type, &bytes[length_at]);
  bytes.remove_prefix(length_at + size_of(length_type));
  if (bytes.size() < length) refuse("it is cut short");
  return std::exchange(bytes, bytes.substr(length)).substr(0, length);
}

}  // namespace

bool has_npy_extension(std::string_view path) { return path.ends_with(".npy") || path.ends_with(".NPY"); }

bool npy_has_type(Type type) { return type != Type::bf16 && type != Type::pointer; }

NpyHeader read_npy_header(std::string_view start, uint64_t file_size) {
  if (!start.starts_with(npy_magic)) refuse("it is not a .npy file");
  std::string_view rest = start;
  const std::string_view text = take_header(rest), description = field(text, "descr");
  NpyHeader header{type_of(description), shape_of(field(text, "shape")), field(text, "fortran_order") == "True",
                   description.starts_with('>'), start.size() - rest.size()};
  if (!header.is_fortran) std::ranges::reverse(header.extents);
  double size = size_of(header.type);
  for (const int64_t extent : header.extents) size *= static_cast<double>(extent);
  if (size > static_cast<double>(file_size - header.bytes)) refuse("it is cut short");
  return header;
}

std::string npy_header(Type type, std::span<const int64_t> extents) {
  std::string shape;
  for (const int64_t extent : extents) shape.insert(0, std::to_string(extent) + ", ");
  std::string header = std::string("{'descr': '") + (size_of(type) == 1 ? "|" : "<") + code_of(type) +
                       "', 'fortran_order': False, 'shape': (" + shape + "), }";
  constexpr size_t alignment = 64;
  header.append(alignment - 1 - ((npy_magic.size() + 4 + header.size()) % alignment), ' ');
  header += '\n';
  std::string bytes(npy_magic);
  bytes += {'\1', '\0', static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  return bytes + header;
}

void mend_npy_element(const NpyHeader& header, char* element) {
  if (header.is_big_endian) std::reverse(element, element + size_of(header.type));
  if (header.type == Type::boolean) *element = static_cast<char>(*element != 0);
}

}  // namespace weft::ir
