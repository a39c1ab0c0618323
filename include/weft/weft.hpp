// The language, Buffer, Pipeline, Callable and the Interp backend.
// There is nothing to link, unless you use a Bundle, a Profile or a device.
#pragma once

#include <weft/detail/standard.hpp>
// The check above comes first.
#include <weft/bundle.hpp>
#include <weft/impl/boundary.hpp>
#include <weft/impl/handles.hpp>
#include <weft/impl/images.hpp>
#include <weft/impl/interp.hpp>
#include <weft/impl/pipeline.hpp>
#include <weft/impl/reductions.hpp>
#include <weft/impl/schedule_log.hpp>
#include <weft/impl/values.hpp>
#include <weft/impl/variables.hpp>
#include <weft/impl/verify.hpp>
#include <weft/interface.hpp>
