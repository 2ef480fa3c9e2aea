// Vector reduction modulo a prime below 2^32, or modulo a polynomial.
#pragma once

#include "field/constants.hpp"
#include "simd/vector.hpp"

namespace fewbits::FEWBITS_TIER {

using HalfWords = Lanes<uint32_t>;

// Adding one of these rounds to an integer, which then stands in the low bits.
inline constexpr float float_rounder = 0x1.8p23F;
inline constexpr double double_rounder = 0x1.8p52;

FEWBITS_INLINE Lanes<float> to_floats(HalfWords signed_values) {
  return __builtin_convertvector(Ints(signed_values), Lanes<float>);
}

// For magnitudes below 2^51.
FEWBITS_INLINE Lanes<double> to_doubles(Words signed_values) {
  const auto rounder = Lanes<double>{} + double_rounder;
  return Lanes<double>(signed_values + Words(rounder)) - rounder;
}

// A number modulo p, from its low bits and an estimate that is off by less than p / 4. The
// quotient must be below 2^20 in 32-bit lanes, and below 2^48 in 64-bit lanes.
FEWBITS_INLINE HalfWords reduce(const FieldConstants& field, HalfWords low, Lanes<float> estimate) {
  const auto prime = static_cast<uint32_t>(field.modulus);
  const auto rounder = Lanes<float>{} + float_rounder;
  const HalfWords quotient =
      HalfWords(estimate * static_cast<float>(field.reciprocal) + rounder) - HalfWords(rounder);
  const HalfWords rest = low - quotient * prime;
  const HalfWords raised = rest + prime;
  return rest < raised ? rest : raised;
}

FEWBITS_INLINE Words reduce(const FieldConstants& field, Words low, Lanes<double> estimate) {
  const Words prime = broadcast(field.modulus);
  const auto rounder = Lanes<double>{} + double_rounder;
  const Words quotient = Words(estimate * field.reciprocal + rounder) - Words(rounder);
  const Words rest =
      low - multiply_unsigned(quotient, prime) - (multiply_unsigned(quotient >> 32, prime) << 32);
  return rest + (prime & Words(Lanes<int64_t>(rest) < 0));
}

FEWBITS_INLINE HalfWords multiply_short(const FieldConstants& field, HalfWords a, HalfWords b) {
  return reduce(field, a * b, to_floats(a) * to_floats(b));
}

// Barrett's reduction. One factor was shifted to the top of its word, so that the part to remove
// is the high half whatever the degree.
FEWBITS_INLINE CarrylessWords reduce(const FieldConstants& field, Halves<CarrylessWords> product) {
  const size_t shift = word_bits - field.degree;
  const CarrylessWords quotient =
      product.high ^ multiply_carryless(product.high, CarrylessWords{} + field.barrett).high;
  const CarrylessWords polynomial = CarrylessWords{} + (field.modulus << shift);
  return (product.low ^ multiply_carryless(quotient, polynomial).low) >> shift;
}

}  // namespace fewbits::FEWBITS_TIER
