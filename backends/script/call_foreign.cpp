#include "script/call_foreign.hpp"

#include <weft/ir/scalar.hpp>

#include <dlfcn.h>
#include <ffi.h>

namespace weft::ir::script {
namespace {

ffi_type* ffi_type_of(Type type) {
  switch (type) {
    case Type::boolean:
    case Type::u8: return &ffi_type_uint8;
    case Type::u16: return &ffi_type_uint16;
    case Type::u32: return &ffi_type_uint32;
    case Type::u64: return &ffi_type_uint64;
    case Type::i8: return &ffi_type_sint8;
    case Type::i16: return &ffi_type_sint16;
    case Type::i32: return &ffi_type_sint32;
    case Type::i64:
    case Type::index: return &ffi_type_sint64;
    case Type::f32: return &ffi_type_float;
    case Type::f64: return &ffi_type_double;
    case Type::pointer: return &ffi_type_pointer;
    default: throw Error(Errc::unsupported, "a C function cannot take or return " + std::string(name_of(type)));
  }
}

}  // namespace

uint64_t call_foreign(const ForeignFunction& function, std::span<const Type> types, std::span<uint64_t> arguments) {
  void* const address = function.address != nullptr ? function.address : dlsym(RTLD_DEFAULT, function.symbol.c_str());
  if (address == nullptr) {
    fail(Errc::bad_definition, function.where,
         "this process exports no function '" + function.symbol +
             "'; give its address with Module::bind or in the Extern");
  }
  std::vector<ffi_type*> ffi_types;
  std::vector<void*> values;
  for (size_t i = 0; i < types.size(); ++i) {
    ffi_types.push_back(ffi_type_of(types[i]));
    values.push_back(&arguments[i]);
  }
  ffi_cif signature{};
  if (ffi_prep_cif(&signature, FFI_DEFAULT_ABI, static_cast<unsigned>(types.size()), ffi_type_of(function.result),
                   ffi_types.data()) != FFI_OK) {
    fail(Errc::unsupported, function.where,
         "the signature of '" + function.symbol + "' cannot be called on this machine");
  }
  uint64_t result = 0;
  ffi_call(&signature, reinterpret_cast<void (*)()>(address), &result, values.data());
  return load_bits(function.result, &result);
}

}  // namespace weft::ir::script
