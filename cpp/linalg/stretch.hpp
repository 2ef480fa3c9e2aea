// Elimination within a stretch of columns, kept so that other columns can repeat it.
#pragma once

#include "linalg/pivot_search.hpp"
#include "linalg/steps.hpp"
#include "linalg/work_space.hpp"

namespace fewbits {

// Columns go in panels. The pivot rows of a panel are multiplied by the inverse of their pivot
// block, so each panel's pivots form an identity and all that remains are products.
//
// The multiples of pivot row j that were subtracted are kept in column j, in the rows below its
// panel. So what lies left of a row's pivot is not zero, and nor are the rows without one.
class Stretch {
 public:
  struct Widths {
    size_t panel;
    size_t leaf;  // Up to this width panels go one by one; above it, by halves.
    size_t stretch;
  };

  // Brings the rows of `columns` from `top` on to echelon form.
  Stretch(const Field& field, const View& columns, size_t top, const Widths& widths,
          PivotSearch& search, WorkSpace& space);

  // Does the same row operations on other columns. Threads may do so at once.
  void apply(const View& columns) const;

  // These count rows from `top`, and columns from the stretch's first.
  [[nodiscard]] const Steps& steps() const { return steps_; }
  // The first row of each panel with pivots, then the rank.
  [[nodiscard]] const std::vector<size_t>& panel_starts() const { return panel_starts_; }

 private:
  void factor_range(size_t first_column, size_t end_column);
  void factor_panel(size_t first_column, size_t width);
  void swap_pivot_rows_up(size_t first_column);
  void apply_panels(size_t first_panel, const View& columns) const;
  void solve_forward(size_t first_panel, size_t end_panel, const View& target,
                     const View& spare) const;
  void subtract_multiples(size_t first_panel, size_t end_panel, size_t end_row,
                          const View& target) const;
  [[nodiscard]] size_t rank() const { return steps_.size(); }
  [[nodiscard]] size_t panel_count() const { return panel_starts_.size() - 1; }

  const Field& field_;
  Widths widths_;
  PivotSearch& search_;
  WorkSpace& space_;
  View block_;
  size_t top_;
  Matrix inverses_;  // I - 1/D for each panel's pivot block D, one below another.
  Steps steps_;
  std::vector<size_t> panel_starts_;
};

}  // namespace fewbits
