// Direct solves of normal equations that fit in a narrow band, as those of a chain do. Conjugate
// gradients alone take as many iterations there as the chain is long.
#pragma once

#include <vector>

#include "tensor/entries.hpp"

namespace fewbits::tensor {

class NarrowSolver {
 public:
  // It orders the coordinates, and keeps pointing to the entries.
  explicit NarrowSolver(const Entries& entries);

  // About as many iterations of conjugate gradients as `factor` costs; infinite past its limits.
  [[nodiscard]] double cost() const { return cost_; }

  // With A the rows' 0/1 matrix, factors A' diag(weight(i)) A, for weights that are not negative.
  // That is singular, so its diagonal is raised by the share `ridge`, and then by extra(j).
  template <class Weight, class Extra>
  void factor(const Weight& weight, double ridge, const Extra& extra) {
    cells_.assign(diagonals_.back() + 1, 0);
    for_each_row(entries_, places_.data(), [&](size_t i, std::span<const uint32_t> row) {
      for (const uint32_t j : row) {
        for (const uint32_t k : row) {
          if (places_[k] <= places_[j]) row_of(places_[j])[places_[k]] += weight(i);
        }
      }
    });
    for (size_t j = 0; j < entries_.size; ++j) {
      double& diagonal = cells_[diagonals_[places_[j]]];
      diagonal += ridge * diagonal + extra(j);
    }
    eliminate(ridge);
  }

  // In place, by coordinate. An unused coordinate gets zero.
  template <class T>
  void solve(std::span<T> vector) const {
    std::vector<T> x(vector.size());
    for (size_t j = 0; j < x.size(); ++j) x[places_[j]] = vector[j];
    for (size_t i = 0; i < x.size(); ++i) {
      const double* row = row_of(i);
      T sum = x[i];
      for (size_t k = firsts_[i]; k < i; ++k) sum -= row[k] * x[k];
      x[i] = sum;
    }
    for (size_t i = 0; i < x.size(); ++i) x[i] *= cells_[diagonals_[i]];
    for (size_t i = x.size(); i-- > 0;) {
      const double* row = row_of(i);
      const T known = x[i];
      for (size_t k = firsts_[i]; k < i; ++k) x[k] -= row[k] * known;
    }
    for (size_t j = 0; j < x.size(); ++j) vector[j] = x[places_[j]];
    poll(4 * real(cells_.size()));
  }

 private:
  // Indexed by place, from `firsts_[i]` to i.
  double* row_of(size_t i) { return &cells_[diagonals_[i] - i]; }
  [[nodiscard]] const double* row_of(size_t i) const { return &cells_[diagonals_[i] - i]; }

  void eliminate(double ridge);

  Entries entries_;
  std::vector<uint32_t> places_;  // By coordinate. The rest are by place.
  std::vector<uint32_t> firsts_;  // Elimination fills a row only from its first entry on.
  std::vector<size_t> diagonals_;
  std::vector<double> cells_;  // L below the diagonal, and the inverse of D on it.
  double cost_;
};

}  // namespace fewbits::tensor
