#include "runtime/cpus.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

// Naming them makes a program export them, even from an OpenMP that it links statically.
extern "C" {
[[gnu::weak]] int omp_get_num_places();
[[gnu::weak]] int omp_get_place_num_procs(int place);
[[gnu::weak]] void omp_get_place_proc_ids(int place, int* cpus);
[[gnu::weak]] int omp_get_proc_bind();
}

namespace weft::runtime {
namespace {

using Path = std::array<char, PATH_MAX>;

/// Under OMP_PROC_BIND and its kin, OpenMP binds the main thread to one of its places, perhaps before main. Together
/// the places are the CPUs that the process was given. A null `library` is the OpenMP that the program links.
void add_openmp_places(void* library, cpu_set_t& cpus) {
  const auto find = [&]<class Function>(const char* name, Function* linked) {
    return library == nullptr ? linked : reinterpret_cast<Function*>(dlsym(library, name));
  };
  const auto count_places = find("omp_get_num_places", omp_get_num_places);
  const auto count_cpus = find("omp_get_place_num_procs", omp_get_place_num_procs);
  const auto list_cpus = find("omp_get_place_proc_ids", omp_get_place_proc_ids);
  const auto binding = find("omp_get_proc_bind", omp_get_proc_bind);
  if (count_places == nullptr || count_cpus == nullptr || list_cpus == nullptr || binding == nullptr || binding() == 0)
    return;
  for (int place = 0; place < count_places(); ++place) {
    std::array<int, CPU_SETSIZE> listed{};
    const auto count = static_cast<size_t>(count_cpus(place));
    if (count > listed.size()) continue;
    list_cpus(place, listed.data());
    for (const int cpu : std::span(listed).first(count)) CPU_SET(cpu, &cpus);
  }
}

/// The numbers at the start of a file, or 0 for those that are not there.
std::array<long, 2> numbers_in(const char* directory, const char* name) {
  std::array<long, 2> numbers{};
  Path path;
  if (std::snprintf(path.data(), path.size(), "%s/%s", directory, name) >= PATH_MAX) return numbers;
  FILE* const file = std::fopen(path.data(), "re");
  if (file == nullptr) return numbers;
  std::array<char, 64> line{};
  char* rest = std::fgets(line.data(), line.size(), file);
  for (long& number : numbers) number = rest != nullptr ? std::strtol(rest, &rest, 10) : 0;
  std::fclose(file);
  return numbers;
}

/// Version 2 has "QUOTA PERIOD" in one file, or "max" for no quota. Version 1 has a file for each, and -1 for none.
long quota_in(const char* directory) {
  auto [quota, period] = numbers_in(directory, "cpu.max");
  if (period == 0) {
    quota = numbers_in(directory, "cpu.cfs_quota_us")[0];
    period = numbers_in(directory, "cpu.cfs_period_us")[0];
  }
  return quota > 0 && period > 0 ? (quota + period - 1) / period : LONG_MAX;
}

/// A container may see its own group at the top of the mount, under a name that only the host has.
long least_quota_above(const char* root, const char* controllers, const char* group) {
  Path path;
  const int top = std::snprintf(path.data(), path.size(), "%s/sys/fs/cgroup/%s", root, controllers);
  if (top >= PATH_MAX) return LONG_MAX;
  std::snprintf(path.data() + top, path.size() - static_cast<size_t>(top), "%s", group);
  long least = quota_in(path.data());
  while (char* const slash = std::strrchr(path.data() + top, '/')) {
    *slash = '\0';
    least = std::min(least, quota_in(path.data()));
  }
  return least;
}

/// Each line of /proc/self/cgroup is "ID:CONTROLLERS:GROUP", with no controllers for version 2.
long cgroup_quota(const char* root) {
  Path line;
  std::snprintf(line.data(), line.size(), "%s/proc/self/cgroup", root);
  FILE* const file = std::fopen(line.data(), "re");
  if (file == nullptr) return LONG_MAX;
  long least = LONG_MAX;
  while (char* rest = std::fgets(line.data(), line.size(), file)) {
    strsep(&rest, ":");
    const char* const controllers = strsep(&rest, ":");
    const char* const group = strsep(&rest, "\n");
    if (group == nullptr || (*controllers != '\0' && std::strstr(controllers, "cpu") == nullptr)) continue;
    least = std::min(least, least_quota_above(root, controllers, group));
    // The mount may list its controllers in another order, and then has this link.
    if (*controllers != '\0') least = std::min(least, least_quota_above(root, "cpu", group));
  }
  std::fclose(file);
  return least;
}

}  // namespace

cpu_set_t process_cpus() {
  // The main thread's, since the thread that makes the first call may be pinned.
  cpu_set_t cpus{};
  if (sched_getaffinity(getpid(), sizeof cpus, &cpus) != 0) return {};
  if (CPU_COUNT(&cpus) >= sysconf(_SC_NPROCESSORS_ONLN)) return cpus;
  add_openmp_places(nullptr, cpus);
  // A plug-in may have loaded one for itself alone.
  for (const char* name : {"libgomp.so.1", "libomp.so.5", "libomp.so", "libiomp5.so"}) {
    void* const library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) continue;
    add_openmp_places(library, cpus);
    dlclose(library);
  }
  return cpus;
}

long usable_cpus(const cpu_set_t& cpus, const char* root) {
  return std::min(CPU_COUNT(&cpus) > 0 ? CPU_COUNT(&cpus) : sysconf(_SC_NPROCESSORS_ONLN), cgroup_quota(root));
}

}  // namespace weft::runtime
