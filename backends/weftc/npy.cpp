#include "weftc/npy.hpp"

#include <algorithm>
#include <charconv>

namespace weft::weftc {
namespace {

using ir::Type;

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
  const size_t length = ir::load_bits(length_type, &bytes[length_at]);
  bytes.remove_prefix(length_at + size_of(length_type));
  if (bytes.size() < length) refuse("it is cut short");
  return std::exchange(bytes, bytes.substr(length)).substr(0, length);
}

}  // namespace

bool npy_has_type(Type type) { return type != Type::bf16 && type != Type::pointer; }

FileArray decode_npy(std::string_view bytes) {
  const std::string_view header = take_header(bytes);
  const std::string_view description = field(header, "descr");
  const Type type = type_of(description);
  std::vector<int64_t> extents = shape_of(field(header, "shape"));
  const bool is_fortran = field(header, "fortran_order") == "True";
  if (!is_fortran) std::ranges::reverse(extents);

  double size = size_of(type);
  for (const int64_t extent : extents) size *= static_cast<double>(extent);
  if (size > static_cast<double>(bytes.size())) refuse("it is cut short");
  FileArray array(type, extents);
  const std::span data(static_cast<char*>(array.memory.data), static_cast<size_t>(size));
  std::ranges::copy(bytes.substr(0, data.size()), data.begin());
  for (size_t at = 0; at < data.size(); at += size_of(type)) {
    if (description[0] == '>') std::ranges::reverse(data.subspan(at, size_of(type)));
    if (type == Type::boolean) data[at] = static_cast<char>(data[at] != 0);
  }
  if (is_fortran) std::ranges::reverse(array.dims);
  return array;
}

std::string encode_npy(const FileArray& array) {
  std::string shape;
  for (const Dim& dim : array.dims) shape.insert(0, std::to_string(dim.extent) + ", ");
  std::string header = std::string("{'descr': '") + (size_of(array.type) == 1 ? "|" : "<") + code_of(array.type) +
                       "', 'fortran_order': False, 'shape': (" + shape + "), }";
  constexpr size_t alignment = 64;
  header.append(alignment - 1 - ((npy_magic.size() + 4 + header.size()) % alignment), ' ');
  header += '\n';
  std::string bytes(npy_magic);
  bytes += {'\1', '\0', static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  const FileArray dense = array.copy();
  return (bytes + header)
      .append(static_cast<const char*>(dense.memory.data),
              static_cast<size_t>(detail::count_points(dense.dims) * size_of(array.type)));
}

}  // namespace weft::weftc
