#include "linalg/crout.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "linalg/row_kernels.hpp"
#include "linalg/scalar_dot.hpp"

namespace fewbits {
namespace {

// The side of the largest square at which this beat the products, on AVX2.
constexpr size_t max_side_for(uint64_t prime) {
  if (prime >> 2 * limb_bits(2) != 0) return 128;
  return prime >> 32 != 0 ? 64 : 20;
}
static_assert(max_side_for(~uint64_t{0}) <= max_combined_rows);

// With a word for each entry, and laid out as the kernels need. The entries are unset.
Matrix word_rows(size_t rows, size_t columns) {
  Matrix matrix(rows, round_up(columns, words_in_line), word_bits);
  clear(matrix.columns_from(columns));
  matrix.columns = columns;
  return matrix;
}

// Between the field's storage and words.
void convert(const View& target, const View& source) {
  if (source.is_empty()) return;
  if (target.bits == source.bits) return copy(target, source);
  with_element_type(smaller(target.bits, source.bits) / 8, [=]<class T>(T) {
    for (size_t i = 0; i < source.rows; ++i) {
      if (target.bits == word_bits) {
        std::copy_n(reinterpret_cast<const T*>(source.row(i)), source.columns, target.words(i));
      } else {
        std::copy_n(source.words(i), source.columns, reinterpret_cast<T*>(target.row(i)));
      }
    }
  });
}

// Leaves zeros behind.
void take_column(std::span<uint64_t> entries, View column) {
  for (uint64_t& entry : entries) {
    entry = std::exchange(*reinterpret_cast<uint64_t*>(column.data), 0);
    column.data += column.stride;
  }
}

// By Montgomery's method. The rows are too short to repay splitting the factor for vectors.
void scale(FieldConstants field, std::span<uint64_t> row, uint64_t factor) {
  const uint64_t raised = reduce_wide(field, uint128_t{factor} << word_bits);
  for (uint64_t& entry : row) {
    const uint128_t product = uint128_t{entry} * raised;
    entry =
        subtract_modulo(static_cast<uint64_t>(product >> word_bits),
                        montgomery_excess(field, static_cast<uint64_t>(product)), field.modulus);
  }
}

}  // namespace

bool suits_crout(const Field& field, const View& matrix, const View& companion) {
  if (field.is_binary()) return false;
  const size_t side = max_side_for(field.constants().modulus);
  return matrix.rows * (matrix.columns + companion.columns) <= side * side;
}

Steps factor_crout(const Field& field, const View& matrix, const View& companion,
                   bool keeps_multipliers) {
  const RowKernels& kernels = row_kernels();
  const size_t rows = matrix.rows;
  const Matrix upper = word_rows(rows, matrix.columns + companion.columns);
  const Matrix lower = word_rows(smaller(rows, matrix.columns), rows);  // Transposed.
  convert(upper, matrix);
  convert(upper.columns_from(matrix.columns), companion);

  Steps steps;
  steps.reserve(lower.rows);
  // Each of the two factors is brought up to date with weights from a column of the other.
  const auto update = [&](uint64_t* target, const View& factor, size_t first, const View& other,
                          size_t column) {
    kernels.subtract_combination(field.constants(), target, factor.row_range(0, steps.size()),
                                 first, other.words(0) + column, other.stride / 8);
  };
  for (size_t column = 0; column < matrix.columns && steps.size() < rows; ++column) {
    const size_t top = steps.size();
    uint64_t* const candidates = lower.words(top);
    std::fill_n(candidates + top - top % words_in_line, words_in_line, 0);  // Vectors read these.
    take_column({candidates + top, candidates + rows}, upper.block(top, column, rows - top, 1));
    update(candidates, lower, top, upper, column);
    size_t source = top;
    while (source < rows && candidates[source] == 0) ++source;
    if (source == rows) continue;
    if (source != top) {
      swap_rows(upper, top, source);
      for (size_t k = 0; k <= top; ++k) std::swap(lower.words(k)[top], lower.words(k)[source]);
    }
    uint64_t* const row = upper.words(top);
    update(row, upper, column + 1, lower, top);
    scale(field.constants(), {row + column + 1, row + upper.columns},
          field.invert(candidates[top]));
    row[column] = 1;
    steps.push_back({column, source, candidates[top]});
  }
  for (size_t i = steps.size(); i < companion.rows; ++i) {
    update(upper.words(i), upper, matrix.columns, lower, i);
  }

  convert(matrix, upper.column_range(0, matrix.columns));
  convert(companion, upper.columns_from(matrix.columns));
  for (size_t k = 0; keeps_multipliers && k < steps.size(); ++k) {
    for (size_t i = k + 1; i < rows; ++i) set(matrix, i, k, lower.words(k)[i]);
  }
  return steps;
}

void substitute_crout(const Field& field, const View& triangle, const View& target) {
  const size_t size = triangle.rows;
  const FieldConstants& constants = field.constants();
  std::array<uint64_t, max_combined_rows> words;
  const View widened{reinterpret_cast<uint8_t*>(words.data()), 0, 1, size, word_bits};
  const bool is_vector = target.columns == 1;
  const Matrix solution = is_vector ? Matrix(size, 1, word_bits) : word_rows(size, target.columns);
  convert(solution, target.row_range(0, size));
  for (size_t known = size - 1; known > 0; --known) {
    View weights = triangle.row_range(known - 1, 1).columns_from(known);
    if (weights.bits != word_bits) {
      convert(widened, weights);
      weights = widened;
    }
    uint64_t* const row = solution.words(known - 1);
    if (is_vector) {
      // One column would fill one lane of each vector.
      const uint64_t sum = scalar_dot(constants, weights.words(0), solution.row(known),
                                      solution.stride, size - known);
      *row = subtract_modulo(*row, sum, constants.modulus);
    } else {
      row_kernels().subtract_combination(constants, row, solution.rows_from(known), 0,
                                         weights.words(0), 1);
    }
  }
  convert(target, solution);
}

}  // namespace fewbits
