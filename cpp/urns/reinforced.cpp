#include "urns/reinforced.hpp"

#include <algorithm>

#include "random/samplers.hpp"

namespace fewbits::urns {

int64_t ReinforcedDraws::sample(random::Stream& stream) const {
  if (added == 0 || own == 0 || steps == 0) return 0;
  if (others == 0) return steps;
  if (added < 0) return random::hypergeometric(stream, -(own / added), -(others / added), steps);
  const double own_shape = real(own) / real(added);
  const double other_shape = real(others) / real(added);
  if (std::min(own, others) >= added) {
    const double success = random::gamma(stream, own_shape);
    return random::binomial_by_odds(stream, steps, success, random::gamma(stream, other_shape));
  }
  double log_odds = random::log_of_gamma(stream, own_shape);
  log_odds -= random::log_of_gamma(stream, other_shape);
  const int64_t fewer = random::binomial_by_odds(stream, steps, std::exp(-std::abs(log_odds)), 1);
  return log_odds < 0 ? fewer : steps - fewer;
}

ReinforcedDraws::Masses ReinforcedDraws::masses() const {
  // Their ratio is below the least double, and neither is near the end of the range.
  constexpr double peak = 1e100;
  constexpr double negligible = 1e-225;
  const int64_t fewest = fewest_draws();
  const int64_t most = added < 0 ? std::min(steps, -(own / added)) : steps;
  // The ratio crosses 1 at most once. A law that falls and then rises has no deep valley.
  int64_t mode = fewest;
  for (int64_t end = fewest < most && ratio_to_next(fewest) > 1 ? most : fewest; mode < end;) {
    const int64_t middle = mode + (end - mode) / 2;
    if (ratio_to_next(middle) > 1) {
      mode = middle + 1;
    } else {
      end = middle;
    }
  }
  Masses found{mode, {peak}};
  for (double mass = peak; found.first > fewest && mass > negligible;) {
    found.masses.push_back(mass /= ratio_to_next(--found.first));
  }
  std::ranges::reverse(found.masses);
  double mass = peak;
  for (int64_t k = mode; k < most && mass > negligible; ++k) {
    found.masses.push_back(mass *= ratio_to_next(k));
  }
  return found;
}

int64_t ReinforcedDraws::mass_count() const {
  // By Hoeffding's bound, a hypergeometric law is negligible 20 sqrt(steps) from its mean.
  return added > 0 ? steps : std::min(steps, static_cast<int64_t>(40 * std::sqrt(real(steps))));
}

}  // namespace fewbits::urns
