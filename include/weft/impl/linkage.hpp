// The headers in this folder define the functions that the language declares WEFT_API.
//
// weft.hpp includes them, as inline functions, so that it needs no library. A compiled backend's header leaves them out
// and its library holds them, which halves the time that a user's file takes to compile.
#pragma once

#ifndef WEFT_DEFINITION
#define WEFT_DEFINITION inline
#endif
