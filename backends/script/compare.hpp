#pragma once

#include <weft/loop/stmt.hpp>

namespace weft::ir::loop {

/// Whether two valid modules differ only in the labels of variables, storages and chains, in source locations and in
/// the addresses of externs. Call it on a large stack.
bool same_structure(const Module& a, const Module& b);

}  // namespace weft::ir::loop
