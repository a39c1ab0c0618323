// Queueing a kernel: its buffers, its grid, and its checks.
#include "runtime/device/program.hpp"

#include "runtime/profile.hpp"

#include <alloca.h>

#include <algorithm>
#include <cinttypes>
#include <cstring>

namespace weft::runtime {
namespace {

constexpr size_t grid_rank = 3;

/// Where a kernel that has checks tells of the first that failed. Its copies are not counted, being none of the user's.
class Report {
 public:
  Report(Device& device, Stream stream) : device_(device), stream_(stream) {}
  Report(const Report&) = delete;
  Report& operator=(const Report&) = delete;
  ~Report() {
    if (block_ != nullptr) device_.give_block(block_, stream_);
  }

  bool bind(Binding& binding, Problem& problem) {
    block_ = device_.take_block(sizeof words_, stream_, problem);
    if (block_ != nullptr) binding = {block_, block_->address, sizeof words_};
    return block_ != nullptr;
  }

  bool clear(Problem& problem) {
    words_.fill(0);
    return device_.driver().copy({Direction::to_device, on_device(), on_host(), sizeof words_, 1, stream_}, problem);
  }

  bool fetch(Problem& problem) {
    return device_.driver().copy({Direction::to_host, on_host(), on_device(), sizeof words_, 1, stream_}, problem);
  }

  /// Fails the call if a check failed.
  int32_t conclude(weft_frame& frame, const weft_gpu_kernel& kernel) const {
    if (words_[0] == 0) return WEFT_OK;
    if (words_[0] > static_cast<uint32_t>(kernel.check_count)) {
      Problem problem;
      problem.set(WEFT_INTERNAL, "the kernel of %s reported a check that it does not have", kernel.label);
      return fail(*frame.call, problem);
    }
    std::array<uint64_t, WEFT_REPORT_WORDS / 2 - 1> details{};
    for (size_t i = 0; i < details.size(); ++i) details[i] = uint64_t{words_[3 + 2 * i]} << 32 | words_[2 + 2 * i];
    const weft_gpu_check& check = kernel.checks[words_[0] - 1];
    return weft_rt_fail(&frame, check.code, check.message, check.types, details.data());
  }

 private:
  CopyEnd on_device() const { return {block_, block_->address, 0}; }
  CopyEnd on_host() { return {nullptr, reinterpret_cast<uintptr_t>(words_.data()), 0}; }

  Device& device_;
  Stream stream_;
  DeviceBlock* block_ = nullptr;
  std::array<uint32_t, WEFT_REPORT_WORDS> words_;
};

/// Launches the first `rank` dimensions of the grid, in parts that the device allows. `starts` are the launch's first
/// words.
bool launch_parts(Device& device, DriverLaunch& launch, const int64_t* grid, uint32_t* starts, size_t rank,
                  Problem& problem) {
  if (rank == 0) {
    if (!device.driver().launch(launch, problem)) return false;
    device.count(WEFT_KERNELS_LAUNCHED, 1);
    return true;
  }
  const size_t d = rank - 1;
  const int64_t most = device.limits().grid[d];
  for (int64_t start = 0; start < grid[d]; start += most) {
    starts[d] = static_cast<uint32_t>(start);
    launch.grid[d] = static_cast<uint32_t>(std::min(most, grid[d] - start));
    if (!launch_parts(device, launch, grid, starts, d, problem)) return false;
  }
  return true;
}

/// Under a profile a kernel runs by itself, so that the wait for it is its time.
bool launch_timed(Call& call, Device& device, DriverLaunch& launch, const int64_t* grid, uint32_t* starts,
                  Problem& problem) {
  if (!is_being_profiled(call)) return launch_parts(device, launch, grid, starts, grid_rank, problem);
  if (!device.wait(launch.stream, problem)) return false;
  const int64_t start = nanoseconds_now();
  if (!launch_parts(device, launch, grid, starts, grid_rank, problem) || !device.wait(launch.stream, problem))
    return false;
  note_device_time(*call.recording, nanoseconds_now() - start);
  return true;
}

bool check_grid(const int64_t* grid, Problem& problem) {
  const int64_t longest = *std::max_element(grid, grid + grid_rank);
  return longest <= INT32_MAX ||
         problem.set(WEFT_LIMIT, "it has %" PRId64 " blocks in a row, and kernels index with 32 bits", longest);
}

bool bind(std::span<weft_mirror* const> mirrors, Binding* bindings, Problem& problem) {
  for (weft_mirror* mirror : mirrors) {
    if (!mirror->bring_to_device(problem)) return false;
    *bindings++ = mirror->binding();
  }
  return true;
}

}  // namespace
}  // namespace weft::runtime

int32_t weft_rt_launch(weft_frame* frame, int32_t kernel, const int64_t* grid, weft_mirror* const* buffers,
                       const uint8_t* written, const uint32_t* words) {
  using namespace weft::runtime;
  if (const int32_t status = weft_rt_poll(frame); status != WEFT_OK) return status;
  if (*std::min_element(grid, grid + grid_rank) < 1) return WEFT_OK;
  const weft_gpu_program& program = *frame->call->pipeline->gpu;
  const weft_gpu_kernel& info = program.kernels[kernel];
  Device& device = *program.device()->state;
  const auto buffer_count = static_cast<size_t>(info.buffer_count);
  const auto word_count = static_cast<size_t>(info.word_count);
  const bool has_checks = info.check_count != 0;
  const bool may_fail = has_checks && ((info.needs & WEFT_CHECKS_ONLY_LOOPS) == 0 || device.limits().cuts_loops_short);

  auto* const bindings = static_cast<Binding*>(alloca((buffer_count + 1) * sizeof(Binding)));
  auto* const all_words = static_cast<uint32_t*>(alloca(word_count * sizeof(uint32_t)));
  std::copy_n(words, word_count - grid_rank, all_words + grid_rank);
  DriverLaunch launch{&info,
                      loaded_of(program)->kernels[kernel],
                      {},
                      {bindings, buffer_count + (has_checks ? 1 : 0)},
                      {all_words, word_count},
                      device.stream_of(*frame->call->context)};
  Report report(device, launch.stream);
  Problem problem;
  const bool is_launched =
      check_grid(grid, problem) && bind({buffers, buffer_count}, bindings, problem) &&
      (!has_checks || report.bind(bindings[buffer_count], problem)) && (!may_fail || report.clear(problem)) &&
      launch_timed(*frame->call, device, launch, grid, all_words, problem) && (!may_fail || report.fetch(problem));
  if (!is_launched) {
    problem.explain("cannot run the kernel of %s: ", info.label);
    return fail(*frame->call, problem);
  }
  // Only now: a thread that saw the mark sooner would fetch the old values, and take them for the latest.
  for (size_t i = 0; i < buffer_count; ++i) {
    if (written[i] != 0) buffers[i]->mark_written(weft_mirror::on_device);
  }
  return may_fail ? report.conclude(*frame, info) : WEFT_OK;
}
