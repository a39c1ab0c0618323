#include "runtime/cpus.hpp"

#include "backends/cpu/support.hpp"

namespace weft::test {
namespace {

/// A made-up /proc and /sys, on a machine with 16 CPUs.
struct FakeSystem : TemporaryDirectory {
  long usable_with(const std::vector<std::pair<std::string, std::string>>& files) const {
    for (const auto& [name, contents] : files) {
      fs::create_directories((*this / name).parent_path());
      write_file(*this / name, contents);
    }
    cpu_set_t cpus{};
    for (int cpu = 0; cpu < 16; ++cpu) CPU_SET(cpu, &cpus);
    return runtime::usable_cpus(cpus, path().c_str());
  }
};

TEST_CASE_FIXTURE(FakeSystem, "the least quota of a version 2 cgroup and those above it limits the threads") {
  CHECK(usable_with({}) == 16);
  CHECK(usable_with({{"proc/self/cgroup", "0::/a/b\n"}, {"sys/fs/cgroup/a/b/cpu.max", "max 100000\n"}}) == 16);
  CHECK(usable_with({{"sys/fs/cgroup/a/b/cpu.max", "9000000 100000\n"}}) == 16);
  CHECK(usable_with({{"sys/fs/cgroup/a/cpu.max", "250000 100000\n"}}) == 3);
  CHECK(usable_with({{"sys/fs/cgroup/cpu.max", "1000 100000\n"}}) == 1);
}

TEST_CASE_FIXTURE(FakeSystem, "a container's version 1 quota counts, though its group has the host's name") {
  CHECK(usable_with({{"proc/self/cgroup", "5:memory:/docker/abc\n4:cpu,cpuacct:/docker/abc\n"},
                     {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n"},
                     {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n"}}) == 16);
  CHECK(usable_with({{"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "400000\n"}}) == 4);
}

}  // namespace
}  // namespace weft::test
