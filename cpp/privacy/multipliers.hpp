// Noise multipliers that take a square root. Each is the nearest float on the safe side, or the
// next one if that lies within about 2^-100 of the exact value and is not equal to it.
#pragma once

#include <span>

namespace fewbits::privacy {

// 1 / sqrt(2 rho), rounded up, for a positive and finite rho.
double multiplier_for(double rho);

// 1 / sqrt(the sum of 1 / z^2), rounded down. NaN unless there are multipliers, and all are
// positive and finite.
double compose(std::span<const double> multipliers);

}  // namespace fewbits::privacy
