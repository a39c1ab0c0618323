// The backend that compiles pipelines for CPUs. Link with weft-cpu.
#pragma once

#include <weft/detail/standard.hpp>
// The check above comes first.
#include <weft/detail/cpu_backend.hpp>
#include <weft/explain.hpp>
#include <weft/interface.hpp>
