// The loop IR, and lowering to it: what a backend needs to get every schedule. See docs/backends.md.
// Link the package weft-loop, which needs no LLVM.
#pragma once

#include <weft/kernel_abi.h>
#include <weft/backend.hpp>
#include <weft/loop/analysis.hpp>
#include <weft/loop/conventions.hpp>
#include <weft/loop/library.hpp>
#include <weft/loop/memo_calls.hpp>
#include <weft/loop/stmt.hpp>

namespace weft {

class AnyArgument;

namespace ir::loop {

/// Runs the passes through the one named `last`. Throws what `jit` would for the schedule. GPU loops are refused.
/// A pipeline with no directive is first scheduled as it is ahead of time, if `options.schedule` says so.
///
/// After "tidy" a backend may run every loop in order. After "vectorize" it gets vectors for `options.target`.
Module lower(const Pipeline& pipeline, const Options& options, std::string_view last = "tidy");

/// Runs the passes that are left, on a module that may have been edited since `lower`.
Module finish(const Module& module, const Options& options);

/// What `jit<Cpu>` would compile in this process: the pipeline itself, unless `options` leave it to the planner.
Pipeline scheduled_for_jit(const Pipeline& pipeline, const Options& options);

/// What `autoschedule<Cpu>` returns.
Pipeline autoscheduled(const Pipeline& pipeline, const Options& options, std::span<const AnyArgument> arguments);

/// The module as Weft Script.
std::string to_script(const Module& module);

/// Runs `work` on a stack that is deep enough to recurse over any expression. It may be unwound and started again.
void on_deep_stack(const std::function<void()>& work);

}  // namespace ir::loop

namespace loop = ir::loop;

}  // namespace weft
