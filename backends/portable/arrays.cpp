#include "portable/arrays.hpp"

#include <algorithm>
#include <numeric>

namespace weft::ir::portable {
namespace {

constexpr int64_t max_stack_bytes = 256 << 10;     // of one function
constexpr int64_t max_automatic_stack = 32 << 10;  // of one allocation that does not ask for the stack

// The attribute tells the compiler that nothing else points there.
constexpr const char* allocator =
    R"(WEFT_FRESH void* weft_fresh(weft_frame* frame, int64_t size, int32_t rank, const int64_t* extents, const char* name) {
  return weft_rt_allocate(frame, size, rank, extents, name);
}

)";

std::string table_name(size_t number) { return "weft_table_" + std::to_string(number); }
int padding_of(Type element) { return WEFT_PADDING_BYTES / size_of(element); }

/// Empty if they are many, or if one has no literal.
std::string listed_elements(Type type, std::span<const std::byte> bytes) {
  constexpr size_t most_bytes = 16 << 10, in_a_line = 12;
  if (bytes.size() > most_bytes) return {};
  std::string text;
  for (size_t i = 0; i < bytes.size() / size_of(type); ++i) {
    const uint64_t bits = load_bits(type, &bytes[i * size_of(type)]);
    if (is_float(type) && (bits & ~scalar::sign_bit(type)) >= scalar::infinity(type)) return {};
    text += (i % in_a_line == 0 ? "\n    " : " ") + bare(literal(type, bits)) + ",";
  }
  return text;
}

}  // namespace

std::string constant_tables(const Module& module) {
  std::string text;
  for (size_t number = 0; number < module.constants.size(); ++number) {
    const std::vector<std::byte>& bytes = *module.constants[number].bytes;
    const Type type = stored_as(module.constants[number].storage->type);
    const size_t room = bytes.size() + size_t{2} * WEFT_PADDING_BYTES;
    const std::string listed = listed_elements(type, bytes);
    // A compiler reads a string far faster than a list.
    const std::string start =
        std::string(WEFT_PADDING_BYTES, '\0')
            .append(reinterpret_cast<const char*>(bytes.data()), listed.empty() ? bytes.size() : 0);
    text += "static const union {\n  " + c_type(type) + " elements[" + std::to_string(room / size_of(type)) +
            "];\n  _Alignas(64) char bytes[" + std::to_string(room) + "];\n} " + table_name(number) +
            " WEFT_UNUSED = {" +
            (listed.empty() ? ".bytes =\n    " + quoted(start)
                            : "{[" + std::to_string(padding_of(type)) + "] =" + listed + "\n}") +
            "};\n\n";
  }
  return text;
}

void Arrays::bind(const Module& module) {
  for (size_t i = 0; i < module.arguments.size(); ++i) {
    const loop::Argument& argument = module.arguments[i];
    const std::string position = "[" + std::to_string(i) + "]";
    argument.variable ? bind_scalar(argument.variable, "arguments" + position) : bind_buffer(argument, position);
    argument_numbers_[argument.storage] = static_cast<int>(i);
  }
  for (size_t i = 0; i < module.constants.size(); ++i) bind_constant(module.constants[i], i);
  for_each_stmt(module.body, [&](const Stmt& stmt) {
    has_tasks_ |= stmt.as<Task>() != nullptr;
    has_vectors_ |= lanes_of(stmt) > 1;
    if (const auto* stage = stmt.as<CallStage>()) {
      for (const CallStage::Argument& argument : stage->arguments) must_be_dense_.insert(argument.storage);
    }
  });
}

void Arrays::bind_scalar(const Expr& variable, const std::string& given) {
  const Type type = held_as(variable->type);
  std::string text = "*(const " + c_type(stored_as(type)) + "*)" + given + (type == Type::boolean ? " != 0" : "");
  if (variable->type == Type::pointer) text = "(uintptr_t)*(const void* const*)" + given;
  kernel_.values.bind(variable,
                      scalar_value(type, kernel_.listing.labelled(c_type(type), variable->variable->name, text)));
}

void Arrays::bind_buffer(const loop::Argument& argument, const std::string& position) {
  Listing& listing = kernel_.listing;
  const StoragePtr& storage = argument.storage;
  const std::string& label = storage->name;
  const std::string used = listing.labelled("const weft_buffer*", label + "_buffer", "arguments" + position);
  // An argument may have been repacked, but a pipeline asks for the strides that the caller gave.
  const std::string given = "((const weft_buffer*)weft_rt_given_arguments(frame)" + position + ")";
  Array array{.storage = storage, .is_padded = false};
  array.data =
      listing.labelled((is_writable(*storage) ? "" : "const ") + c_type(array.element()) + "*", label, used + "->data");
  for (int d = 0; d < storage->rank; ++d) {
    const auto read = [&](const std::string& buffer, const std::string& field) {
      const std::string name = label + "_" + field + std::to_string(d);
      return scalar_value(Type::i64,
                          listing.labelled("int64_t", name, buffer + "->dims[" + std::to_string(d) + "]." + field));
    };
    fields_[array.mins.emplace_back(buffer_field(Op::buffer_min, storage, d))] = read(used, "min");
    fields_[array.extents.emplace_back(buffer_field(Op::buffer_extent, storage, d))] = read(used, "extent");
    fields_[buffer_field(Op::buffer_stride, storage, d)] = read(given, "stride");
    const std::optional<int64_t> stride = declared_stride(argument.layout, storage->rank, d);
    array.strides.push_back(stride ? index(*stride) : kernel_.values.variable_for(read(used, "stride"), Type::index));
  }
  arrays_[storage] = std::move(array);
}

void Arrays::bind_constant(const loop::Constant& constant, size_t number) {
  Array array{constant.storage};
  array.data =
      kernel_.listing.labelled("const " + c_type(array.element()) + "*", constant.storage->name,
                               table_name(number) + ".elements + " + std::to_string(padding_of(array.element())));
  for (int64_t stride = 1; const auto& [min, extent] : constant.dimensions) {
    array.mins.push_back(index(min));
    array.extents.push_back(index(extent));
    array.strides.push_back(index(std::exchange(stride, stride * extent)));
  }
  arrays_[constant.storage] = std::move(array);
}

void Arrays::allocate(const Allocate& allocation) {
  const StoragePtr& storage = allocation.storage;
  std::vector<int> order = allocation.order;
  if (order.empty()) {
    order.resize(allocation.dimensions.size());
    std::iota(order.begin(), order.end(), 0);
  }
  Array array{.storage = storage, .strides = std::vector<Expr>(order.size())};
  for (const Allocate::Dimension& dimension : allocation.dimensions) {
    array.mins.push_back(dimension.min);
    array.extents.push_back(dimension.extent);
  }
  std::vector<Expr> sizes;
  Expr count = index(1);
  for (const int d : order) {
    const bool has_rows = sizes.empty() && order.size() > 1 && !must_be_dense_.contains(storage);
    sizes.push_back(has_rows ? kernel_.analysis.padded_row(array.extents[d], storage->type) : array.extents[d]);
    array.strides[d] = std::exchange(count, sizes.size() == 1 ? sizes.back() : count * sizes.back());
  }

  array.data = on_stack(allocation, sizes);
  if (array.data.empty()) {
    array.data = on_heap(*storage, sizes);
    on_heap_.insert(storage);
  } else if (!has_tasks_) {
    array.private_to = kernel_.listing.depth();
  }
  if (kernel_.is_checked) {
    Expr bytes = index(size_of(storage->type));
    for (const Expr& size : sizes) bytes = bytes * max(size, index(0));
    const char* const poison = is_float(storage->type) ? "0xFF" : "0xA5";  // a NaN, or an unlikely integer
    kernel_.listing.add(call("memset", {array.data, poison, "(size_t)" + kernel_.values.text(bytes)}) + ";");
  }
  arrays_[storage] = std::move(array);
}

/// Empty if the allocation belongs on the heap.
std::string Arrays::on_stack(const Allocate& allocation, std::span<const Expr> sizes) {
  if (allocation.memory == Memory::heap) return {};
  const Type element = stored_as(allocation.storage->type);
  const int64_t limit = allocation.memory == Memory::automatic ? max_automatic_stack : max_stack_bytes;
  scalar::Wide most = size_of(element);
  for (const Expr& size : sizes) {
    most *= std::max<scalar::Wide>(kernel_.analysis.limits(size).high, 1);
    if (most > limit) return {};
  }
  Listing& listing = kernel_.listing;
  const int padding = has_vectors_ ? padding_of(element) : 0;
  const int64_t count = static_cast<int64_t>(most) / size_of(element) + int64_t{2} * padding;
  if (!listing.take_stack(count * size_of(element), max_stack_bytes)) return {};
  const std::string type = c_type(element), &label = allocation.storage->name;
  std::string memory = listing.name(type + "*", padding == 0 ? label : label + "_room");
  listing.declare(memory,
                  (padding == 0 ? "" : "_Alignas(64) ") + type + " " + memory + "[" + std::to_string(count) + "];");
  return padding == 0 ? memory : listing.labelled(type + "*", label, memory + " + " + std::to_string(padding));
}

std::string Arrays::on_heap(const Storage& storage, std::span<const Expr> sizes) {
  kernel_.helpers.define("weft_fresh", [] { return allocator; });
  Texts extents;
  for (const Expr& size : sizes) extents.push_back(kernel_.values.text(size));
  const std::string type = c_type(stored_as(storage.type)) + "*";
  std::string data = kernel_.listing.name(type, storage.name);
  const Texts arguments{"frame", std::to_string(size_of(storage.type)), std::to_string(sizes.size()),
                        array_of("int64_t", extents), quoted(storage.name)};
  kernel_.listing.add(type + " const " + data + " = " + call("weft_fresh", arguments) + ";");
  kernel_.listing.add("if (" + data + " == NULL) " + Kernel::unwind);
  return data;
}

void Arrays::free(const StoragePtr& storage) {
  if (on_heap_.erase(storage) != 0) kernel_.listing.add("weft_rt_release(frame, " + arrays_.at(storage).data + ");");
}

}  // namespace weft::ir::portable
