#include "gf2/row_space.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "gf2/kernels.hpp"
#include "linalg/columns.hpp"
#include "linalg/product.hpp"
#include "linalg/solvers.hpp"

namespace fewbits {
namespace {

Matrix pivot_columns(const View& rows, std::span<const size_t> pivots) {
  Matrix columns = Matrix::zeros(rows.rows, pivots.size(), 1);
  gather_columns(columns, rows, column_set(pivots, rows.columns));
  return columns;
}

// Clears the pivot columns of a reduced basis, whose rows are in pivot order, from `rows`.
void reduce_by(const View& rows, const View& basis, std::span<const size_t> pivots) {
  multiply(Field::gf2(), {rows, pivot_columns(rows, pivots), basis, Update::add});
}

// The rows that do not depend on those before them. `pivots` are those of their reduced form.
std::vector<size_t> independent_rows(const View& rows, std::span<const size_t> pivots) {
  if (pivots.size() == rows.rows) {
    std::vector<size_t> all(rows.rows);
    std::iota(all.begin(), all.end(), 0);
    return all;
  }
  // They are the pivot columns of the transpose, and the other columns add nothing to that.
  const Matrix transposed(pivots.size(), rows.rows, 1);
  transpose(transposed, pivot_columns(rows, pivots));
  return find_pivots(Field::gf2(), transposed);
}

// Calls add(i) for each i < count that `has_bit`. Tests go 64 at a time, since
// a branch on each would be mispredicted half the time.
template <class HasBit, class Add>
void for_chosen(size_t count, const HasBit& has_bit, const Add& add) {
  for (size_t first = 0; first < count; first += word_bits) {
    uint64_t chosen = 0;
    for (size_t i = 0; i < smaller(word_bits, count - first); ++i)
      chosen |= has_bit(first + i) << i;
    for (; chosen != 0; chosen &= chosen - 1) add(first + std::countr_zero(chosen));
  }
}

}  // namespace

RowSpace::RowSpace(size_t columns) : basis_(0, columns, 1) {}

RowSpace RowSpace::clone() const {
  RowSpace space(columns());
  space.basis_ = Matrix::copy_of(basis_.row_range(0, rank()));
  space.pivots_ = pivots_;
  return space;
}

Matrix RowSpace::remainder(const View& row) const {
  Matrix rest = Matrix::copy_of(row);
  const auto add_row = bit_kernels().add_row;
  for_chosen(
      rank(), [&](size_t i) { return read_bits(row.words(0), pivots_[i], 1); },
      [&](size_t i) {
        const size_t start = pivots_[i] / (8 * cache_line) * cache_line;  // Zeros come before.
        add_row(rest.data + start, basis_.row(i) + start, rest.row_bytes() - start);
      });
  return rest;
}

bool RowSpace::contains(const View& row) const { return is_zero(remainder(row)); }

bool RowSpace::add(const View& row) {
  const Matrix rest = remainder(row);
  if (is_zero(rest)) return false;
  const uint64_t* words = rest.words(0);
  size_t word = 0;
  while (words[word] == 0) ++word;
  const size_t pivot = word * word_bits + std::countr_zero(words[word]);

  // All that can throw comes before the basis changes.
  if (rank() == basis_.rows) {
    Matrix larger(std::max(rank() + 1, smaller(2 * rank(), columns())), columns(), 1);
    copy(larger, basis_);
    basis_ = std::move(larger);
  }
  copy(basis_.row_range(rank(), 1), rest);
  pivots_.push_back(pivot);
  const auto add_row = bit_kernels().add_row;
  const size_t start = pivot / (8 * cache_line) * cache_line;
  for_chosen(
      rank() - 1, [&](size_t i) { return read_bits(basis_.words(i), pivot, 1); },
      [&](size_t i) {
        add_row(basis_.row(i) + start, rest.data + start, rest.row_bytes() - start);
      });
  return true;
}

void RowSpace::copy_basis(const View& target) const {
  std::vector<size_t> order(rank());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return pivots_[i]; });
  for_rows(target, [&](size_t i) { copy_row(target, i, basis_, order[i]); });
}

std::vector<size_t> RowSpace::extend(const View& rows) {
  Matrix grown(rank() + smaller(rows.rows, columns() - rank()), columns(), 1);
  const View old_basis = grown.row_range(0, rank());
  copy_basis(old_basis);
  std::vector<size_t> pivots = pivots_;
  std::ranges::sort(pivots);

  const Matrix rest = Matrix::copy_of(rows);
  reduce_by(rest, old_basis, pivots);
  const Matrix reduced = Matrix::copy_of(rest);
  const std::vector<size_t> new_pivots = row_reduce(Field::gf2(), reduced);
  std::vector<size_t> growers = independent_rows(rest, new_pivots);

  const View new_basis = grown.row_range(rank(), growers.size());
  copy(new_basis, reduced.row_range(0, growers.size()));
  reduce_by(old_basis, new_basis, new_pivots);
  pivots.insert(pivots.end(), new_pivots.begin(), new_pivots.end());
  basis_ = std::move(grown);
  pivots_ = std::move(pivots);
  return growers;
}

}  // namespace fewbits
