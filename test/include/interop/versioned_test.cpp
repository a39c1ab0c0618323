// DLPack 1.0's tensors. Meson builds this only where the header has them.
#include <weft/interop/dlpack.hpp>

#include "checks.hpp"

namespace weft::test {
namespace {

TEST_CASE("a versioned tensor shares its elements, and is read-only if they are const") {
  const auto source = Buffer<float, 2>(3, 2).fill(7);
  DLManagedTensorVersioned* const writable = to_dlpack_versioned(source);
  CHECK(writable->version.major == DLPACK_MAJOR_VERSION);
  CHECK(writable->flags == 0);
  from_dlpack<float, 2>(writable)(2, 1) = 8;
  CHECK(source(2, 1) == 8);

  DLManagedTensorVersioned* const fixed = to_dlpack_versioned(Buffer<const float, 2>(source));
  CHECK(fixed->flags == DLPACK_FLAG_BITMASK_READ_ONLY);
  check_error(Errc::bad_argument, "read-only", [&] { from_dlpack<float, 2>(fixed); });
  ++fixed->version.major;
  check_error(Errc::bad_argument, "the tensor is of DLPack", [&] { from_dlpack<const float, 2>(fixed); });
  --fixed->version.major;
  CHECK(from_dlpack<const float, 2>(fixed).data() == source.data());
}

}  // namespace
}  // namespace weft::test
