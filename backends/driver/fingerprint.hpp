// The disk cache's key. It comes from the recorded pipeline, so that a hit skips lowering too.
#pragma once

#include <weft/ir/pipeline.hpp>

#include "native/externs.hpp"
#include "native/machine.hpp"

namespace weft::ir::driver {

using namespace native;

using Digest = std::array<uint8_t, 32>;

Digest digest_of(std::string_view bytes);

struct Fingerprint {
  /// Covers everything that decides the object, this build of the compiler included.
  Digest digest;
  /// Their addresses are not in the digest, because they are bound when the object is linked.
  Externs externs;
};

/// `premises` is whatever else decides the result. Call it on a large stack.
Fingerprint fingerprint_of(const Pipeline& pipeline, const Options& options, const LlvmTarget& machine,
                           const std::vector<int64_t>& premises = {});

}  // namespace weft::ir::driver
