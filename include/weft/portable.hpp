// The backend that writes C11, and needs no LLVM. Link with weft-portable. See docs/portable.md.
#pragma once

#include <weft/detail/standard.hpp>
// The check above comes first.
#include <weft/detail/portable_backend.hpp>
#include <weft/interface.hpp>
