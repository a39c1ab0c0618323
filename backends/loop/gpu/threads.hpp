// From nested GPU loops to the code that each thread runs.
#pragma once

#include "loop/gpu/program.hpp"

namespace weft::ir::emit {

/// Sets the kernel's grid, threads and ids, and gives it a body without GPU loops, in which:
///
/// - A block's threads are numbered in one dimension, and each nest of thread loops takes its counters from that
///   number. So nests of different shapes share a block that is only as large as the largest.
/// - What is outside the thread loops runs in every thread if it only computes values, and else in thread 0.
/// - Barriers separate the parts that conflict. They stand outside every test of a thread's number.
/// - An allocation's memory is `gpu_shared` (one for the block), `stack` (one for each thread), or `registers` (one for
///   the block, of which each thread is to keep its own elements).
///
/// The `max_extent` of a GPU loop is a bound on its extent, or 0 if none is known.
void map_to_threads(Stmt outermost, GpuKernel& kernel, const DeviceTraits& device);

}  // namespace weft::ir::emit
