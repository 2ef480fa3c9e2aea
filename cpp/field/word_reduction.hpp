// Scalar reduction modulo a prime below 2^32.
#pragma once

#include "runtime/basics.hpp"

namespace fewbits {

// Barrett's method. `reciprocal` is (2^64 - 1) / prime.
FEWBITS_INLINE uint64_t reduce_word(uint64_t value, uint64_t prime, uint64_t reciprocal) {
  const auto quotient = static_cast<uint64_t>(uint128_t{value} * reciprocal >> word_bits);
  const uint64_t rest = value - quotient * prime;
  return smaller(rest, rest - prime);
}

}  // namespace fewbits
