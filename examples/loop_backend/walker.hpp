// A backend that walks the loop IR, one statement at a time. It gets every loop and storage directive from lowering.
#pragma once

#include <weft/backend.hpp>

struct Walker {
  static std::shared_ptr<const weft::Executable> compile(const weft::ir::Pipeline& pipeline,
                                                         const weft::Options& options);
};
