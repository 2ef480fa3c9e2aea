// What the product schemes of prime fields share.
#pragma once

#include "field/reduction.hpp"
#include "linalg/tiling.hpp"

namespace fewbits::FEWBITS_TIER {

inline constexpr size_t half_word_lanes = vector_size / 4;

// The residues in (-p/2, p/2), whose products are four times smaller.
template <class V>
FEWBITS_INLINE V balanced(const FieldConstants& field, V values) {
  const auto prime = static_cast<LaneOf<V>>(field.modulus);
  return values - (V(values > static_cast<LaneOf<V>>(prime / 2)) & prime);
}

// Updates the elements of type T from `first` on, in a row of `count`.
template <class T, class V>
FEWBITS_INLINE void update_row(const FieldConstants& field, uint8_t* row, size_t first,
                               size_t count, V value, Update update) {
  if (update != Update::assign) {
    const V prime = V{} + static_cast<LaneOf<V>>(field.modulus);
    const V old = load_widened<V, T>(row, first, count);
    value =
        update == Update::add ? add_modulo(old, value, prime) : subtract_modulo(old, value, prime);
  }
  store_narrowed<T>(row, first, count, value);
}

// One step of a tile: sums[i][j] = add(sums[i][j], left[i], right[j]) for 32-bit left entries.
template <size_t Stride, size_t Height, class V, class Add>
FEWBITS_INLINE void add_step(Sums<Height, V>& sums, const uint8_t* left, Words first, Words second,
                             const Add& add) {
  FEWBITS_UNROLL
  for (size_t i = 0; i < Height; ++i) {
    const Words factor = broadcast(load<uint32_t>(left + i * Stride));
    sums[i][0] = add(sums[i][0], factor, first);
    sums[i][1] = add(sums[i][1], factor, second);
  }
}

}  // namespace fewbits::FEWBITS_TIER
