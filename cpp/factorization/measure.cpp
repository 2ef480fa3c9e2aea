#include "factorization/measure.hpp"

#include <array>
#include <cmath>
#include <numeric>

#include "privacy/scaling.hpp"
#include "runtime/parallel.hpp"

namespace fewbits {
namespace {

uint128_t shifted_down(uint128_t value, size_t shift) {
  return static_cast<uint128_t>(static_cast<int128_t>(value) >> shift);
}

// floor(value * factor / 2^shift), for a value in two's complement.
uint128_t scaled_down(uint128_t value, uint64_t factor, size_t shift) {
  const uint128_t high = shifted_down(value, word_bits) * factor;
  const uint128_t low = uint128_t{static_cast<uint64_t>(value)} * factor;
  if (shift < word_bits) return (high << (word_bits - shift)) + (low >> shift);
  return shifted_down(high + (low >> word_bits), shift - word_bits);
}

}  // namespace

void noisy_products(const int64_t* matrix, size_t rows, size_t columns, const int64_t* vector,
                    Scaling scaling, const int64_t* noise, double* result) {
  constexpr size_t piece_entries = 1 << 16;
  constexpr size_t most_rows = 256;
  const auto cycles = static_cast<double>(2 * columns + 20);
  // The float sum is exact while it is small.
  const auto add_magnitude = [](double sum, int64_t value) {
    return sum + std::abs(static_cast<double>(value));
  };
  const bool is_short = std::accumulate(vector, vector + columns, 0.0, add_magnitude) < 0x1p31;
  const auto dots = measure_kernels().dots;
  const size_t piece = smaller(most_rows, ceil_div(piece_entries, columns + 1));
  parallel_pieces(rows, piece, cycles, [&](size_t first, size_t count) {
    std::array<uint128_t, most_rows> sums;
    dots(matrix + first * columns, count, vector, columns, is_short, sums.data());
    for (size_t i = 0; i < count; ++i) {
      const uint128_t noisy =
          scaled_down(sums[i], scaling.factor, scaling.shift) + noise[first + i];
      result[first + i] = privacy::to_real(static_cast<int128_t>(noisy)) / scaling.divisor;
    }
  });
}

}  // namespace fewbits
