// Where each storage lies: arguments, constants and allocations.
#pragma once

#include "portable/kernel.hpp"

#include <map>

namespace weft::ir::portable {

struct Array {
  StoragePtr storage;
  std::string data;  // a pointer to the element at the mins
  std::vector<Expr> mins = {}, extents = {}, strides = {};
  bool is_padded = true;  // WEFT_PADDING_BYTES may be read on either side
  size_t private_to = 0;  // the depth of the function on whose stack it lies, if no other thread can see it

  Type element() const { return stored_as(storage->type); }
};

/// The definitions of a module's constant Buffers.
std::string constant_tables(const Module& module);

class Arrays {
 public:
  explicit Arrays(Kernel& kernel) : kernel_(kernel) {}

  /// Reads the kernel's arguments.
  void bind(const Module& module);
  const Array& operator[](const StoragePtr& storage) const { return arrays_.at(storage); }
  Value field(const Expr& e) const { return fields_.at(e); }
  int argument_number(const StoragePtr& storage) const { return argument_numbers_.at(storage); }

  void allocate(const Allocate& allocation);
  void free(const StoragePtr& storage);

 private:
  void bind_scalar(const Expr& variable, const std::string& given);
  void bind_buffer(const loop::Argument& argument, const std::string& position);
  void bind_constant(const loop::Constant& constant, size_t number);
  std::string on_stack(const Allocate& allocation, std::span<const Expr> sizes);
  std::string on_heap(const Storage& storage, std::span<const Expr> sizes);

  Kernel& kernel_;
  std::map<StoragePtr, Array> arrays_;
  std::map<StoragePtr, int> argument_numbers_;
  ExprMap<Value> fields_;
  std::set<StoragePtr> must_be_dense_, on_heap_;
  bool has_tasks_ = false;
  bool has_vectors_ = false;
};

}  // namespace weft::ir::portable
