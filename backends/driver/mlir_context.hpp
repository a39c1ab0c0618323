// An MLIR context for one compilation. To load its dialects takes as long as to emit a small pipeline, so one is kept.
#pragma once

#include <mlir/IR/MLIRContext.h>

#include <atomic>
#include <memory>

namespace weft::ir::driver {

class BorrowedContext {
 public:
  BorrowedContext() : held_(idle.exchange(nullptr)) {
    if (!held_) held_ = std::make_unique<Held>();
  }
  BorrowedContext(const BorrowedContext&) = delete;
  BorrowedContext& operator=(const BorrowedContext&) = delete;
  ~BorrowedContext() {
    if (may_keep_ && held_->weight <= max_weight) held_.reset(idle.exchange(held_.release()));
  }

  mlir::MLIRContext& operator*() const { return held_->context; }

  /// Call it after a compilation that went well. A context forgets nothing, so it is kept only until it has seen
  /// about so many bytes.
  void keep_after(size_t bytes) {
    held_->weight += bytes;
    may_keep_ = true;
  }

 private:
  struct Held {
    mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
    size_t weight = 0;
  };
  static constexpr size_t max_weight = 1 << 20;
  static inline std::atomic<Held*> idle = nullptr;

  std::unique_ptr<Held> held_;
  bool may_keep_ = false;
};

}  // namespace weft::ir::driver
