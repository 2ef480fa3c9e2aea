// Blocked Gauss-Jordan elimination over any field. Nearly all of its work is matrix products.
#pragma once

#include <vector>

#include "linalg/columns.hpp"
#include "linalg/pivot_search.hpp"

namespace fewbits {

// Brings `matrix` to echelon form in place, and does the same row operations on `companion`.
//
// Columns go in panels. The pivot rows of a panel are multiplied by the inverse of their pivot
// block, so each panel's pivots form an identity and all that remains are products.
class Elimination {
 public:
  enum class Purpose : uint8_t {
    reduce,
    factor,  // Panels of one column, and all multipliers kept: an LU decomposition.
  };

  Elimination(const Field& field, const View& matrix, const View& companion = {},
              Purpose purpose = Purpose::reduce);

  [[nodiscard]] size_t rank() const { return pivots_.size(); }
  [[nodiscard]] const std::vector<size_t>& pivots() const { return pivots_; }
  // What each pivot row was divided by.
  [[nodiscard]] const std::vector<uint64_t>& divisors() const { return divisors_; }
  // Row i was exchanged with row swaps()[i], in order.
  [[nodiscard]] const std::vector<size_t>& swaps() const { return swaps_; }
  // When factoring: below the diagonal, the multiple of each pivot row that was subtracted.
  [[nodiscard]] const View& multipliers() const { return multipliers_; }

  // Continues to the reduced form.
  void reduce();
  // Continues for the companion alone, and leaves the matrix unspecified.
  void reduce_companion();

 private:
  void factor(size_t first_column, size_t end_column);
  void factor_panel(size_t first_column, size_t width);
  void swap_pivot_rows_up(size_t first_column);
  void apply(size_t first_panel, const View& columns);
  void solve_forward(size_t first_panel, size_t end_panel, const View& target);
  void solve_backward(size_t first_panel, size_t end_panel, const View& target) const;
  void subtract_multiples(size_t first_panel, size_t end_panel, size_t end_row,
                          const View& target) const;
  [[nodiscard]] size_t panel_count() const { return panel_starts_.size() - 1; }

  const Field& field_;
  View matrix_;
  View companion_;
  size_t panel_width_;
  size_t leaf_width_;  // Up to this width panels go one by one; above it, by halves.
  PivotSearch search_;
  // Those of the current stretch of columns, whose first pivot is in row `stretch_start_`. A
  // panel's own pivot rows hold I - 1/D there.
  Matrix multipliers_;
  size_t stretch_start_ = 0;
  Matrix pivot_rows_;
  std::vector<size_t> panel_starts_{0};  // The first row of each panel with pivots, then the rank.
  std::vector<size_t> pivots_;
  std::vector<uint64_t> divisors_;
  std::vector<size_t> swaps_;
};

}  // namespace fewbits
