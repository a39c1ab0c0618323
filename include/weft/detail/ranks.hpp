// What weft/mpi.hpp asks of weft-loop, which plans and runs collective calls but knows nothing of MPI.
#pragma once

#include <weft/callable.hpp>
#include <weft/explain.hpp>

#include <functional>

namespace weft::detail::ranks {

struct Span {
  int32_t min = 0, extent = 0;

  int64_t end() const { return int64_t{min} + extent; }
  bool operator==(const Span&) const = default;
};
using Box = std::vector<Span>;

/// Elements in this process's memory. `data` is the one at the mins.
struct View {
  char* data = nullptr;
  ir::Type type = ir::Type::u8;
  std::vector<weft_dim> dims;
};

inline View view_of(const weft_buffer& buffer) {
  return {static_cast<char*>(buffer.data), element_type(buffer), {buffer.dims, buffer.dims + buffer.rank}};
}

/// Messages between two ranks are matched in order.
struct Message {
  int peer = 0;
  View elements;
};

/// Messages that are under way.
class Traffic {
 public:
  virtual ~Traffic() = default;
  /// Lets them move on, and does not wait.
  virtual void advance() = 0;
  virtual void wait() = 0;
};

/// The ranks of a communicator. Each function but `start` is collective.
class Group {
 public:
  virtual ~Group() = default;

  /// Replaces each value by the largest that any rank has there.
  virtual void maximum(std::span<int64_t> values) const = 0;
  /// `all` has `bytes` for each rank, and this rank's are filled in.
  virtual void all_gather(void* all, size_t bytes) const = 0;
  /// Sends each rank its text, and returns those that the ranks sent here.
  virtual std::vector<std::string> all_to_all(const std::vector<std::string>& texts) const = 0;
  virtual std::unique_ptr<Traffic> start(std::span<const Message> sends, std::span<const Message> receives) const = 0;
  /// Reads or writes elements that start at a byte of a file, and have the strides of `in_file` there. Dimension 0 is
  /// the file's innermost. A failure may be thrown on only some ranks.
  virtual void transfer(const std::string& path, bool writes, int64_t offset, const View& in_file,
                        const View& in_memory) const = 0;

  int rank = 0, size = 1;
  /// This rank's share of its node.
  int threads = 1;
};

/// Collective over the ranks that share a node.
WEFT_API int share_of_threads(const Group& node);

/// Runs `work` on each rank. If it throws on any, this throws on all.
WEFT_API void collectively(const Group& group, const std::function<void()>& work);

/// Which rank holds which box of an Array. The blocks tile the whole.
struct Distribution {
  std::shared_ptr<const Group> group;
  ir::Type type = ir::Type::u8;
  Box whole;
  std::vector<Box> blocks;
  uint64_t hash = 0;  // of the type and the blocks

  const Box& own() const { return blocks[static_cast<size_t>(group->rank)]; }
};
using DistributionPtr = std::shared_ptr<const Distribution>;

WEFT_API DistributionPtr distribute(std::shared_ptr<const Group> group, ir::Type type,
                                    std::span<const int64_t> extents);
/// `own` is null for a default Buffer.
WEFT_API DistributionPtr join_blocks(std::shared_ptr<const Group> group, const weft_buffer* own);
/// Between the blocks and the root's Buffer, which is null if it is a default one.
WEFT_API void move_whole(const Distribution& array, const View& own, int root, const weft_buffer* whole, bool gathers);

/// The shape in the header of a .npy file.
WEFT_API std::vector<int64_t> extents_in_file(const Group& group, const std::string& path, size_t rank);
WEFT_API void read_array(const Distribution& array, const View& own, const std::string& path);
WEFT_API void write_array(const Distribution& array, const View& own, const std::string& path);

struct Argument {
  ArgumentType type;
  /// A scalar or a weft_buffer. Null for a default Buffer or Array.
  void* pointer = nullptr;
  /// Null unless it is an Array, whose own block is at `pointer`.
  const Distribution* array = nullptr;
};

struct Compiler {
  std::shared_ptr<const Executable> (*compile)(const ir::Pipeline&, const Options&) = nullptr;
  /// Null for a backend that has no planner.
  ir::Pipeline (*schedule)(const ir::Pipeline&, const Options&) = nullptr;
};

class Program;

/// It is not collective, so it leaves its errors to the first call.
WEFT_API std::shared_ptr<Program> prepare(const ir::Pipeline& pipeline, const Options& options, Compiler compiler);

/// `program` is null for a default Callable. `refusal`, if it is not null, says what is wrong with the arguments.
WEFT_API void run(Program* program, const Group& group, weft_context* context, std::span<const Argument> arguments,
                  const char* refusal = nullptr);
WEFT_API Explanation explain(Program& program, const Group& group, std::span<const Argument> arguments,
                             const char* refusal = nullptr);

}  // namespace weft::detail::ranks
