#include "linalg/solvers.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <string>

#include "field/elementwise.hpp"
#include "linalg/elimination.hpp"
#include "linalg/small_matrices.hpp"

namespace fewbits {
namespace {

// A very tall or wide matrix often has full rank in its first corner, whose pivots are then its
// own. The attempt costs little beside the whole.
std::optional<std::vector<size_t>> pivots_of_corner(const Field& field, const View& matrix) {
  const size_t full_rank = smaller(matrix.rows, matrix.columns);
  const size_t side = matrix.is_packed() ? round_up(full_rank + 16, word_bits) : full_rank + 8;
  if (std::max(matrix.rows, matrix.columns) < 8 * side) return std::nullopt;
  const Matrix corner = Matrix::copy_of(
      matrix.block(0, 0, smaller(side, matrix.rows), smaller(side, matrix.columns)));
  const Elimination elimination(field, corner);
  if (elimination.rank() < full_rank) return std::nullopt;
  return elimination.pivots();
}

}  // namespace

std::vector<size_t> find_pivots(const Field& field, const View& matrix) {
  if (auto pivots = pivots_of_corner(field, matrix)) return *std::move(pivots);
  return Elimination(field, matrix).pivots();
}

uint64_t determinant(const Field& field, const View& matrix) {
  const Elimination elimination(field, matrix);
  if (elimination.rank() < matrix.rows) return 0;
  uint64_t product = 1;
  for (size_t i = 0; i < matrix.rows; ++i) {
    product = field.multiply(product, elimination.steps()[i].divisor);
    if (elimination.steps()[i].source != i) product = field.subtract(0, product);
  }
  return product;
}

std::vector<size_t> row_reduce(const Field& field, const View& matrix, const View& right) {
  if (right.is_empty() && !matrix.is_packed() && small::suits(field, matrix)) {
    std::vector<size_t> pivots;
    small::row_reduce(field, matrix, matrix, &pivots);
    return pivots;
  }
  if (matrix.rows > matrix.columns && right.is_empty()) {
    if (auto pivots = pivots_of_corner(field, matrix)) {
      set_identity(matrix);
      return *std::move(pivots);
    }
  }
  Elimination elimination(field, matrix, right);
  elimination.reduce();
  return elimination.pivots();
}

void invert_matrix(const Field& field, const View& inverse, const View& matrix) {
  set_identity(inverse);
  Elimination elimination(field, matrix, inverse);
  if (elimination.rank() < matrix.rows) {
    throw NoSolution("the matrix is singular: its rank is " + std::to_string(elimination.rank()) +
                     ", not " + std::to_string(matrix.rows));
  }
  elimination.reduce_companion();
}

void solve(const Field& field, const View& solution, const View& matrix, const View& right) {
  // Unknowns past the last pivot are free, so their columns play no part.
  size_t columns = matrix.columns;
  if (matrix.rows > 0 && matrix.rows < columns) {
    if (const auto pivots = pivots_of_corner(field, matrix))
      columns = round_up(pivots->back() + 1, column_unit(matrix));
  }
  Elimination elimination(field, matrix.column_range(0, columns), right);
  if (!is_zero(right.rows_from(elimination.rank()))) {
    throw NoSolution("the system is inconsistent: b is not in the column space of the matrix");
  }
  elimination.reduce_companion();
  clear(solution);
  for (size_t i = 0; i < elimination.rank(); ++i) {
    copy_row(solution, elimination.steps()[i].column, right, i);
  }
}

// With the columns mirrored, the usual basis (one vector per free column) comes out reduced.
NullSpace::NullSpace(const Field& field, const View& matrix) {
  const size_t columns = matrix.columns;
  const auto check_nullity = [&](size_t rank) {
    check_size(static_cast<double>(columns - rank) * static_cast<double>(columns) * matrix.bits / 8,
               "the null space");
  };
  check_nullity(smaller(matrix.rows, columns));
  mirror(matrix);
  std::vector<size_t> pivots = row_reduce(field, matrix);
  const size_t rank = pivots.size();
  const size_t nullity = columns - rank;
  check_nullity(rank);
  const Matrix free = Matrix::zeros(rank, nullity, matrix.bits);
  gather_columns(free, matrix.row_range(0, rank), complement(column_set(pivots, columns), columns),
                 pivots);
  if (!field.is_binary()) {
    for_rows(free, [&](size_t i) { negate(field, free.row(i), free.row(i), nullity); });
  }

  // Undoing the mirror reverses the order of the free columns, and of the pivots.
  mirror(free);
  for (size_t i = 0; nullity > 0 && i < rank / 2; ++i) swap_rows(free, i, rank - 1 - i);
  for (size_t& column : pivots) column = columns - 1 - column;
  bound_ = column_set(pivots, columns);
  entries_ = Matrix(nullity, rank, matrix.bits);
  transpose(entries_, free);
}

void NullSpace::write(const View& basis) const {
  scatter_columns(basis, entries_, bound_);
  for (size_t column = 0, row = 0; column < basis.columns; ++column) {
    if (read_bits(bound_.data(), column, 1) == 0) set(basis, row++, column, 1);
  }
}

void factor_plu(const Field& field, std::span<int64_t> order, const View& lower,
                const View& matrix) {
  const Elimination elimination(field, matrix, {}, Elimination::Purpose::factor);
  const size_t rank = elimination.rank();
  std::iota(order.begin(), order.end(), 0);
  for (size_t i = 0; i < rank; ++i) std::swap(order[i], order[elimination.steps()[i].source]);

  set_identity(lower);
  for_rows(lower, [&](size_t i) {
    const size_t count = smaller(i, rank);
    copy(lower.block(i, 0, 1, count), matrix.block(i, 0, 1, count));
    if (!lower.is_packed()) return;
    // The last word came whole, with bits of U that may reach into the padding.
    clear(lower.block(i, count, 1, 8 * lower.row_bytes() - count));
    set(lower, i, i, 1);
  });
  elimination.clear_multipliers();
  if (field.is_gf2() || rank == 0) return;

  // Elimination leaves the pivots with the multipliers, but convention gives them to U.
  const Matrix divisors(1, rank, matrix.bits);
  for (size_t i = 0; i < rank; ++i) {
    set(divisors, 0, i, elimination.steps()[i].divisor);
    combine(field, Operation::multiply, matrix.row(i), {divisors.columns_from(i).data, true},
            {matrix.row(i)}, matrix.columns);
  }
  invert(field, divisors.data, divisors.data, rank);
  for_rows(lower, [&](size_t i) {
    combine(field, Operation::multiply, lower.row(i), {lower.row(i)}, {divisors.data},
            smaller(i, rank));
  });
}

}  // namespace fewbits
