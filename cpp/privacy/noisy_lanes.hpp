// For tier files: noisy_integer on vectors, without 128-bit arithmetic.
#pragma once

#include "privacy/kernels.hpp"
#include "simd/vector.hpp"

namespace fewbits::privacy::FEWBITS_TIER {

using namespace fewbits::FEWBITS_TIER;

// Adding this rounds to an integer, and leaves that integer in the low bits.
constexpr double integer_shift = 0x1.8p52;
constexpr auto integer_shift_bits = __builtin_bit_cast(uint64_t, integer_shift);

FEWBITS_INLINE bool has_nonzero_lane(Words words) {
  if constexpr (word_lanes == 2) return (words[0] | words[1]) != 0;
  return bytes_to_bits(Words(words != 0) & 1) != 0;
}

// noisy_integer(value, scale, noise) / scale
FEWBITS_INLINE Reals noisy_values(Reals values, Reals scales, Words noise) {
  const Reals product = values * scales;
  const Reals shifted = product + integer_shift;
  const Reals rest = product - (shifted - integer_shift);
  Reals integers = Reals(Words(shifted) + noise) - integer_shift;
  // Unless it lies on a half, a small product rounds as the exact one does.
  const Words doubtful = Words(product * product >= 0x1p100) | Words(rest * rest >= 0.25) |
                         (noise + (uint64_t{1} << 50)) >> 51;
  if (has_nonzero_lane(doubtful)) [[unlikely]] {
    for (size_t i = 0; i < word_lanes; ++i) {
      integers[i] = noisy_integer(values[i], scales[i], static_cast<int64_t>(noise[i]));
    }
  }
  return integers / scales;
}

}  // namespace fewbits::privacy::FEWBITS_TIER
