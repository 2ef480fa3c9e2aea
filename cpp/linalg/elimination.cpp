#include "linalg/elimination.hpp"

#include <algorithm>
#include <bit>
#include <optional>

#include "linalg/crout.hpp"
#include "linalg/product.hpp"
#include "linalg/schedule.hpp"

namespace fewbits {
namespace {

// Looking ahead visits each pair of stretches.
constexpr size_t max_stretches = 256;

Stretch::Widths widths_for(const Field& field, const View& matrix, Elimination::Purpose purpose) {
  const size_t leaf_panels = field.is_binary() ? 4 : 1;
  if (purpose == Elimination::Purpose::factor) {
    return {1, matrix.is_packed() ? word_bits : leaf_panels, matrix.columns};
  }
  const size_t most_pivots = smaller(matrix.rows, matrix.columns);
  // The search costs the square of this per pivot; products narrower than a tile waste lanes.
  const size_t narrow = field.is_binary() && matrix.bits < 64 ? 16 : 8;
  size_t panel = most_pivots > 24 * narrow ? 2 * narrow : narrow;
  if (matrix.is_packed()) panel = word_bits;
  const size_t leaf = matrix.is_packed() ? 8 * cache_line : leaf_panels * panel;
  // A stretch is wide enough to make deep products.
  return {panel, leaf, std::max(leaf, std::bit_floor(most_pivots / 3))};
}

// Narrower blocks would make products too shallow.
size_t least_block_width(const View& matrix) { return matrix.is_packed() ? 8 * cache_line : 128; }

// Sliced products need this depth, and half this width.
constexpr size_t sliced_stretch = 512;

// Where each stretch starts when looking ahead, then the end. Wide stretches make deep products,
// but each must be factored in the time that the other threads spend on the columns after it.
std::vector<size_t> plan_stretches(const Field& field, const View& matrix, const View& companion,
                                   const Stretch::Widths& widths, size_t threads) {
  size_t least = least_block_width(matrix);
  if (field.is_binary() && widths.stretch >= sliced_stretch) {
    least = std::max(least, sliced_stretch / 2);
  }
  std::vector<size_t> starts{0};
  while (starts.back() < matrix.columns) {
    const size_t rest = matrix.columns + companion.columns - starts.back();
    size_t width = std::clamp(std::bit_floor(rest / (2 * threads - 2)), least, widths.stretch);
    // Nothing overlaps the first.
    if (starts.size() == 1) width = round_up(width / 2, widths.leaf);
    starts.push_back(smaller(starts.back() + width, matrix.columns));
  }
  return starts;
}

size_t bytes_of(const View& view) { return view.rows * view.row_bytes(); }

// The work space of each thread. Less would cut even slices of bytes into inefficient blocks.
size_t room_for(const View& matrix, const View& companion, size_t threads) {
  const size_t share = std::max(bytes_of(matrix), bytes_of(companion)) / 8 * 3 / threads;
  return std::max(share, size_t{1} << 19);
}

}  // namespace

Elimination::Elimination(const Field& field, const View& matrix, const View& companion,
                         Purpose purpose)
    : field_(field),
      matrix_(matrix),
      companion_(companion),
      by_dots_(suits_crout(field, matrix, companion)),
      threads_(threads_for(64 * real(bytes_of(matrix)))),
      space_(room_for(matrix, companion, threads_)) {
  if (matrix.is_empty()) return;
  const size_t most_pivots = smaller(matrix.rows, matrix.columns);
  if (!matrix.is_packed()) field.expect_inversions(16 * most_pivots);
  if (by_dots_) {
    steps_ = factor_crout(field, matrix, companion, purpose == Purpose::factor);
    return;
  }
  steps_.reserve(most_pivots);
  const Stretch::Widths widths = widths_for(field, matrix, purpose);
  panel_ends_.reserve(most_pivots / widths.panel + 1);
  const bool looks_ahead = purpose == Purpose::reduce && threads_ > 1 &&
                           most_pivots >= 3 * threads_ * least_block_width(matrix) &&
                           matrix.columns <= max_stretches * widths.stretch;
  PivotSearch search(field, widths.panel, matrix.bits);
  if (looks_ahead) {
    // One thread factors a stretch, so it is half as wide, as far as slices keep their depth.
    const size_t least = field.is_binary() && !matrix.is_packed() ? sliced_stretch : widths.leaf;
    const size_t stretch = std::max(smaller(least, widths.stretch), widths.stretch / 2);
    factor_ahead({widths.panel, widths.leaf, stretch}, search);
  } else {
    factor_in_turn(widths, search);
  }
}

std::vector<size_t> Elimination::pivots() const {
  std::vector<size_t> columns(rank());
  std::ranges::transform(steps_, columns.begin(), &Step::column);
  return columns;
}

Stretch Elimination::factor(size_t first_column, size_t width, const Stretch::Widths& widths,
                            PivotSearch& search) {
  const size_t top = rank();
  Stretch stretch(field_, matrix_.column_range(first_column, width), top, widths, search, space_);
  for (const Step& step : stretch.steps()) {
    steps_.push_back({first_column + step.column, top + step.source, step.divisor});
  }
  for (const size_t start : stretch.panel_starts()) {
    if (start > 0) panel_ends_.push_back(top + start);
  }
  return stretch;
}

// Any threads share each product.
void Elimination::factor_in_turn(const Stretch::Widths& widths, PivotSearch& search) {
  for (size_t column = 0; column < matrix_.columns && rank() < matrix_.rows;) {
    const size_t width = smaller(widths.stretch, matrix_.columns - column);
    const Stretch stretch = factor(column, width, widths, search);
    column += width;
    stretch.apply(matrix_.columns_from(column));
    stretch.apply(companion_);
  }
}

// One thread factors the next stretch while the others apply the last, so none waits for the small
// steps of a factorisation.
void Elimination::factor_ahead(const Stretch::Widths& widths, PivotSearch& search) {
  const std::vector<size_t> starts = plan_stretches(field_, matrix_, companion_, widths, threads_);
  const size_t turns = starts.size() - 1;
  const size_t part = round_up(companion_.columns / (threads_ + 1) + 1, least_block_width(matrix_));
  const size_t blocks = turns + ceil_div(companion_.columns, part);
  const auto columns_of = [&](size_t first, size_t end) {
    if (first < turns) return matrix_.column_range(starts[first], starts[end] - starts[first]);
    const View rest = companion_.columns_from((first - turns) * part);
    return rest.column_range(0, smaller(part, rest.columns));
  };
  std::vector<std::optional<Stretch>> stretches(turns);
  const auto factor_turn = [&](size_t turn) {
    stretches[turn].emplace(factor(starts[turn], starts[turn + 1] - starts[turn], widths, search));
  };
  const auto apply_turn = [&](size_t turn, size_t first, size_t end) {
    stretches[turn]->apply(columns_of(first, end));
  };
  factor_turn(0);
  run_ahead({turns, blocks, factor_turn, apply_turn}, threads_);
}

void Elimination::clear_multipliers() const {
  for_rows(matrix_.row_range(0, rank()), [&](size_t i) {
    if (steps_[i].column > 0) clear(matrix_.block(i, 0, 1, steps_[i].column));
  });
  if (rank() > 0) clear(matrix_.rows_from(rank()));
}

// Brings them together at the left, where they are the triangle that substitution needs.
void Elimination::gather_pivot_columns(std::span<const size_t> pivots) const {
  if (const size_t span = pivots.back() + 1; span != rank()) {
    gather_columns(matrix_.block(0, 0, rank(), rank()), matrix_.block(0, 0, rank(), span),
                   column_set(pivots, span), pivots);
  }
}

// A staircase holds the columns without a pivot, so each row is zero in those left of its own.
void Elimination::solve_backward(const View& target, bool is_staircase) const {
  if (target.is_empty()) return;
  if (by_dots_) return substitute_crout(field_, matrix_.block(0, 0, rank(), rank()), target);
  solve_panels_backward(0, panel_ends_.size(), target, is_staircase);
}

void Elimination::solve_panels_backward(size_t first_panel, size_t end_panel, const View& target,
                                        bool is_staircase) const {
  if (end_panel - first_panel < 2) return;
  const size_t middle = (first_panel + end_panel) / 2;
  const size_t top = first_panel == 0 ? 0 : panel_ends_[first_panel - 1];
  const size_t split = panel_ends_[middle - 1];
  const size_t end = panel_ends_[end_panel - 1];
  const size_t zeros = is_staircase ? steps_[split].column - split : 0;
  if (zeros < target.columns) {
    const View part = target.columns_from(zeros - zeros % column_unit(target));
    solve_panels_backward(middle, end_panel, target, is_staircase);
    multiply(field_,
             {part.row_range(top, split - top), matrix_.block(top, split, split - top, end - split),
              part.row_range(split, end - split), Update::subtract},
             &space_);
  }
  solve_panels_backward(first_panel, middle, target, is_staircase);
}

void Elimination::reduce_companion() {
  if (rank() < 2 || panel_ends_.size() == 1) return;
  gather_pivot_columns(pivots());
  solve_backward(companion_);
}

void Elimination::reduce() {
  if (!by_dots_) clear_multipliers();
  if (rank() < 2 || panel_ends_.size() == 1) return;
  const std::vector<size_t> columns = pivots();
  // Columns without a pivot are solved apart from those with one; past the last pivot, in place.
  const size_t span = smaller(matrix_.columns, round_up(columns.back() + 1, column_unit(matrix_)));
  const View mixed = matrix_.block(0, 0, rank(), span);
  const ColumnSet others = complement(column_set(columns, span), span);
  const Matrix free = Matrix::zeros(rank(), span - rank(), matrix_.bits);
  gather_columns(free, mixed, others, columns);
  gather_pivot_columns(columns);
  solve_backward(companion_);
  solve_backward(free, true);
  solve_backward(matrix_.columns_from(span));
  scatter_columns(mixed, free, others, columns);
  for (size_t i = 0; i < rank(); ++i) set(mixed, i, columns[i], 1);
}

}  // namespace fewbits
