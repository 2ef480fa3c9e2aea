// The inner loop of products over GF(2) and GF(2^m): 8x8 bit matrices applied to vectors of bytes.
#pragma once

#include "linalg/tiling.hpp"

namespace fewbits::FEWBITS_TIER {

// What applying one map to one byte costs.
inline constexpr double map_cycles = 0.5 * digit_count / vector_size;
// The vectors that one step of depth takes in a packed panel.
inline constexpr size_t step_vectors = digit_count * tile_width;

FEWBITS_INLINE void store_digits(Words* step, size_t vector, Words bytes) {
  FEWBITS_UNROLL
  for (size_t digit = 0; digit < digit_count; ++digit) {
    step[digit * tile_width + vector] = digit_of(bytes, digit);
  }
}

// sums[i] ^= maps[i] applied to the bytes whose digits are `digits(digit, vector)`.
template <size_t Height, class Digits>
FEWBITS_INLINE void apply_step(Sums<Height>& sums, const ByteMap* maps, const Digits& digits) {
  FEWBITS_UNROLL
  for (size_t digit = 0; digit < digit_count; ++digit) {
    const Words first = digits(digit, 0);
    const Words second = digits(digit, 1);
    FEWBITS_UNROLL
    for (size_t i = 0; i < Height; ++i) {
      const Words table = digit_table(maps[i], digit);
      sums[i][0] ^= look_up(table, first);
      sums[i][1] ^= look_up(table, second);
    }
  }
}

// All the steps of a packed panel; each has `Stride` maps, of which `Height` are used.
template <size_t Stride, size_t Height>
FEWBITS_INLINE void apply_panel(Sums<Height>& sums, const ByteMap* maps, const Words* panel,
                                size_t steps) {
  if constexpr (has_gfni) {
    // Two steps at a time share a three-way XOR.
    for (; steps >= 2; steps -= 2, maps += 2 * Stride, panel += 2 * step_vectors) {
      FEWBITS_UNROLL
      for (size_t i = 0; i < Height * tile_width; ++i) {
        const auto image = [&](size_t step) FEWBITS_LAMBDA {
          return look_up(digit_table(maps[step * Stride + i / 2], 0),
                         panel[step * step_vectors + i % 2]);
        };
        sums[i / 2][i % 2] = xor_three(sums[i / 2][i % 2], image(0), image(1));
      }
    }
  }
  for (; steps > 0; --steps, maps += Stride, panel += step_vectors) {
    apply_step(sums, maps, [&](size_t digit, size_t vector) FEWBITS_LAMBDA {
      return panel[digit * tile_width + vector];
    });
  }
}

// Sets or adds to the vector at `offset` bytes into a row of `size` bytes.
template <class V>
FEWBITS_INLINE void update_xor(uint8_t* row, size_t offset, size_t size, V value, Update update) {
  if (update != Update::assign) value ^= load_clipped<V>(row, offset, size);
  store_clipped(row, offset, size, value);
}

}  // namespace fewbits::FEWBITS_TIER
