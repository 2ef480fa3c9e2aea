#include "linalg/stretch.hpp"

#include <algorithm>
#include <bit>

#include "linalg/columns.hpp"
#include "linalg/prefetch.hpp"
#include "linalg/product.hpp"

namespace fewbits {
namespace {

// The copy of a panel's pivot rows takes at most this many bytes a row.
constexpr size_t strip_size = 16384;

// Drops columns from the right while they are zero in `rows`, as in a band or an identity.
View without_zero_tail(const View& view, size_t first_row, size_t rows) {
  const size_t step = view.is_packed() ? 512 : 64;
  size_t end = view.columns;
  while (end > 0) {
    const size_t start = (end - 1) / step * step;
    if (!is_zero(view.block(first_row, start, rows, end - start))) break;
    end = start;
  }
  return view.column_range(0, end);
}

}  // namespace

Stretch::Stretch(const Field& field, const View& columns, size_t top, const Widths& widths,
                 PivotSearch& search, WorkSpace& space)
    : field_(field),
      widths_(widths),
      search_(search),
      space_(space),
      block_(columns.rows_from(top)),
      top_(top),
      inverses_(Matrix::zeros(smaller(block_.rows, block_.columns), widths.panel, block_.bits)) {
  steps_.reserve(inverses_.rows);
  panel_starts_.reserve(inverses_.rows / widths.panel + 2);
  panel_starts_.push_back(0);
  factor_range(0, columns.columns);
}

void Stretch::apply(const View& columns) const {
  if (columns.is_empty()) return;
  const View target = columns.rows_from(top_);
  // The processor foresees the rest of a row once its first lines are read.
  constexpr size_t rows_ahead = 8;
  constexpr size_t head_bits = 8 * (8 * cache_line);
  const View head = target.column_range(0, smaller(target.columns, head_bits / target.bits));
  for (size_t row = 0; row < rank(); ++row) {
    if (row + rows_ahead < rank()) {
      prefetch<Intent::write>(head.row_range(row + rows_ahead, 1));
      prefetch<Intent::write>(head.row_range(steps_[row + rows_ahead].source, 1));
    }
    if (steps_[row].source == row) continue;
    swap_rows(target, row, steps_[row].source);
    poll(static_cast<double>(target.row_bytes()) / 8);
  }
  apply_panels(0, target);
}

void Stretch::factor_range(size_t first_column, size_t end_column) {
  const size_t width = end_column - first_column;
  if (width <= widths_.panel) return factor_panel(first_column, width);
  const size_t step =
      width <= widths_.leaf ? widths_.panel : round_up(ceil_div(width, 2), widths_.leaf);
  for (size_t column = first_column; column < end_column && rank() < block_.rows; column += step) {
    const size_t end = smaller(end_column, column + step);
    const size_t first_panel = panel_count();
    factor_range(column, end);
    apply_panels(first_panel, block_.column_range(end, end_column - end));
  }
}

void Stretch::factor_panel(size_t first_column, size_t width) {
  const size_t top = rank();
  const View panel = block_.rows_from(top).column_range(first_column, width);
  search_.run(panel);
  poll(static_cast<double>(panel.rows * panel.row_bytes()));
  const uint64_t columns = search_.columns();
  if (columns == 0) return;
  swap_pivot_rows_up(first_column);
  panel_starts_.push_back(rank());

  const size_t count = rank() - top;
  const View tile = search_.square();
  for (size_t i = 0; i < count; ++i) {
    const size_t row = steps_[top + i].column - first_column;
    if (row != i) copy_row(tile, i, tile, row);
  }
  gather_columns(inverses_.block(top, 0, count, count), tile.row_range(0, count), {&columns, 1});
  // While every column has had a pivot, the multipliers are already in their place.
  if (rank() < first_column + width) {
    gather_columns(block_.rows_from(rank()).column_range(top, count), panel.rows_from(count),
                   {&columns, 1});
  }

  clear(panel.row_range(0, count));
  const uint64_t others = low_bits(width) & ~columns;
  for (size_t i = 0; i < count; ++i) {
    set(panel, i, steps_[top + i].column - first_column, 1);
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
void Stretch::swap_pivot_rows_up(size_t first_column) {
  const size_t top = rank();
  for (uint64_t columns = search_.columns(); columns != 0; columns &= columns - 1) {
    const size_t column = std::countr_zero(columns);
    const size_t row = rank();
    size_t source = top + search_.source(column);
    while (source < row) source = steps_[source].source;  // Follows a row that was swapped away.
    if (source != row) swap_rows(block_, row, source);
    steps_.push_back({first_column + column, source, search_.divisor(column)});
  }
}

// Does the row operations, but for the swaps, of the panels from `first_panel` on.
void Stretch::apply_panels(size_t first_panel, const View& columns) const {
  if (first_panel == panel_count()) return;
  const size_t top = panel_starts_[first_panel];
  const View target = without_zero_tail(columns, top, rank() - top);
  if (target.is_empty()) return;
  const Matrix spare(smaller(widths_.panel, rank() - top),
                     smaller(target.columns, 8 * strip_size / target.bits), target.bits);
  solve_forward(first_panel, panel_count(), target, spare);
  subtract_multiples(first_panel, panel_count(), target.rows, target);
}

// Subtracts the panels' pivot rows from the rows below them, down to `end_row`.
void Stretch::subtract_multiples(size_t first_panel, size_t end_panel, size_t end_row,
                                 const View& target) const {
  const size_t top = panel_starts_[first_panel];
  const size_t below = panel_starts_[end_panel];
  multiply(field_,
           {target.row_range(below, end_row - below),
            block_.block(below, top, end_row - below, below - top),
            target.row_range(top, below - top), Update::subtract},
           &space_);
}

void Stretch::solve_forward(size_t first_panel, size_t end_panel, const View& target,
                            const View& spare) const {
  if (end_panel - first_panel > 1) {
    const size_t middle = (first_panel + end_panel) / 2;
    solve_forward(first_panel, middle, target, spare);
    subtract_multiples(first_panel, middle, panel_starts_[end_panel], target);
    return solve_forward(middle, end_panel, target, spare);
  }
  const size_t top = panel_starts_[first_panel];
  const size_t count = panel_starts_[end_panel] - top;
  if (count == 1 && field_.is_gf2()) return;  // D is 1.
  for (size_t column = 0; column < target.columns; column += spare.columns) {
    const View rows =
        target.block(top, column, count, smaller(spare.columns, target.columns - column));
    const View original = spare.block(0, 0, count, rows.columns);
    copy(original, rows);
    multiply(field_, {rows, inverses_.block(top, 0, count, count), original, Update::subtract});
  }
}

}  // namespace fewbits
