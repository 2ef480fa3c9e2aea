#include "tensor/overshoot.hpp"

#include <cmath>
#include <numeric>
#include <vector>

namespace fewbits::tensor {
namespace {

constexpr int shrinking_sweeps = 40;
constexpr double loose_error = 0.25;

double mean_square(const double* items, size_t count) {
  return std::transform_reduce(items, items + count, items, 0.0) / real(count);
}

double mean_square(const Observed& observed) {
  return mean_square(observed.values, observed.entries.rows);
}

// An estimate of the variance of the noise.
double noise_of(const Observed& observed, double loss) {
  const Entries& entries = observed.entries;
  const double unknowns = real(entries.size) - real(entries.modes) + 1;
  return loss / std::max(real(entries.rows) - unknowns, 1.0);
}

// Calls use(i, square of the fit at row i), and returns the sums of those squares by coordinate.
template <class Use>
std::vector<double> squares_by_slice(const Entries& entries, const double* factors,
                                     const Use& use) {
  std::vector<double> sums(entries.size);
  const auto add = [&](size_t i, std::span<const uint32_t> row) {
    const double fit = product_over(row, factors);
    use(i, fit * fit);
    for (const uint32_t j : row) sums[j] += fit * fit;
  };
  for_each_row(entries, factors, add, sums.data());
  return sums;
}

}  // namespace

double log_ratio(const Observed& observed, const double* factors) {
  double sum = 0;
  for (const size_t length : observed.shape) {
    sum += std::log(mean_square(factors, length));
    factors += length;
  }
  return (sum - std::log(mean_square(observed))) / 2;
}

// Mean-field sweeps under a standard normal prior, on values of unit size. An element that is
// poorly known carries its variance into the others' equations.
void shrink(const Observed& observed, double loss, bool positive, std::span<double> means) {
  const Entries& entries = observed.entries;
  const Lengths shape = observed.shape;
  const double unit = std::sqrt(mean_square(observed));
  const double noise = noise_of(observed, loss) / (unit * unit);
  std::vector<double> values(entries.rows);
  for (size_t i = 0; i < entries.rows; ++i) values[i] = observed.values[i] / unit;
  std::vector<double> squares(entries.size, 1);
  for (int round = 0; round < shrinking_sweeps; ++round) {
    size_t first = 0;
    for (size_t mode = 0; mode < entries.modes; first += shape[mode++]) {
      // A mode's own elements are not read, so they gather its pulls and precisions.
      std::fill_n(&means[first], shape[mode], 0);
      std::fill_n(&squares[first], shape[mode], noise);
      const auto gather = [&](size_t i, std::span<const uint32_t> row) {
        double pull = values[i];
        double precision = 1;
        for (size_t k = 0; k < row.size(); ++k) {
          if (k == mode) continue;
          pull *= means[row[k]];
          precision *= squares[row[k]];
        }
        means[row[mode]] += pull;
        squares[row[mode]] += precision;
      };
      for_each_row(entries, means.data(), gather, squares.data());
      for (size_t j = first; j < first + shape[mode]; ++j) {
        means[j] = (positive ? std::max(means[j], 0.0) : means[j]) / squares[j];
        squares[j] = means[j] * means[j] + noise / squares[j];
      }
    }
  }
  for (double& mean : means.first(shape[0])) mean *= unit;
}

bool is_swamped(const Observed& observed, const Entries& probes, Minimum fit,
                const double* shrunken) {
  // Least squares undercuts the truth's loss by the noise's variance for each unknown.
  const double loss_of_truth = noise_of(observed, fit.loss) * real(observed.entries.rows);
  if (!(squared_error(observed, shrunken) <= loss_of_truth)) return false;
  double size = 0;
  double distance = 0;
  for_each_row(probes, shrunken, [&](size_t, std::span<const uint32_t> row) {
    const double modest = product_over(row, shrunken);
    const double gap = product_over(row, fit.factors) - modest;
    size += modest * modest;
    distance += gap * gap;
  });
  return !(distance <= size);
}

std::optional<double> loose_ratio(const Observed& observed, const Entries& probes, Minimum fit,
                                  double suspect) {
  double total = 0;
  std::vector<double> gradient =
      squares_by_slice(probes, fit.factors, [&](size_t, double square) { total += square; });
  const double ratio = std::sqrt(total / real(probes.rows) / mean_square(observed));
  if (!(ratio > suspect)) return {};
  // The standard error of the ratio's logarithm, from its gradient and Gauss-Newton's matrix.
  for (double& slope : gradient) slope /= total;
  std::vector<double> weights(observed.entries.rows);
  const std::vector<double> scales = squares_by_slice(
      observed.entries, fit.factors, [&](size_t i, double square) { weights[i] = square; });
  std::vector<double> response(gradient.size());
  newton_step(observed.entries, {weights.data(), scales.data(), gradient.data(), least_damping},
              1e-4, response.data());
  const double variance =
      noise_of(observed, fit.loss) *
      std::transform_reduce(gradient.begin(), gradient.end(), response.begin(), 0.0);
  const bool is_sure = std::isfinite(total) && variance <= loose_error * loose_error;
  return is_sure ? std::nullopt : std::optional(ratio);
}

}  // namespace fewbits::tensor
