// How much of the machine is this process's.
#pragma once

#include <sched.h>

namespace weft::runtime {

/// The CPUs that its threads may run on. Empty if the system does not say.
cpu_set_t process_cpus();

/// How many of those it can keep busy: no more than the quota of its cgroup, or of any above that, rounded up.
/// `root` is what /proc and /sys lie in.
long usable_cpus(const cpu_set_t& cpus, const char* root = "");

}  // namespace weft::runtime
