#include "minimax/bounds.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "random/saddle.hpp"

namespace fewbits::minimax {
namespace {

// At a double root, each of Newton's steps gains one bit.
constexpr int most_newton_steps = 80;
constexpr int fraction_depth = 16;
// In standard deviations: where that depth is enough, and where a normal tail is about to
// underflow.
constexpr double far_out = 12;
constexpr double last_normal = 37;
// From this length, and up to this score over its root, the saddle-point formula is accurate.
constexpr double long_word = 0x1p16;
constexpr double most_skew = 0x1p-6;

// The series is kept for where a logarithm would lose more than seven bits, and is short there.
double deviance_of_chances(double x, double mean, double excess) {
  if (x == 0 || 16 * std::abs(excess) < x + mean) return random::deviance(x, mean, excess);
  const double ratio = x / mean;
  return x * (std::isinf(ratio) ? std::log(x) - std::log(mean) : std::log(ratio)) - excess;
}

// P(X = k) / P(X <= k), by the continued fraction of the incomplete beta function.
double share_by_fraction(double n, double k) {
  const double a = n - k;
  const double b = k + 1;
  double fraction = 1;
  for (int level = fraction_depth; level > 0; --level) {
    const double j = level;
    const double even = j * std::max(b - j, 0.0) / (2 * (a + 2 * j - 1) * (a + 2 * j));
    const double odd = (a + j - 1) * (a + b + j - 1) / (2 * (a + 2 * j - 2) * (a + 2 * j - 1));
    fraction = 1 - odd / (1 + even / fraction);
  }
  return 2 * fraction;
}

// The same, from up to about 4 sqrt(n) masses.
double share_by_sum(double n, double k) {
  double sum = 0;
  for (double mass = 1; mass > 0x1p-56 * sum; k -= 1) {
    sum += mass;
    mass *= k / (n - k + 1);
  }
  return 1 / sum;
}

// Barndorff-Nielsen's w + log(u / w) / w, where u is the standard score with a continuity
// correction, and w the signed root of twice the deviance. The term in 1 / n^2 makes it agree with
// Stirling's series for the central mass.
double corrected_score(double n, double score) {
  if (score == 0) return 0;
  const double s = score * score / n;
  const double excess = s * (1.0 / 6 + s * (1.0 / 15 + s * (1.0 / 28 + s / 45)));  // w^2 / u^2 - 1
  const double root = score * std::sqrt(1 + excess);
  return root * (1 - 19 / (160 * n * n)) - std::log1p(excess) / (2 * root);
}

// log P(X <= k) for X ~ Binomial(n, 1/2) and k < n / 2.
double log_lower_tail(double n, double k) {
  const double score = (n - 2 * k - 1) / std::sqrt(n);
  if (n > long_word && score < std::min(last_normal, most_skew * std::sqrt(n))) {
    return std::log(std::erfc(corrected_score(n, score) / std::numbers::sqrt2) / 2);
  }
  const double half = n / 2;
  const double log_mass = random::log_binomial_peak(k, n - k) -
                          random::deviance(k, half, k - half) -
                          random::deviance(n - k, half, half - k);
  return log_mass - std::log(score > far_out ? share_by_fraction(n, k) : share_by_sum(n, k));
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
    // Near the double root, the two logarithms cancel.
    const double gap = high - error;
    const double divergence = 16 * gap < 1 - error
                                  ? random::deviance(error, high, -gap) +
                                        random::deviance(1 - error, std::exp(-log_count), gap)
                                  : error * wrong + (1 - error) * right;
    const double excess = divergence - information;
    if (!(excess > 0 && right > wrong)) break;
    const double rise = excess / (right - wrong);
    error += rise;
    if (rise <= 0x1p-46 * error) break;
  }
  return std::min(error, high);
}

double log_code_size(double length, double distance) {
  const double k = distance - 1;
  if (k < length - k) return -log_lower_tail(length, k);
  return -std::log1p(-std::exp(log_lower_tail(length, length - distance)));
}

}  // namespace fewbits::minimax
