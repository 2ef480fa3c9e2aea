// The base case of elimination: finds the pivots of a panel of at most 64 columns.
#pragma once

#include <array>

#include "linalg/matrix.hpp"

namespace fewbits {

// Reads rows only until every column has a pivot, which in a dense panel is soon.
//
// It runs Gauss-Jordan in place on a small tile. Let D be the pivot rows at the pivot columns. In
// the other columns the tile holds the reduced pivot rows; in the pivot columns, where those are
// the identity, it holds I - 1/D instead. Then for any row r of the panel, r - r[pivots] tile is
// r's remainder in the other columns, and its share of 1/D in the pivot columns.
class PivotSearch {
 public:
  // `max_width` is 1, or makes rows of whole words that are shorter than 512 bytes.
  PivotSearch(const Field& field, size_t max_width, uint32_t bits);

  void run(const View& panel);

  // The pivot columns as a set.
  [[nodiscard]] uint64_t columns() const { return columns_; }
  // The panel's row that has its pivot in this column, and the entry that it was divided by.
  [[nodiscard]] size_t source(size_t column) const { return sources_[column]; }
  [[nodiscard]] uint64_t divisor(size_t column) const {
    return square_.is_packed() ? 1 : divisors_[column];
  }
  // The tile, with each row at the index of its pivot column and zero rows between.
  [[nodiscard]] View square() const { return square_.block(0, 0, width_, width_); }

 private:
  [[nodiscard]] uint64_t support(const View& view, size_t row) const;
  size_t take_candidates(const View& panel, size_t batch);
  void exchange(const View& tile, size_t row, size_t column);
  void reduce_candidates(size_t count);

  const Field& field_;
  size_t spare_rows_;
  size_t width_ = 0;
  size_t next_row_ = 0;
  size_t rank_ = 0;
  uint64_t columns_ = 0;
  Matrix tile_;  // The pivot rows in the order found, then the candidates.
  Matrix square_;
  Matrix spread_;  // Both factors of a rank-one update, each the size of the tile.
  Matrix batch_;   // The remainders of the rows under test.
  std::array<size_t, 2 * word_bits> tile_sources_;
  std::array<uint8_t, word_bits> tile_columns_;
  std::array<size_t, word_bits> sources_;
  std::array<uint64_t, word_bits> divisors_;
};

}  // namespace fewbits
