// What tests must do differently under a sanitizer.
#pragma once

namespace weft::test {

#if defined(__SANITIZE_THREAD__)
inline constexpr bool has_thread_sanitizer = true;
#elif defined(__has_feature)
inline constexpr bool has_thread_sanitizer = __has_feature(thread_sanitizer);
#else
inline constexpr bool has_thread_sanitizer = false;
#endif

/// The length of a very long chain of operations. ThreadSanitizer crashes on a stack of more than 65,536 frames.
inline constexpr int long_chain = has_thread_sanitizer ? 1'000 : 100'000;

}  // namespace weft::test
