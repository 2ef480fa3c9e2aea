// Cauchy integrals through a saddle point, and complex functions that keep their digits near zero.
#pragma once

#include <cmath>
#include <complex>
#include <numbers>

namespace fewbits::urns {

using Complex = std::complex<double>;

inline Complex exp_of(Complex z) { return std::polar(std::exp(z.real()), z.imag()); }

// exp(i theta) - 1.
inline Complex turn(double theta) {
  const double sine = std::sin(theta / 2);
  return {-2 * sine * sine, 2 * sine * std::cos(theta / 2)};
}

inline Complex expm1_of(Complex z) {
  if (z.real() < -1) return exp_of(z) - 1.0;
  const double growth = std::expm1(z.real());
  return growth + (1 + growth) * turn(z.imag());
}

// The standard logarithm takes far longer where the modulus is near 1.
inline Complex log_of(Complex z) { return {std::log(std::abs(z)), std::arg(z)}; }

inline Complex log1p_of(Complex z) {
  const double x = z.real();
  const double y = z.imag();
  if (x * x + y * y > 0.25) return log_of(1.0 + z);
  return {std::log1p(x * (2 + x) + y * y) / 2, std::atan(y / (1 + x))};
}

// ln of the average of exp(exponent(theta)) over the circle. That is the characteristic function of
// a law of about this variance, centred near its mean, so midpoints on half the circle serve. For a
// wide law the function vanishes after a few of them.
template <class Exponent>
double log_circle_average(double variance, const Exponent& exponent) {
  constexpr int most_nodes = 80;
  constexpr double log_negligible = -45;
  const double nodes = std::ceil(2 * std::numbers::pi * std::sqrt(variance) + 10);
  double peak = 0;
  double sum = 0;
  for (int node = 0; node < most_nodes && node < nodes; ++node) {
    const Complex value = exponent(std::numbers::pi * (node + 0.5) / nodes);
    if (node == 0) peak = value.real();
    if (value.real() - peak < log_negligible) break;
    sum += std::exp(value.real() - peak) * std::cos(value.imag());
  }
  return peak + std::log(sum / nodes);
}

}  // namespace fewbits::urns
