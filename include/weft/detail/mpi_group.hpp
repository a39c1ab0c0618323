// Every call that Weft makes to MPI.
#pragma once

#include <weft/detail/ranks.hpp>

#include <mpi.h>

#include <numeric>

namespace weft::detail::ranks {

inline void check_mpi(int status, const char* what) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Error(Errc::bad_argument, std::string(what) + ": " + text.data());
}

inline bool is_mpi_running() {
  int has_started = 0, has_ended = 0;
  MPI_Initialized(&has_started);
  MPI_Finalized(&has_ended);
  return has_started != 0 && has_ended == 0;
}

inline void require_mpi() {
  if (!is_mpi_running()) throw Error(Errc::bad_argument, "weft::mpi works only between MPI_Init and MPI_Finalize");
}

/// All the elements of a View as one item. Each count is an extent, so the item may pass 2 GiB.
class Datatype {
 public:
  explicit Datatype(const View& view) {
    const int size = ir::size_of(view.type);
    check_mpi(MPI_Type_contiguous(size, MPI_BYTE, &type_), "MPI_Type_contiguous");
    for (const weft_dim& dim : view.dims) {
      MPI_Datatype inner = type_;
      check_mpi(MPI_Type_create_hvector(dim.extent, 1, dim.stride * size, inner, &type_), "MPI_Type_create_hvector");
      MPI_Type_free(&inner);
    }
    check_mpi(MPI_Type_commit(&type_), "MPI_Type_commit");
  }
  Datatype(const Datatype&) = delete;
  Datatype& operator=(const Datatype&) = delete;
  ~Datatype() { MPI_Type_free(&type_); }

  operator MPI_Datatype() const { return type_; }

 private:
  MPI_Datatype type_ = MPI_DATATYPE_NULL;
};

class MpiTraffic final : public Traffic {
 public:
  MpiTraffic(MPI_Comm comm, std::span<const Message> sends, std::span<const Message> receives) {
    for (const auto& [peer, view] : receives)
      check_mpi(MPI_Irecv(view.data, 1, Datatype(view), peer, 0, comm, &requests_.emplace_back()), "MPI_Irecv");
    for (const auto& [peer, view] : sends)
      check_mpi(MPI_Isend(view.data, 1, Datatype(view), peer, 0, comm, &requests_.emplace_back()), "MPI_Isend");
  }

  void advance() override {
    int are_done = 0;
    check_mpi(MPI_Testall(count(), requests_.data(), &are_done, MPI_STATUSES_IGNORE), "MPI_Testall");
  }
  void wait() override { check_mpi(MPI_Waitall(count(), requests_.data(), MPI_STATUSES_IGNORE), "MPI_Waitall"); }

 private:
  int count() const { return static_cast<int>(requests_.size()); }

  std::vector<MPI_Request> requests_;
};

/// It has a communicator of its own, so that no message of the user's meets one of Weft's.
class MpiGroup final : public Group {
 public:
  /// Collective at a communicator's first use. The Group is kept as an attribute of it.
  static std::shared_ptr<const MpiGroup> of(MPI_Comm comm) {
    require_mpi();
    if (comm == MPI_COMM_NULL) throw Error(Errc::bad_argument, "the communicator is MPI_COMM_NULL");
    using Kept = std::shared_ptr<const MpiGroup>;
    static const int key = [] {
      int made = 0;
      const auto release = [](MPI_Comm, int, void* kept, void*) -> int {
        delete static_cast<Kept*>(kept);
        return MPI_SUCCESS;
      };
      check_mpi(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, release, &made, nullptr), "MPI_Comm_create_keyval");
      return made;
    }();
    Kept* kept = nullptr;
    int is_found = 0;
    check_mpi(MPI_Comm_get_attr(comm, key, static_cast<void*>(&kept), &is_found), "MPI_Comm_get_attr");
    if (is_found == 0) check_mpi(MPI_Comm_set_attr(comm, key, kept = new Kept(duplicate(comm))), "MPI_Comm_set_attr");
    return *kept;
  }

  /// Takes the communicator over.
  explicit MpiGroup(MPI_Comm comm) : comm_(comm) {
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
  }
  MpiGroup(const MpiGroup&) = delete;
  MpiGroup& operator=(const MpiGroup&) = delete;
  ~MpiGroup() override {
    if (is_mpi_running()) MPI_Comm_free(&comm_);
  }

  bool has_same_ranks(const MpiGroup& other) const {
    int likeness = MPI_IDENT;
    if (this != &other) MPI_Comm_compare(comm_, other.comm_, &likeness);
    return likeness == MPI_IDENT || likeness == MPI_CONGRUENT;
  }

  void maximum(std::span<int64_t> values) const override {
    require_mpi();  // each collective operation starts here
    check_mpi(MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_INT64_T, MPI_MAX, comm_),
              "MPI_Allreduce");
  }

  void all_gather(void* all, size_t bytes) const override {
    check_mpi(MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, all, static_cast<int>(bytes), MPI_BYTE, comm_), "MPI_Allgather");
  }

  std::vector<std::string> all_to_all(const std::vector<std::string>& texts) const override {
    std::string sent;
    std::vector<int> sent_sizes, sent_starts, sizes(texts.size()), starts(texts.size());
    for (const std::string& text : texts) {
      sent_starts.push_back(static_cast<int>(sent.size()));
      sent_sizes.push_back(static_cast<int>(text.size()));
      sent += text;
    }
    check_mpi(MPI_Alltoall(sent_sizes.data(), 1, MPI_INT, sizes.data(), 1, MPI_INT, comm_), "MPI_Alltoall");
    std::exclusive_scan(sizes.begin(), sizes.end(), starts.begin(), 0);
    std::string all(static_cast<size_t>(starts.back()) + static_cast<size_t>(sizes.back()), '\0');
    check_mpi(MPI_Alltoallv(sent.data(), sent_sizes.data(), sent_starts.data(), MPI_BYTE, all.data(), sizes.data(),
                            starts.data(), MPI_BYTE, comm_),
              "MPI_Alltoallv");
    std::vector<std::string> received(texts.size());
    for (size_t i = 0; i < texts.size(); ++i)
      received[i] = all.substr(static_cast<size_t>(starts[i]), static_cast<size_t>(sizes[i]));
    return received;
  }

  std::unique_ptr<Traffic> start(std::span<const Message> sends, std::span<const Message> receives) const override {
    return std::make_unique<MpiTraffic>(comm_, sends, receives);
  }

  void transfer(const std::string& path, bool writes, int64_t offset, const View& in_file,
                const View& in_memory) const override {
    MPI_File file = MPI_FILE_NULL;
    const int mode = writes ? MPI_MODE_WRONLY : MPI_MODE_RDONLY;
    collectively(*this,
                 [&] { check_mpi(MPI_File_open(comm_, path.c_str(), mode, MPI_INFO_NULL, &file), "MPI_File_open"); });
    // A view may not be empty.
    const int items = count_points(in_memory.dims) == 0 ? 0 : 1;
    const Datatype stored(items == 0 ? View() : in_file), held(items == 0 ? View() : in_memory);
    const std::array statuses{MPI_File_set_view(file, offset, MPI_BYTE, stored, "native", MPI_INFO_NULL),
                              writes ? MPI_File_write_all(file, in_memory.data, items, held, MPI_STATUS_IGNORE)
                                     : MPI_File_read_all(file, in_memory.data, items, held, MPI_STATUS_IGNORE),
                              MPI_File_close(&file)};
    for (const int status : statuses) check_mpi(status, "MPI-IO");
  }

 private:
  static std::shared_ptr<const MpiGroup> duplicate(MPI_Comm comm) {
    MPI_Comm own = MPI_COMM_NULL, node = MPI_COMM_NULL;
    check_mpi(MPI_Comm_dup(comm, &own), "MPI_Comm_dup");
    const auto group = std::make_shared<MpiGroup>(own);
    check_mpi(MPI_Comm_split_type(own, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node), "MPI_Comm_split_type");
    group->threads = share_of_threads(MpiGroup(node));
    return group;
  }

  MPI_Comm comm_;
};

}  // namespace weft::detail::ranks
