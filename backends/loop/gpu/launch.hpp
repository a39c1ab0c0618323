// What the passes on kernels share.
#pragma once

#include "loop/ir/accesses.hpp"
#include "loop/ir/builders.hpp"

namespace weft::ir::loop {

inline bool is_gpu_loop(const Stmt& stmt) { return stmt.as<For>() != nullptr && is_gpu(stmt.as<For>()->kind); }

inline Expr thread_id(int threads) { return make({.op = Op::thread_id, .bits = static_cast<uint64_t>(threads)}); }
inline Expr block_id(size_t axis) { return make({.op = Op::block_id, .bits = axis}); }

/// How messages speak of a kernel.
struct KernelName {
  explicit KernelName(const Stmt& launch) : where(launch.where), stage(launch.as<Launch>()->stage) {}

  std::string title() const { return (where.known() ? where.text() + ": " : "") + "the GPU kernel of " + stage; }
  [[noreturn]] void refuse(const Location& at, const std::string& why, Errc code = Errc::bad_schedule) const {
    fail(code, at.known() ? at : where, "the GPU kernel of " + stage + ": " + why);
  }

  Location where;
  std::string stage;
};

/// What the host and the kernels each touch.
struct SideUses {
  void add(const Block& block) {
    for (const Stmt& stmt : block) {
      if (is_gpu_loop(stmt) || is_a<Launch>(stmt)) {
        device.add_all(stmt);
      } else {
        host.add_own(stmt);
        for_each_block(stmt, [&](const Block& inner) { add(inner); });
      }
    }
  }

  Uses host, device;
};

/// What an array takes of a block's shared memory.
inline int64_t shared_bytes_of(Type type, int64_t count) {
  constexpr int64_t alignment = 16;
  return (count * size_of(type) + alignment - 1) / alignment * alignment;
}

}  // namespace weft::ir::loop
