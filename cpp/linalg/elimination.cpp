#include "linalg/elimination.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <thread>

#include "linalg/crout.hpp"
#include "linalg/product.hpp"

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
  // Deep enough for fast products, narrow enough that its multipliers take little memory.
  return {panel, leaf, std::max(leaf, std::bit_floor(most_pivots / 3))};
}

// Narrower blocks would make products too shallow.
size_t least_block_width(const View& matrix) { return matrix.is_packed() ? 8 * cache_line : 128; }

// Where each stretch starts when looking ahead, then the end. Wide stretches make deep products,
// but each must be factored in the time that the other threads spend on the columns after it.
std::vector<size_t> plan_stretches(const View& matrix, const View& companion,
                                   const Stretch::Widths& widths, size_t threads) {
  std::vector<size_t> starts{0};
  while (starts.back() < matrix.columns) {
    const size_t rest = matrix.columns + companion.columns - starts.back();
    size_t width = std::clamp(std::bit_floor(rest / (2 * threads - 2)), least_block_width(matrix),
                              widths.stretch);
    // Nothing overlaps the first.
    if (starts.size() == 1) width = round_up(width / 2, widths.leaf);
    starts.push_back(smaller(starts.back() + width, matrix.columns));
  }
  return starts;
}

// In turn t, stretch t is applied to the blocks after it: the matrix's, then the companion's.
struct Task {
  size_t turn;
  size_t first_block;
  size_t end_block;
};

// The next stretch goes alone. The rest go in a few groups, since each packs the multipliers anew.
std::vector<Task> plan_tasks(size_t turns, size_t blocks, size_t threads) {
  std::vector<Task> tasks;
  for (size_t turn = 0; turn < turns; ++turn) {
    const size_t rest = smaller(turn + 2, turns);
    if (turn + 1 < rest) tasks.push_back({turn, turn + 1, rest});
    const size_t group = ceil_div(turns - rest, threads);
    for (size_t first = rest; first < blocks; first = tasks.back().end_block) {
      tasks.push_back({turn, first, first < turns ? smaller(first + group, turns) : first + 1});
    }
  }
  return tasks;
}

void await(const std::atomic<size_t>& counter, size_t value) {
  while (counter < value) {
    std::this_thread::yield();
    poll(1000);
  }
}

}  // namespace

Elimination::Elimination(const Field& field, const View& matrix, const View& companion,
                         Purpose purpose)
    : field_(field),
      matrix_(matrix),
      companion_(companion),
      by_dots_(suits_crout(field, matrix, companion)) {
  if (matrix.is_empty()) return;
  const size_t most_pivots = smaller(matrix.rows, matrix.columns);
  if (!matrix.is_packed()) field.expect_inversions(16 * most_pivots);
  if (by_dots_) {
    if (purpose == Purpose::factor) multipliers_ = Matrix(matrix.rows, most_pivots, matrix.bits);
    steps_ = factor_crout(field, matrix, companion, multipliers_);
    return;
  }
  steps_.reserve(most_pivots);
  const Stretch::Widths widths = widths_for(field, matrix, purpose);
  panel_ends_.reserve(most_pivots / widths.panel + 1);
  const size_t threads = threads_for(static_cast<double>(matrix.rows * matrix.row_bytes()) * 64);
  const bool looks_ahead = purpose == Purpose::reduce && threads > 1 &&
                           most_pivots >= 3 * threads * least_block_width(matrix) &&
                           matrix.columns <= max_stretches * widths.stretch;
  if (looks_ahead) {
    // Two stretches are kept, and each thread has its own temporaries. Only sliced products need
    // all the depth.
    const size_t stretch = field.is_binary() && !matrix.is_packed()
                               ? widths.stretch
                               : std::max(widths.leaf, widths.stretch / 2);
    factor_ahead({widths.panel, widths.leaf, stretch}, threads);
  } else {
    factor_in_turn(widths, purpose);
  }
}

std::vector<size_t> Elimination::pivots() const {
  std::vector<size_t> columns(rank());
  std::ranges::transform(steps_, columns.begin(), &Step::column);
  return columns;
}

void Elimination::factor(Stretch& stretch, size_t first_column, size_t width) {
  const size_t top = rank();
  stretch.factor(matrix_.column_range(first_column, width), top);
  for (const Step& step : stretch.steps()) {
    steps_.push_back({first_column + step.column, top + step.source, step.divisor});
  }
  for (const size_t start : stretch.panel_starts()) {
    if (start > 0) panel_ends_.push_back(top + start);
  }
}

// Any threads share each product.
void Elimination::factor_in_turn(const Stretch::Widths& widths, Purpose purpose) {
  Stretch stretch(field_, matrix_, widths);
  for (size_t column = 0; column < matrix_.columns && rank() < matrix_.rows;) {
    const size_t width = smaller(widths.stretch, matrix_.columns - column);
    factor(stretch, column, width);
    column += width;
    stretch.apply(matrix_.columns_from(column));
    stretch.apply(companion_);
  }
  if (purpose == Purpose::factor) multipliers_ = stretch.take_multipliers();
}

// A task applies one stretch to a few blocks of columns. The thread that updates the next stretch
// goes on to factor it while the others update the rest, so none waits for the small steps of a
// factorisation. Tasks are begun in order and wait only for earlier ones.
void Elimination::factor_ahead(const Stretch::Widths& widths, size_t threads) {
  const std::vector<size_t> starts = plan_stretches(matrix_, companion_, widths, threads);
  const size_t turns = starts.size() - 1;
  const size_t part = round_up(companion_.columns / (threads + 1) + 1, least_block_width(matrix_));
  const size_t blocks = turns + ceil_div(companion_.columns, part);
  const auto columns_of = [&](size_t first, size_t end) {
    if (first < turns) return matrix_.column_range(starts[first], starts[end] - starts[first]);
    const View rest = companion_.columns_from((first - turns) * part);
    return rest.column_range(0, smaller(part, rest.columns));
  };
  std::array stretches{Stretch(field_, matrix_, widths), Stretch(field_, matrix_, widths)};
  std::vector<std::atomic<size_t>> turns_applied(blocks);
  std::atomic<size_t> turns_factored{0};
  const auto await_blocks = [&](size_t first, size_t end, size_t turn) {
    for (size_t block = first; block < end; ++block) await(turns_applied[block], turn);
  };
  const auto factor_turn = [&](size_t turn) {
    factor(stretches[turn % 2], starts[turn], columns_of(turn, turn + 1).columns);
    ++turns_factored;
  };

  factor_turn(0);
  const std::vector<Task> tasks = plan_tasks(turns, blocks, threads);
  parallel_for(tasks.size(), threads, [&](size_t index) {
    const auto [turn, first, end] = tasks[index];
    await(turns_factored, turn + 1);
    await_blocks(first, end, turn);
    stretches[turn % 2].apply(columns_of(first, end));
    for (size_t block = first; block < end; ++block) ++turns_applied[block];
    if (first != turn + 1 || first == turns) return;
    await_blocks(end, blocks, turn);  // The stretch before this one is about to be overwritten.
    factor_turn(turn + 1);
  });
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
              part.row_range(split, end - split), Update::subtract});
  }
  solve_panels_backward(first_panel, middle, target, is_staircase);
}

void Elimination::reduce_companion() {
  if (rank() < 2 || panel_ends_.size() == 1) return;
  gather_pivot_columns(pivots());
  solve_backward(companion_);
}

void Elimination::reduce() {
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
