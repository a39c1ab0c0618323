#include "weftc/array.hpp"

#include <weft/io.hpp>
#include <weft/ir/format.hpp>

#include "weftc/files.hpp"
#include "weftc/npy.hpp"

#include <algorithm>

namespace weft::weftc {
namespace {

using ir::Type;

std::string describe(Type type, size_t rank) {
  return std::string(name_of(type)) + " in " + std::to_string(rank) + " dimensions";
}

bool is_npy(const std::filesystem::path& path) { return ir::has_npy_extension(path.native()); }

/// Calls `work` with a value of the C++ type of a picture's samples.
template <class Work>
auto with_sample(Type type, const Work& work) {
  if (type == Type::u8) return work(uint8_t{});
  return type == Type::u16 ? work(uint16_t{}) : work(float{});
}

FileArray load_picture(const std::filesystem::path& path, Type type, int rank) {
  return with_sample(type, [&]<class T>(T) {
    const Buffer<T, 3> picture = load_image<T>(path, {}, {});
    if (rank == 2 && picture.extent(2) != 1) {
      throw Error(Errc::bad_argument, path.string() + " has " + std::to_string(picture.extent(2)) +
                                          " channels, but an argument of two dimensions needs a grey picture");
    }
    std::vector<int64_t> extents{picture.extent(0), picture.extent(1), picture.extent(2)};
    extents.resize(static_cast<size_t>(rank));
    FileArray array(type, extents);
    std::copy_n(picture.data(), picture.size(), static_cast<T*>(array.memory.data));
    return array;
  });
}

}  // namespace

FileArray::FileArray(Type type, const std::vector<int64_t>& extents, const ir::Layout& layout)
    : type(type), dims(extents.size()) {
  for (size_t d = 0; d < dims.size(); ++d) detail::set_range(dims[d], 0, extents[d], {});
  if (layout.interleaved != 0) std::ranges::rotate(dims, dims.end() - 1);
  memory = detail::allocate_dense(dims, static_cast<size_t>(size_of(type)), {});
  if (layout.interleaved != 0) std::ranges::rotate(dims, dims.begin() + 1);
}

std::vector<int64_t> FileArray::extents() const {
  std::vector<int64_t> result(dims.size());
  std::ranges::transform(dims, result.begin(), &Dim::extent);
  return result;
}

FileArray FileArray::copy(const ir::Layout& layout) const {
  FileArray source = *this;
  for (Dim& dim : source.dims) dim.min = 0;
  FileArray result(type, extents(), layout);
  detail::copy_elements(source.view(), result.view(), {});
  return result;
}

void check_format(const std::filesystem::path& path, Type type, int rank) {
  const bool is_picture = (type == Type::u8 || type == Type::u16 || type == Type::f32) && (rank == 2 || rank == 3);
  if (is_npy(path) ? npy_has_type(type) : is_picture) return;
  throw Error(Errc::bad_argument,
              path.string() + " cannot hold " + describe(type, static_cast<size_t>(rank)) +
                  (is_npy(path) ? "" : ": a picture is u8, u16 or f32 in 2 or 3, so use a .npy file"));
}

FileArray load_array(const std::filesystem::path& path, Type type, int rank) {
  check_format(path, type, rank);
  if (!is_npy(path)) return load_picture(path, type, rank);
  const std::string bytes = read_file(path);
  try {
    FileArray array = decode_npy(bytes);
    if (array.type == type && std::ssize(array.dims) == rank) return array;
    throw Error(Errc::bad_argument, "it holds " + describe(array.type, array.dims.size()) + ", but the argument is " +
                                        describe(type, static_cast<size_t>(rank)));
  } catch (const Error& error) {
    throw Error(error.code(), "cannot load \"" + path.string() + "\": " + error.what());
  }
}

void save_array(const FileArray& array, const std::filesystem::path& path) {
  if (is_npy(path)) {
    write_file(path, encode_npy(array));
    return;
  }
  with_sample(array.type, [&]<class T>(T) {
    const Dim channels = array.dims.size() == 3 ? array.dims[2] : Dim{0, 1, 1};
    save_image(Buffer<T, 3>(static_cast<T*>(array.memory.data), {array.dims[0], array.dims[1], channels}), path, {},
               {});
  });
}

std::string to_text(const FileArray& array) {
  std::string text;
  detail::for_each_point(array.dims, [&](const detail::Point& point) {
    text += ir::format_value(array.type, ir::load_bits(array.type, detail::address_of(array.view(), point)));
    text += array.dims.empty() || point[0] == detail::last_of(array.dims[0]) ? '\n' : ' ';
  });
  return text;
}

}  // namespace weft::weftc
