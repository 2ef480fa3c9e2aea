// What the kernels know of a field, and scalar arithmetic modulo a 64-bit prime.
#pragma once

#include "runtime/basics.hpp"

namespace fewbits {

// A wide prime's elements are cut into two or three limbs, and multiplied as polynomials by
// evaluation at these points, given as (numerator, denominator).
inline constexpr size_t toom_passes = 5;
inline constexpr uint64_t toom_points[toom_passes][2] = {{0, 1}, {1, 0}, {1, 1}, {2, 1}, {1, 2}};
// Sums of two evaluations stay below 2^26, so their products fit IFMA's 52 bits.
FEWBITS_INLINE constexpr size_t limb_bits(size_t limbs) { return limbs == 2 ? 24 : 22; }

struct FieldConstants {
  // A prime, or a polynomial without its leading term.
  uint64_t modulus;
  // Its scaled reciprocal, without the leading bit: x^(degree + 64) / polynomial, or
  // (2^128 - 1) / (p shifted to the top of a word).
  uint64_t barrett;

  // GF(2^m)
  uint32_t degree;
  const uint8_t* maps;  // The tier's byte maps of all elements; set for products only.

  // GF(p)
  double reciprocal;
  uint64_t products_per_fold;          // Below 2^32: how many balanced products a word can sum.
  uint64_t montgomery_inverse;         // 1 / p modulo 2^64.
  uint64_t toom_weights[toom_passes];  // Of each point's sum in the product, times 2^64.
};

// These two also take vectors.
template <class T>
FEWBITS_INLINE T subtract_modulo(T a, T b, T prime) {
  // A mask, because compilers turn a choice into a branch that no processor can predict.
  if constexpr (sizeof(T) <= sizeof(uint64_t)) {
    return a - b + (prime & -static_cast<T>(a < b));
  } else {
    return a - b + (prime & T(a < b));
  }
}

template <class T>
FEWBITS_INLINE T add_modulo(T a, T b, T prime) {
  return subtract_modulo<T>(a, prime - b, prime);
}

// The high word of the multiple of p whose low word is `low`.
FEWBITS_INLINE uint64_t montgomery_excess(const FieldConstants& field, uint64_t low) {
  const uint64_t multiple = low * field.montgomery_inverse;
  return static_cast<uint64_t>(uint128_t{multiple} * field.modulus >> 64);
}

// Division by a precomputed reciprocal (Moller and Granlund). The dividend is below 2^64 p, and was
// shifted as far as takes p to the top of a word.
FEWBITS_INLINE uint64_t reduce_shifted(const FieldConstants& field, uint128_t dividend, int shift) {
  const uint64_t divisor = field.modulus << shift;
  const uint128_t estimate =
      uint128_t{field.barrett} * static_cast<uint64_t>(dividend >> 64) + dividend;
  uint64_t rest =
      static_cast<uint64_t>(dividend) - (static_cast<uint64_t>(estimate >> 64) + 1) * divisor;
  rest += divisor & -static_cast<uint64_t>(rest > static_cast<uint64_t>(estimate));
  return (rest >= divisor ? rest - divisor : rest) >> shift;
}

// The value is below 2^64 p.
FEWBITS_INLINE uint64_t reduce_wide(const FieldConstants& field, uint128_t value) {
  const int shift = __builtin_clzll(field.modulus);
  return reduce_shifted(field, value << (shift & 63), shift);
}

FEWBITS_INLINE uint64_t multiply_modulo(const FieldConstants& field, uint64_t a, uint64_t b) {
  const int shift = __builtin_clzll(field.modulus);
  return reduce_shifted(field, uint128_t{a << shift} * b, shift);
}

}  // namespace fewbits
