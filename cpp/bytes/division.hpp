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
  // Takes in one period of the dividend, and replaces the quotient's latest period by its next.
  void (*divide)(uint8_t* quotient, const uint8_t* dividend);
};
FEWBITS_KERNEL_TABLE(DivisionKernel, division_kernel)

}  // namespace fewbits
