#include "probe_bandits/estimates.hpp"

#include <algorithm>
#include <cmath>

namespace fewbits::probe_bandits {
namespace {

constexpr double least_weight = 1e-100;
constexpr double largest_exponent = 200;

// With the squares times this for a variance, a normal tail bound at `level` covers Student's tail.
double caution(double freedom, double level) {
  return std::expm1(std::min(2 * level / freedom, largest_exponent)) / (2 * level);
}

}  // namespace

void Estimates::reweigh(const Record& record, double level) {
  std::vector<double>& variances = weights;
  double greatest = 0;
  // The start-up reweighs in every round, and most of its probes have the same freedom.
  double last_freedom = 0;
  double factor = 0;
  for (size_t probe = 0; probe < record.probes(); ++probe) {
    const double freedom = record.freedom[probe];
    if (freedom > 0 && freedom != last_freedom) {
      factor = caution(freedom, level);
      last_freedom = freedom;
    }
    variances[probe] = freedom > 0 ? record.squares[probe] * factor : infinity;
    if (variances[probe] < infinity) greatest = std::max(greatest, variances[probe]);
  }
  least_variance = std::ranges::min(variances);
  unit_variance = std::max(least_variance, least_weight * greatest);
  for (double& each : weights) {
    each = each <= unit_variance ? 1 : std::max(unit_variance / each, least_weight);
  }

  std::ranges::fill(totals, 0);
  for (const Cell& cell : record.cells) add(cell.pair, cell.count, cell.mean());
}

}  // namespace fewbits::probe_bandits
