// Logarithms of Poisson and binomial masses in saddle-point form. Each is a sum of terms no larger
// than itself, which log-gamma functions would not give. Counts need not be whole.
#pragma once

namespace fewbits::random {

// ln n! less Stirling's approximation, for n > 0.
double stirling_error(double n);

// x ln(x / mean) + mean - x, for x >= 0. `excess` is x - mean, which callers know better.
double deviance(double x, double mean, double excess);

// ln P(Poisson(n) = n).
double log_poisson_peak(double n);

inline double log_poisson(double n, double mean, double excess) {
  return log_poisson_peak(n) - deviance(n, mean, excess);
}

// ln P(Binomial(n, k / n) = k), for n = k + rest.
double log_binomial_peak(double k, double rest);

}  // namespace fewbits::random
