// Combinations of rows of residues, and thin products, with no packing and one reduction for each
// entry.
//
// An entry is cut into halves of 32 bits. The low half meets the weight w and the high half meets
// 2^32 w mod p, each in three limbs, so three sums hold the whole dot product.
#include "linalg/row_kernels.hpp"

#include "field/prime_tiles.hpp"
#include "linalg/scalar_dot.hpp"

namespace fewbits::FEWBITS_TIER {
namespace {

using Doubles = Lanes<double>;

constexpr size_t limbs = 3;
constexpr size_t limb_width = 22;
static_assert(max_combined_rows % word_lanes == 0);
static_assert(2 * max_combined_rows <= uint64_t{1} << (word_bits - 32 - limb_width));

// The three sums of each lane.
using LimbSums = Words[limbs];

// Reduces numbers below 2^42 p. Their top bits give the quotient, and their low word the rest.
class Reducer {
 public:
  FEWBITS_INLINE explicit Reducer(const FieldConstants& field)
      : prime_(field.modulus),
        dropped_(word_bits - 10 - smaller(__builtin_clzll(prime_), word_bits - 10)),
        reciprocal_(field.reciprocal * real(uint64_t{1} << dropped_)) {}

  // 2^32 times each residue.
  [[nodiscard]] FEWBITS_INLINE Words raise(Words values) const {
    return reduce(values << 32, top_bits(values, 32));
  }

  [[nodiscard]] FEWBITS_INLINE Words total(const LimbSums& sums) const {
    return reduce(sums[0] + (sums[1] << limb_width) + (sums[2] << 2 * limb_width),
                  (sums[0] >> broadcast(dropped_)) + top_bits(sums[1], limb_width) +
                      top_bits(sums[2], 2 * limb_width));
  }

 private:
  // Of the values times 2^place. They fit a mantissa, and each leaves out less than p / 512.
  [[nodiscard]] FEWBITS_INLINE Words top_bits(Words values, uint64_t place) const {
    const uint64_t both = smaller(place, dropped_);
    return values << broadcast(place - both) >> broadcast(dropped_ - both);
  }

  [[nodiscard]] FEWBITS_INLINE Words reduce(Words low, Words top) const {
    const Words prime = broadcast(prime_);
    const Doubles rounder = Doubles{} + double_rounder;
    const Doubles ratio = (Doubles(top | Words(Doubles{} + 0x1p52)) - 0x1p52) * reciprocal_;
    const Doubles rounded = ratio + rounder;
    const Words quotient = Words(rounded) - Words(rounder);
    const Words crossed =
        multiply_unsigned(quotient >> 32, prime) + multiply_unsigned(quotient, prime >> 32);
    const Words rest = low - multiply_unsigned(quotient, prime) - (crossed << 32);
    auto is_negative = Words(Lanes<int64_t>(rest) < 0);
    if (prime_ >> 63 != 0) {
      // The rest can pass 2^63 either way. Its top bit is its sign only where the ratio is unsure.
      const Doubles fraction = ratio - (rounded - rounder);
      is_negative = Words(fraction < -0.25) | (Words(fraction < 0.25) & is_negative);
    }
    return rest + (prime & is_negative);
  }

  uint64_t prime_;
  uint64_t dropped_;  // So many low bits play no part in the quotient.
  double reciprocal_;
};

// [half][limb][row]. The spare vector keeps these arrays from sharing sets of the cache.
using SplitWeights = uint64_t[2][limbs][max_combined_rows + word_lanes];

// What each half of an entry is to be multiplied by, for a vector of rows from `first` on.
FEWBITS_INLINE void split_vector(const Reducer& reducer, SplitWeights& split, size_t first,
                                 Words weights) {
  const Words raised = reducer.raise(weights);
  FEWBITS_UNROLL
  for (size_t limb = 0; limb < limbs; ++limb) {
    store(&split[0][limb][first], weights >> limb * limb_width & low_bits(limb_width));
    store(&split[1][limb][first], raised >> limb * limb_width & low_bits(limb_width));
  }
}

// Splits `count` weights that are `step` words apart. Zeros fill the last vector.
FEWBITS_INLINE void split_weights(const Reducer& reducer, SplitWeights& split,
                                  const uint64_t* weights, ptrdiff_t step, size_t count) {
  const auto split_group = [&](size_t k, size_t lanes) FEWBITS_LAMBDA {
    Words group{};
    FEWBITS_UNROLL
    for (size_t lane = 0; lane < word_lanes; ++lane) {
      if (lane < lanes) group[lane] = weights[static_cast<ptrdiff_t>(k + lane) * step];
    }
    split_vector(reducer, split, k, group);
  };
  size_t k = 0;
  for (; k + word_lanes <= count; k += word_lanes) split_group(k, word_lanes);
  if (k < count) split_group(k, count - k);
}

// So many vectors' sums fit in the registers.
constexpr size_t side_by_side = 3;

// Adds to each out[j] entry(k, j), for k in [first, end), each times a weight or a vector of them.
// The sums start from zero if `first` is.
template <size_t Count, bool IsVector, class Entry>
FEWBITS_INLINE void add_terms(LimbSums* out, const SplitWeights& weights, size_t first, size_t end,
                              const Entry& entry) {
  LimbSums sums[Count];
  FEWBITS_UNROLL
  for (size_t i = 0; i < Count * limbs; ++i) {
    sums[i / limbs][i % limbs] = first == 0 ? Words{} : out[i / limbs][i % limbs];
  }
  for (size_t k = first; k < end; ++k) {
    Words entries[Count];
    FEWBITS_UNROLL
    for (size_t j = 0; j < Count; ++j) entries[j] = entry(k, j);
    FEWBITS_UNROLL
    for (const auto& half : weights) {
      FEWBITS_UNROLL
      for (size_t limb = 0; limb < limbs; ++limb) {
        const Words factor =
            IsVector ? load<Words>(&half[limb][k * word_lanes]) : broadcast(half[limb][k]);
        FEWBITS_UNROLL
        for (size_t j = 0; j < Count; ++j) sums[j][limb] += multiply_unsigned(entries[j], factor);
      }
      FEWBITS_UNROLL
      for (size_t j = 0; j < Count; ++j) entries[j] >>= 32;
    }
  }
  FEWBITS_UNROLL
  for (size_t i = 0; i < Count * limbs; ++i) out[i / limbs][i % limbs] = sums[i / limbs][i % limbs];
}

// Calls body.template operator()<Count>(j) on groups that cover [0, count).
template <class Body>
FEWBITS_INLINE void for_groups(size_t count, const Body& body) {
  for (size_t j = 0; j < count; j += side_by_side) {
    with_height<side_by_side>(
        count - j, [&]<size_t Count>() FEWBITS_LAMBDA { body.template operator()<Count>(j); });
  }
}

// Adds rows [first, end), each times its weight, to the sums of their first `count` vectors.
// It prefetches so many rows ahead.
template <ptrdiff_t Ahead = 0>
FEWBITS_INLINE void add_rows(LimbSums* sums, size_t count, const uint8_t* rows, ptrdiff_t stride,
                             const SplitWeights& weights, size_t first, size_t end) {
  for_groups(count, [&]<size_t Count>(size_t start) FEWBITS_LAMBDA {
    add_terms<Count, false>(
        sums + start, weights, first, end, [=](size_t k, size_t j) FEWBITS_LAMBDA {
          const uint8_t* source =
              rows + static_cast<ptrdiff_t>(k) * stride + (start + j) * vector_size;
          if (Ahead != 0 && j * vector_size % cache_line == 0) {
            __builtin_prefetch(source + Ahead * stride);
          }
          return load<Words>(source);
        });
  });
}

void subtract_combination(const FieldConstants& constants, uint64_t* target, const View& view,
                          size_t first, const uint64_t* weights, size_t step) {
  const FieldConstants field = constants;  // Copies that stores to `target` cannot alias.
  const View rows = view;
  if (rows.rows == 0 || first == rows.columns) return;
  const Reducer reducer(field);
  alignas(Words) SplitWeights split;
  split_weights(reducer, split, weights, static_cast<ptrdiff_t>(step), rows.rows);
  // Reducing apart from summing lets the processor overlap the long chains of several vectors.
  constexpr size_t band = 6 * side_by_side;
  Words wanted{};
  for (size_t lane = 0; lane < word_lanes; ++lane)
    wanted[lane] = -static_cast<uint64_t>(lane >= first % word_lanes);
  for (size_t start = first - first % word_lanes; start < rows.columns;
       start += band * word_lanes) {
    const size_t count = smaller(band, ceil_div(rows.columns - start, word_lanes));
    LimbSums sums[band];
    add_rows(sums, count, rows.data + 8 * start, rows.stride, split, 0, rows.rows);
    for (size_t j = 0; j < count; ++j, wanted = ~Words{}) {
      uint64_t* out = target + start + j * word_lanes;
      store(out, subtract_modulo(load<Words>(out), reducer.total(sums[j]) & wanted,
                                 broadcast(field.modulus)));
    }
  }
}

// The vectors run along the rows of `b`, a few of them at a time, which the processor can read
// ahead in.
void multiply_wide(const FieldConstants& constants, const Product& product) {
  constexpr size_t band = 64 * side_by_side;
  constexpr size_t run = 8;
  const FieldConstants field = constants;
  const View c = product.c;
  const View b = product.b;
  const Reducer reducer(field);
  alignas(Words) SplitWeights split;
  LimbSums sums[band];
  for (size_t i = 0; i < c.rows; ++i) {
    split_weights(reducer, split, product.a.words(i), 1, b.rows);
    for (size_t start = 0; start < c.columns; start += band * word_lanes) {
      const size_t width = smaller(band * word_lanes, c.columns - start);
      const size_t whole = width / word_lanes;
      for (size_t k = 0; k < b.rows; k += run) {
        add_rows<run>(sums, whole, b.data + 8 * start, b.stride, split, k,
                      smaller(k + run, b.rows));
      }
      if (width % word_lanes != 0) {
        add_terms<1, false>(sums + whole, split, 0, b.rows, [&](size_t k, size_t) FEWBITS_LAMBDA {
          return load_clipped(b.row(k), 8 * start + whole * vector_size, 8 * b.columns);
        });
      }
      for (size_t j = 0; j * word_lanes < width; ++j) {
        update_row<uint64_t>(field, c.row(i), start + j * word_lanes, c.columns,
                             reducer.total(sums[j]), product.update);
      }
    }
  }
}

// The sums of so many rows of a tall product are made, and then reduced.
constexpr size_t tall_band = side_by_side * word_lanes;

// Adds to sums[i] entry(row i of `band`, k), for k in [first, end), each times a vector of weights.
template <class Entry>
FEWBITS_INLINE void add_along_rows(LimbSums* sums, const View& band, const SplitWeights& weights,
                                   size_t first, size_t end, const Entry& entry) {
  for_groups(band.rows, [&]<size_t Count>(size_t start) FEWBITS_LAMBDA {
    const uint8_t* rows[Count];
    for (size_t j = 0; j < Count; ++j) rows[j] = band.row(start + j);
    add_terms<Count, true>(sums + start, weights, first, end,
                           [&](size_t k, size_t j) FEWBITS_LAMBDA { return entry(rows[j], k); });
  });
}

// A vector holds some columns of `b`, whose few rows are all split at once.
void multiply_shallow(const FieldConstants& constants, const Product& product) {
  const FieldConstants field = constants;
  const View c = product.c;
  const View a = product.a;
  const Reducer reducer(field);
  alignas(Words) SplitWeights split;
  for (size_t column = 0; column < c.columns; column += word_lanes) {
    for (size_t k = 0; k < a.columns; ++k) {
      split_vector(reducer, split, k * word_lanes,
                   load_clipped(product.b.row(k), 8 * column, 8 * c.columns));
    }
    for (size_t top = 0; top < c.rows; top += tall_band) {
      const size_t count = smaller(tall_band, c.rows - top);
      LimbSums sums[tall_band];
      add_along_rows(sums, a.row_range(top, count), split, 0, a.columns,
                     [](const uint8_t* row, size_t k)
                         FEWBITS_LAMBDA { return broadcast(load<uint64_t>(row + 8 * k)); });
      for (size_t i = 0; i < count; ++i) {
        update_row<uint64_t>(field, c.row(top + i), column, c.columns, reducer.total(sums[i]),
                             product.update);
      }
    }
  }
}

// Lane i of the result is the total of the lanes of sums[i].
FEWBITS_INLINE void add_lanes(LimbSums& totals, const LimbSums* sums, size_t count) {
  for (size_t limb = 0; limb < limbs; ++limb) {
    Words vector{};
    FEWBITS_UNROLL
    for (size_t i = 0; i < word_lanes; ++i) {
      uint64_t total = 0;
      FEWBITS_UNROLL
      for (size_t lane = 0; lane < word_lanes; ++lane) {
        total += sums[smaller(i, count - 1)][limb][lane];
      }
      vector[i] = total;
    }
    totals[limb] = vector;
  }
}

// The vectors run along the depth, for one column of `b` at a time.
void multiply_deep(const FieldConstants& constants, const Product& product) {
  const FieldConstants field = constants;
  const View c = product.c;
  const View a = product.a;
  const size_t whole = a.columns / word_lanes;
  const Reducer reducer(field);
  alignas(Words) SplitWeights split;
  for (size_t column = 0; column < c.columns; ++column) {
    split_weights(reducer, split, product.b.words(0) + column, product.b.stride / 8, a.columns);
    for (size_t top = 0; top < c.rows; top += tall_band) {
      const size_t count = smaller(tall_band, c.rows - top);
      LimbSums sums[tall_band];
      const View band = a.row_range(top, count);
      add_along_rows(sums, band, split, 0, whole, [](const uint8_t* row, size_t k) FEWBITS_LAMBDA {
        return load<Words>(row + k * vector_size);
      });
      if (a.columns % word_lanes != 0) {
        add_along_rows(sums, band, split, whole, whole + 1,
                       [&](const uint8_t* row, size_t k) FEWBITS_LAMBDA {
                         return load_clipped(row, k * vector_size, 8 * a.columns);
                       });
      }
      for (size_t first = 0; first < count; first += word_lanes) {
        const size_t lanes = smaller(word_lanes, count - first);
        LimbSums totals;
        add_lanes(totals, sums + first, lanes);
        const Words entries = reducer.total(totals);
        for (size_t i = 0; i < lanes; ++i) {
          update_residue<uint64_t>(field, c.row(top + first + i) + 8 * column, entries[i],
                                   product.update);
        }
      }
    }
  }
}

void multiply_tall(const FieldConstants& field, const Product& product) {
  const size_t depth = product.b.rows;
  const size_t columns = product.c.columns;
  // In steps for each row of the product; a reduction takes about three.
  const size_t shallow = ceil_div(columns, word_lanes) * (depth + 3);
  const size_t deep = columns * (ceil_div(depth, word_lanes) + 4);
  const bool fits = depth * word_lanes <= max_combined_rows;
  (fits && shallow < deep ? multiply_shallow : multiply_deep)(field, product);
}

}  // namespace

constinit const RowKernels row_kernels{subtract_combination, multiply_tall, multiply_wide};

}  // namespace fewbits::FEWBITS_TIER
