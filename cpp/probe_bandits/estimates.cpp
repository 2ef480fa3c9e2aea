#include "probe_bandits/estimates.hpp"

#include <algorithm>
#include <cmath>

#include "probe_bandits/by_count.hpp"

namespace fewbits::probe_bandits {
namespace {

constexpr double least_weight = 1e-100;
constexpr double largest_exponent = 200;

// With the squares times this for a variance, a normal tail bound at `level` covers Student's tail.
double caution(double freedom, double level) {
  return std::expm1(std::min(2 * level / freedom, largest_exponent)) / (2 * level);
}

template <class ProbeAt>
void weigh(Estimates& estimates, const Record& record, double level, size_t count,
           const ProbeAt& probe_at) {
  std::vector<double>& variances = estimates.weights;
  ByCount factor([level](double freedom) { return caution(freedom, level); });
  double least = infinity;
  double greatest = 0;
  for (size_t i = 0; i < count; ++i) {
    const size_t probe = probe_at(i);
    const double freedom = record.freedom[probe];
    const double variance = freedom > 0 ? record.squares[probe] * factor(freedom) : infinity;
    variances[probe] = variance;
    least = std::min(least, variance);
    if (variance < infinity) greatest = std::max(greatest, variance);
  }
  const double unit = std::max(least, least_weight * greatest);
  for (size_t i = 0; i < count; ++i) {
    double& each = estimates.weights[probe_at(i)];
    each = each <= unit ? 1 : std::max(unit / each, least_weight);
  }
  estimates.least_variance = least;
  estimates.unit_variance = unit;
}

}  // namespace

void Estimates::reweigh(const Record& record, double level) {
  weigh(*this, record, level, record.probes(), [](size_t probe) { return probe; });
  std::ranges::fill(totals, 0);
  for (const Cell& cell : record.cells) add(cell.pair, cell.count, cell.mean());
}

void Estimates::set_weights(const Record& record, double level, std::span<const size_t> probes) {
  weigh(*this, record, level, probes.size(), [probes](size_t i) { return probes[i]; });
}

void Estimates::start_from(const Estimates& other, double factor) {
  centres = other.centres;
  for (size_t action = 0; action < totals.size(); ++action) {
    totals[action] = factor * other.totals[action];
    excesses[action] = factor * other.excesses[action];
  }
}

}  // namespace fewbits::probe_bandits
