#include "privacy/multipliers.hpp"

#include <cmath>

#include "privacy/composition.hpp"

namespace fewbits::privacy {
namespace {

constexpr double up = 1;
constexpr double down = -1;

// top / sqrt(first + second), rounded to one side. `top` and the sum are far from the ends of the
// range, and neither term is negative.
double over_root(double top, double first, double second, double side) {
  const double sum = first + second;
  const double dropped = std::fmin(first, second) - (sum - std::fmax(first, second));
  const double root = std::sqrt(sum);
  const double quotient = top / root;
  // The remainders of a root and of a quotient are exact. So these two terms give the quotient's
  // error to within a few of their own last places, and are both 0 if it has none.
  const double from_division = std::fma(-quotient, root, top) / root;
  const double from_root = quotient * (std::fma(-root, root, sum) + dropped) / (2 * sum);
  const double margin = 0x1p-49 * (std::abs(from_division) + std::abs(from_root));
  const double correction = from_division - from_root + side * margin;
  const double nearest = quotient + correction;
  const bool falls_short = side * (nearest - quotient) < side * correction;
  return falls_short ? std::nextafter(nearest, side * HUGE_VAL) : nearest;
}

}  // namespace

double multiplier_for(double rho) {
  const int half_exponent = std::ilogb(rho) / 2;
  return std::ldexp(over_root(1, std::ldexp(rho, 1 - 2 * half_exponent), 0, up), -half_exponent);
}

double compose(std::span<const double> multipliers) {
  const auto [least, ties, others] =
      composition_kernels().relative_precision(multipliers.data(), multipliers.size());
  if (least == 0) return NAN;
  int exponent = 0;
  const double digits = over_root(std::frexp(least, &exponent), real(ties), others, down);
  const double composed = std::ldexp(digits, exponent);
  // A subnormal result is rounded again.
  return std::ldexp(composed, -exponent) > digits ? std::nextafter(composed, 0) : composed;
}

}  // namespace fewbits::privacy
