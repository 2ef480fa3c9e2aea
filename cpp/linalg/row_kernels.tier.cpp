// Combinations of rows of residues, with no packing and one reduction for each entry.
//
// An entry is cut into halves of 32 bits. The low half meets the weight w and the high half meets
// 2^32 w mod p, each in three limbs, so three sums hold the whole dot product.
#include "linalg/row_kernels.hpp"

#include "field/reduction.hpp"
#include "linalg/tiling.hpp"

namespace fewbits::FEWBITS_TIER {
namespace {

using Doubles = Lanes<double>;

constexpr size_t limbs = 3;
constexpr size_t limb_width = 22;
static_assert(max_combined_rows % word_lanes == 0);
static_assert(max_combined_rows << (32 + limb_width + 1) <= uint64_t{1} << 63);

// Each half is written into the mantissa of a power of two.
FEWBITS_INLINE Doubles to_rounded_doubles(Words values) {
  const Doubles high = Doubles(values >> 32 | Words(Doubles{} + 0x1p84)) - (0x1p84 + 0x1p52);
  return high + Doubles((values & low_bits(32)) | Words(Doubles{} + 0x1p52));
}

// A number below 2^42 p, modulo p, from its low word and an estimate that is good to 50 bits.
FEWBITS_INLINE Words reduce_wide(const FieldConstants& field, Words low, Doubles estimate) {
  const Words prime = broadcast(field.modulus);
  const Doubles rounder = Doubles{} + double_rounder;
  const Doubles ratio = estimate * field.reciprocal;
  const Doubles rounded = ratio + rounder;
  const Words quotient = Words(rounded) - Words(rounder);
  const Words crossed =
      multiply_unsigned(quotient >> 32, prime) + multiply_unsigned(quotient, prime >> 32);
  const Words rest = low - multiply_unsigned(quotient, prime) - (crossed << 32);
  // The rest can pass 2^63 either way. Its top bit is its sign only where the estimate is unsure.
  const Doubles fraction = ratio - (rounded - rounder);
  const Words is_negative =
      Words(fraction < -0.25) | (Words(fraction < 0.25) & Words(Lanes<int64_t>(rest) < 0));
  return rest + (prime & is_negative);
}

// The three sums of each lane.
using LimbSums = Words[limbs];

FEWBITS_INLINE Words reduce_sums(const FieldConstants& field, const LimbSums& sums) {
  constexpr auto base = static_cast<double>(uint64_t{1} << limb_width);
  return reduce_wide(field, sums[0] + (sums[1] << limb_width) + (sums[2] << 2 * limb_width),
                     to_rounded_doubles(sums[0]) + to_rounded_doubles(sums[1]) * base +
                         to_rounded_doubles(sums[2]) * (base * base));
}

// [half][limb][row]. The spare vector keeps these arrays from sharing sets of the cache.
using SplitWeights = uint64_t[2][limbs][max_combined_rows + word_lanes];

// What each half of an entry is to be multiplied by, for a vector of rows from `first` on.
FEWBITS_INLINE void split_weights(const FieldConstants& field, SplitWeights& split, size_t first,
                                  Words weights) {
  const Words raised = reduce_wide(field, weights << 32, to_rounded_doubles(weights) * 0x1p32);
  FEWBITS_UNROLL
  for (size_t limb = 0; limb < limbs; ++limb) {
    store(&split[0][limb][first], weights >> limb * limb_width & low_bits(limb_width));
    store(&split[1][limb][first], raised >> limb * limb_width & low_bits(limb_width));
  }
}

template <size_t Width>
FEWBITS_INLINE void sum_rows(LimbSums* out, const uint8_t* row, ptrdiff_t stride, size_t count,
                             const SplitWeights& weights) {
  LimbSums sums[Width];
  FEWBITS_UNROLL
  for (size_t i = 0; i < Width * limbs; ++i) sums[i / limbs][i % limbs] = Words{};
  for (size_t k = 0; k < count; ++k) {
    const uint8_t* const source = row + static_cast<ptrdiff_t>(k) * stride;
    Words entries[Width];
    FEWBITS_UNROLL
    for (size_t j = 0; j < Width; ++j) entries[j] = load<Words>(source + j * vector_size);
    FEWBITS_UNROLL
    for (const auto& half : weights) {
      FEWBITS_UNROLL
      for (size_t limb = 0; limb < limbs; ++limb) {
        const Words factor = broadcast(half[limb][k]);
        FEWBITS_UNROLL
        for (size_t j = 0; j < Width; ++j) sums[j][limb] += multiply_unsigned(entries[j], factor);
      }
      FEWBITS_UNROLL
      for (size_t j = 0; j < Width; ++j) entries[j] >>= 32;
    }
  }
  FEWBITS_UNROLL
  for (size_t i = 0; i < Width * limbs; ++i) out[i / limbs][i % limbs] = sums[i / limbs][i % limbs];
}

void subtract_combination(const FieldConstants& constants, uint64_t* target, const View& view,
                          size_t first, const uint64_t* weights, size_t step) {
  const FieldConstants field = constants;  // Copies that stores to `target` cannot alias.
  const View rows = view;
  if (rows.rows == 0 || first == rows.columns) return;
  alignas(Words) SplitWeights split;
  for (size_t k = 0; k < rows.rows; k += word_lanes) {
    Words group{};
    FEWBITS_UNROLL
    for (size_t lane = 0; lane < word_lanes; ++lane) {
      group[lane] = weights[smaller(k + lane, rows.rows - 1) * step];
    }
    split_weights(field, split, k, group);
  }
  // Reducing apart from summing lets the processor overlap the long chains of several vectors.
  constexpr size_t band = 8 * tile_width;
  Words wanted{};
  for (size_t lane = 0; lane < word_lanes; ++lane)
    wanted[lane] = -static_cast<uint64_t>(lane >= first % word_lanes);
  for (size_t start = first - first % word_lanes; start < rows.columns;
       start += band * word_lanes) {
    const size_t count = smaller(band, ceil_div(rows.columns - start, word_lanes));
    LimbSums sums[band];
    for (size_t j = 0; j < count; j += tile_width) {
      with_height<tile_width>(count - j, [&]<size_t Width>() {
        sum_rows<Width>(sums + j, rows.data + 8 * start + j * vector_size, rows.stride, rows.rows,
                        split);
      });
    }
    for (size_t j = 0; j < count; ++j, wanted = ~Words{}) {
      uint64_t* out = target + start + j * word_lanes;
      store(out, subtract_modulo(load<Words>(out), reduce_sums(field, sums[j]) & wanted,
                                 broadcast(field.modulus)));
    }
  }
}

}  // namespace

constinit const RowKernels row_kernels{subtract_combination};

}  // namespace fewbits::FEWBITS_TIER
