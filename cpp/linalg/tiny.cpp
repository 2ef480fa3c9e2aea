#include "linalg/tiny.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "linalg/matrix.hpp"

namespace fewbits {
namespace {

constexpr size_t max_side = 16;
constexpr size_t max_entries = 80;

// Montgomery's products, which are short of a factor R = 2^64.
struct Residues {
  const Field& field;

  // (a x - b y) / R
  [[nodiscard]] uint64_t cross(uint64_t a, uint64_t x, uint64_t b, uint64_t y) const {
    const FieldConstants& constants = field.constants();
    const uint128_t first = uint128_t{a} * x;
    const uint128_t second = uint128_t{b} * y;
    const uint128_t difference = first - second;
    const uint64_t raise = constants.modulus & -static_cast<uint64_t>(first < second);
    return subtract_modulo(static_cast<uint64_t>(difference >> word_bits) + raise,
                           montgomery_excess(constants, static_cast<uint64_t>(difference)),
                           constants.modulus);
  }
  [[nodiscard]] uint64_t times(uint64_t a, uint64_t x) const { return cross(a, x, 0, 0); }
  // R / a
  [[nodiscard]] uint64_t reciprocal(uint64_t a) const {
    return reduce_wide(field.constants(), uint128_t{field.invert(a)} << word_bits);
  }
};

// The same for GF(2), where R is 1.
struct Bits {
  static uint64_t cross(uint64_t a, uint64_t x, uint64_t b, uint64_t y) {
    return (a & x) ^ (b & y);
  }
  static uint64_t times(uint64_t a, uint64_t x) { return a & x; }
  static uint64_t reciprocal(uint64_t a) { return a; }
};

enum class Form : uint8_t { echelon, reduced };

// Each row is a multiple of the one that division would give.
template <class Numbers>
class ScaledRows {
 public:
  ScaledRows(Numbers numbers, const View& matrix, const View& companion, Form form)
      : numbers_(numbers), height_(matrix.rows), width_(matrix.columns + companion.columns) {
    read(matrix, 0);
    read(companion, matrix.columns);
    scales_[0] = 1;
    for (size_t column = 0; column < matrix.columns && rank_ < height_; ++column) {
      size_t source = rank_;
      while (source < height_ && rows_[source][column] == 0) ++source;
      if (source < height_) add_pivot(source, column, form);
    }
  }

  [[nodiscard]] size_t rank() const { return rank_; }
  [[nodiscard]] std::vector<size_t> pivots() const {
    return {pivots_.begin(), pivots_.begin() + static_cast<ptrdiff_t>(rank_)};
  }

  // From the echelon form of a square matrix.
  [[nodiscard]] uint64_t determinant() const {
    if (rank_ < height_) return 0;
    // The scale after the last row is the product of the pivots, with as many factors of R.
    uint64_t divisor = 1;
    for (size_t i = 0; i < rank_; ++i) divisor = numbers_.times(divisor, scales_[i]);
    const uint64_t factor = numbers_.reciprocal(divisor);
    return is_odd_ ? numbers_.cross(0, 0, factor, scales_[rank_])
                   : numbers_.times(factor, scales_[rank_]);
  }

  // From the reduced form. One inversion of the scales' product serves all the rows.
  void write(const View& matrix, const View& companion) const {
    const auto scale = [&](size_t i) { return i < rank_ ? rows_[i][pivots_[i]] : scales_[rank_]; };
    std::array<uint64_t, max_side + 1> products;
    products[0] = 1;
    for (size_t i = 0; i < height_; ++i) products[i + 1] = numbers_.times(products[i], scale(i));
    uint64_t reciprocal = numbers_.reciprocal(products[height_]);
    for (size_t i = height_; i-- > 0;) {
      const uint64_t factor = numbers_.times(reciprocal, products[i]);
      reciprocal = numbers_.times(reciprocal, scale(i));
      const auto write_row = [&](const View& view, const uint64_t* entries) {
        for (size_t j = 0; j < view.columns; ++j) {
          set(view, i, j, entries[j] == 0 ? 0 : numbers_.times(factor, entries[j]));
        }
      };
      write_row(matrix, rows_[i].data());
      write_row(companion, rows_[i].data() + matrix.columns);
    }
  }

 private:
  void read(View view, size_t first) {
    for (size_t i = 0; i < view.rows; ++i) {
      for (size_t j = 0; j < view.columns; ++j) rows_[i][first + j] = get(view, i, j);
    }
  }

  void add_pivot(size_t source, size_t column, Form form) {
    const size_t top = rank_++;
    const size_t width = width_;
    auto& chosen = rows_[top];
    if (source != top) {
      std::swap_ranges(chosen.data(), chosen.data() + width, rows_[source].data());
      is_odd_ = !is_odd_;
    }
    const uint64_t pivot = chosen[column];
    pivots_[top] = column;
    scales_[top + 1] = numbers_.times(scales_[top], pivot);
    for (size_t i = form == Form::reduced ? 0 : top + 1; i < height_; ++i) {
      if (i == top) continue;
      auto& row = rows_[i];
      const uint64_t factor = std::exchange(row[column], 0);
      for (size_t j = i < top ? pivots_[i] : column; j < column; ++j) {
        if (row[j] != 0) row[j] = numbers_.times(pivot, row[j]);
      }
      for (size_t j = column + 1; j < width; ++j) {
        row[j] = numbers_.cross(pivot, row[j], factor, chosen[j]);
      }
    }
  }

  Numbers numbers_;
  size_t height_;
  size_t width_;
  size_t rank_ = 0;
  bool is_odd_ = false;  // The number of swaps.
  std::array<std::array<uint64_t, max_side>, max_side> rows_;
  std::array<size_t, max_side> pivots_;
  std::array<uint64_t, max_side + 1> scales_;  // Of the rows from i on, after i pivots.
};

template <class Use>
auto eliminate(const Field& field, const View& matrix, const View& companion, Form form,
               const Use& use) {
  if (field.is_gf2()) return use(ScaledRows(Bits{}, matrix, companion, form));
  return use(ScaledRows(Residues{field}, matrix, companion, form));
}

}  // namespace

bool is_tiny(const Field& field, const View& matrix, const View& companion) {
  const size_t columns = matrix.columns + companion.columns;
  return (field.is_gf2() || !field.is_binary()) && std::max(matrix.rows, columns) <= max_side &&
         matrix.rows * columns <= max_entries;
}

size_t tiny_rank(const Field& field, const View& matrix) {
  return eliminate(field, matrix, {}, Form::echelon, [](const auto& rows) { return rows.rank(); });
}

std::vector<size_t> tiny_pivots(const Field& field, const View& matrix) {
  return eliminate(field, matrix, {}, Form::echelon,
                   [](const auto& rows) { return rows.pivots(); });
}

uint64_t tiny_determinant(const Field& field, const View& matrix) {
  return eliminate(field, matrix, {}, Form::echelon,
                   [](const auto& rows) { return rows.determinant(); });
}

std::vector<size_t> tiny_row_reduce(const Field& field, const View& matrix, const View& companion) {
  return eliminate(field, matrix, companion, Form::reduced, [&](const auto& rows) {
    rows.write(matrix, companion);
    return rows.pivots();
  });
}

}  // namespace fewbits
