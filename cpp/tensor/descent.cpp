#include "tensor/descent.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "tensor/narrow.hpp"

namespace fewbits::tensor {
namespace {

// A residual this small beside the scales is rounding, much of it outside the matrix's range.
constexpr double residual_floor = 1e-15;
constexpr size_t most_iterations = 2000;
// After this many iterations the system may be a chain's, which is quicker to factor.
constexpr size_t quick_iterations = 50;
constexpr double ridge = 1e-13;

}  // namespace

bool newton_step(const Entries& entries, const NewtonSystem& system, double reduction,
                 double* step) {
  // Side by side, so that a row touches one cache line per coordinate.
  struct Cell {
    double direction;
    double image;
  };
  const size_t size = entries.size;
  const Table<Cell> table(size);
  Cell* cells = table.data();
  std::vector<double> residual(system.descent, system.descent + size);
  std::vector<double> inverse(size);
  double norm = 0;
  double total_scale = 0;
  for (size_t j = 0; j < size; ++j) {
    inverse[j] = system.scales[j] >= std::numeric_limits<double>::min() ? 1 / system.scales[j] : 0;
    norm += inverse[j] * residual[j] * residual[j];
    total_scale += system.scales[j];
    step[j] = 0;
  }
  const double goal =
      std::max(reduction * reduction * norm, residual_floor * residual_floor * total_scale);

  std::optional<NarrowSolver> narrow;
  std::vector<double> solved;  // The residual under the factored inverse, once there is one.
  double slope = 0;
  for (size_t iteration = 0; iteration < most_iterations && norm > goal; ++iteration) {
    if (iteration == quick_iterations) narrow.emplace(entries);
    double previous = std::exchange(slope, norm);
    if (narrow && narrow->cost() <= real(iteration)) {
      if (solved.empty()) {
        narrow->factor([&](size_t i) { return std::abs(system.curvatures[i]); }, ridge,
                       [&](size_t j) { return system.damping * system.scales[j]; });
        solved.resize(size);
        previous = 0;
      }
      for (size_t j = 0; j < size; ++j) solved[j] = inverse[j] > 0 ? residual[j] : 0;
      narrow->solve(std::span(solved));
      for (size_t j = 0; j < size; ++j) solved[j] = inverse[j] > 0 ? solved[j] : 0;
      slope = std::transform_reduce(solved.begin(), solved.end(), residual.begin(), 0.0);
    }
    const double momentum = previous > 0 ? slope / previous : 0;
    for (size_t j = 0; j < size; ++j) {
      const double descent = solved.empty() ? inverse[j] * residual[j] : solved[j];
      const double direction = descent + momentum * cells[j].direction;
      cells[j] = {direction, system.damping * system.scales[j] * direction};
    }
    for_each_row(entries, cells, [=](size_t i, std::span<const uint32_t> row) {
      double sum = 0;
      for (const uint32_t j : row) sum += cells[j].direction;
      sum *= system.curvatures[i];
      for (const uint32_t j : row) cells[j].image += sum;
    });
    double curvature = 0;
    for (const Cell& cell : table) curvature += cell.direction * cell.image;
    if (!(curvature > 0)) return false;
    const double length = slope / curvature;
    norm = 0;
    for (size_t j = 0; j < size; ++j) {
      step[j] += length * cells[j].direction;
      residual[j] -= length * cells[j].image;
      norm += inverse[j] * residual[j] * residual[j];
    }
    poll(10.0 * static_cast<double>(size));
  }
  return true;
}

}  // namespace fewbits::tensor
