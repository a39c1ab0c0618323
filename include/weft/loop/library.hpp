// What a backend needs to compile ahead of time, to the same C functions as Cpu's.
#pragma once

#include <weft/loop/stmt.hpp>

namespace weft::ir::loop {

/// Whether C and C++ both let a function or a parameter have this name, with Weft's headers included.
bool is_free_identifier(std::string_view name);

/// Throws bad_definition unless a pipeline's name can be that of a C function.
void check_function_name(const std::string& name, const Location& where);

/// Throws bad_definition if the module holds an address of this process as a constant.
void refuse_host_addresses(const Module& module);

/// How the C functions spell a scalar.
std::string c_type(Type type);

/// Their parameters are the module's arguments, under these names.
std::vector<std::string> parameter_names(const Module& module);

/// Declares NAME and NAME_required. `advice` is a sentence or two for the comment at the top.
std::string c_header(const Module& module, std::string_view advice);

}  // namespace weft::ir::loop
