// Products modulo 2^16 + 1, which has one residue too many for 16-bit lanes.
#pragma once

#include "field/short_primes.hpp"

namespace fewbits::FEWBITS_TIER {

// A step is a b = (a mod 256) b + (a div 256) (256 b mod p), as below 2^16. The balanced residue
// 2^15 wraps to -2^15, which is 1 too much modulo p. So a panel ends with a list of the steps that
// hold it, and those are taken again to subtract the excess.
struct Fermat : Short<uint32_t, true> {
  static constexpr uint32_t prime = 65537;
  static constexpr size_t pack_depth = max_depth;
  static constexpr size_t steps_size(size_t depth) { return Short::right_size(depth); }
  // The list is a count, and a byte for each step.
  static constexpr size_t right_size(size_t depth) {
    return steps_size(depth) + round_up(sizeof(uint16_t) + depth, vector_size);
  }
  static_assert(max_depth <= 256);

  // -1 in each 16-bit lane that has wrapped, which the other of its pair tells from a true -2^15.
  FEWBITS_INLINE static Words corrections(Words pairs) {
    constexpr uint32_t first_wraps = 0xff808000;   // (2^15, -128)
    constexpr uint32_t second_wraps = 0x80000080;  // (128, 2^15)
    return Words(pair_of(HalfWords(HalfWords(pairs) == first_wraps),
                         HalfWords(HalfWords(pairs) == second_wraps)));
  }

  // NOLINTNEXTLINE(*-shadowing-base-method): schemes are chosen at compile time.
  void pack_right(uint8_t* out, const View& view) const {
    const View b = view;
    const FieldConstants local = field;
    uint8_t* const list = out + steps_size(b.rows);
    uint16_t listed = 0;
    for (size_t k = 0; k < b.rows; ++k) {
      Words wrapped{};
      FEWBITS_UNROLL
      for (size_t j = 0; j < tile_width; ++j, out += vector_size) {
        const auto x = load_clipped<HalfWords>(b.row(k), j * vector_size, 4 * b.columns);
        const HalfWords times_256 = reduce(local, x << 8, to_floats(x << 8));
        const auto pairs = Words(pair_of(balanced(local, x), balanced(local, times_256)));
        store(out, pairs);
        wrapped |= corrections(pairs);
      }
      list[sizeof listed + listed] = static_cast<uint8_t>(k);
      listed += static_cast<uint16_t>(bytes_to_bits(wrapped & 0x0101010101010101U) != 0);
    }
    store(list, listed);
  }

  template <size_t Height>
  [[gnu::noinline]] void tile(const View& view, const uint8_t* left, const uint8_t* right,
                              size_t depth, Update update) const {
    const auto* panel = reinterpret_cast<const Words*>(right);
    Sums<Height, Ints> sums;
    sum_pairs<left_stride>(sums, left, panel, depth);
    const uint8_t* const list = right + steps_size(depth);
    for (size_t i = 0; i < load<uint16_t>(list); ++i) {
      const size_t k = list[sizeof(uint16_t) + i];
      add_pairs<left_stride>(sums, left + 4 * k, corrections(panel[tile_width * k]),
                             corrections(panel[tile_width * k + 1]));
    }
    const View c = view;
    const FieldConstants local = field;
    FEWBITS_UNROLL
    for (size_t i = 0; i < Height * tile_width; ++i) {
      const auto sum = HalfWords(sums[i / 2][i % 2]);
      update_row<uint32_t>(local, c.row(i / 2), i % 2 * half_word_lanes, c.columns,
                           reduce(local, sum, to_floats(sum)), update);
    }
  }
};

// It takes the blocks and the scratch space of the other primes below 2^23.
static_assert(Fermat::max_depth == ShortLimbs::max_depth &&
              Fermat::left_size <= ShortLimbs::left_size &&
              Fermat::right_size(ShortLimbs::depth_step) <=
                  ShortLimbs::right_size(ShortLimbs::depth_step));

}  // namespace fewbits::FEWBITS_TIER
