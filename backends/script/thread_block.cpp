#include "script/thread_block.hpp"

namespace weft::ir::script {

using namespace loop;

void ThreadBlock::run(const Block& body) {
  const auto count = static_cast<int>(threads_.size());
  for (auto next = body.begin(); next != body.end();) {
    const auto end = std::find_if(next, body.end(), [&](const Stmt& stmt) { return tapes_.of(stmt).needs_block; });
    for (int i = 0; i < count && next != end; ++i) {
      const int thread = is_backwards_ ? count - 1 - i : i;
      runner_.run(thread, threads_[thread], {next, end});
    }
    if (next = end; next != body.end()) run_together(*next++);
  }
}

/// At a barrier there is nothing to do: every thread has come as far.
void ThreadBlock::run_together(const Stmt& stmt) {
  if (const auto* allocation = stmt.as<Allocate>()) {
    runner_.run(0, threads_[0], {&stmt, 1});
    const uint32_t slot = tapes_.slot(allocation->storage);
    for (Environment& thread : threads_) thread.arrays[slot] = threads_[0].arrays[slot];
  } else if (const auto* production = stmt.as<Produce>()) {
    run(production->body);
  } else if (const auto* branch = stmt.as<If>()) {
    run(common_bounds(stmt)[0] != 0 ? branch->then_body : branch->else_body);
  } else if (const auto* loop = stmt.as<For>()) {
    const std::vector<int64_t> bounds = common_bounds(stmt);
    for (int64_t i = bounds[0]; i < bounds[1]; ++i) {
      for (Environment& thread : threads_) thread.variables[tapes_.slot(loop->variable)] = {static_cast<uint64_t>(i)};
      run(loop->body);
    }
  } else if (const auto* repeated = stmt.as<While>()) {
    while (common_bounds(stmt)[0] != 0) run(repeated->body);
  }
}

std::vector<int64_t> ThreadBlock::common_bounds(const Stmt& stmt) {
  std::vector<int64_t> first = runner_.bounds(0, threads_[0], stmt);
  for (int thread = 1; thread < std::ssize(threads_); ++thread) {
    if (runner_.bounds(thread, threads_[thread], stmt) == first) continue;
    runner_.fail_here(Errc::bad_schedule, "the threads of a block part ways around a barrier or around shared memory");
  }
  return first;
}

}  // namespace weft::ir::script
