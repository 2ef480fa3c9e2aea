#include "factorization/measure.hpp"

#include <cmath>
#include <numeric>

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
                    uint64_t factor, size_t shift, const int64_t* noise, double* result) {
  constexpr size_t piece_entries = 1 << 16;
  const auto cycles = static_cast<double>(2 * columns + 20);
  // The float sum is exact while it is small.
  const auto add_magnitude = [](double sum, int64_t value) {
    return sum + std::abs(static_cast<double>(value));
  };
  const bool is_short = std::accumulate(vector, vector + columns, 0.0, add_magnitude) < 0x1p31;
  const auto dot = measure_kernels().dot;
  parallel_pieces(
      rows, ceil_div(piece_entries, columns + 1), cycles, [&](size_t first, size_t count) {
        for (size_t row = first; row < first + count; ++row) {
          const uint128_t floored =
              scaled_down(dot(matrix + row * columns, vector, columns, is_short), factor, shift);
          result[row] = static_cast<double>(static_cast<int128_t>(floored + noise[row]));
        }
      });
}

}  // namespace fewbits
