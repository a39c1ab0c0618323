// Arrays whose type and rank are known only at run time, and their files.
#pragma once

#include <weft/buffer.hpp>
#include <weft/ir/image.hpp>
#include <weft/ir/scalar.hpp>

#include <filesystem>

namespace weft::weftc {

struct FileArray {
  /// Zeroed, with mins of 0. It is dense, with dimension 0 innermost unless `layout` is interleaved.
  FileArray(ir::Type type, const std::vector<int64_t>& extents, const ir::Layout& layout = {});

  weft_buffer view() const {
    return weft_wrap(memory.data, static_cast<weft_type>(type), static_cast<int32_t>(dims.size()),
                     const_cast<Dim*>(dims.data()));
  }
  std::vector<int64_t> extents() const;
  /// With mins of 0.
  FileArray copy(const ir::Layout& layout = {}) const;

  ir::Type type;
  std::vector<Dim> dims;
  detail::Allocation memory;
};

/// A picture is converted to `type`, which is u8, u16 or f32. A .npy file must have the type and the rank already.
FileArray load_array(const std::filesystem::path& path, ir::Type type, int rank);

/// Throws if `save_array` could not write such an array in the format that the path names.
void check_format(const std::filesystem::path& path, ir::Type type, int rank);
void save_array(const FileArray& array, const std::filesystem::path& path);

/// One line for each row.
std::string to_text(const FileArray& array);

}  // namespace weft::weftc
