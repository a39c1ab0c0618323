// The passes that turn GPU loops into kernels. lower.cpp gives their order. Each also takes the output of any of them,
// with or without edits, so that a dump can be compiled again for any device.
#pragma once

#include "loop/plan/options.hpp"

namespace weft::ir::loop {

/// Puts each outermost GPU loop in a Launch, and a Copy wherever the host uses what kernels use. Sets the `max_extent`
/// of each GPU loop to a bound on its extent, or to 0 if none is known. Without a device it refuses them.
void offload(Module& module, const LowerOptions& options);

/// For a backend without a GPU. Only a script can have them: a schedule that asks for them is refused when it is
/// planned.
void refuse_gpu_loops(const Module& module);

/// Gives each launch its grid and its threads, and a body without GPU loops, in which:
///
/// - A block's threads are numbered in one dimension, and each nest of thread loops takes its counters from that
///   number. So nests of different shapes share a block that is only as large as the largest.
/// - What is outside the thread loops runs in every thread if it only computes values, and else in thread 0.
/// - Barriers separate the parts that conflict. They stand outside every test of a thread's number.
/// - An allocation's memory is `gpu_shared`, `stack`, or `registers`, where each thread is to keep its own elements.
void map_to_threads(Module& module, const LowerOptions& options);

/// Reduces each launch's body to scalar statements on flat arrays: its views, and the allocations that it starts with.
///
/// The rest holds only serial loops, While, If, Let, Store, atomic Accumulate, Assert and Barrier. A load is the whole
/// of a Let's value or of a While's condition, and every other expression is pure. A vectorized loop has become a copy
/// for each lane, with the loads before the stores, which a backend can merge into wide accesses.
///
/// A thread goes on after a failed Assert, since the others may wait for it at a barrier. So in a kernel that has any,
/// every index is clamped to its storage.
void flatten_kernels(Module& module, const LowerOptions& options);

/// Gives each kernel 32-bit index arithmetic, and moves what all its threads would compute alike to its words.
/// Afterwards a body uses nothing else of the host's. Each of its subscripts and loop bounds is a cast of an i32 or an
/// i64, and each counter and id is cast to one before it is used.
///
/// Sums and products are right modulo 2^32, which is all that an address needs. Other operations need the whole value.
/// Where the host can bound it, an Assert before the launch tests that bound. Where it cannot, because the value
/// depends on data, the operation has 64 bits.
void narrow_indices(Module& module, const LowerOptions& options);

}  // namespace weft::ir::loop
