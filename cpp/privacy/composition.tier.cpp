#include "privacy/composition.hpp"

#include "simd/vector.hpp"

namespace fewbits::privacy::FEWBITS_TIER {
namespace {

using namespace fewbits::FEWBITS_TIER;

// Calls visit(values) on whole vectors; the last is filled up with `filler`.
template <class Visit>
FEWBITS_INLINE void for_vectors(const double* values, size_t count, double filler,
                                const Visit& visit) {
  size_t i = 0;
  for (; i + word_lanes <= count; i += word_lanes) visit(load<Reals>(values + i));
  Reals rest = Reals{} + filler;
  for (size_t lane = 0; i + lane < count; ++lane) rest[lane] = values[i + lane];
  visit(rest);
}

constexpr double infinity = __builtin_inf();

// 0 unless all are positive and finite.
FEWBITS_INLINE double least_of(const double* values, size_t count) {
  Reals least = Reals{} + infinity;
  Words is_valid = ~Words{};
  for_vectors(values, count, values[0], [&](Reals some) FEWBITS_LAMBDA {
    is_valid &= Words(some > 0) & Words(some < infinity);
    least = some < least ? some : least;
  });
  double found = infinity;
  for (size_t lane = 0; lane < word_lanes; ++lane) {
    if (is_valid[lane] == 0) return 0;
    if (least[lane] < found) found = least[lane];
  }
  return found;
}

Precision relative_precision(const double* multipliers, size_t count) {
  const double least = count == 0 ? 0 : least_of(multipliers, count);
  if (least == 0) return {0, 0, 0};

  // Adding these leaves a term's multiples of 2^-48, and those of 2^-96 in the rest, in the low
  // bits. Sums of whole numbers lose nothing.
  constexpr double coarse = 0x1.8p4;
  constexpr double fine = 0x1.8p-44;
  constexpr size_t piece = 1 << 12;
  int128_t high = 0;
  int128_t low = 0;
  size_t ties = 0;
  for (size_t first = 0; first < count; first += piece) {
    Words sums[3]{};
    for_vectors(multipliers + first, smaller(piece, count - first), infinity,
                [&](Reals some) FEWBITS_LAMBDA {
                  const auto is_tie = Words(some == least);
                  const Reals ratio = least / some;
                  const auto term = Reals(Words(ratio * ratio) & ~is_tie);
                  const Reals rounded = term + coarse;
                  sums[0] += Words(rounded) - Words(Reals{} + coarse);
                  sums[1] += Words((term - (rounded - coarse)) + fine) - Words(Reals{} + fine);
                  sums[2] -= is_tie;
                });
    for (size_t lane = 0; lane < word_lanes; ++lane) {
      high += static_cast<int64_t>(sums[0][lane]);
      low += static_cast<int64_t>(sums[1][lane]);
      ties += sums[2][lane];
    }
  }
  // One unit covers a term's last digits, and the factor its three roundings and those here.
  low += count - ties;
  const double sum = static_cast<double>(high + (low >> 48)) * 0x1p-48 +
                     static_cast<double>(low & ((int64_t{1} << 48) - 1)) * 0x1p-96;
  return {least, ties, sum * (1 + 0x1p-50)};
}

}  // namespace

constinit const CompositionKernels composition_kernels{relative_precision};

}  // namespace fewbits::privacy::FEWBITS_TIER
