#include "loop/support/files.hpp"
#include "ranks/agreement.hpp"
#include "runtime/pool.hpp"

#include <sched.h>

#include <algorithm>

namespace weft::detail::ranks {

/// Each CPU is divided among the ranks that may run on it. Scaling the default keeps to a cgroup's quota as well.
int share_of_threads(const Group& node) {
  cpu_set_t own{};
  sched_getaffinity(0, sizeof own, &own);
  const std::vector<cpu_set_t> masks = from_each_rank<cpu_set_t>(node, {&own, 1});
  if (!ir::environment("WEFT_NUM_THREADS").empty()) return weft_rt_threads();
  double share = 0;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    const auto users = std::ranges::count_if(masks, [&](const cpu_set_t& mask) { return CPU_ISSET(cpu, &mask); });
    if (CPU_ISSET(cpu, &own)) share += 1.0 / static_cast<double>(users);
  }
  return std::max(static_cast<int>(weft_rt_threads() * share / std::max(CPU_COUNT(&own), 1) + 1e-6), 1);
}

}  // namespace weft::detail::ranks
