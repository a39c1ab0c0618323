// Stops at once under an older standard, which would otherwise give a thousand errors.
#pragma once

#if __cplusplus < 202002L
#include "Weft needs C++20: compile with -std=c++20"  // unlike #error, a missing file is fatal
#endif
