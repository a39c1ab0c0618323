// The one copy of the front end that serves every file which includes only a compiled backend's header.
#define WEFT_DEFINITION
#include <weft/weft.hpp>
