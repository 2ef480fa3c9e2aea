// Products modulo a prime above 2^32.
#pragma once

#include "field/prime_tiles.hpp"

namespace fewbits::FEWBITS_TIER {

// Toom-Cook on limbs, one integer product per evaluation point. Each uses Winograd's
// pairing, a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1, whose last two terms belong to a
// row and to a column. Step k is paired with step k + ceil(depth / 2).
template <size_t Limbs>
struct Toom {
  static constexpr size_t passes = 2 * Limbs - 1;
  // IFMA wants each factor in a word of its own; otherwise a pair shares one.
  static constexpr size_t pair_words = has_ifma ? 2 : 1;
  static constexpr size_t row_step = 1;
  static constexpr size_t rows = tile_rows;
  static constexpr size_t columns = tile_width * word_lanes;
  static constexpr size_t depth_step = 2;
  static constexpr size_t max_depth = 256;
  static constexpr size_t pack_depth = max_depth;
  static constexpr size_t max_area = 2 * cache_budget / (4 * passes * pair_words);
  static constexpr double cycles = 0.5 * passes / word_lanes;
  // Left: [pass][row][word of pair][pair], the last vector of each row for the row's own term.
  static constexpr size_t half_stride = max_depth / 2;
  static constexpr size_t left_stride = pair_words * half_stride + word_lanes;
  static constexpr size_t left_size = round_up(passes * rows * left_stride * 8, cache_line);
  // Right: [pass][pair][word of pair][vector], each pass led by the columns' own terms.
  static constexpr size_t pass_vectors(size_t depth) {
    return (ceil_div(depth, 2) * pair_words + 1) * tile_width;
  }
  static constexpr size_t right_size(size_t depth) {
    return passes * pass_vectors(depth) * vector_size;
  }

  FieldConstants field;

  FEWBITS_INLINE static Words evaluate(Words values, size_t pass) {
    Words sum{};
    FEWBITS_UNROLL
    for (size_t limb = 0; limb < Limbs; ++limb) {
      uint64_t weight = 1;
      for (size_t i = 1; i < Limbs; ++i) weight *= toom_points[pass][i <= limb ? 0 : 1];
      sum += (values >> limb * limb_bits(Limbs) & low_bits(limb_bits(Limbs))) * weight;
    }
    return sum;
  }

  // Stores one point's values of a pair, `gap` words apart if apart, and returns their product.
  FEWBITS_INLINE static Words store_pair(void* out, size_t gap, Words first, Words second,
                                         size_t pass) {
    const Words x = evaluate(first, pass);
    const Words y = evaluate(second, pass);
    if constexpr (has_ifma) {
      store(out, x);
      store(static_cast<uint64_t*>(out) + gap, y);
    } else {
      store(out, x | y << 32);
    }
    return multiply_unsigned(x, y);
  }

  static void pack_left(uint8_t* out, const View& a) {
    const size_t pairs = ceil_div(a.columns, 2);
    for (size_t i = 0; i < a.rows; ++i) {
      const auto target = [&](size_t pass) {
        return reinterpret_cast<uint64_t*>(out) + (pass * rows + i) * left_stride;
      };
      Words own[passes]{};
      for (size_t k = 0; k < pairs; k += word_lanes) {
        const Words first = load_clipped(a.row(i), 8 * k, 8 * pairs);
        const Words second = load_clipped(a.row(i), 8 * (pairs + k), 8 * a.columns);
        FEWBITS_UNROLL
        for (size_t pass = 0; pass < passes; ++pass) {
          own[pass] += store_pair(target(pass) + k, half_stride, first, second, pass);
        }
      }
      FEWBITS_UNROLL
      for (size_t pass = 0; pass < passes; ++pass) {
        uint64_t total = 0;
        for (size_t lane = 0; lane < word_lanes; ++lane) total += own[pass][lane];
        target(pass)[left_stride - 1] = total;
      }
    }
  }

  static void pack_right(uint8_t* out, const View& b) {
    const size_t pairs = ceil_div(b.rows, 2);
    const size_t pass_size = pass_vectors(b.rows);
    for (size_t j = 0; j < tile_width; ++j) {
      auto* panel = reinterpret_cast<Words*>(out) + j;
      const auto row = [&](size_t k) FEWBITS_LAMBDA {
        return k < b.rows ? load_clipped(b.row(k), j * vector_size, 8 * b.columns) : Words{};
      };
      Words own[passes]{};
      for (size_t k = 0; k < pairs; ++k) {
        const Words first = row(pairs + k);
        const Words second = row(k);
        Words* step = panel + (k * pair_words + 1) * tile_width;
        FEWBITS_UNROLL
        for (size_t pass = 0; pass < passes; ++pass) {
          own[pass] -= store_pair(step + pass * pass_size, columns, first, second, pass);
        }
      }
      for (size_t pass = 0; pass < passes; ++pass) panel[pass * pass_size] = own[pass];
    }
  }

  template <class V>
  FEWBITS_INLINE static V add_pair(V sum, const uint64_t* left, const V* right) {
    if constexpr (has_ifma) {
      return add_narrow_product(sum, right[0] + left[0], right[tile_width] + left[half_stride]);
    } else {
      const V factors = right[0] + left[0];
      return sum + multiply_unsigned(factors, factors >> 32);
    }
  }

  using Totals = uint64_t[passes][rows * columns];

  // The weighted sum of the passes needs the scalar multiplier; vectors finish its reduction.
  [[gnu::noinline]] static void interpolate(const FieldConstants& field, const View& view,
                                            Totals& totals, Update update) {
    const View c = view;
    for (size_t i = 0; i < c.rows * columns; ++i) {
      uint64_t low = 0;
      uint64_t high = 0;
      FEWBITS_UNROLL
      for (size_t pass = 0; pass < passes; ++pass) {
        const uint128_t term = uint128_t{totals[pass][i]} * field.toom_weights[pass];
        const uint64_t carry = __builtin_add_overflow(low, static_cast<uint64_t>(term), &low);
        high += static_cast<uint64_t>(term >> 64) + carry;
      }
      totals[0][i] = high;
      totals[1][i] = montgomery_excess(field, low);
    }
    const Words prime = broadcast(field.modulus);
    for (size_t i = 0; i < c.rows * tile_width; ++i) {
      const Words value = subtract_modulo(load<Words>(&totals[0][i * word_lanes]),
                                          load<Words>(&totals[1][i * word_lanes]), prime);
      update_row<uint64_t>(field, c.row(i / tile_width), i % tile_width * word_lanes, c.columns,
                           value, update);
    }
  }

  template <size_t Height>
  [[gnu::noinline]] void tile(const View& c, const uint8_t* left, const uint8_t* right,
                              size_t depth, Update update) const {
    alignas(Words) Totals totals;
    const auto* panel = reinterpret_cast<const Words*>(right);
    for (size_t pass = 0; pass < passes; ++pass) {
      const auto* pairs = reinterpret_cast<const uint64_t*>(left) + pass * rows * left_stride;
      Words sums[Height * tile_width];
      FEWBITS_UNROLL
      for (size_t i = 0; i < Height * tile_width; ++i) {
        sums[i] = panel[i % 2] - pairs[(i / 2 + 1) * left_stride - 1];
      }
      panel += tile_width;
      for (const uint64_t* end = pairs + ceil_div(depth, 2); pairs != end; ++pairs) {
        FEWBITS_UNROLL
        for (size_t i = 0; i < Height * tile_width; ++i) {
          sums[i] = add_pair(sums[i], pairs + i / 2 * left_stride, panel + i % 2);
        }
        panel += pair_words * tile_width;
      }
      FEWBITS_UNROLL
      for (size_t i = 0; i < Height * tile_width; ++i) {
        store(&totals[pass][i * word_lanes], sums[i]);
      }
    }
    interpolate(field, c, totals, update);
  }
};

}  // namespace fewbits::FEWBITS_TIER
