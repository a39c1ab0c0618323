#pragma once

#include <weft/kernel_abi.h>
#include "script/evaluate.hpp"
#include "script/tape.hpp"

namespace weft::ir::script {

/// Does what the module's compiled kernel would, and records any failure in `frame`.
void evaluate(const loop::Module& module, const Tapes& tapes, loop::Order order, weft_frame* frame,
              void* const* arguments) noexcept;

}  // namespace weft::ir::script
