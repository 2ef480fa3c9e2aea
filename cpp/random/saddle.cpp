#include "random/saddle.hpp"

#include <array>
#include <cmath>
#include <numbers>

#include "runtime/basics.hpp"

namespace fewbits::random {
namespace {

constexpr double tau = 2 * std::numbers::pi;

constexpr std::array<double, 16> small_stirling_errors{0,
                                                       0.08106146679532726,
                                                       0.0413406959554093,
                                                       0.02767792568499834,
                                                       0.020790672103765093,
                                                       0.016644691189821193,
                                                       0.013876128823070748,
                                                       0.01189670994589177,
                                                       0.010411265261972096,
                                                       0.009255462182712733,
                                                       0.00833056343336287,
                                                       0.007573675487951841,
                                                       0.00694284010720953,
                                                       0.006408994188004207,
                                                       0.0059513701127588475,
                                                       0.005554733551962801};

// 1/3, 1/5, and so on: enough of the series of atanh for an argument below 1/2.
constexpr auto odd_inverses = [] {
  std::array<double, 28> inverses{};
  for (size_t i = 0; i < inverses.size(); ++i) inverses[i] = 1 / real(2 * i + 3);
  return inverses;
}();

// atanh(x) / x - 1, for |x| < 1/2.
double atanh_excess(double x) {
  const double square = x * x;
  // The first term is added last, so that the others' roundings are small beside it.
  double later = 0;
  double power = square;
  for (size_t i = 1; i < odd_inverses.size() && power > 0x1p-56; ++i) {
    later += power * odd_inverses[i];
    power *= square;
  }
  return square * (odd_inverses[0] + later);
}

}  // namespace

double stirling_error(double n) {
  double steps = 0;
  while (n >= 0 && n < real(small_stirling_errors.size())) {
    const auto whole = static_cast<size_t>(n);
    if (real(whole) == n) return steps + small_stirling_errors[whole];
    steps += n < 1 ? (n + 0.5) * std::log1p(1 / n) - 1 : atanh_excess(1 / (2 * n + 1));
    n += 1;
  }
  const double inverse = 1 / n;
  double series = 0;
  for (const double coefficient :
       {-691.0 / 360360, 1.0 / 1188, -1.0 / 1680, 1.0 / 1260, -1.0 / 360, 1.0 / 12}) {
    series = series * (inverse * inverse) + coefficient;
  }
  return steps + inverse * series;
}

double deviance(double x, double mean, double excess) {
  const double ratio = excess / (x + mean);
  if (std::abs(ratio) < 0.5) return ratio * (excess + 2 * x * atanh_excess(ratio));
  return (x > 0 ? x * std::log(x / mean) : 0) - excess;
}

double log_poisson_peak(double n) { return n > 0 ? -stirling_error(n) - std::log(tau * n) / 2 : 0; }

double log_binomial_peak(double k, double rest) {
  if (k <= 0 || rest <= 0) return 0;
  const double n = k + rest;
  const double errors = stirling_error(n) - stirling_error(k) - stirling_error(rest);
  return errors - std::log(tau * (k * (rest / n))) / 2;
}

}  // namespace fewbits::random
