// For tier files: the sum of a stream's noisy values.
#pragma once

#include "privacy/noisy_lanes.hpp"

namespace fewbits::counter::FEWBITS_TIER {

using namespace privacy::FEWBITS_TIER;

// Adds `term` to `total`, and gives what rounding drops.
template <class Real>
FEWBITS_INLINE Real add_exactly(Real term, Real& total) {
  const Real before = total;
  total += term;
  const Real taken = total - before;
  return (before - (total - taken)) + (term - taken);
}

}  // namespace fewbits::counter::FEWBITS_TIER
