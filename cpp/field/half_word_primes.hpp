// Products modulo a prime below 2^32.
#pragma once

#include "field/prime_tiles.hpp"

namespace fewbits::FEWBITS_TIER {

// Signed 32-bit products, for even and odd columns apart. Before a sum can overflow,
// its high half is folded into a second sum.
struct HalfWord {
  static constexpr size_t row_step = 1;
  static constexpr size_t rows = tile_rows;
  static constexpr size_t columns = half_word_lanes;
  static constexpr size_t depth_step = 1;
  static constexpr size_t max_depth = 256;
  static constexpr size_t pack_depth = 8;
  static constexpr size_t max_area = cache_budget / 4;
  static constexpr double cycles = 0.6 / word_lanes;
  static constexpr size_t left_stride = max_depth * 4;
  static constexpr size_t left_size = rows * left_stride;
  static constexpr size_t right_size(size_t depth) { return depth * vector_size; }

  FieldConstants field;

  FEWBITS_INLINE HalfWords load_balanced(const uint8_t* row, size_t first, size_t count) const {
    return balanced(field, load_widened<HalfWords, uint32_t>(row, first, count));
  }

  void pack_left(uint8_t* out, const View& a) const {
    for (size_t i = 0; i < a.rows; ++i, out += left_stride) {
      const uint8_t* row = a.row(i);
      for (size_t k = 0; k < a.columns; k += half_word_lanes) {
        store(out + 4 * k, load_balanced(row, k, a.columns));
      }
    }
  }

  void pack_right(uint8_t* out, const View& b) const {
    for (size_t k = 0; k < b.rows; ++k) {
      store(out + k * vector_size, load_balanced(b.row(k), 0, b.columns));
    }
  }

  template <size_t Height>
  [[gnu::noinline]] void tile(const View& view, const uint8_t* left, const uint8_t* right,
                              size_t depth, Update update) const {
    // Sums start at 2^63, so that an unsigned shift takes their high halves.
    constexpr uint64_t bias = uint64_t{1} << 63;
    Sums<Height> sums;
    Sums<Height> highs;
    start_sums(sums, broadcast(bias));
    start_sums(highs);
    const auto* panel = reinterpret_cast<const Words*>(right);
    uint64_t total_bias = 0;
    while (depth > 0) {
      const size_t run = smaller(depth, field.products_per_fold);
      FEWBITS_UNROLL_TWICE
      for (size_t step = 0; step < run; ++step, left += 4, ++panel) {
        add_step<left_stride>(sums, left, *panel, load_high_halves(panel),
                              [](Words sum, Words a, Words b)
                                  FEWBITS_LAMBDA { return sum + multiply_signed(a, b); });
      }
      FEWBITS_UNROLL
      for (size_t i = 0; i < Height * tile_width; ++i) {
        highs[i / 2][i % 2] += sums[i / 2][i % 2] >> 32;
        sums[i / 2][i % 2] = with_high_halves(sums[i / 2][i % 2], broadcast(bias));
      }
      asm("" : : "r"(highs) : "memory");  // Leaves the registers to the sums.
      depth -= run;
      total_bias += bias >> 32;
    }
    const View c = view;
    const FieldConstants local = field;
    FEWBITS_UNROLL
    for (size_t i = 0; i < Height; ++i) {
      const auto residues = [&](size_t j) FEWBITS_LAMBDA {
        const Words high = highs[i][j] - total_bias;
        const Words low = sums[i][j] - bias;
        return reduce(local, (high << 32) + low, to_doubles(high) * 0x1p32 + to_doubles(low));
      };
      update_row<uint32_t>(local, c.row(i), 0, c.columns,
                           HalfWords(residues(0) | residues(1) << 32), update);
    }
  }
};

}  // namespace fewbits::FEWBITS_TIER
