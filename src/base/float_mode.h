// This thread's floating-point state, for the length of a scope.
#pragma once

#include <cstdint>

namespace fuselet {

/// Rounds to nearest and traps nothing. The earlier state comes back afterwards, flags and all.
class FloatMode {
 public:
  /// With `flushes`, denormals are taken as zero: some processors take a hundred cycles for each.
  explicit FloatMode(bool flushes) {
#if defined(__SSE__)
    control_ = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr((flushes ? 0x9fc0 : 0x1f80) | (control_ & 0x3f));
#elif defined(__aarch64__)
    asm volatile("mrs %0, fpcr; mrs %1, fpsr" : "=r"(control_), "=r"(flags_));
    asm volatile("msr fpcr, %0" : : "r"(flushes ? arm_flush_bit : 0) : "memory");
#elif defined(__ARM_FP)
    asm volatile("vmrs %0, fpscr" : "=r"(control_));
    asm volatile("vmsr fpscr, %0" : : "r"(flushes ? arm_flush_bit : 0) : "memory");
#else
    static_cast<void>(flushes);
#endif
  }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;
  ~FloatMode() {
#if defined(__SSE__)
    __builtin_ia32_ldmxcsr(control_);
#elif defined(__aarch64__)
    asm volatile("msr fpcr, %0; msr fpsr, %1" : : "r"(control_), "r"(flags_) : "memory");
#elif defined(__ARM_FP)
    asm volatile("vmsr fpscr, %0" : : "r"(control_) : "memory");
#endif
  }

 private:
  static constexpr std::uintptr_t arm_flush_bit = 1 << 24;

  std::uintptr_t control_ = 0;
#if defined(__aarch64__)
  std::uintptr_t flags_ = 0;
#endif
};

}  // namespace fuselet
