// Scalar samplers. Each is exact in law up to the rounding of doubles: none truncates a tail or
// turns to a normal approximation, and none takes longer for larger parameters.
#pragma once

#include <span>

#include "random/stream.hpp"

namespace fewbits::random {

// Throws std::range_error: a count has passed int64.
[[noreturn]] void throw_overflow();

inline int64_t checked_sum(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) throw_overflow();
  return sum;
}

double normal(Stream& stream);
// The same draws as a call for each, in less time.
void normals(Stream& stream, std::span<double> draws);

// Unit scale; shape >= 0.
double gamma(Stream& stream, double shape);
// Its logarithm, which does not underflow at tiny shapes; shape > 0.
double log_of_gamma(Stream& stream, double shape);

// Trials up to and including the first success. This and `poisson` throw past int64.
int64_t geometric(Stream& stream, double chance);
int64_t poisson(Stream& stream, double mean);

int64_t binomial(Stream& stream, int64_t trials, double chance);
// The chance is success / (success + failure), which stays accurate near 1.
int64_t binomial_by_odds(Stream& stream, int64_t trials, double success, double failure);

// The good items among `draws` taken without replacement.
int64_t hypergeometric(Stream& stream, int64_t good, int64_t bad, int64_t draws);

}  // namespace fewbits::random
