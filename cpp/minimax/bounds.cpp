#include "minimax/bounds.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "random/saddle.hpp"

namespace fewbits::minimax {
namespace {

// At a double root, each of Newton's steps gains one bit.
constexpr int most_newton_steps = 80;
constexpr int fraction_depth = 16;

// The series is kept for where a logarithm would lose more than seven bits, and is short there.
double deviance_of_chances(double x, double mean, double excess) {
  if (x == 0 || 16 * std::abs(excess) < x + mean) return random::deviance(x, mean, excess);
  const double ratio = x / mean;
  return x * (std::isinf(ratio) ? std::log(x) - std::log(mean) : std::log(ratio)) - excess;
}

}  // namespace

double kl_bernoulli(double p, double q) {
  return deviance_of_chances(p, q, p - q) + deviance_of_chances(1 - p, 1 - q, q - p);
}

double kl_gaussian(double mean0, double sd0, double mean1, double sd1) {
  double shift = (mean0 - mean1) / sd1;
  if (std::isinf(shift)) shift = (mean0 / 2 - mean1 / 2) / sd1 * 2;
  // With s = sd0 / sd1, (s^2 - 1) / 2 - log s is (s - 1)^2 / 2 plus a deviance.
  const double ratio = sd0 / sd1;
  const double excess = (sd0 - sd1) / sd1;
  const double deviance = std::isnormal(ratio) ? random::deviance(1, ratio, -excess)
                                               : std::log(sd1) - std::log(sd0) + excess;
  return (shift * shift + excess * excess) / 2 + deviance;
}

// The divergence is convex and falls, so Newton's steps from below stay below.
double sharp_fano(double information, double log_count, double low) {
  const double high = -std::expm1(-log_count);
  if (information == 0) return high;
  if (information >= log_count) return 0;
  const double log_miss = std::log(high);
  double error = std::max(low, std::numeric_limits<double>::min());
  for (int step = 0; step < most_newton_steps && error < high; ++step) {
    const double wrong = std::log(error) - log_miss;
    const double right = std::log1p(-error) + log_count;
    const double excess = error * wrong + (1 - error) * right - information;
    if (!(excess > 0 && right > wrong)) break;
    const double rise = excess / (right - wrong);
    error += rise;
    if (rise <= 0x1p-46 * error) break;
  }
  return std::min(error, high);
}

// By the continued fraction of the incomplete beta function, which converges fast so far out.
double log_far_tail(double n, double k) {
  const double half = n / 2;
  const double a = n - k;
  const double b = k + 1;
  const double log_mass = random::log_binomial_peak(k, a) - random::deviance(k, half, k - half) -
                          random::deviance(a, half, half - k);
  double fraction = 1;
  for (int level = fraction_depth; level > 0; --level) {
    const double j = level;
    const double even = j * std::max(b - j, 0.0) / (2 * (a + 2 * j - 1) * (a + 2 * j));
    const double odd = (a + j - 1) * (a + b + j - 1) / (2 * (a + 2 * j - 2) * (a + 2 * j - 1));
    fraction = 1 - odd / (1 + even / fraction);
  }
  return log_mass - std::log(2 * fraction);
}

}  // namespace fewbits::minimax
