// What derives from elimination. Each takes field elements, or packed bits that start on a word.
#pragma once

#include <span>
#include <stdexcept>
#include <vector>

#include "linalg/columns.hpp"
#include "linalg/matrix.hpp"

namespace fewbits {

struct NoSolution : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// These overwrite `matrix`, and `right`.
std::vector<size_t> find_pivots(const Field& field, const View& matrix);
uint64_t determinant(const Field& field, const View& matrix);
std::vector<size_t> row_reduce(const Field& field, const View& matrix, const View& right = {});
void invert_matrix(const Field& field, const View& inverse, const View& matrix);
void solve(const Field& field, const View& solution, const View& matrix, const View& right);
// Row order[i] of `matrix` was row i of lower times what `matrix` becomes.
void factor_plu(const Field& field, std::span<int64_t> order, const View& lower,
                const View& matrix);

// The reduced basis, as rows, held without its columns of the identity until it is written.
class NullSpace {
 public:
  // Overwrites `matrix`.
  NullSpace(const Field& field, const View& matrix);

  [[nodiscard]] size_t dimension() const { return entries_.rows; }
  void write(const View& basis) const;

 private:
  ColumnSet bound_;  // The columns that hold the entries.
  Matrix entries_;
};

}  // namespace fewbits
