// For tier files: log and exp of doubles. No operation is fused, so every tier computes the same
// bits.
#pragma once

#include <numbers>

#include "simd/vector.hpp"

namespace fewbits::FEWBITS_TIER {

// The natural logarithm of positive normal numbers, to a few units in the last place.
FEWBITS_INLINE Reals logarithm(Reals x) {
  constexpr uint64_t one = 0x3ff0000000000000U;
  constexpr uint64_t root_half = 0x3fe6a09e667f3bcdU;
  constexpr uint64_t two_to_52 = 0x4330000000000000U;
  const Words shifted = Words(x) + (one - root_half);
  const Reals exponent = Reals(shifted >> 52 | two_to_52) - (0x1p52 + 1023);
  const auto mantissa = Reals((shifted & low_bits(52)) + root_half);
  // log m = 2 atanh(s), for |s| < 0.172. Two chains of terms halve the latency.
  const Reals s = (mantissa - 1) / (mantissa + 1);
  const Reals square = s * s;
  const Reals fourth = square * square;
  Reals odd = Reals{} + 2.0 / 19;
  Reals even = Reals{} + 2.0 / 17;
  FEWBITS_UNROLL
  for (int power = 15; power > 0; power -= 4) {
    odd = odd * fourth + 2.0 / power;
    even = even * fourth + 2.0 / (power - 2);
  }
  return exponent * std::numbers::ln2 + s * (even + square * odd);
}

struct Decay {
  Reals left;
  Reals lost;
};

// exp(-x) and 1 - exp(-x), both to a small relative error, for x from 0 to 700. The vectors advance
// in step, since each alone is one long chain of waits.
template <size_t Count>
FEWBITS_INLINE void decay(const Reals (&x)[Count], Decay (&results)[Count]) {
  constexpr double rounder = 0x1.8p52;
  // NOLINTNEXTLINE(modernize-use-std-numbers): cut short, so that its multiples are exact.
  constexpr double ln2_head = 0x1.62e42feep-1;
  constexpr double ln2_tail = 0x1.a39ef35793c76p-33;
  // The series of expm1, as two chains of terms.
  double factorial = 6227020800;  // 13!
  Reals shifted[Count];
  Reals rest[Count];
  Reals odd[Count];
  Reals even[Count];
  FEWBITS_UNROLL
  for (size_t i = 0; i < Count; ++i) {
    shifted[i] = x[i] * std::numbers::log2e + rounder;
    const Reals halvings = shifted[i] - rounder;
    rest[i] = (halvings * ln2_head - x[i]) + halvings * ln2_tail;
    odd[i] = Reals{} + 1 / factorial;
    even[i] = Reals{} + 13 / factorial;
  }
  FEWBITS_UNROLL
  for (int power = 11; power > 1; power -= 2) {
    factorial /= (power + 2) * (power + 1);
    FEWBITS_UNROLL
    for (size_t i = 0; i < Count; ++i) {
      odd[i] = odd[i] * (rest[i] * rest[i]) + 1 / factorial;
      even[i] = even[i] * (rest[i] * rest[i]) + power / factorial;
    }
  }
  FEWBITS_UNROLL
  for (size_t i = 0; i < Count; ++i) {
    const auto scale = Reals((1023 - Words(shifted[i])) << 52);
    const Reals change = scale * (rest[i] + (rest[i] * rest[i]) * (even[i] + rest[i] * odd[i]));
    results[i] = {scale + change, (1 - scale) - change};
  }
}

}  // namespace fewbits::FEWBITS_TIER
