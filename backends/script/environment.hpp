// What the evaluator holds for each variable and each array.
#pragma once

#include <algorithm>
#include <weft/loop/stmt.hpp>

namespace weft::ir::script {

using loop::Storage;

struct Value {
  uint64_t bits = 0;
  const Storage* unwritten = nullptr;  // set if the value rests on an element of this that holds no value
};

/// There is only one copy of an array here. This says which of a real host's and device's would be out of date.
struct Staleness {
  bool on_host = false, on_device = false;
};

struct EvaluatedArray {
  struct Dimension {
    int64_t min = 0, extent = 0, stride = 0;
    bool is_ring = false;
  };
  const Storage* storage = nullptr;
  std::byte* data = nullptr;
  std::vector<Dimension> dimensions;
  const weft_dim* given = nullptr;        // of an argument: the caller's dimensions, where `data` may be a copy
  std::shared_ptr<Staleness> stale = {};  // null unless the module has launches
  // Of an allocation.
  std::shared_ptr<void> memory = {};
  std::shared_ptr<bool> written = {};  // one for each element

  std::byte* address(int64_t offset) const { return data + (offset * size_of(storage->type)); }

  /// How many elements lie before the one at the mins.
  int64_t flat_offset() const {
    int64_t before = 0;
    for (const Dimension& d : dimensions) before -= std::min<int64_t>(std::max<int64_t>(d.extent - 1, 0) * d.stride, 0);
    return before;
  }

  EvaluatedArray flat_view(const Storage& flat) const {
    int64_t count = 1;
    for (const Dimension& d : dimensions) count += std::max<int64_t>(d.extent - 1, 0) * std::abs(d.stride);
    if (std::ranges::any_of(dimensions, [](const Dimension& d) { return d.extent == 0; })) count = 0;
    return {&flat, count == 0 ? data : address(-flat_offset()), {{0, count, 1}}, nullptr, stale, memory, written};
  }
};

/// What a task captures, and what each thread of a kernel has of its own.
struct Environment {
  std::vector<Value> variables;  // one for each lane
  std::vector<std::shared_ptr<const EvaluatedArray>> arrays;
};

}  // namespace weft::ir::script
