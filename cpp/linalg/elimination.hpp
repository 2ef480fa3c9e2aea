// Gauss-Jordan elimination over any field. Nearly all of its work is matrix products.
#pragma once

#include <span>
#include <vector>

#include "linalg/columns.hpp"
#include "linalg/stretch.hpp"

namespace fewbits {

// Brings `matrix` to echelon form in place, and does the same row operations on `companion`.
class Elimination {
 public:
  enum class Purpose : uint8_t {
    reduce,
    factor,  // Panels of one column, and all multipliers kept: an LU decomposition.
  };

  Elimination(const Field& field, const View& matrix, const View& companion = {},
              Purpose purpose = Purpose::reduce);

  [[nodiscard]] size_t rank() const { return steps_.size(); }
  [[nodiscard]] const Steps& steps() const { return steps_; }
  [[nodiscard]] std::vector<size_t> pivots() const;
  // When factoring: below the diagonal, the multiple of each pivot row that was subtracted.
  [[nodiscard]] const View& multipliers() const { return multipliers_; }

  // Continues to the reduced form.
  void reduce();
  // Continues for the companion alone, and leaves the matrix unspecified.
  void reduce_companion();

 private:
  void factor(Stretch& stretch, size_t first_column, size_t width);
  void factor_in_turn(const Stretch::Widths& widths, Purpose purpose);
  void factor_ahead(const Stretch::Widths& widths);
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
  Matrix multipliers_;
};

}  // namespace fewbits
