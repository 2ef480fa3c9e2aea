// Products modulo a prime below 2^23, as dot products of pairs of 16-bit integers.
#pragma once

#include "field/prime_tiles.hpp"

namespace fewbits::FEWBITS_TIER {

using Shorts = Lanes<uint16_t>;

FEWBITS_INLINE HalfWords pair_of(HalfWords low, HalfWords high) {
  return (low & 0xffff) | high << 16;
}

// Signed values as low + high 2^Bits, with |low| at most 2^(Bits - 1).
template <size_t Bits>
FEWBITS_INLINE Halves<HalfWords> signed_limbs(HalfWords values) {
  const auto high = HalfWords(Ints(values + (1U << (Bits - 1))) >> Bits);
  return {values - (high << Bits), high};
}

// Left rows are `Stride` bytes apart.
template <size_t Stride, size_t Height>
FEWBITS_INLINE void add_pairs(Sums<Height, Ints>& sums, const uint8_t* left, Words first,
                              Words second) {
  add_step<Stride>(sums, left, first, second, [](Ints sum, Words a, Words b) FEWBITS_LAMBDA {
    return add_short_products(sum, a, b);
  });
}

template <size_t Stride, size_t Height>
FEWBITS_INLINE void sum_pairs(Sums<Height, Ints>& sums, const uint8_t* left, const Words* panel,
                              size_t pairs) {
  start_sums(sums);
  FEWBITS_UNROLL_TWICE
  for (size_t pair = 0; pair < pairs; ++pair, left += 4, panel += tile_width) {
    add_pairs<Stride>(sums, left, panel[0], panel[1]);
  }
}

// Below 2^16, with even and odd columns apart. A pair is two steps of depth or, if that would
// overflow (Split), one step as a b = (a mod 256) b + (a div 256) (256 b mod p).
template <class T, bool Split>
struct Short {
  static constexpr size_t row_step = 1;
  static constexpr size_t rows = tile_rows;
  static constexpr size_t columns = tile_width * half_word_lanes;
  static constexpr size_t depth_step = Split ? 1 : 2;
  static constexpr size_t max_pairs = 256;
  static constexpr size_t max_depth = max_pairs * depth_step;
  static constexpr size_t pack_depth = 8;
  static constexpr size_t max_area = cache_budget / 4 * depth_step;
  static constexpr double cycles = 0.5 / (half_word_lanes * depth_step);
  static constexpr size_t left_stride = max_pairs * 4;
  static constexpr size_t left_size = rows * left_stride;
  static constexpr size_t right_size(size_t depth) {
    return ceil_div(depth, depth_step) * tile_width * vector_size;
  }

  FieldConstants field;

  void pack_left(uint8_t* out, const View& view) const {
    const View a = view;
    for (size_t i = 0; i < a.rows; ++i, out += left_stride) {
      const uint8_t* row = a.row(i);
      for (size_t k = 0; k < a.columns; k += half_word_lanes * depth_step) {
        if constexpr (Split) {
          const auto limbs =
              signed_limbs<8>(balanced(field, load_widened<HalfWords, T>(row, k, a.columns)));
          store(out + 4 * k, pair_of(limbs.low, limbs.high));
        } else {
          store(out + 2 * k, balanced(field, load_widened<Shorts, T>(row, k, a.columns)));
        }
      }
    }
  }

  void pack_right(uint8_t* out, const View& view) const {
    const View b = view;
    for (size_t k = 0; k < b.rows; k += depth_step, out += tile_width * vector_size) {
      const auto first = load_widened<Shorts, T>(b.row(k), 0, b.columns);
      Shorts second{};
      if constexpr (Split) {
        const auto times_256 = [&](HalfWords x) FEWBITS_LAMBDA {
          return reduce(field, x << 8, to_floats(x << 8));
        };
        second =
            Shorts(times_256(HalfWords(first) & 0xffff) | times_256(HalfWords(first) >> 16) << 16);
      } else if (k + 1 < b.rows) {
        second = load_widened<Shorts, T>(b.row(k + 1), 0, b.columns);
      }
      const auto low = HalfWords(balanced(field, first));
      const auto high = HalfWords(balanced(field, second));
      store(out, pair_of(low, high));
      store(out + vector_size, pair_of(low >> 16, high >> 16));
    }
  }

  template <size_t Height>
  [[gnu::noinline]] void tile(const View& view, const uint8_t* left, const uint8_t* right,
                              size_t depth, Update update) const {
    Sums<Height, Ints> sums;
    sum_pairs<left_stride>(sums, left, reinterpret_cast<const Words*>(right),
                           ceil_div(depth, depth_step));
    const View c = view;
    const FieldConstants local = field;
    FEWBITS_UNROLL
    for (size_t i = 0; i < Height; ++i) {
      const auto residues = [&](size_t j) FEWBITS_LAMBDA {
        return reduce(local, HalfWords(sums[i][j]), to_floats(HalfWords(sums[i][j])));
      };
      update_row<T>(local, c.row(i), 0, c.columns, Shorts(residues(0) | residues(1) << 16), update);
    }
  }
};

// From 2^16 to 2^23: Karatsuba's three products of two 12-bit limbs. Step k is paired with step
// k + ceil(depth / 2).
struct ShortLimbs {
  static constexpr size_t passes = 3;
  static constexpr size_t bits = 12;
  static constexpr size_t row_step = 1;
  static constexpr size_t rows = tile_rows;
  static constexpr size_t columns = tile_width * half_word_lanes;
  static constexpr size_t depth_step = 2;
  static constexpr size_t max_depth = 256;
  static constexpr size_t pack_depth = max_depth;
  static constexpr size_t max_area = cache_budget / (2 * passes);
  static constexpr double cycles = 0.25 * passes / half_word_lanes;
  static constexpr size_t left_stride = max_depth * 2;
  static constexpr size_t left_size = passes * rows * left_stride;
  static constexpr size_t right_size(size_t depth) {
    return passes * ceil_div(depth, 2) * tile_width * vector_size;
  }

  FieldConstants field;

  // Stores the low limbs, the high limbs and their sums, `gap` bytes apart.
  FEWBITS_INLINE void store_passes(uint8_t* out, size_t gap, HalfWords first,
                                   HalfWords second) const {
    const auto x = signed_limbs<bits>(balanced(field, first));
    const auto y = signed_limbs<bits>(balanced(field, second));
    store(out, pair_of(x.low, y.low));
    store(out + gap, pair_of(x.high, y.high));
    store(out + 2 * gap, pair_of(x.low + x.high, y.low + y.high));
  }

  void pack_left(uint8_t* out, const View& view) const {
    const View a = view;
    const size_t pairs = ceil_div(a.columns, 2);
    for (size_t i = 0; i < a.rows; ++i, out += left_stride) {
      for (size_t k = 0; k < pairs; k += half_word_lanes) {
        store_passes(out + 4 * k, rows * left_stride,
                     load_clipped<HalfWords>(a.row(i), 4 * k, 4 * pairs),
                     load_clipped<HalfWords>(a.row(i), 4 * (pairs + k), 4 * a.columns));
      }
    }
  }

  void pack_right(uint8_t* out, const View& view) const {
    const View b = view;
    const size_t pairs = ceil_div(b.rows, 2);
    for (size_t i = 0; i < pairs * tile_width; ++i, out += vector_size) {
      const auto row = [&](size_t k) FEWBITS_LAMBDA {
        if (k >= b.rows) return HalfWords{};
        return load_clipped<HalfWords>(b.row(k), i % tile_width * vector_size, 4 * b.columns);
      };
      store_passes(out, right_size(b.rows) / passes, row(i / tile_width),
                   row(pairs + i / tile_width));
    }
  }

  template <size_t Height>
  [[gnu::noinline]] void tile(const View& view, const uint8_t* left, const uint8_t* right,
                              size_t depth, Update update) const {
    const size_t pairs = ceil_div(depth, 2);
    HalfWords totals[passes][Height * tile_width];
    for (size_t pass = 0; pass < passes; ++pass) {
      Sums<Height, Ints> sums;
      sum_pairs<left_stride>(sums, left + pass * rows * left_stride,
                             reinterpret_cast<const Words*>(right) + pass * pairs * tile_width,
                             pairs);
      FEWBITS_UNROLL
      for (size_t i = 0; i < Height * tile_width; ++i)
        totals[pass][i] = HalfWords(sums[i / 2][i % 2]);
    }
    const View c = view;
    const FieldConstants local = field;
    const auto shifted_plus = [&](HalfWords high, HalfWords low) FEWBITS_LAMBDA {
      return reduce(local, (high << bits) + low,
                    to_floats(high) * float{1U << bits} + to_floats(low));
    };
    for (size_t i = 0; i < Height * tile_width; ++i) {
      const HalfWords low = totals[0][i];
      const HalfWords high = totals[1][i];
      const HalfWords top = reduce(local, high, to_floats(high));
      update_row<uint32_t>(local, c.row(i / tile_width), i % tile_width * half_word_lanes,
                           c.columns,
                           shifted_plus(shifted_plus(top, totals[2][i] - low - high), low), update);
    }
  }
};

}  // namespace fewbits::FEWBITS_TIER
