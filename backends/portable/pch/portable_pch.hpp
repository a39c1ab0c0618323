#include <weft/loop.hpp>
