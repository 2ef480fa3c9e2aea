#include "probe_bandits/lower_bound.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/parallel.hpp"

namespace fewbits::probe_bandits {
namespace {

constexpr double small_gap = 0.01;
constexpr int series_terms = 9;
constexpr double huge_gap = 1e300;

// 1 - ln(1 + gap) / gap, by its series where that would cancel.
double evidence_per_gap(double gap) {
  if (gap >= small_gap) return 1 - std::log1p(gap) / gap;
  double sum = 0;
  for (int power = series_terms; power > 0; --power) sum = gap * (1.0 / (power + 1) - sum);
  return sum;
}

}  // namespace

std::pair<double, double> lower_bound_parts(const Instance& instance) {
  const double best = std::ranges::max(instance.means);
  const double least = std::ranges::min(instance.variances);
  if (least == 0) return {0, 0};
  double action_part = 0;
  double probe_part = 0;
  for_each_polled(instance.means.size(), 5, [&](size_t action) {
    const double gap = best - instance.means[action];
    if (gap > 0) action_part += 2 * least / gap;
  });
  for_each_polled(instance.variances.size(), 50, [&](size_t probe) {
    const double gap = (instance.variances[probe] - least) / least;
    if (gap > 0) probe_part += 2 * least / evidence_per_gap(std::min(gap, huge_gap));
  });
  return {action_part, probe_part};
}

}  // namespace fewbits::probe_bandits
