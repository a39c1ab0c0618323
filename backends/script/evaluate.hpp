// Runs the loop IR of any pass as it stands, on the calling thread.
#pragma once

#include <weft/backend.hpp>

#include <weft/loop/stmt.hpp>

namespace weft::ir::loop {

/// Which of the orders that a module allows is the one that runs.
enum class Order : uint8_t {
  written,
  /// Parallel loops run backwards. Tasks start only when something waits for them, and the newest that may goes first.
  contrary,
};

/// `module` has passed `verify`, but perhaps for its token order.
///
/// Every access is checked, and so is max_extent. A value that was never written may be loaded and passed on, as the
/// padding of a rounded-up loop is. It is out_of_bounds once it reaches an output or decides what runs.
std::shared_ptr<const Executable> make_evaluator(const Module& module, const Options& options = {},
                                                 Order order = Order::contrary);

}  // namespace weft::ir::loop
