// Takes the GPU loops out of a module, and infers the copies between host and device.
#pragma once

#include "loop/gpu/program.hpp"

namespace weft::ir::emit {

/// The module has been through every pass. Throws if a GPU cannot run its GPU loops. Call it on a large stack.
std::unique_ptr<DeviceProgram> offload(const loop::Module& module, const DeviceTraits& device, bool checked);

}  // namespace weft::ir::emit
