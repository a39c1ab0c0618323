// Where each storage lives, and how it is laid out.
#pragma once

#include <weft/kernel_abi.h>
#include <weft/loop/stmt.hpp>
#include "loop/vector/rows.hpp"
#include "mlir/host/kernel.hpp"

#include <deque>
#include <unordered_map>
#include <unordered_set>

namespace weft::ir::emit {

/// Constants and the stack get the padding that the runtime gives the heap.
inline constexpr int64_t padding_bytes = WEFT_PADDING_BYTES;

struct Array {
  StoragePtr storage;
  Space* space = nullptr;
  Value origin;  // where the element with indices of 0 is, or would be
  Value first;   // the element at the mins
  std::vector<Expr> mins, extents, strides;
  /// Of the elements of a constant or an allocation, which is dense and has padding. Null for an argument.
  Expr count = {};
  /// The level of the function whose stack holds it, if no task can touch it. Else -1.
  int private_to = -1;

  int element_bytes() const { return size_of(storage->type); }
};

class Arrays {
 public:
  explicit Arrays(HostKernel& kernel) : kernel_(kernel) {}

  /// Binds the module's arguments and constants.
  void bind(const Module& module);

  Array& operator[](const StoragePtr& storage) { return arrays_.at(storage.get()); }
  /// The value of a buffer_min, buffer_extent or buffer_stride. A stride is the caller's, where an Array's is a copy's.
  Value field(const Expr& e);
  int argument_number(const StoragePtr& storage) const { return arguments_.at(storage.get()); }

  void allocate(const Allocate& allocation);
  /// Does nothing if the storage has been freed already.
  void free(const StoragePtr& storage);

  /// Calls a function that takes the frame, `leading`, and then what weft_rt_allocate takes. Fails if it gives null.
  Value call_allocator(const char* function, llvm::ArrayRef<CallArgument> leading, const Storage& storage,
                       ValueSpan sizes);

  /// Emits the body of a closure, which has a stack of its own.
  void in_closure(llvm::function_ref<void()> emit);
  /// Emits a serial loop. Heap memory that every iteration needs alike is kept until the loop ends.
  void around_loop(llvm::function_ref<void()> emit);

 private:
  struct StackSlot {
    Value memory;
    int64_t bytes = 0;
    Space* space = nullptr;
  };
  struct Loop {
    int level = 0;    // of the block that holds it
    ValueList cells;  // each holds null, or memory to release after the loop
  };
  struct Function {
    int64_t stack_bytes = 0;
    int kept_allocations = 0;
    std::vector<StackSlot> free_slots;
    std::vector<Loop> loops;
  };

  Space* new_space(const Storage& storage);
  void bind_argument(const Argument& argument, int number);
  void bind_constant(const Constant& constant);
  void place(Array array, Value first_element);
  Value on_stack(const Allocate& allocation, const std::vector<Expr>& sizes, Array& array);
  Value on_heap(const Storage& storage, const std::vector<Expr>& sizes);
  void release(Value memory);

  HostKernel& kernel_;
  std::unordered_map<const Storage*, Array> arrays_;
  std::unordered_map<const Storage*, int> arguments_;
  std::unordered_map<const Storage*, StackSlot> on_stack_;
  std::unordered_map<const Storage*, Value> on_heap_;
  std::unordered_set<const Storage*> must_be_dense_;  // an extern stage or a kernel sees it
  bool has_tasks_ = false;
  std::deque<Space> spaces_;
  std::unordered_map<std::string, int> name_uses_;
  std::vector<Function> functions_ = std::vector<Function>(1);
};

}  // namespace weft::ir::emit
