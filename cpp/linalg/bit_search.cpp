#include "linalg/bit_search.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "gf2/kernels.hpp"

namespace fewbits {
namespace {

// Rough cycles: to make the tables, and the fixed part of reducing a row without them.
constexpr size_t table_cost = 1000;
constexpr size_t row_cost = 16;

// The sum of the square's rows that a word selects, by one look-up for each of its bytes.
class SumTables {
 public:
  explicit SumTables(std::span<const uint64_t> square) {
    for (size_t byte = 0; byte < sums_.size(); ++byte) {
      auto& sums = sums_[byte];
      sums[0] = 0;
      for (size_t bit = 0, size = 1; bit < 8 && 8 * byte + bit < square.size(); ++bit, size *= 2) {
        const uint64_t row = square[8 * byte + bit];
        for (size_t i = 0; i < size; ++i) sums[size + i] = sums[i] ^ row;
      }
    }
  }

  uint64_t operator()(uint64_t word) const {
    uint64_t sum = 0;
    for (size_t byte = 0; byte < sums_.size(); ++byte) sum ^= sums_[byte][word >> 8 * byte & 255];
    return sum;
  }

 private:
  std::array<std::array<uint64_t, 256>, 8> sums_;
};

}  // namespace

uint64_t find_bit_pivots(const View& panel, std::span<uint64_t> square, std::span<size_t> sources) {
  const auto clear_column = bit_kernels().clear_column;
  const uint64_t all = low_bits(panel.columns);
  const auto word_of = [view = panel, all](size_t row) {
    return *view.words(row) >> view.skew & all;
  };
  std::ranges::fill(square, 0);
  uint64_t open = all;
  size_t wasted = 0;  // On dependent rows, since the last pivot.
  for (size_t row = 0; row < panel.rows && open != 0; ++row) {
    if (wasted > table_cost) {
      const SumTables sum_of(square);
      while (row + 1 < panel.rows && ((word_of(row) ^ sum_of(word_of(row))) & open) == 0) ++row;
    }
    uint64_t remainder = word_of(row);
    if (remainder == 0) continue;
    wasted += row_cost;
    for (uint64_t ones = remainder & ~open; ones != 0; ones &= ones - 1, wasted += 2) {
      remainder ^= square[std::countr_zero(ones)];
    }
    if ((remainder & open) == 0) continue;
    const size_t column = std::countr_zero(remainder & open);
    const uint64_t pivot = remainder ^ uint64_t{1} << column;
    clear_column(square.data(), square.size(), pivot, column);
    square[column] = pivot;
    sources[column] = row;
    open ^= uint64_t{1} << column;
    wasted = 0;
  }
  return all ^ open;
}

}  // namespace fewbits
