// Matrix products over GF(p): exact integer sums, reduced once per block of depth.
#include "field/kernels.hpp"
#include "field/reduction.hpp"
#include "linalg/tiling.hpp"

namespace fewbits::FEWBITS_TIER {
namespace {

constexpr size_t half_word_lanes = vector_size / 4;

// The residues in (-p/2, p/2), whose products are four times smaller.
FEWBITS_INLINE HalfWords balanced(const FieldConstants& field, HalfWords values) {
  const auto prime = static_cast<uint32_t>(field.modulus);
  return values - (HalfWords(values > prime / 2) & prime);
}

template <class V, class Old>
FEWBITS_INLINE V updated(V value, V prime, Update update, const Old& old) {
  if (update == Update::assign) return value;
  return update == Update::add ? add_modulo(old(), value, prime)
                               : subtract_modulo(old(), value, prime);
}

template <class T>
FEWBITS_INLINE void update_row(const FieldConstants& field, uint8_t* row, size_t first,
                               size_t count, HalfWords value, Update update) {
  const auto prime = HalfWords{} + static_cast<uint32_t>(field.modulus);
  store_narrowed<T>(row, first, count, updated(value, prime, update, [&]() FEWBITS_LAMBDA {
                      return load_widened<HalfWords, T>(row, first, count);
                    }));
}

// One step of a tile: sums[i][j] = add(sums[i][j], left[i], right[j]) for 32-bit left entries.
template <size_t Stride, size_t Height, class Add>
FEWBITS_INLINE void add_step(Sums<Height>& sums, const uint8_t* left, Words first,
                             Words second, const Add& add) {
  FEWBITS_UNROLL
  for (size_t i = 0; i < Height; ++i) {
    const Words factor = broadcast(load<uint32_t>(left + i * Stride));
    sums[i][0] = add(sums[i][0], factor, first);
    sums[i][1] = add(sums[i][1], factor, second);
  }
}

// Below 2^16: dot products of 16-bit pairs. A pair is two steps of depth or, if that would
// overflow (Split), one step as a b = (a mod 256) b + (a div 256) (256 b mod p).
template <class T, bool Split>
struct Short {
  static constexpr size_t row_step = 1;
  static constexpr size_t rows = tile_rows;
  static constexpr size_t columns = tile_width * half_word_lanes;
  static constexpr size_t depth_step = Split ? 1 : 2;
  static constexpr size_t max_pairs = 256;
  static constexpr size_t max_depth = max_pairs * depth_step;
  static constexpr size_t max_area = cache_budget / 4 * depth_step;
  static constexpr double cycles = 0.5 / (half_word_lanes * depth_step);
  static constexpr size_t left_stride = max_pairs * 4;
  static constexpr size_t left_size = rows * left_stride;
  static constexpr size_t right_size(size_t depth) {
    return ceil_div(depth, depth_step) * tile_width * vector_size;
  }

  FieldConstants field;

  FEWBITS_INLINE static HalfWords pair(HalfWords low, HalfWords high) {
    return (low & 0xffff) | high << 16;
  }

  void pack_left(uint8_t* out, const View& a) const {
    using Shorts = Lanes<uint16_t>;
    const auto prime = static_cast<uint16_t>(field.modulus);
    for (size_t i = 0; i < a.rows; ++i, out += left_stride) {
      const uint8_t* row = a.row(i);
      for (size_t k = 0; k < a.columns; k += half_word_lanes * depth_step) {
        if constexpr (Split) {
          const HalfWords whole = balanced(field, load_widened<HalfWords, T>(row, k, a.columns));
          const auto high = HalfWords(Ints(whole + 128) >> 8);
          store(out + 4 * k, pair(whole - (high << 8), high));
        } else {
          const auto values = load_widened<Shorts, T>(row, k, a.columns);
          store(out + 2 * k, values - (Shorts(values > static_cast<uint16_t>(prime / 2)) & prime));
        }
      }
    }
  }

  void pack_right(uint8_t* out, const View& b) const {
    for (size_t k = 0; k < b.rows; k += depth_step) {
      for (size_t first = 0; first < columns; first += half_word_lanes, out += vector_size) {
        const auto low = load_widened<HalfWords, T>(b.row(k), first, b.columns);
        HalfWords high{};
        if constexpr (Split) {
          high = reduce(field, low << 8, to_floats(low << 8));
        } else if (k + 1 < b.rows) {
          high = load_widened<HalfWords, T>(b.row(k + 1), first, b.columns);
        }
        store(out, pair(balanced(field, low), balanced(field, high)));
      }
    }
  }

  template <size_t Height>
  [[gnu::noinline]] void tile(const View& c, const uint8_t* left, const uint8_t* right, size_t depth,
            Update update) const {
    Sums<Height> sums;
    start_sums(sums);
    const auto* panel = reinterpret_cast<const Words*>(right);
    const uint8_t* const end = left + 4 * ceil_div(depth, depth_step);
    for (; left != end; left += 4, panel += tile_width) {
      add_step<left_stride>(sums, left, panel[0], panel[1],
                            [](Words sum, Words a, Words b)
                                FEWBITS_LAMBDA { return add_short_products(sum, a, b); });
    }
    FEWBITS_UNROLL
    for (size_t i = 0; i < Height; ++i) {
      FEWBITS_UNROLL
      for (size_t j = 0; j < tile_width; ++j) {
        const auto sum = HalfWords(sums[i][j]);
        update_row<T>(field, c.row(i), j * half_word_lanes, c.columns,
                      reduce(field, sum, to_floats(sum)), update);
      }
    }
  }
};

// Below 2^32: signed 32-bit products, for even and odd columns apart. Before a sum can overflow,
// its high half is folded into a second sum.
struct HalfWord {
  static constexpr size_t row_step = 1;
  static constexpr size_t rows = tile_rows;
  static constexpr size_t columns = half_word_lanes;
  static constexpr size_t depth_step = 1;
  static constexpr size_t max_depth = 256;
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
  [[gnu::noinline]] void tile(const View& c, const uint8_t* left, const uint8_t* right, size_t depth,
            Update update) const {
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
      for (const Words* end = panel + run; panel != end; left += 4, ++panel) {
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
    FEWBITS_UNROLL
    for (size_t i = 0; i < Height; ++i) {
      const auto residues = [&](size_t j) FEWBITS_LAMBDA {
        const Words high = highs[i][j] - total_bias;
        const Words low = sums[i][j] - bias;
        return reduce(field, (high << 32) + low, to_doubles(high) * 0x1p32 + to_doubles(low));
      };
      update_row<uint32_t>(field, c.row(i), 0, c.columns,
                           HalfWords(residues(0) | residues(1) << 32), update);
    }
  }
};

// Above 2^32, one step of depth at a time: for products too shallow to repay cutting limbs.
void multiply_words(const FieldConstants& constants, const Product& product) {
  const FieldConstants field = constants;
  const auto [c, a, b, update] = product;
  for (size_t i = 0; i < c.rows; ++i) {
    uint64_t* target = c.words(i);
    for (size_t k = 0; k < b.rows; ++k) {
      const uint64_t entry = a.words(i)[k];
      const uint64_t factor =
          to_montgomery(field, update == Update::subtract ? entry : field.modulus - entry);
      const uint64_t* source = b.words(k);
      const bool keeps = k > 0 || update != Update::assign;
      for (size_t j = 0; j < c.columns; ++j) {
        target[j] = subtract_modulo(keeps ? target[j] : 0,
                                    montgomery_reduce(field, uint128_t{factor} * source[j]),
                                    field.modulus);
      }
    }
  }
}

// Above 2^32: Toom-Cook on limbs, one integer product per evaluation point. Each uses Winograd's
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
      uint8_t* row = c.row(i / tile_width);
      const size_t offset = i % tile_width * vector_size;
      const Words value = subtract_modulo(load<Words>(&totals[0][i * word_lanes]),
                                          load<Words>(&totals[1][i * word_lanes]), prime);
      store_clipped(row, offset, 8 * c.columns, updated(value, prime, update, [&]() FEWBITS_LAMBDA {
                      return load_clipped(row, offset, 8 * c.columns);
                    }));
    }
  }

  template <size_t Height>
  [[gnu::noinline]] void tile(const View& c, const uint8_t* left, const uint8_t* right, size_t depth,
            Update update) const {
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

  static void multiply(const FieldConstants& field, const Product& product, uint8_t* scratch) {
    if (product.b.rows <= 2) return multiply_words(field, product);
    multiply_tiled<Toom>(field, product, scratch);
  }
};

}  // namespace

constinit const PrimeProducts prime_products{
    kernel_of<Short<uint8_t, false>>(),    kernel_of<Short<uint16_t, false>>(),
    kernel_of<Short<uint16_t, true>>(),    kernel_of<HalfWord>(),
    kernel_of<Toom<2>>(Toom<2>::multiply), kernel_of<Toom<3>>(Toom<3>::multiply)};

}  // namespace fewbits::FEWBITS_TIER
