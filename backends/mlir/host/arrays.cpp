#include "mlir/host/arrays.hpp"

#include <weft/loop/conventions.hpp>

#include "loop/ir/accesses.hpp"
#include "loop/vector/rows.hpp"
#include "mlir/host/notes.hpp"

#include <algorithm>
#include <cstddef>
#include <numeric>

namespace weft::ir::emit {
namespace {

constexpr int64_t max_stack_bytes = 256 << 10;     // of one function
constexpr int64_t max_automatic_stack = 32 << 10;  // of one allocation that does not ask for the stack
constexpr int max_kept_allocations = 8;            // more would raise the peak, and lose the reuse of warm memory

Type in_memory(Type type) { return type == Type::boolean ? Type::u8 : type; }

Value field_address(Builder& builder, Value structure, size_t offset) {
  return builder.advance(structure, Type::u8, builder.index(static_cast<int64_t>(offset)));
}

Value argument_in(Builder& builder, Value arguments, int number) {
  return builder.read_argument(builder.pointer_type(),
                               builder.advance(arguments, Type::pointer, builder.index(number)));
}

/// Of a weft_buffer. `field` is buffer_min, buffer_extent or buffer_stride.
Value read_field(Builder& builder, Value buffer, Op field, size_t dimension) {
  const size_t within = field == Op::buffer_stride ? offsetof(weft_dim, stride)
                        : field == Op::buffer_min  ? offsetof(weft_dim, min)
                                                   : offsetof(weft_dim, extent);
  const Value dims =
      builder.read_argument(builder.pointer_type(), field_address(builder, buffer, offsetof(weft_buffer, dims)));
  const Value address = field_address(builder, dims, (dimension * sizeof(weft_dim)) + within);
  return builder.resize(
      builder.read_argument(builder.type(field == Op::buffer_stride ? Type::i64 : Type::i32), address), 64, true);
}

}  // namespace

void Arrays::bind(const Module& module) {
  for (size_t i = 0; i < module.arguments.size(); ++i) bind_argument(module.arguments[i], static_cast<int>(i));
  for (const Constant& constant : module.constants) bind_constant(constant);
  for_each_stmt(module.body, [&](const Stmt& stmt) {
    has_tasks_ |= stmt.as<Task>() != nullptr;
    if (is_a<CallStage>(stmt) || is_a<Launch>(stmt)) {
      for_each_named_access(stmt, [&](const Access& access) { must_be_dense_.insert(access.storage.get()); });
    }
  });
}

Space* Arrays::new_space(const Storage& storage) {
  std::string name = storage.name;
  while (name_uses_[name]++ != 0) name += "#" + std::to_string(name_uses_[name]);
  const bool immutable = storage.kind == Storage::Kind::input || storage.kind == Storage::Kind::constant;
  return &spaces_.emplace_back(Space{std::move(name), in_memory(storage.type), immutable});
}

void Arrays::bind_argument(const Argument& argument, int number) {
  Builder& builder = kernel_.builder;
  const mlir::Type pointer = builder.pointer_type();
  const Value given = argument_in(builder, builder.kernel_arguments(), number);
  if (argument.variable) {
    const Type type = argument.variable->type;
    Value value = builder.read_argument(builder.type(in_memory(type)), given);
    if (type == Type::boolean) value = builder.compare(Compare::ne, value, builder.constant(value.getType(), 0));
    kernel_.values.bind(argument.variable, value);
    return;
  }
  const StoragePtr& storage = argument.storage;
  arguments_[storage.get()] = number;
  Array array{.storage = storage, .space = new_space(*storage)};
  for (int d = 0; d < storage->rank; ++d) {
    const auto stride = declared_stride(argument.layout, storage->rank, d);
    array.mins.push_back(buffer_field(Op::buffer_min, storage, d));
    array.extents.push_back(buffer_field(Op::buffer_extent, storage, d));
    array.strides.push_back(
        stride ? index(*stride)
               : kernel_.values.variable_for(read_field(builder, given, Op::buffer_stride, d), Type::index));
  }
  place(std::move(array), builder.read_argument(pointer, field_address(builder, given, offsetof(weft_buffer, data))));
}

Value Arrays::field(const Expr& e) {
  Builder& builder = kernel_.builder;
  const Value arguments = e->op == Op::buffer_stride ? builder.given_arguments() : builder.kernel_arguments();
  return read_field(builder, argument_in(builder, arguments, argument_number(e->storage)), e->op, e->bits);
}

void Arrays::bind_constant(const Constant& constant) {
  Array array{.storage = constant.storage, .space = new_space(*constant.storage)};
  int64_t count = 1;
  for (const auto& [min, extent] : constant.dimensions) {
    array.mins.push_back(index(min));
    array.extents.push_back(index(extent));
    array.strides.push_back(index(count));
    count *= extent;
  }
  array.count = index(count);
  std::string bytes(padding_bytes, '\0');
  bytes.append(reinterpret_cast<const char*>(constant.bytes->data()), constant.bytes->size());
  bytes.append(padding_bytes, '\0');
  place(std::move(array), field_address(kernel_.builder, kernel_.builder.global(bytes), padding_bytes));
}

void Arrays::place(Array array, Value first_element) {
  Linear first;
  for (size_t d = 0; d < array.mins.size(); ++d)
    first = first - kernel_.indices.linear(array.mins[d] * array.strides[d]);
  const Value offset = kernel_.builder.sum(kernel_.values.sum(first));
  array.first = first_element;
  array.origin = kernel_.builder.advance(first_element, array.space->element, offset);
  const Storage* storage = array.storage.get();
  arrays_.insert_or_assign(storage, std::move(array));
}

void Arrays::allocate(const Allocate& allocation) {
  const Storage& storage = *allocation.storage;
  std::vector<int> order = allocation.order;
  if (order.empty()) {
    order.resize(allocation.dimensions.size());
    std::iota(order.begin(), order.end(), 0);
  }
  Array array{.storage = allocation.storage, .strides = std::vector<Expr>(order.size()), .count = index(1)};
  for (const auto& dimension : allocation.dimensions) {
    array.mins.push_back(dimension.min);
    array.extents.push_back(dimension.extent);
  }
  std::vector<Expr> sizes;
  for (const int d : order) {
    const bool has_rows = sizes.empty() && order.size() > 1 && !must_be_dense_.contains(&storage);
    sizes.push_back(has_rows ? padded_row(array.extents[d], size_of(storage.type), kernel_.facts, kernel_.indices)
                             : array.extents[d]);
    array.strides[d] = array.count;
    array.count = kernel_.indices.linear(array.count * sizes.back()).to_expr();
  }

  Value memory = on_stack(allocation, sizes, array);
  tell(MemoryNote{kernel_.where, static_cast<bool>(memory)});
  if (!memory) {
    array.space = new_space(storage);
    memory = on_heap(storage, sizes);
  }
  if (kernel_.options.checked) {
    Expr bytes = index(size_of(storage.type));
    for (const Expr& size : sizes) bytes = bytes * max(size, index(0));
    const uint8_t poison = is_float(storage.type) ? 0xFF : 0xA5;  // a NaN, or an unlikely integer
    kernel_.builder.fill({array.space, memory}, kernel_.values(bytes), poison);
  }
  place(std::move(array), memory);
}

/// Null if the allocation belongs on the heap.
Value Arrays::on_stack(const Allocate& allocation, const std::vector<Expr>& sizes, Array& array) {
  if (allocation.memory == Memory::heap) return {};
  const int64_t limit = allocation.memory == Memory::automatic ? max_automatic_stack : max_stack_bytes;
  Wide most = array.element_bytes();
  for (const Expr& size : sizes) {
    most *= std::max<Wide>(kernel_.facts.range(size).high, 0);
    if (most > limit) return {};
  }
  const auto bytes = static_cast<int64_t>(most);

  Function& function = functions_.back();
  StackSlot slot;
  const auto reusable = std::ranges::find_if(function.free_slots, [&](const StackSlot& old) {
    return old.bytes >= bytes && bytes > max_register_bytes && old.space->element == in_memory(array.storage->type);
  });
  if (reusable != function.free_slots.end()) {
    slot = *reusable;
    function.free_slots.erase(reusable);
  } else {
    if (function.stack_bytes + bytes > max_stack_bytes) return {};
    function.stack_bytes += bytes + 2 * padding_bytes;
    // Only what may be reused outlasts its block.
    const int64_t padded = bytes + 2 * padding_bytes;
    slot = {bytes > max_register_bytes ? kernel_.builder.stack(padded) : kernel_.builder.local_stack(padded), bytes,
            new_space(*array.storage)};
  }
  on_stack_[array.storage.get()] = slot;
  array.space = slot.space;
  if (!has_tasks_) array.private_to = kernel_.builder.function_level();
  return field_address(kernel_.builder, slot.memory, padding_bytes);
}

Value Arrays::on_heap(const Storage& storage, const std::vector<Expr>& sizes) {
  Builder& builder = kernel_.builder;
  ValueList values;
  int level = 0;
  for (const Expr& size : sizes) {
    values.push_back(kernel_.values(size));
    level = std::max(level, builder.level_of(values.back()));
  }
  Function& function = functions_.back();
  const auto around = std::ranges::find_if(function.loops, [&](const Loop& each) { return each.level >= level; });
  if (around == function.loops.end() || function.kept_allocations == max_kept_allocations) {
    return on_heap_[&storage] = call_allocator("weft_rt_allocate", {}, storage, values);
  }
  // It is allocated when first needed, since the loop may be empty and the sizes then meaningless.
  const Value cell = builder.stack_cell(around->level, builder.null_pointer());
  around->cells.push_back(cell);
  ++function.kept_allocations;
  builder.when(builder.is_null(builder.read(builder.pointer_type(), cell)),
               [&] { builder.write(call_allocator("weft_rt_allocate", {}, storage, values), cell); });
  return builder.read(builder.pointer_type(), cell);
}

Value Arrays::call_allocator(const char* function, llvm::ArrayRef<CallArgument> leading, const Storage& storage,
                             ValueSpan sizes) {
  Builder& builder = kernel_.builder;
  const Value extents = builder.temporary(8 * sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) builder.write(sizes[i], field_address(builder, extents, 8 * i));
  const Value rank = builder.constant(builder.type(Type::i32), static_cast<int64_t>(sizes.size()));
  llvm::SmallVector<CallArgument> arguments{{builder.frame()}};
  llvm::append_range(arguments, leading);
  arguments.append({{builder.index(size_of(storage.type))}, {rank}, {extents}, {builder.c_string(storage.name)}});
  const Value memory = builder.call(function, builder.pointer_type(), arguments);
  builder.when(builder.is_null(memory), [&] { builder.unwind(); });
  return memory;
}

void Arrays::release(Value memory) {
  kernel_.builder.call("weft_rt_release", {}, {{kernel_.builder.frame()}, {memory}});
}

void Arrays::free(const StoragePtr& storage) {
  if (const auto heap = on_heap_.extract(storage.get())) release(heap.mapped());
  if (const auto stack = on_stack_.extract(storage.get())) functions_.back().free_slots.push_back(stack.mapped());
}

void Arrays::in_closure(llvm::function_ref<void()> emit) {
  functions_.emplace_back();
  emit();
  functions_.pop_back();
}

void Arrays::around_loop(llvm::function_ref<void()> emit) {
  Builder& builder = kernel_.builder;
  functions_.back().loops.push_back({.level = builder.level()});
  emit();
  Function& function = functions_.back();
  for (const Value cell : function.loops.back().cells) {
    const Value memory = builder.read(builder.pointer_type(), cell);
    const auto nothing = [] { return ValueList(); };
    builder.branch(builder.is_null(memory), nothing, [&] {
      release(memory);
      return ValueList();
    });
    --function.kept_allocations;
  }
  function.loops.pop_back();
}

}  // namespace weft::ir::emit
