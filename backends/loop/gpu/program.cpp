#include "loop/gpu/program.hpp"

#include <unordered_set>

namespace weft::ir::emit {

using namespace loop;

bool holds_within(const Stmt& stmt, const std::function<bool(const Stmt&)>& test) {
  bool found = test(stmt);
  for_each_block(stmt, [&](const Block& block) { found = found || any_stmt(block, test); });
  return found;
}

Uses& Uses::add_own(const Stmt& stmt) {
  for_each_expr(stmt, [&](const Expr& root) {
    if (!root->reads_memory) return;
    for_each_node(root, [&](const Expr& e) {
      if (e->op == Op::load) add({e->storage});
    });
  });
  std::visit(Overloaded{
                 [&](const Store& s) { add({s.storage, true}); },
                 [&](const Accumulate& s) { add({s.storage, true}); },
                 [&](const loop::Prefetch& s) { add({s.storage}); },
                 [&](const CallStage& s) {
                   for (const CallStage::Argument& argument : s.arguments) {
                     if (argument.storage) add({argument.storage, argument.written});
                   }
                 },
                 [](const auto&) {},
             },
             stmt.node);
  return *this;
}

Uses& Uses::add_all(const Stmt& stmt) {
  Uses all;
  std::unordered_set<const Storage*> allocated;
  holds_within(stmt, [&](const Stmt& inner) {
    all.add_own(inner);
    if (const auto* allocation = inner.as<Allocate>()) allocated.insert(allocation->storage.get());
    return false;
  });
  for (const Access& access : all) {
    if (!allocated.contains(access.storage.get())) add(access);
  }
  return *this;
}

void Uses::add(const Access& access) {
  const auto [place, is_new] = places_.try_emplace(access.storage.get(), accesses_.size());
  if (is_new) accesses_.push_back(access);
  accesses_[place->second].is_written |= access.is_written;
}

const Access* Uses::find(const StoragePtr& storage) const {
  const auto place = places_.find(storage.get());
  return place == places_.end() ? nullptr : &accesses_[place->second];
}

FlatLayout dense_layout(const Allocate& allocation) {
  const size_t rank = allocation.dimensions.size();
  FlatLayout layout{.strides = std::vector<Expr>(rank)};
  for (const Allocate::Dimension& dimension : allocation.dimensions) {
    layout.mins.push_back(dimension.min);
    layout.extents.push_back(dimension.extent);
  }
  Expr stride = index(1);
  for (size_t position = 0; position < rank; ++position) {
    const size_t d = allocation.order.empty() ? position : static_cast<size_t>(allocation.order[position]);
    layout.strides[d] = std::exchange(stride, stride * layout.extents[d]);
  }
  return layout;
}

int64_t GpuKernel::shared_bytes() const {
  constexpr int64_t alignment = 16;
  int64_t bytes = 0;
  for (const KernelArray& array : arrays) {
    if (array.scope != KernelArray::Scope::block) continue;
    bytes += (array.count * size_of(array.flat->type) + alignment - 1) / alignment * alignment;
  }
  return bytes;
}

std::vector<const KernelArray*> GpuKernel::buffers() const {
  std::vector<const KernelArray*> found;
  for (const KernelArray& array : arrays) {
    if (array.scope == KernelArray::Scope::device) found.push_back(&array);
  }
  return found;
}

std::vector<const Assert*> GpuKernel::checks() const {
  std::vector<const Assert*> found;
  for_each_stmt(body, [&](const Stmt& stmt) {
    if (const auto* check = stmt.as<Assert>()) found.push_back(check);
  });
  return found;
}

}  // namespace weft::ir::emit
