// What the parts of the emitter share while they write one kernel.
#pragma once

#include "portable/values.hpp"

namespace weft::ir::portable {

/// Ahead of time the linker finds an extern. In the JIT the loader does, and a guard catches what it throws.
enum class Linking : uint8_t { ahead_of_time, just_in_time };

struct Kernel {
  Kernel(const Module& module, const Options& options, Values::Environment environment)
      : target(options.target),
        is_checked(options.checked),
        analysis(module, target),
        helpers(target),
        vectors(listing, helpers, target),
        values(listing, helpers, vectors, analysis, std::move(environment)) {}

  /// Runs `body` in each active lane, on that lane of each value. It gives the lane of a result, or nothing.
  using LaneBody = std::function<std::string(const Texts&)>;
  Value for_each_lane(int lanes, std::span<const Value> operands, std::optional<Type> result, const LaneBody& body);

  /// One of two values of the same type and lanes. Only that one is computed.
  Value choose(const Expr& condition, const std::function<Value()>& if_true, const std::function<Value()>& if_false);

  /// Returns from the function if `status` is not 0.
  void unwind_unless_zero(const std::string& status) { listing.add("if (" + status + " != 0) " + unwind); }
  static constexpr const char* unwind = "return weft_rt_unwind(frame);";

  Target target;
  bool is_checked;
  Analysis analysis;
  Listing listing;
  Helpers helpers;
  Vectors vectors;
  Values values;
  Expr mask;  // a variable that holds in the active lanes, of which there is at least one; or null for all
  Location where;
};

}  // namespace weft::ir::portable
