#include "urns/hazard_table.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "random/samplers.hpp"
#include "runtime/parallel.hpp"

namespace fewbits::urns {
namespace {

// Smaller probabilities would soon be subnormal.
constexpr double underflow = 1e-290;
// The guide's cells, about one for each mass, cover exponentials up to this.
constexpr double guided_range = 8;

// P(T = t) for t = 0, 1, ..., by the occupancy recurrence; and last, the rest of the mass. It stops
// once that rest lacks a single type, to within rounding, and so has a geometric tail.
std::vector<double> masses_of(int64_t types, size_t distinct) {
  std::vector<double> repeat(distinct);
  std::vector<double> fresh(distinct);
  for (size_t seen = 0; seen < distinct; ++seen) {
    repeat[seen] = static_cast<double>(seen) / real(types);
    fresh[seen] = real(types - static_cast<int64_t>(seen)) / real(types);
  }
  // The law of the types seen, which is zero outside [low, high].
  std::vector<double> law(distinct + 1);
  std::vector<double> next(distinct + 1);
  law[0] = 1;
  const size_t last = distinct - 1;
  size_t low = 0;
  size_t high = 0;
  std::vector<double> masses{0};
  while (low < last && (high < last || law[last - 1] > 0x1p-54 * law[last])) {
    masses.push_back(high == last ? law[last] * fresh[last] : 0);
    if (high < last && law[high] > underflow) law[++high] = 0;
    next[low] = law[low] * repeat[low];
    for (size_t seen = low + 1; seen <= high; ++seen) {
      next[seen] = law[seen] * repeat[seen] + law[seen - 1] * fresh[seen - 1];
    }
    law.swap(next);
    while (low < high && law[low] < underflow) ++low;
    poll(static_cast<double>(high - low));
  }
  masses.push_back(law[last]);
  return masses;
}

}  // namespace

HazardTable collector_table(int64_t types, int64_t distinct) {
  return {masses_of(types, static_cast<size_t>(distinct)),
          real(types - distinct + 1) / real(types)};
}

HazardTable::HazardTable(std::vector<double> masses, double last_chance)
    : hazards_(std::move(masses)),
      cells_per_unit_(std::ceil(static_cast<double>(hazards_.size()) / guided_range)),
      last_chance_(last_chance) {
  double later = hazards_.back();
  hazards_.pop_back();
  for (size_t t = hazards_.size(); t-- > 0;) {
    const double mass = hazards_[t];
    hazards_[t] = std::log1p(mass / later);
    later += mass;
  }
  std::partial_sum(hazards_.begin(), hazards_.end(), hazards_.begin());

  size_t t = 0;
  const auto last_cell = static_cast<size_t>(guided_range * cells_per_unit_);
  for (size_t cell = 0; cell <= last_cell; ++cell) {
    while (t < hazards_.size() && hazards_[t] * cells_per_unit_ < static_cast<double>(cell)) ++t;
    guide_.push_back(t);
  }
  guide_.push_back(hazards_.size());
  hazards_.push_back(std::numeric_limits<double>::infinity());
}

int64_t HazardTable::operator()(random::Stream& stream) const {
  const double level = stream.exponential();
  const size_t cell = smaller(static_cast<size_t>(level * cells_per_unit_), guide_.size() - 2);
  // Most cells hold at most one step, and taking it without a branch is much quicker.
  const double* found = &hazards_[guide_[cell]];
  found += *found < level;
  if (*found < level) found = std::lower_bound(found, &hazards_[guide_[cell + 1]], level);
  const int64_t draws = found - hazards_.data();
  if (found != &hazards_.back()) return draws;
  return draws - 1 + random::geometric(stream, last_chance_);
}

}  // namespace fewbits::urns
