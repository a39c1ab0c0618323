// The planner's decisions for a GPU. Each stage at the root is one kernel, or runs on the host.
#pragma once

#include "loop/automatic/algorithm.hpp"

namespace weft::ir::loop::automatic {

/// Whether shared memory and registers can hold something is known only once it is lowered. So each Part has a limit on
/// what is tried, which falls if lowering refuses.
enum class Ambition : uint8_t { host, no_sharing, any };

/// A tile of what a kernel reads, which its threads copy to shared memory together.
struct SharedCopy {
  const Part* source = nullptr;
  size_t fetched_along = 0;       // the dimension that is dense in the source
  size_t used_along = 0;          // the one that the kernel's lanes or rows follow
  size_t other = 0;               // the second that the tile extends in, beside `fetched_along`
  int64_t width = 0, height = 0;  // in those two
};

struct Kernel {
  enum class Form : uint8_t {
    host,
    grid,        // threads take its points
    one_thread,  // a short serial stage, which is not worth a trip to the host
    atomic,      // threads take the steps of its domain
  };
  /// How one variable is divided. A block covers `threads` times `each` of its points.
  struct Side {
    size_t variable = none;
    int64_t threads = 1, each = 1;

    int64_t points() const { return threads * each; }
  };

  Form form = Form::host;
  Side across = {}, down = {};  // neighbouring threads run across
  /// A product, of which each thread keeps its own points in registers.
  const Part* product = nullptr;
  bool is_product_of_block = false;  // else of each thread, where a tail keeps its sums out of registers
  /// Of the product's operands, for each slab of its first axis; or else of what is read across its rows.
  std::vector<SharedCopy> copies = {};
  double shared_bytes = 0;  // of the Funcs that are computed in its blocks
  int members = 0;

  int64_t threads() const { return across.threads * down.threads; }
};

inline constexpr int64_t slab_steps = 16;

using Kernels = std::unordered_map<const Body*, Kernel>;

/// Also gives each Part that is computed in another's blocks its `host`. The Parts have their Shapes.
Kernels choose_kernels(Algorithm& algorithm, const std::vector<Ambition>& ambitions);

Pipeline with_kernel_directives(const Pipeline& pipeline, const Algorithm& algorithm, const Kernels& kernels);

}  // namespace weft::ir::loop::automatic
