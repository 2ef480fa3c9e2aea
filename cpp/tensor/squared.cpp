#include "tensor/squared.hpp"

#include <cmath>
#include <limits>
#include <vector>

namespace fewbits::tensor {
namespace {

constexpr int sweeps_to_start = 5;
constexpr double light_damping = 1e-6;

// One sweep of alternating least squares. An element that no row constrains stays as it is.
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

// The largest move of an element, relative to the largest element of its mode.
double largest_change(Lengths shape, const double* before, const double* after) {
  double change = 0;
  for (const size_t length : shape) {
    double move = 0;
    double size = 0;
    for (size_t j = 0; j < length; ++j) {
      if (!std::isfinite(after[j])) return std::numeric_limits<double>::infinity();
      move = std::max(move, std::abs(after[j] - before[j]));
      size = std::max(size, std::abs(before[j]));
    }
    if (size > 0) change = std::max(change, move / size);
    before += length;
    after += length;
  }
  return change;
}

}  // namespace

Progress descend(const Observed& observed, bool positive, Stop stop, std::span<double> factors) {
  const Entries& entries = observed.entries;
  const double* values = observed.values;
  for (int i = 0; i < sweeps_to_start; ++i) sweep(entries, values, positive, factors.data());
  std::vector<double> fitted(entries.rows);
  std::vector<double> curvatures(entries.rows);
  std::vector<double> scales;
  std::vector<double> descent;
  std::vector<double> trial(entries.size);
  double damping = 1e-3;
  double change = 1;
  Progress progress;
  while (progress.iterations < stop.limit && !progress.success) {
    ++progress.iterations;
    scales.assign(entries.size, 0);
    descent.assign(entries.size, 0);
    double rounding = 0;
    const auto linearise = [&](size_t i, std::span<const uint32_t> row) {
      const double fit = fitted[i] = product_over(row, factors.data());
      const double residual = values[i] - fit;
      curvatures[i] = fit * (fit - residual);
      rounding += 1e-15 * std::abs(fit * residual);
      for (const uint32_t j : row) {
        scales[j] += fit * fit;
        descent[j] += fit * residual;
      }
    };
    for_each_row(entries, factors.data(), linearise, scales.data(), descent.data());
    // The step is relative: each element of the factors is multiplied by 1 + step.
    const bool is_convex =
        newton_step(entries, {curvatures.data(), scales.data(), descent.data(), damping},
                    std::clamp(change, 1e-4, 0.1), trial.data());
    for (size_t j = 0; j < entries.size; ++j) {
      trial[j] = factors[j] * (positive ? std::max(1 + trial[j], 0.0) : 1 + trial[j]);
    }
    sweep(entries, values, positive, trial.data());
    double gain = 0;
    for_each_row(entries, trial.data(), [&](size_t i, std::span<const uint32_t> row) {
      const double move = product_over(row, trial.data()) - fitted[i];
      gain += move * (2 * (values[i] - fitted[i]) - move);
    });
    change = largest_change(observed.shape, factors.data(), trial.data());
    // Under heavy damping a step is small wherever the factors are.
    progress.success = is_convex && change <= stop.tolerance && damping <= light_damping;
    if (change <= stop.tolerance || gain >= -rounding) {
      std::ranges::copy(trial, factors.begin());
      damping = is_convex ? std::max(damping / 5, least_damping) : damping * 2;
    } else {
      damping = std::max(damping * 8, light_damping);
    }
  }
  return progress;
}

double squared_error(const Observed& observed, const double* factors) {
  double sum = 0;
  for_each_row(observed.entries, factors, [&](size_t i, std::span<const uint32_t> row) {
    const double residual = observed.values[i] - product_over(row, factors);
    sum += residual * residual;
  });
  return sum;
}

}  // namespace fewbits::tensor
