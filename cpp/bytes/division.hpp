// The kernel of each tier for long division by a multiple of CRC-32's polynomial. That divides
// x^300 + x^155 + x^117 + x^89 + 1, and so also its 256th power, whose terms lie 32 bytes apart.
#pragma once

#include "runtime/tier.hpp"

namespace fewbits {

// In bytes: the divisor's degree, and the powers of its lower terms.
inline constexpr size_t division_unit = 32;
inline constexpr size_t division_period = 300 * division_unit;
inline constexpr size_t division_taps[]{0, 89 * division_unit, 117 * division_unit,
                                        155 * division_unit};

struct DivisionKernel {
  // Takes in the dividend's bytes for places `start` to `stop` of a period, in whole units, and
  // replaces the quotient's there by the next.
  void (*divide)(uint8_t* quotient, size_t start, size_t stop, const uint8_t* dividend);
  // The same, once the addend has been added to the dividend.
  void (*add_and_divide)(uint8_t* quotient, size_t start, size_t stop, uint8_t* dividend,
                         const uint8_t* addend);
};
FEWBITS_KERNEL_TABLE(DivisionKernel, division_kernel)

}  // namespace fewbits
