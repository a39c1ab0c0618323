#include "script/call_foreign.hpp"

#include <weft/detail/thrown.hpp>
#include <weft/ir/scalar.hpp>

#include <alloca.h>
#include <dlfcn.h>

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

ForeignCaller::ForeignCaller(ForeignFunction function) : function_(std::move(function)) {
  if (function_.invoke != nullptr) return;
  for (const Type type : function_.parameters) ffi_types_.push_back(ffi_type_of(type));
  if (ffi_prep_cif(&signature_, FFI_DEFAULT_ABI, static_cast<unsigned>(ffi_types_.size()),
                   ffi_type_of(function_.result), ffi_types_.data()) != FFI_OK) {
    fail(Errc::unsupported, function_.where,
         "the signature of '" + function_.symbol + "' cannot be called on this machine");
  }
}

uint64_t ForeignCaller::operator()(uint64_t* arguments) const {
  try {
    return function_.invoke != nullptr ? function_.invoke(function_.address, arguments) : call_through_ffi(arguments);
  } catch (...) {
    fail(Errc::extern_failed, function_.where, detail::describe_exception_from(function_.symbol));
  }
}

uint64_t ForeignCaller::call_through_ffi(uint64_t* arguments) const {
  auto** const values = static_cast<void**>(alloca((ffi_types_.size() + 1) * sizeof(void*)));
  for (size_t i = 0; i < ffi_types_.size(); ++i) values[i] = &arguments[i];
  uint64_t result = 0;
  ffi_call(const_cast<ffi_cif*>(&signature_), reinterpret_cast<void (*)()>(function_.address), &result, values);
  return load_bits(function_.result, &result);
}

uint64_t call_foreign(ForeignFunction function, uint64_t* arguments) {
  if (function.address == nullptr) function.address = dlsym(RTLD_DEFAULT, function.symbol.c_str());
  if (function.address == nullptr) {
    fail(Errc::bad_definition, function.where,
         "this process exports no function '" + function.symbol +
             "'; give its address with Module::bind or in the Extern");
  }
  return ForeignCaller(std::move(function))(arguments);
}

}  // namespace weft::ir::script
