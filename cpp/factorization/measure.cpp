#include "factorization/measure.hpp"

#include "runtime/parallel.hpp"

namespace fewbits {
namespace {

uint128_t shifted_down(uint128_t value, size_t shift) {
  return static_cast<uint128_t>(static_cast<int128_t>(value) >> shift);
}

// Unsigned, so that a broken promise wraps. Two sums halve the wait for the carries.
uint128_t dot(const int64_t* left, const int64_t* right, size_t count) {
  const auto product = [&](size_t i) {
    return static_cast<uint128_t>(int128_t{left[i]} * right[i]);
  };
  uint128_t even = count % 2 == 0 ? 0 : product(count - 1);
  uint128_t odd = 0;
  for (size_t i = 0; i + 1 < count; i += 2) {
    even += product(i);
    odd += product(i + 1);
  }
  return even + odd;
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
  parallel_pieces(
      rows, ceil_div(piece_entries, columns + 1), cycles, [&](size_t first, size_t count) {
        for (size_t row = first; row < first + count; ++row) {
          const uint128_t floored =
              scaled_down(dot(matrix + row * columns, vector, columns), factor, shift);
          result[row] = static_cast<double>(static_cast<int128_t>(floored + noise[row]));
        }
      });
}

}  // namespace fewbits
