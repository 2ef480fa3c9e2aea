// Least squares on the entries' equations, by conjugate gradients on the normal equations.
#pragma once

#include <numeric>
#include <utility>

#include "simd/lanes.hpp"
#include "tensor/entries.hpp"

namespace fewbits::tensor {

// Two systems are solved at once: memory bounds the time, so the second is nearly free.
using Pair = Vector<double, 2 * sizeof(double)>;

// Multiplies in place by an approximate inverse of the normal matrix.
using Preconditioner = std::function<void(std::span<Pair>)>;

// Minimises the sum over rows of weight(i) * (x summed over row i - target i)^2. Without a
// preconditioner, it divides by each coordinate's total weight.
template <class Weight>
class LeastSquares {
 public:
  struct Outcome {
    size_t iterations;
    bool has_converged;
  };

  LeastSquares(const Entries& entries, const Weight& weight, Preconditioner preconditioner = {})
      : entries_(entries),
        weight_(weight),
        cells_(entries.size),
        gradient_(entries.size),
        solution_(entries.size),
        scales_(entries.size),
        preconditioner_(std::move(preconditioner)),
        preconditioned_(preconditioner_ ? entries.size : 0) {
    for_each_row(entries_, scales_.data(), [&](size_t i, std::span<const uint32_t> row) {
      for (const uint32_t j : row) scales_[j] += weight_(i);
    });
    for (double& scale : scales_) scale = scale > 0 ? 1 / scale : 0;
  }

  // Sets each row's target to target(i, row), which reads `table` at the row's coordinates.
  // Returns the targets' weighted sum of squares.
  template <class T, class Target>
  Pair set_targets(const T* table, const Target& target) {
    std::ranges::fill(gradient_, Pair{});
    squares_ = Pair{};
    const auto add = [&](size_t i, std::span<const uint32_t> row) {
      const double weight = weight_(i);
      if (weight == 0) return;
      const Pair value = target(i, row);
      squares_ += weight * value * value;
      for (const uint32_t j : row) gradient_[j] += weight * value;
    };
    for_each_row(entries_, table, add, gradient_.data());
    return squares_;
  }

  // Starts from zero, and stops when the gradient has shrunk by `reduction`.
  Outcome solve(double reduction, size_t max_iterations) {
    std::ranges::fill(solution_, Pair{});
    Pair norm = advance(Pair{});
    // The equations are singular: chasing the gradient's own rounding errors would diverge, and
    // sooner where a preconditioner magnifies them.
    const Pair floor = (preconditioner_ ? 1e-20 : 1e-28) * squares_;
    const Pair goal = reduction * reduction * norm + floor;
    auto is_active = norm > goal;
    Pair slope{};
    size_t iterations = 0;
    for (; (is_active[0] | is_active[1]) != 0; ++iterations) {
      if (iterations == max_iterations) return {iterations, false};
      const Pair previous = std::exchange(slope, preconditioner_ ? precondition() : norm);
      const Pair curvature = turn((is_active & (previous > 0)) ? slope / previous : Pair{});
      is_active &= curvature > 0;
      norm = advance(is_active ? slope / curvature : Pair{});
      is_active &= norm > goal;
    }
    return {iterations, true};
  }

  [[nodiscard]] std::span<const Pair> solution() const { return solution_; }

 private:
  // Side by side, so that a row touches one cache line per coordinate.
  struct Cell {
    Pair direction;
    Pair image;  // Under the normal matrix.
  };

  // Returns the preconditioned gradient's product with the gradient.
  Pair precondition() {
    std::ranges::copy(gradient_, preconditioned_.begin());
    preconditioner_(preconditioned_);
    return std::inner_product(gradient_.begin(), gradient_.end(), preconditioned_.begin(), Pair{});
  }

  // Takes the next direction, and returns the curvature along it.
  Pair turn(Pair momentum) {
    Cell* cells = cells_.data();
    for (size_t j = 0; j < entries_.size; ++j) {
      const Pair descent = preconditioned_.empty() ? scales_[j] * gradient_[j] : preconditioned_[j];
      cells[j] = {descent + momentum * cells[j].direction, Pair{}};
    }
    const auto apply = [cells, weight = weight_](size_t i, std::span<const uint32_t> row) {
      Pair sum{};
      for (const uint32_t j : row) sum += cells[j].direction;
      sum *= weight(i);
      for (const uint32_t j : row) cells[j].image += sum;
    };
    for_each_row(entries_, cells, apply);
    Pair curvature{};
    for (const Cell& cell : cells_) curvature += cell.direction * cell.image;
    return curvature;
  }

  // Steps along the direction, and returns the scaled gradient's squared norm.
  Pair advance(Pair length) {
    Pair norm{};
    for (size_t j = 0; j < entries_.size; ++j) {
      solution_[j] += length * cells_[j].direction;
      const Pair gradient = gradient_[j] -= length * cells_[j].image;
      norm += scales_[j] * gradient * gradient;
    }
    poll(10.0 * static_cast<double>(entries_.size));
    return norm;
  }

  const Entries entries_;
  const Weight weight_;
  Table<Cell> cells_;
  Table<Pair> gradient_;
  Table<Pair> solution_;
  Table<double> scales_;
  const Preconditioner preconditioner_;
  Table<Pair> preconditioned_;
  Pair squares_{};
};

}  // namespace fewbits::tensor
