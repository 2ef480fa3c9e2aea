// The kernels of each tier for dot products modulo a prime below 2^32.
#pragma once

#include "field/constants.hpp"
#include "runtime/tier.hpp"

namespace fewbits {

inline constexpr size_t max_dot_length = size_t{1} << 20;

struct PrimeDots {
  // For elements of 1, 2 and 4 bytes, and at most `max_dot_length` of them.
  uint64_t (*by_storage[3])(const FieldConstants&, const uint8_t* a, const uint8_t* b,
                            size_t count);
};
FEWBITS_KERNEL_TABLE(PrimeDots, prime_dots)

}  // namespace fewbits
