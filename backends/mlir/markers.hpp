// Markers: private `func.func` declarations whose calls the backend replaces, once closures are functions.
#pragma once

#include <string_view>

namespace weft::ir::emit {

/// `() -> !llvm.ptr`: the weft_frame of the function that the call ends up in.
inline constexpr std::string_view frame_marker = "weft.frame";
/// `() -> ()`: a failure has been recorded, so `return weft_rt_unwind(frame)` from that function, now.
inline constexpr std::string_view unwind_marker = "weft.unwind";
/// `() -> ()`: `return 0` now. Only the kernel itself has it, before any task has started.
inline constexpr std::string_view finish_marker = "weft.finish";
/// `() -> ()`: in a piece of a large function, `return 1` now.
inline constexpr std::string_view stop_marker = "weft.stop";
/// `() -> !async.token`: a token that is already done.
inline constexpr std::string_view done_marker = "weft.done";

}  // namespace weft::ir::emit
