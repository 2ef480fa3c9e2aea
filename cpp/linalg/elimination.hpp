// Gauss-Jordan elimination over any field. Nearly all of its work is matrix products.
#pragma once

#include <span>
#include <vector>

#include "linalg/columns.hpp"
#include "linalg/stretch.hpp"

namespace fewbits {

// Brings `matrix` to echelon form in place, and does the same row operations on `companion`.
// Multipliers lie where its zeros belong, until they are cleared.
class Elimination {
 public:
  enum class Purpose : uint8_t {
    reduce,
    factor,  // An LU decomposition: below the diagonal, column j has the multiples of row j.
  };

  Elimination(const Field& field, const View& matrix, const View& companion = {},
              Purpose purpose = Purpose::reduce);

  [[nodiscard]] size_t rank() const { return steps_.size(); }
  [[nodiscard]] const Steps& steps() const { return steps_; }
  [[nodiscard]] std::vector<size_t> pivots() const;

  void clear_multipliers() const;
  // Continues to the reduced form.
  void reduce();
  // Continues for the companion alone, and leaves the matrix unspecified.
  void reduce_companion();

 private:
  Stretch factor(size_t first_column, size_t width, const Stretch::Widths& widths,
                 PivotSearch& search);
  void factor_in_turn(const Stretch::Widths& widths, PivotSearch& search);
  void factor_ahead(const Stretch::Widths& widths, PivotSearch& search);
  void gather_pivot_columns(std::span<const size_t> pivots) const;
  void solve_backward(const View& target, bool is_staircase = false) const;
  void solve_panels_backward(size_t first_panel, size_t end_panel, const View& target,
                             bool is_staircase) const;

  const Field& field_;
  View matrix_;
  View companion_;
  bool by_dots_;
  size_t threads_;
  mutable WorkSpace space_;
  Steps steps_;
  std::vector<size_t> panel_ends_;  // The rank after each panel with pivots.
};

}  // namespace fewbits
