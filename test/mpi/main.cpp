// Runs the cases on each rank, and watches MPI through its profiling interface.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>
#include <mpi.h>

#include <sstream>
#include <utility>

namespace {
int64_t bytes_sent = 0;
int all_to_alls = 0;
}  // namespace

int MPI_Isend(const void* data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request* request) {
  MPI_Count size = 0;
  MPI_Type_size_x(type, &size);
  bytes_sent += count * size;
  return PMPI_Isend(data, count, type, peer, tag, comm, request);
}

int MPI_Alltoall(const void* sent, int count, MPI_Datatype type, void* received, int room, MPI_Datatype as,
                 MPI_Comm comm) {
  ++all_to_alls;
  return PMPI_Alltoall(sent, count, type, received, room, as, comm);
}

namespace weft::test {

int this_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

int ranks() {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return size;
}

int64_t take_bytes_sent() { return std::exchange(bytes_sent, 0); }
int exchanges_planned() { return all_to_alls; }

}  // namespace weft::test

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  doctest::Context context(argc, argv);
  std::ostringstream report;
  context.setCout(&report);
  const int status = context.run();
  if (status != 0 || weft::test::this_rank() == 0) std::fputs(report.str().c_str(), stdout);
  MPI_Finalize();
  return status;
}
