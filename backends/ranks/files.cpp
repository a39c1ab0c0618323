// An Array as a raw or a .npy file, of which each rank reads or writes its own block.
#include "loop/support/files.hpp"
#include "loop/support/npy.hpp"
#include "ranks/agreement.hpp"
#include "ranks/arrays.hpp"
#include "ranks/boxes.hpp"

#include <algorithm>
#include <fstream>

namespace weft::detail::ranks {
namespace {

using ir::NpyHeader;

/// Runs `work` on all ranks, and names the file in its failure.
void on_file(const Group& group, const char* verb, const std::string& path, const std::function<void()>& work) {
  collectively(group, [&] {
    if (const std::optional<Error> failure = attempt(work))
      throw Error(failure->code(), printed("cannot %s \"", verb) + path + "\": " + failure->what());
  });
}

uint64_t size_of_file(const std::string& path) {
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(path, error);
  if (error) throw Error(Errc::bad_argument, error.message());
  return size;
}

NpyHeader header_in(const std::string& path) {
  const uint64_t size = size_of_file(path);
  std::string start(std::min<uint64_t>(size, 1 << 17), '\0');
  if (!std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start)))
    throw Error(Errc::bad_argument, std::strerror(errno));
  return ir::read_npy_header(start, size);
}

std::vector<int64_t> extents_of(const Box& box) {
  std::vector<int64_t> extents;
  for (const Span& span : box) extents.push_back(span.extent);
  return extents;
}

std::vector<int64_t> by_dimension(NpyHeader header) {
  if (header.is_fortran) std::ranges::reverse(header.extents);
  return header.extents;
}

uint64_t bytes_of(const Distribution& array) {
  return static_cast<uint64_t>(count_points(dense_dims(array.whole)) * size_of(array.type));
}

void require_size(const std::string& path, uint64_t wanted) {
  const uint64_t size = size_of_file(path);
  if (size != wanted)
    throw Error(Errc::bad_argument, printed("it has %" PRIu64 " bytes, and the Array needs %" PRIu64, size, wanted));
}

/// A raw file is like a .npy file whose header has no bytes.
NpyHeader matching_header(const Distribution& array, const std::string& path) {
  if (!ir::has_npy_extension(path)) {
    require_size(path, bytes_of(array));
    return {array.type};
  }
  NpyHeader header = header_in(path);
  if (header.type == array.type && by_dimension(header) == extents_of(array.whole)) return header;
  Box shape;
  for (const int64_t extent : by_dimension(header)) shape.push_back({0, static_cast<int32_t>(extent)});
  throw Error(Errc::bad_argument, "it has " + std::string(name_of(header.type)) + " over " + text_of(shape) +
                                      ", and the Array " + std::string(name_of(array.type)) + " over " +
                                      text_of(array.whole));
}

void transfer(const Distribution& array, View own, const std::string& path, const NpyHeader& header, bool writes) {
  constexpr size_t longest_path = 220;  // Open MPI 4 aborts on one that is a little longer
  if (path.size() > longest_path)
    throw Error(Errc::limit, "its path is too long for MPI-IO: use one of up to 200 bytes");
  Box whole = array.whole;
  if (header.is_fortran) {
    std::ranges::reverse(whole);
    std::ranges::reverse(own.dims);
  }
  View in_file{nullptr, array.type, dense_dims(whole)};
  auto offset = static_cast<int64_t>(header.bytes);
  for (size_t d = 0; d < whole.size(); ++d) {
    if (!is_empty(array.own()))
      offset += (own.dims[d].min - whole[d].min) * in_file.dims[d].stride * size_of(array.type);
    in_file.dims[d].extent = own.dims[d].extent;
  }
  array.group->transfer(path, writes, offset, in_file, own);
}

}  // namespace

std::vector<int64_t> extents_in_file(const Group& group, const std::string& path, size_t rank) {
  agree(group, {}, intent_to("a load of " + path));
  std::vector<int64_t> extents;
  on_file(group, "read", path, [&] {
    if (!ir::has_npy_extension(path))
      throw Error(Errc::bad_argument, "only a .npy file has a shape: make the Array, and read it");
    extents = by_dimension(header_in(path));
    if (extents.size() != rank)
      throw Error(Errc::bad_argument, printed("it has %zu dimensions, and the Array %zu", extents.size(), rank));
  });
  return extents;
}

void read_array(const Distribution& array, const View& own, const std::string& path) {
  const Group& group = *array.group;
  agree(group, {}, intent_to("a read of " + path + "\n" + text_of(array)));
  NpyHeader header;
  on_file(group, "read", path, [&] { header = matching_header(array, path); });
  on_file(group, "read", path, [&] { transfer(array, own, path, header, false); });
  if (!header.is_big_endian && header.type != ir::Type::boolean) return;
  const weft_buffer block{own.data, const_cast<weft_dim*>(own.dims.data()), static_cast<int32_t>(own.type),
                          static_cast<int32_t>(own.dims.size())};
  for_each_point(own.dims, [&](const Point& point) { mend_npy_element(header, address_of(block, point)); });
}

void write_array(const Distribution& array, const View& own, const std::string& path) {
  const Group& group = *array.group;
  agree(group, {}, intent_to("a write of " + path + "\n" + text_of(array)));
  const bool is_npy = ir::has_npy_extension(path);
  if (is_npy && !npy_has_type(array.type))
    throw Error(Errc::bad_argument,
                "a .npy file cannot hold " + std::string(name_of(array.type)) + ": write a raw one");
  const std::string header = is_npy ? npy_header(array.type, extents_of(array.whole)) : "";
  std::optional<ir::PendingFile> pending;
  collectively(group, [&] {
    if (group.rank == 0) pending.emplace(path, header);
  });
  const std::string temporary = broadcast(group, 0, pending ? pending->temporary().string() : "");
  // Opening is collective, so all ranks must be sure to succeed.
  on_file(group, "write", path, [&] { size_of_file(temporary); });
  on_file(group, "write", path, [&] { transfer(array, own, temporary, {.bytes = header.size()}, true); });
  on_file(group, "write", path, [&] {
    if (!pending) return;
    require_size(temporary, header.size() + bytes_of(array));
    pending->commit();
  });
}

}  // namespace weft::detail::ranks
