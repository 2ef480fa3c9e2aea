#include "linalg/bit_steps.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "gf2/kernels.hpp"
#include "linalg/matrix.hpp"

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

void substitute_bits(const View& triangle, const View& target) {
  // Transposed, and zero where it is not yet known.
  const Matrix solution = Matrix::zeros(target.columns, triangle.rows, 1);
  // Adds to a row what it takes from the solution's words in [first, end).
  const auto update = [&](size_t row, size_t first, size_t end) {
    for (size_t j = 0; j < target.columns; ++j) {
      *target.words(row) ^=
          dot_bits(triangle.words(row) + first, solution.words(j) + first, end - first) << j;
    }
  };
  constexpr size_t band = 8 * cache_line;
  const size_t words = solution.row_bytes() / 8;
  for (size_t end = triangle.rows; end > 0;) {
    const size_t top = (end - 1) / band * band;
    const size_t known = ceil_div(end, word_bits);
    // Nearly all the work is here, where rows do not wait for each other.
    const auto cycles = static_cast<double>((words - known) * target.columns);
    parallel_pieces(end - top, word_bits, 2 * cycles, [&](size_t first, size_t count) {
      for (size_t row = top + first; row < top + first + count; ++row) update(row, known, words);
    });
    while (end > top) {
      --end;
      update(end, end / word_bits, known);
      for (size_t j = 0; j < target.columns; ++j) set(solution, j, end, get(target, end, j));
    }
  }
}

}  // namespace fewbits
