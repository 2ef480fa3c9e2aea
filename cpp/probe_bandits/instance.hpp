// The truth that a policy has to learn. Neither part is empty.
#pragma once

#include <span>

namespace fewbits::probe_bandits {

// Sums of squares must stay within float64. A variance may also be 0.
inline constexpr double max_reward = 1e100;
inline constexpr double min_variance = 1e-200;
inline constexpr double max_variance = 1e200;

struct Instance {
  std::span<const double> means;
  std::span<const double> variances;
};

}  // namespace fewbits::probe_bandits
