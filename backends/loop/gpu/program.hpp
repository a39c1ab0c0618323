// A module as host code and GPU kernels. Both are still in the loop IR.
#pragma once

#include "loop/arith/structure.hpp"
#include "loop/gpu/device_traits.hpp"
#include "loop/ir/accesses.hpp"

#include <array>
#include <deque>
#include <unordered_map>

namespace weft::ir::emit {

using loop::Block;
using loop::Stmt;
using loop::StoragePtr;

/// The first words of a kernel are the runtime's.
inline constexpr int runtime_words = 3;

/// In a kernel, an Await without tokens waits for all the threads of the block.
inline Stmt barrier() { return {loop::Await{}}; }

/// Whether `test` holds for the statement, or for one inside it.
bool holds_within(const Stmt& stmt, const std::function<bool(const Stmt&)>& test);

/// The storages that something touches, inputs and constants too, in order of first use.
class Uses {
 public:
  /// Leaves out the statement's blocks.
  Uses& add_own(const Stmt& stmt);
  /// Leaves out what the statement allocates.
  Uses& add_all(const Stmt& stmt);
  void add(const loop::Access& access);

  const loop::Access* find(const StoragePtr& storage) const;
  auto begin() const { return accesses_.begin(); }
  auto end() const { return accesses_.end(); }

 private:
  std::vector<loop::Access> accesses_;
  std::unordered_map<const loop::Storage*, size_t> places_;
};

/// Where the elements of a storage lie in a flat array.
struct FlatLayout {
  std::vector<Expr> mins, extents, strides;
  Expr offset = loop::index(0);  // of the element at the mins
};
FlatLayout dense_layout(const loop::Allocate& allocation);

/// One dimension of memory, as a kernel sees it.
struct KernelArray {
  enum class Scope : uint8_t { device, block, thread };
  StoragePtr flat;
  StoragePtr source;
  Scope scope = Scope::device;
  int64_t count = 0;  // unless the scope is the device
  bool is_written = false;
};

struct GpuKernel {
  struct Word {
    Expr variable;  // a u32
    Expr value;     // which the host computes
  };

  Location where;
  std::string stage;
  std::string symbol;
  int threads = 1;
  std::array<Expr, 3> grid;  // which the host computes

  Expr thread_id;
  std::array<Expr, 3> block_ids;
  std::vector<KernelArray> arrays;
  /// Shared storage that takes over the memory of one whose life has ended, and the first that had that memory.
  std::unordered_map<StoragePtr, StoragePtr> heirs;
  std::vector<Word> words;
  /// What each thread runs. See flatten.hpp and narrow_indices.hpp.
  Block body;
  Facts facts;
  bool checks_only_loops = false;  // as WEFT_CHECKS_ONLY_LOOPS

  std::string title() const { return (where.known() ? where.text() + ": " : "") + "the GPU kernel of " + stage; }
  [[noreturn]] void refuse(const Location& at, const std::string& why, Errc code = Errc::bad_schedule) const {
    fail(code, at.known() ? at : where, "the GPU kernel of " + stage + ": " + why);
  }

  const StoragePtr& holder_of(const StoragePtr& storage) const {
    const auto found = heirs.find(storage);
    return found == heirs.end() ? storage : found->second;
  }

  int64_t shared_bytes() const;
  /// The arrays on the device, which are the first parameters.
  std::vector<const KernelArray*> buffers() const;
  /// In the order of their numbers.
  std::vector<const loop::Assert*> checks() const;
};

/// A storage that kernels use, and that is declared outside them.
struct Mirrored {
  bool is_used_by_host = false;
  /// Of an argument on the device: the offset, then each stride. The host emitter binds these variables.
  std::vector<Expr> geometry;
};

struct DeviceProgram {
  /// Has no GPU loops. Some of its CallStages stand for launches and copies.
  loop::Module host;
  std::deque<GpuKernel> kernels;
  std::unordered_map<const loop::Storage*, Mirrored> mirrored;
  /// The constants that are mirrored, in the order of their numbers.
  std::vector<loop::Constant> constants;
  Uses host_uses;

  /// Takes the kernel's number, its grid, its words and its buffers.
  loop::ForeignPtr launch = std::make_shared<const ForeignFunction>();
  /// These take one storage.
  loop::ForeignPtr to_host = std::make_shared<const ForeignFunction>();
  loop::ForeignPtr host_wrote = std::make_shared<const ForeignFunction>();
};

}  // namespace weft::ir::emit
