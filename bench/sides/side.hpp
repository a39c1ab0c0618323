// What sets one side of the comparison apart. Each is a program of its own, which loads no other side's library and
// shares its cores with no other side's threads.
#pragma once

#include "../workloads/workload.hpp"

namespace bench {

struct Side {
  std::string description;
  weft::AnyCallable (*prepare)(const weft::AnyPipeline& pipeline);
  bool is_compiler = true;
  /// The pipeline with another schedule in place of its own: "automatic" or "tuned". Only Weft's side has it.
  weft::AnyPipeline (*reschedule)(const Workload& workload, const std::string& how) = nullptr;
};

Side this_side();

}  // namespace bench
