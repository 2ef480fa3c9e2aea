// The constant of the lower bound on regret.
#pragma once

#include <utility>

#include "probe_bandits/instance.hpp"

namespace fewbits::probe_bandits {

// What it costs to rule out the worse actions, and the noisier probes.
std::pair<double, double> lower_bound_parts(const Instance& instance);

}  // namespace fewbits::probe_bandits
