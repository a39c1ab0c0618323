// The backend that compiles pipelines for NVIDIA GPUs. Link with weft-cuda.
#pragma once

#include <weft/detail/standard.hpp>
// The check above comes first.
#include <weft/detail/gpu_backends.hpp>
#include <weft/explain.hpp>
#include <weft/interface.hpp>
