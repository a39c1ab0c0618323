#include "runtime/unloading.hpp"

#include "runtime/failure.hpp"
#include "runtime/stack.hpp"
#include "runtime/team.hpp"

#include <dlfcn.h>

namespace weft::runtime {
namespace {

constinit std::atomic<bool> is_staying{false};

/// This priority makes it the library's last destructor, so the others may still call pipelines.
[[gnu::destructor(101)]] void leave_nothing_behind() {
  // Nobody unloads code that is running, so then the process is exiting, and need not wait for the call.
  if (Team::is_any_at_work()) return;
  stop_workers();
  weft_set_scratch_cache_limit(0);
  release_spare_stacks();
  forget_messages();
}

}  // namespace

void stay_loaded() {
  if (!is_staying.exchange(true, std::memory_order_relaxed)) keep_loaded(&is_staying);
}

void keep_loaded(const void* address) {
  Dl_info found{};
  if (dladdr(address, &found) == 0) return;
  if (void* library = dlopen(found.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE)) dlclose(library);
}

}  // namespace weft::runtime
