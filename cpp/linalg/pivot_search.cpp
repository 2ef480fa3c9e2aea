#include "linalg/pivot_search.hpp"

#include <bit>
#include <cstring>
#include <limits>

#include "linalg/bit_search.hpp"
#include "linalg/product.hpp"

namespace fewbits {
namespace {

constexpr size_t max_batch = 2048;

// In a small field a few random rows are dependent, and spare candidates save a second round.
size_t spare_rows_for(const Field& field, size_t width) {
  if (width == 1 || field.largest() > 255) return 0;
  return ceil_div(8, std::bit_width(field.largest()));
}

// Fills each row of `left` with its entry of `column`, and each of `right` with the first.
void spread(const View& left, const View& right, const View& column) {
  with_element_type(left.bits / 8, [=]<class T>(T) {
    constexpr uint64_t copies = ~uint64_t{0} / std::numeric_limits<T>::max();
    with_row_size(left, [=](auto size) {
      for (size_t i = 0; i < left.rows; ++i) {
        const uint64_t entries = load<T>(column.row(i)) * copies;
        for (size_t j = 0; j < size; j += 8) store(left.data + i * size + j, entries);
        std::memmove(right.data + i * size, right.data, size);
      }
    });
  });
}

}  // namespace

PivotSearch::PivotSearch(const Field& field, size_t max_width, uint32_t bits)
    : field_(field),
      spare_rows_(spare_rows_for(field, max_width)),
      square_(max_width, max_width, bits) {
  if (square_.is_packed()) return;
  tile_ = Matrix::zeros(max_width + spare_rows_, max_width, bits);
  spread_ = Matrix(2 * tile_.rows, max_width, bits);
}

// Zero if the row is zero in all columns without a pivot; else its lowest bit marks the first.
uint64_t PivotSearch::support(const View& view, size_t row) const {
  return with_element_type(view.bits / 8, [&]<class T>(T) -> uint64_t {
    const uint8_t* elements = view.row(row);
    for (uint64_t rest = low_bits(width_) & ~columns_; rest != 0; rest &= rest - 1) {
      if (load<T>(elements + std::countr_zero(rest) * sizeof(T)) != 0) return rest & -rest;
    }
    return 0;
  });
}

// Appends to the tile the remainders of the next rows, as far as they are not zero.
size_t PivotSearch::take_candidates(const View& panel, size_t batch) {
  View rows = panel.row_range(next_row_, smaller(batch, panel.rows - next_row_));
  if (rank_ > 0) {
    if (batch_.rows < rows.rows) batch_ = Matrix(rows.rows, tile_.columns, tile_.bits);
    const View remainders = batch_.block(0, 0, rows.rows, width_);
    copy(remainders, rows);
    multiply(field_, {remainders, rows, square(), Update::subtract});
    rows = remainders;
  }
  const View room = tile_.block(rank_, 0, width_ + spare_rows_ - rank_, width_);
  size_t count = 0;
  for (size_t i = 0; i < rows.rows && count < room.rows; ++i, ++next_row_) {
    if (support(rows, i) == 0) continue;
    std::memcpy(room.row(count), rows.row(i), rows.row_bytes());
    tile_sources_[rank_ + count++] = next_row_;
  }
  return count;
}

void PivotSearch::exchange(const View& tile, size_t row, size_t column) {
  // The tile is contiguous and small, so a rank-one update is two elementwise calls on all of it.
  const Arithmetic& arithmetic = field_.arithmetic();
  const FieldConstants& constants = field_.constants();
  const View left = spread_.row_range(0, tile.rows);
  const View right = spread_.row_range(tile_.rows, tile.rows);
  divisors_[column] = get(tile, row, column);
  const uint64_t inverse = field_.invert(divisors_[column]);
  fill_elements(right.data, field_.element_size(), right.columns, inverse);
  arithmetic.multiply(constants, right.data, right.data, tile.row(row), right.columns);
  set(right, 0, column, field_.subtract(1, inverse));
  if (tile.rows > 1) {
    spread(left, right, tile.column_range(column, 1));
    const size_t count = tile.rows * tile_.columns;
    arithmetic.multiply(constants, left.data, left.data, right.data, count);
    arithmetic.subtract(constants, tile.data, tile.data, left.data, count);
  }
  copy_row(tile, row, right, 0);
}

void PivotSearch::reduce_candidates(size_t count) {
  const View tile = tile_.block(0, 0, rank_ + count, width_);
  for (size_t row = rank_; row < tile.rows && rank_ < width_; ++row) {
    const uint64_t open = support(tile, row);
    if (open == 0) continue;
    const size_t column = std::countr_zero(open);
    exchange(tile, row, column);
    if (row != rank_) copy_row(tile, rank_, tile, row);
    columns_ |= uint64_t{1} << column;
    sources_[column] = tile_sources_[row];
    tile_columns_[rank_++] = column;
  }
  if (rank_ < width_) clear(square());
  for (size_t row = 0; row < rank_; ++row) copy_row(square_, tile_columns_[row], tile, row);
}

void PivotSearch::run(const View& panel) {
  width_ = panel.columns;
  if (panel.is_packed()) {
    columns_ = find_bit_pivots(panel, {square_.words(0), width_}, sources_);
    return;
  }
  next_row_ = rank_ = columns_ = 0;
  for (size_t batch = tile_.rows; rank_ < width_ && next_row_ < panel.rows;) {
    const size_t count = take_candidates(panel, batch);
    if (count > 0) reduce_candidates(count);
    poll(static_cast<double>(batch * width_));
    // Where candidates are rare, look further ahead.
    if (count < width_ - rank_ + spare_rows_) batch = smaller(max_batch, 4 * batch);
  }
}

}  // namespace fewbits
