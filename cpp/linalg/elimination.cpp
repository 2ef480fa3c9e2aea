#include "linalg/elimination.hpp"

#include <algorithm>
#include <bit>

#include "linalg/product.hpp"

namespace fewbits {
namespace {

// The copy of a panel's pivot rows takes at most this many bytes a row.
constexpr size_t strip_size = 16384;

// The search costs the square of this per pivot; products narrower than a tile waste lanes.
size_t panel_width_for(const Field& field, const View& matrix) {
  if (matrix.is_packed()) return word_bits;
  const size_t narrow = field.is_binary() && matrix.bits < 64 ? 16 : 8;
  return smaller(matrix.rows, matrix.columns) > 24 * narrow ? 2 * narrow : narrow;
}

size_t leaf_width_for(const Field& field, const View& matrix, size_t panel_width) {
  if (matrix.is_packed()) return panel_width == 1 ? word_bits : 8 * cache_line;
  return field.is_binary() ? 4 * panel_width : panel_width;
}

// Drops columns from the right while they are zero in `rows`, as in a band or an identity.
View without_zero_tail(const View& view, size_t first_row, size_t rows) {
  const size_t step = view.is_packed() ? 512 : 64;
  size_t end = view.columns;
  while (end > step) {
    const size_t start = (end - 1) / step * step;
    if (!is_zero(view.block(first_row, start, rows, end - start))) break;
    end = start;
  }
  return view.column_range(0, end);
}

}  // namespace

Elimination::Elimination(const Field& field, const View& matrix, const View& companion,
                         Purpose purpose)
    : field_(field),
      matrix_(matrix),
      companion_(companion),
      panel_width_(purpose == Purpose::factor ? 1 : panel_width_for(field, matrix)),
      leaf_width_(leaf_width_for(field, matrix, panel_width_)),
      search_(field, panel_width_, matrix.bits) {
  const size_t most_pivots = smaller(matrix.rows, matrix.columns);
  // Deep enough for fast products, narrow enough that its multipliers take little memory.
  const size_t stretch = purpose == Purpose::factor
                             ? matrix.columns
                             : std::max(leaf_width_, std::bit_floor(most_pivots / 3));
  multipliers_ = Matrix::zeros(matrix.rows, smaller(stretch, most_pivots), matrix.bits);
  pivot_rows_ =
      Matrix(smaller(panel_width_, most_pivots),
             smaller(std::max(matrix.columns, companion.columns), 8 * strip_size / matrix.bits),
             matrix.bits);
  pivots_.reserve(most_pivots);
  divisors_.reserve(most_pivots);
  swaps_.reserve(most_pivots);
  if (!matrix.is_packed()) field.expect_inversions(16 * most_pivots);

  for (size_t column = 0; column < matrix.columns && rank() < matrix.rows; column += stretch) {
    const size_t end = smaller(matrix.columns, column + stretch);
    const size_t first_panel = panel_count();
    stretch_start_ = rank();
    factor(column, end);
    apply(first_panel, matrix.columns_from(end));
    apply(first_panel, companion);
  }
}

void Elimination::factor(size_t first_column, size_t end_column) {
  const size_t width = end_column - first_column;
  if (width <= panel_width_) return factor_panel(first_column, width);
  const size_t step =
      width <= leaf_width_ ? panel_width_ : round_up(ceil_div(width, 2), leaf_width_);
  for (size_t column = first_column; column < end_column && rank() < matrix_.rows; column += step) {
    const size_t end = smaller(end_column, column + step);
    const size_t first_panel = panel_count();
    factor(column, end);
    apply(first_panel, matrix_.column_range(end, end_column - end));
  }
}

void Elimination::factor_panel(size_t first_column, size_t width) {
  const size_t top = rank();
  const View panel = matrix_.rows_from(top).column_range(first_column, width);
  search_.run(panel);
  poll(static_cast<double>(panel.rows * panel.row_bytes()));
  const uint64_t columns = search_.columns();
  if (columns == 0) return;
  swap_pivot_rows_up(first_column);
  panel_starts_.push_back(rank());

  const size_t count = rank() - top;
  const View multipliers = multipliers_.rows_from(top).column_range(top - stretch_start_, count);
  const View tile = search_.square();
  for (size_t i = 0; i < count; ++i) {
    const size_t row = pivots_[top + i] - first_column;
    if (row != i) copy_row(tile, i, tile, row);
  }
  gather_columns(multipliers.row_range(0, count), tile.row_range(0, count), {&columns, 1});
  // Each row is a cache miss, so a band is cleared while it is still near, and threads share them.
  parallel_pieces(panel.rows - count, 256, 24, [&](size_t first, size_t rows) {
    const View band = panel.row_range(count + first, rows);
    gather_columns(multipliers.row_range(count + first, rows), band, {&columns, 1});
    clear(band);
  });

  clear(panel.row_range(0, count));
  const uint64_t others = low_bits(width) & ~columns;
  for (size_t i = 0; i < count; ++i) {
    set(panel, i, pivots_[top + i] - first_column, 1);
    if (others == 0) continue;
    if (panel.is_packed()) {
      *panel.words(i) |= *tile.words(i) & others;
      continue;
    }
    for (uint64_t rest = others; rest != 0; rest &= rest - 1) {
      set(panel, i, std::countr_zero(rest), get(tile, i, std::countr_zero(rest)));
    }
  }
}

// Records the pivots that the search found, and brings their rows up in column order.
void Elimination::swap_pivot_rows_up(size_t first_column) {
  const size_t top = rank();
  // Left of the panel these rows are zero.
  const View rest = matrix_.columns_from(first_column);
  const View multipliers = multipliers_.column_range(0, top - stretch_start_);
  for (uint64_t columns = search_.columns(); columns != 0; columns &= columns - 1) {
    const size_t column = std::countr_zero(columns);
    const size_t row = rank();
    size_t source = top + search_.source(column);
    while (source < row) source = swaps_[source];  // Follows a row that was swapped away.
    if (source != row) {
      for (const View& view : {rest, multipliers, companion_}) {
        if (!view.is_empty()) swap_rows(view, row, source);
      }
    }
    swaps_.push_back(source);
    pivots_.push_back(first_column + column);
    divisors_.push_back(search_.divisor(column));
  }
}

// Does the row operations of the panels from `first_panel` on.
void Elimination::apply(size_t first_panel, const View& columns) {
  if (first_panel == panel_count() || columns.is_empty()) return;
  const size_t top = panel_starts_[first_panel];
  const View target = without_zero_tail(columns, top, rank() - top);
  solve_forward(first_panel, panel_count(), target);
  subtract_multiples(first_panel, panel_count(), target.rows, target);
}

// Subtracts the panels' pivot rows from the rows below them, down to `end_row`.
void Elimination::subtract_multiples(size_t first_panel, size_t end_panel, size_t end_row,
                                     const View& target) const {
  const size_t top = panel_starts_[first_panel];
  const size_t below = panel_starts_[end_panel];
  multiply(field_, {target.row_range(below, end_row - below),
                    multipliers_.block(below, top - stretch_start_, end_row - below, below - top),
                    target.row_range(top, below - top), Update::subtract});
}

void Elimination::solve_forward(size_t first_panel, size_t end_panel, const View& target) {
  if (end_panel - first_panel > 1) {
    const size_t middle = (first_panel + end_panel) / 2;
    solve_forward(first_panel, middle, target);
    subtract_multiples(first_panel, middle, panel_starts_[end_panel], target);
    return solve_forward(middle, end_panel, target);
  }
  const size_t top = panel_starts_[first_panel];
  const size_t count = panel_starts_[end_panel] - top;
  if (count == 1 && field_.is_gf2()) return;  // D is 1.
  for (size_t column = 0; column < target.columns; column += pivot_rows_.columns) {
    const View rows =
        target.block(top, column, count, smaller(pivot_rows_.columns, target.columns - column));
    const View original = pivot_rows_.block(0, 0, count, rows.columns);
    copy(original, rows);
    multiply(field_, {rows, multipliers_.block(top, top - stretch_start_, count, count), original,
                      Update::subtract});
  }
}

// The matrix's pivot columns have been gathered at its left.
void Elimination::solve_backward(size_t first_panel, size_t end_panel, const View& target) const {
  if (end_panel - first_panel < 2 || target.is_empty()) return;
  const size_t middle = (first_panel + end_panel) / 2;
  const size_t top = panel_starts_[first_panel];
  const size_t split = panel_starts_[middle];
  const size_t end = panel_starts_[end_panel];
  solve_backward(middle, end_panel, target);
  multiply(field_,
           {target.row_range(top, split - top), matrix_.block(top, split, split - top, end - split),
            target.row_range(split, end - split), Update::subtract});
  solve_backward(first_panel, middle, target);
}

void Elimination::reduce_companion() {
  multipliers_ = {};
  if (panel_count() < 2) return;
  if (const size_t span = pivots_.back() + 1; span != rank()) {
    gather_columns(matrix_.block(0, 0, rank(), rank()), matrix_.block(0, 0, rank(), span),
                   column_set(pivots_, span));
  }
  solve_backward(0, panel_count(), companion_);
}

void Elimination::reduce() {
  multipliers_ = {};
  if (panel_count() < 2) return;
  // Columns without a pivot are solved apart from those with one; past the last pivot, in place.
  const size_t span =
      smaller(matrix_.columns, round_up(pivots_.back() + 1, matrix_.is_packed() ? word_bits : 1));
  const View mixed = matrix_.block(0, 0, rank(), span);
  const ColumnSet others = complement(column_set(pivots_, span), span);
  const Matrix free = Matrix::zeros(rank(), span - rank(), matrix_.bits);
  gather_columns(free, mixed, others);
  reduce_companion();
  solve_backward(0, panel_count(), free);
  solve_backward(0, panel_count(), matrix_.columns_from(span));
  scatter_columns(mixed, free, others);
  for (size_t i = 0; i < rank(); ++i) set(mixed, i, pivots_[i], 1);
}

}  // namespace fewbits
