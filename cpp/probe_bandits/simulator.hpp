// Runs of a policy against normal rewards.
#pragma once

#include <span>

#include "probe_bandits/instance.hpp"
#include "probe_bandits/policy.hpp"
#include "random/replicates.hpp"

namespace fewbits::probe_bandits {

// Up to 61 logarithmically spaced rounds, from the first to the horizon.
std::vector<int64_t> spaced_times(int64_t horizon);

// A run's row holds its regret at each of `times`, which rise to the horizon, as the bits of
// doubles; and then the pulls of each pair.
void simulate(random::Replicates& replicates, int64_t* rows, const Instance& instance,
              Settings settings, std::span<const double> times);

// The action, the probe and the reward of every round of the run that `simulate` makes of `stream`.
void trace(random::Stream stream, double* rounds, const Instance& instance, Settings settings,
           double horizon);

}  // namespace fewbits::probe_bandits
