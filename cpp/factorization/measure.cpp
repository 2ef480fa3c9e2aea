#include "factorization/measure.hpp"

#include "runtime/parallel.hpp"

namespace fewbits {

void noisy_products(const int64_t* matrix, size_t rows, size_t columns, const int64_t* vector,
                    size_t shift, const int64_t* noise, double* result) {
  constexpr size_t piece_entries = 1 << 16;
  const auto cycles = static_cast<double>(2 * columns + 20);
  parallel_pieces(
      rows, ceil_div(piece_entries, columns + 1), cycles, [&](size_t first, size_t count) {
        for (size_t row = first; row < first + count; ++row) {
          // Unsigned, so that a broken promise wraps.
          uint128_t sum = 0;
          for (size_t column = 0; column < columns; ++column) {
            sum +=
                static_cast<uint128_t>(int128_t{matrix[row * columns + column]} * vector[column]);
          }
          const auto floored = static_cast<uint128_t>(static_cast<int128_t>(sum) >> shift);
          result[row] = static_cast<double>(static_cast<int128_t>(floored + noise[row]));
        }
      });
}

}  // namespace fewbits
