// The truth that a policy has to learn. Neither part is empty.
#pragma once

#include <span>

namespace fewbits::probe_bandits {

struct Instance {
  std::span<const double> means;
  std::span<const double> variances;
};

}  // namespace fewbits::probe_bandits
