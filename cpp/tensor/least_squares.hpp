// Least squares on the entries' equations, by conjugate gradients on the normal equations.
#pragma once

#include "simd/lanes.hpp"
#include "tensor/entries.hpp"

namespace fewbits::tensor {

// Two systems are solved at once: memory bounds the time, so the second is nearly free.
using Pair = Vector<double, 2 * sizeof(double)>;

// Minimises the sum over rows of weight(i) * (x summed over row i - target i)^2, preconditioned by
// each coordinate's total weight.
template <class Weight>
class LeastSquares {
 public:
  struct Outcome {
    size_t iterations;
    bool has_converged;
  };

  LeastSquares(const Entries& entries, const Weight& weight)
      : entries_(entries),
        weight_(weight),
        cells_(entries.size),
        gradient_(entries.size),
        solution_(entries.size),
        scales_(entries.size) {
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
    for_each_row(entries_, table, [&](size_t i, std::span<const uint32_t> row) {
      const double weight = weight_(i);
      if (weight == 0) return;
      const Pair value = target(i, row);
      squares_ += weight * value * value;
      for (const uint32_t j : row) gradient_[j] += weight * value;
    });
    return squares_;
  }

  // Starts from zero, and stops when the gradient has shrunk by `reduction`.
  Outcome solve(double reduction, size_t max_iterations) {
    std::ranges::fill(solution_, Pair{});
    Pair norm = advance(Pair{});
    // The equations are singular: chasing the gradient's own rounding errors would diverge.
    const Pair floor = 1e-28 * squares_;
    const Pair goal = reduction * reduction * norm + floor;
    auto is_active = norm > goal;
    Pair momentum{};
    size_t iterations = 0;
    for (; (is_active[0] | is_active[1]) != 0; ++iterations) {
      if (iterations == max_iterations) return {iterations, false};
      const Pair curvature = turn(momentum);
      is_active &= curvature > 0;
      const Pair next_norm = advance(is_active ? norm / curvature : Pair{});
      is_active &= next_norm > goal;
      momentum = is_active ? next_norm / norm : Pair{};
      norm = next_norm;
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

  // Takes the next direction, and returns the curvature along it.
  Pair turn(Pair momentum) {
    Cell* cells = cells_.data();
    for (size_t j = 0; j < entries_.size; ++j) {
      cells[j] = {scales_[j] * gradient_[j] + momentum * cells[j].direction, Pair{}};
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

  // Steps along the direction, and returns the preconditioned gradient's squared norm.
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
  Pair squares_{};
};

}  // namespace fewbits::tensor
