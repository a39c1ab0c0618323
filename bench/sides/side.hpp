// What sets one side of the comparison apart. Each is a program of its own, which loads no other side's library and
// shares its cores with no other side's threads.
#pragma once

#include <weft/jit.hpp>

namespace bench {

struct Side {
  std::string description;
  weft::AnyCallable (*prepare)(const weft::AnyPipeline& pipeline);
  bool is_compiler = true;
};

Side this_side();

}  // namespace bench
