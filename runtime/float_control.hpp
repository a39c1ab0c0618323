// Generated code assumes the default floating-point state: its constants were folded under it, and its indices bounded.
#pragma once

#include <cstdint>

namespace weft::runtime {

/// The registers that set rounding, flushing and traps. The C library's fegetenv would cost more than a tiny call does.
class FloatControl {
 public:
#if defined(__x86_64__)
  static FloatControl current() {
    FloatControl control;
    asm volatile("stmxcsr %0; fnstcw %1" : "=m"(control.sse_), "=m"(control.x87_) : : "memory");
    return control;
  }
  // A flag that is left raised would trap as soon as it is unmasked.
  void install() const { asm volatile("ldmxcsr %0; fnclex; fldcw %1" : : "m"(sse_), "m"(x87_) : "memory"); }
  bool operator==(const FloatControl& other) const {
    return ((sse_ ^ other.sse_) & ~sse_flags) == 0 && x87_ == other.x87_;
  }

 private:
  static constexpr uint32_t sse_flags = 0x3F;
  uint32_t sse_ = 0x1F80;
  uint16_t x87_ = 0x037F;
#else
  static FloatControl current() {
    FloatControl control;
    asm volatile("mrs %0, fpcr" : "=r"(control.fpcr_) : : "memory");
    return control;
  }
  void install() const { asm volatile("msr fpcr, %0" : : "r"(fpcr_) : "memory"); }
  bool operator==(const FloatControl&) const = default;

 private:
  uint64_t fpcr_ = 0;
#endif
};

/// A flag of weft_pipeline_info: the kernel runs no code of the user's, which might change those registers.
inline constexpr int32_t keeps_float_control = 4;

/// While it lives, this thread rounds to the nearest, keeps subnormals and traps nothing. Then it has what it had
/// before, even if an extern has changed that meanwhile.
class DefaultFloatControl {
 public:
  explicit DefaultFloatControl(bool may_change = true) : must_restore_(may_change) {
    if (owners_ == FloatControl()) return;
    FloatControl().install();
    must_restore_ = true;
  }
  DefaultFloatControl(const DefaultFloatControl&) = delete;
  DefaultFloatControl& operator=(const DefaultFloatControl&) = delete;
  ~DefaultFloatControl() {
    if (must_restore_ && FloatControl::current() != owners_) owners_.install();
  }

 private:
  FloatControl owners_ = FloatControl::current();
  bool must_restore_;  // reading the registers again would be a tenth of a tiny call
};

}  // namespace weft::runtime
