// Everything but Bundle that weft.hpp gives, without the definitions that a compiled backend's library holds.
#pragma once

#include <weft/autoschedule.hpp>
#include <weft/buffer.hpp>
#include <weft/context.hpp>
#include <weft/interp.hpp>
#include <weft/jit.hpp>
#include <weft/lang/boundary.hpp>
#include <weft/lang/effects.hpp>
#include <weft/lang/math.hpp>
#include <weft/lang/misuse.hpp>
#include <weft/lang/reductions.hpp>
#include <weft/target.hpp>
#include <weft/verify.hpp>
