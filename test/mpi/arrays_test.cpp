// Blocks, moving an Array whole, and files.
#include "support.hpp"

#include "backends/cpu/support.hpp"

namespace weft::test {
namespace {

using Plane = mpi::Array<int16_t, 2>;

/// Rank 0's, for all ranks.
struct SharedDirectory {
  SharedDirectory() {
    if (this_rank() == 0) own.emplace().path().string().copy(path.data(), path.size() - 1);
    MPI_Bcast(path.data(), static_cast<int>(path.size()), MPI_CHAR, 0, MPI_COMM_WORLD);
  }
  SharedDirectory(const SharedDirectory&) = delete;
  SharedDirectory& operator=(const SharedDirectory&) = delete;
  ~SharedDirectory() { MPI_Barrier(MPI_COMM_WORLD); }

  std::string file(const std::string& name) const { return path.data() + ("/" + name); }
  std::string file(const std::string& name, const std::string& contents) const {
    if (own) write_file(file(name), contents);
    MPI_Barrier(MPI_COMM_WORLD);
    return file(name);
  }

  std::optional<TemporaryDirectory> own;
  std::array<char, 1024> path{};
};

TEST_CASE("blocks tile the whole, have small faces, and may be empty") {
  const Plane square(MPI_COMM_WORLD, {100, 100}), wide(MPI_COMM_WORLD, {1000, 5}), tiny(MPI_COMM_WORLD, {1, 2});
  CHECK(sum_over_ranks(square.local().size()) == 100 * 100);
  CHECK(sum_over_ranks(tiny.local().size()) == 2);
  CHECK(wide.local().height() == 5);
  CHECK(square.local().width() == (ranks() == 4 ? 50 : 100));
  CHECK(mpi::Array<float, 3>(MPI_COMM_WORLD, {640, 480, 3}).local().channels() == 3);
  const Plane wider(MPI_COMM_WORLD, {513, 512}), taller(MPI_COMM_WORLD, {512, 513});
  CHECK(std::abs(wider.local().width() - taller.local().width()) <= 1);
  CHECK(!Plane());
  check_error(Errc::bad_argument, "extent -1", [] { Plane(MPI_COMM_WORLD, {this_rank() == 0 ? -1 : 1, 1}); });
}

TEST_CASE("a block that a rank gives is its own memory") {
  const Buffer<int16_t, 2> block =
      Buffer<int16_t, 2>(7, this_rank() == 1 ? 0 : 2).translated(1, 2 * std::max(this_rank() - 1, 0) - 5);
  const Plane array = Plane::wrap(MPI_COMM_WORLD, block);
  CHECK(array.local().data() == block.data());
  CHECK(array.min(1) == -5);
  CHECK(array.height() == 2 * std::max(ranks() - 1, 1));
}

TEST_CASE("ranks that disagree on an Array all throw") {
  if (ranks() == 1) return;
  const auto block_at = [](int row) { return Buffer<int16_t, 2>(4, 2).translated(1, row); };
  check_error(Errc::bad_argument, {"disagree", "[0, 4]"}, [] { Plane(MPI_COMM_WORLD, {4 + this_rank(), 4}); });
  check_error(Errc::bad_argument, "overlaps", [&] { Plane::wrap(MPI_COMM_WORLD, block_at(this_rank())); });
  check_error(Errc::bad_argument, "gap", [&] { Plane::wrap(MPI_COMM_WORLD, block_at(3 * this_rank())); });
  check_error(Errc::bad_argument, {"rank 1", "default Buffer"},
              [&] { Plane::wrap(MPI_COMM_WORLD, this_rank() == 1 ? Buffer<int16_t, 2>() : block_at(0)); });
  const Plane array(MPI_COMM_WORLD, {9, 9});
  check_error(Errc::bad_argument, "disagree", [&] { array.gather(this_rank()); });
  check_error(Errc::bad_argument, "disagree", [&] { this_rank() == 0 ? array.read("none") : void(array.gather()); });
}

TEST_CASE("scatter and gather") {
  const Buffer<int16_t, 2> whole = noise<int16_t>(31, 23).transposed(0, 1);
  const int root = ranks() - 1;
  const Plane array(MPI_COMM_WORLD, {23, 31});
  array.scatter(this_rank() == root ? whole : Buffer<int16_t, 2>(), root);
  CHECK(agrees(array.local(), whole));
  const Buffer<int16_t, 2> gathered = array.gather();
  CHECK((this_rank() == 0 ? gathered.size() == whole.size() && agrees(gathered, whole) : !gathered));
  check_error(Errc::out_of_bounds, "does not cover", [&] { array.scatter(whole.cropped(0, 0, 22)); });
}

TEST_CASE_FIXTURE(SharedDirectory, "files hold the elements in order, whatever the blocks") {
  const Buffer<int16_t, 2> whole = noise<int16_t>(37, 29);
  const std::string elements(reinterpret_cast<const char*>(whole.data()), 2 * static_cast<size_t>(whole.size()));
  spread(whole).write(file("a.raw", std::string(9000, 'x')));
  CHECK(contents_of(file("a.raw")) == elements);
  in_rows(whole).write(file("a.npy"));
  const std::string npy = contents_of(file("a.npy"));
  check_contains(npy, "'descr': '<i2', 'fortran_order': False, 'shape': (29, 37");
  CHECK(npy.substr(128) == elements);
  const Plane loaded = Plane::load(MPI_COMM_WORLD, file("a.npy")), read = in_rows(whole.copy().fill(0));
  read.read(file("a.raw"));
  CHECK(loaded.width() == 37);
  CHECK(agrees(loaded.local(), whole));
  CHECK(agrees(read.local(), whole));
  spread(noise<int16_t>(1, 2)).write(file("tiny.raw"));
  CHECK(contents_of(file("tiny.raw")).size() == 4);
}

TEST_CASE_FIXTURE(SharedDirectory, "a .npy file may be big-endian and in Fortran's order") {
  const std::string header = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }\n";
  std::string bytes = std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) + '\0' + header;
  for (const char element : {0, 10, 1, 11, 2, 12}) bytes += {'\1', element};
  const Buffer<int16_t, 2> whole = Plane::load(MPI_COMM_WORLD, file("f.npy", bytes)).gather();
  CHECK((!whole || (whole.width() == 3 && whole(2, 0) == 258 && whole(1, 1) == 267)));
}

TEST_CASE_FIXTURE(SharedDirectory, "a file that does not match is refused, and the Array keeps its elements") {
  const Buffer<int16_t, 2> whole = noise<int16_t>(6, 5);
  const Plane array = spread(whole);
  spread(noise<float>(6, 5)).write(file("floats.npy"));
  check_error(Errc::bad_argument, {"missing.raw", "No such file"}, [&] { array.read(file("missing.raw")); });
  check_error(Errc::bad_argument, "3 bytes", [&] { array.read(file("short.raw", "abc")); });
  check_error(Errc::bad_argument, {"f32", "i16"}, [&] { array.read(file("floats.npy")); });
  check_error(Errc::bad_argument, "not a .npy file", [&] { array.read(file("text.npy", "1, 2, 3")); });
  check_error(Errc::bad_argument, "cut short",
              [&] { array.read(file("cut.npy", contents_of(file("floats.npy")).substr(0, 140))); });
  check_error(Errc::bad_argument, "cannot write", [&] { array.write(file("short.raw/inside")); });
  check_error(Errc::limit, "too long", [&] { array.write(file(std::string(220, 'n'))); });
  CHECK(agrees(array.local(), whole));
}

// It needs 9 GB, so it runs only when asked for: test/mpi/launch 2 build/test/mpi/mpi_test --no-skip -tc='*GiB*'
TEST_CASE_FIXTURE(SharedDirectory, "a message and a block of a file may pass 2 GiB" * doctest::skip()) {
  constexpr int side = 47'000;
  const Buffer<uint8_t, 2> block(side, this_rank() == ranks() - 1 ? side : 0);
  if (block.size() > 0) block(side - 1, side - 1) = 77;
  const auto array = mpi::Array<uint8_t, 2>::wrap(MPI_COMM_WORLD, block);
  array.write(file("large.raw"));
  block.fill(0);
  array.read(file("large.raw"));
  take_bytes_sent();
  const Buffer<uint8_t, 2> whole = array.gather();
  CHECK(sum_over_ranks(take_bytes_sent()) == int64_t{side} * side);
  CHECK((!whole || whole(side - 1, side - 1) == 77));
}

}  // namespace
}  // namespace weft::test
