#include "tensor/descent.hpp"

#include <algorithm>
#include <limits>
#include <vector>

namespace fewbits::tensor {
namespace {

// A residual this small beside the scales is rounding, much of it outside the matrix's range.
constexpr double residual_floor = 1e-15;
constexpr size_t most_iterations = 2000;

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

  double momentum = 0;
  for (size_t iteration = 0; iteration < most_iterations && norm > goal; ++iteration) {
    for (size_t j = 0; j < size; ++j) {
      const double direction = inverse[j] * residual[j] + momentum * cells[j].direction;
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
    const double length = norm / curvature;
    double next_norm = 0;
    for (size_t j = 0; j < size; ++j) {
      step[j] += length * cells[j].direction;
      residual[j] -= length * cells[j].image;
      next_norm += inverse[j] * residual[j] * residual[j];
    }
    momentum = next_norm / norm;
    norm = next_norm;
    poll(10.0 * static_cast<double>(size));
  }
  return true;
}

void sweep(const Entries& entries, const double* values, bool positive, double* factors) {
  struct Sums {
    double products = 0;
    double squares = 0;
  };
  std::vector<Sums> sums(entries.size);
  for (size_t mode = 0; mode < entries.modes; ++mode) {
    size_t lowest = entries.size;
    size_t highest = 0;
    for_each_row(entries, factors, [&](size_t i, std::span<const uint32_t> row) {
      double others = 1;
      for (size_t k = 0; k < row.size(); ++k) others *= k == mode ? 1 : factors[row[k]];
      sums[row[mode]].products += others * values[i];
      sums[row[mode]].squares += others * others;
      lowest = smaller(lowest, row[mode]);
      highest = std::max<size_t>(highest, row[mode]);
    });
    for (size_t j = lowest; j <= highest; ++j) {
      if (sums[j].squares < std::numeric_limits<double>::min()) continue;
      const double best = sums[j].products / sums[j].squares;
      factors[j] = positive ? std::max(best, 0.0) : best;
    }
  }
}

}  // namespace fewbits::tensor
