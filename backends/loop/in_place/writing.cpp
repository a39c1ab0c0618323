#include "loop/in_place/writing.hpp"

#include "loop/ir/accesses.hpp"
#include "loop/ir/builders.hpp"

namespace weft::ir::loop {
namespace {

// A larger allocation is unlikely to be on the stack, so it is not worth compiling a kernel to find out.
constexpr double most_late_bytes = 32 << 10;

bool writes_output(const Stmt& stmt) {
  return holds_within(stmt, [](const Stmt& inner) {
    bool found = false;
    for_each_named_access(inner, [&](const Access& access) {
      found |= access.is_written && access.storage->kind == Storage::Kind::output;
    });
    return found;
  });
}

bool is_small(const Allocate& allocation) {
  double bytes = size_of(allocation.storage->type);
  for (const Allocate::Dimension& dimension : allocation.dimensions) {
    bytes *= static_cast<double>(constant_of(dimension.extent).value_or(INT32_MAX));
  }
  return bytes <= most_late_bytes && allocation.memory != Memory::heap;
}

/// Leaves out the statement's blocks.
bool cannot_fail(const Stmt& stmt) {
  if (has_effects(stmt)) return false;
  if (const auto* allocation = stmt.as<Allocate>()) return is_small(*allocation);
  return is_a<Let>(stmt) || is_a<Store>(stmt) || is_a<Accumulate>(stmt) || is_a<For>(stmt) || is_a<While>(stmt) ||
         is_a<If>(stmt) || is_a<Produce>(stmt) || is_a<Free>(stmt) || is_a<Prefetch>(stmt);
}

void add_late(Writing& writing, const Stmt& stmt) {
  writing.may_fail |= holds_within(stmt, [&](const Stmt& inner) {
    if (const auto* allocation = inner.as<Allocate>()) writing.allocations.push_back(allocation->storage->name);
    return !cannot_fail(inner);
  });
}

/// Tells whether an output may have been written by the end of the block.
bool survey(Writing& writing, const Block& block) {
  bool is_written = false;
  for (const Stmt& stmt : block) {
    if (!is_written && (is_a<If>(stmt) || is_a<Produce>(stmt))) {
      for_each_block(stmt, [&](const Block& inner) { is_written |= survey(writing, inner); });
    } else if (is_written || writes_output(stmt)) {
      is_written = true;
      add_late(writing, stmt);
    } else {
      writing.follows_work |= is_a<For>(stmt) || is_a<While>(stmt) || is_a<CallStage>(stmt);
    }
  }
  return is_written;
}

Stmt announcement() {
  const ForeignFunction function{.symbol = "weft_rt_begin_writing", .parameters = {Type::pointer}};
  return {Let{fresh_variable("probe", Type::i32), make({.op = Op::call_extern,
                                                        .type = Type::i32,
                                                        .operands = {zero(Type::pointer)},
                                                        .foreign = std::make_shared<const ForeignFunction>(function),
                                                        .message = std::make_shared<const Message>()})}};
}

void announce_in(Block& block) {
  for (auto stmt = block.begin(); stmt != block.end(); ++stmt) {
    if (!writes_output(*stmt)) continue;
    if (!is_a<If>(*stmt)) {
      block.insert(stmt, announcement());
      return;
    }
    for_each_block(*stmt, [](Block& side) { announce_in(side); });
  }
}

}  // namespace

Writing writing_of(const Module& module) {
  // A task may still be running, and fail, while later statements write.
  Writing writing{.may_fail = any_stmt(module.body, is_a<Task>)};
  survey(writing, module.body);
  return writing;
}

void announce_writing(Module& module) { announce_in(module.body); }

}  // namespace weft::ir::loop
