// The backend that compiles pipelines for GPUs that have a Vulkan driver. Link with weft-vulkan.
#pragma once

#include <weft/detail/standard.hpp>
// The check above comes first.
#include <weft/detail/gpu_backends.hpp>
#include <weft/explain.hpp>
#include <weft/interface.hpp>
