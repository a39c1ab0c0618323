// What the tests of weft/mpi.hpp share. Every rank runs every case.
#pragma once

#include <weft/cpu.hpp>
#include <weft/mpi.hpp>

#include "checks.hpp"

namespace weft::test {

inline const Var x{"x"}, y{"y"}, z{"z"};

int this_rank();
int ranks();
/// What this rank has handed to MPI_Isend since the last time of asking.
int64_t take_bytes_sent();
/// How often ranks have told each other what they want, which is part of planning.
int exchanges_planned();

inline int64_t sum_over_ranks(int64_t own) {
  MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
  return own;
}

/// The same on every rank, with values from 0 to 100.
template <class T>
Buffer<T, 2> noise(int width, int height) {
  const Buffer<T, 2> buffer(width, height);
  for (uint32_t i = 0; i < buffer.size(); ++i) buffer.data()[i] = static_cast<T>((i * 2654435761U >> 9) % 101);
  return buffer;
}

template <class T>
mpi::Array<T, 2> spread(const Buffer<T, 2>& whole) {
  const mpi::Array<T, 2> array(MPI_COMM_WORLD, {whole.width(), whole.height()});
  array.local().copy_from(whole);
  return array;
}

/// Each rank has whole rows, and at least one.
template <class T>
mpi::Array<T, 2> in_rows(const Buffer<T, 2>& whole) {
  const int first = whole.height() * this_rank() / ranks(), end = whole.height() * (this_rank() + 1) / ranks();
  return mpi::Array<T, 2>::wrap(MPI_COMM_WORLD, whole.cropped(1, first, end - first).copy());
}

/// Whether `part` has the bits of `whole` at each of its points.
template <class T, int N>
bool agrees(const Buffer<T, N>& part, const Buffer<T, N>& whole) {
  const Buffer<T, N> own = part.copy(), right = part.copy();
  right.copy_from(whole);
  return std::memcmp(own.data(), right.data(), static_cast<size_t>(own.size()) * sizeof(T)) == 0;
}

}  // namespace weft::test
