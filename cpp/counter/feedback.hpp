// Streams by noise feedback, and what their privacy argument needs to know of the coefficients.
#pragma once

#include "counter/lagged.hpp"
#include "random/secure.hpp"

namespace fewbits::counter {

// If it throws in a call of one step, the state is unchanged.
void advance(const Feedback& strategy, const Steps& steps, random::SecureBits& bits,
             uint64_t* state);
void advance(const Lagged& strategy, const Steps& steps, random::SecureBits& bits, uint64_t* state);

// Each is a sum of positive terms in floating point, so its relative error is below
// (steps + buffers^2) 2^-50.
struct Bounds {
  double squared_norm;  // The largest of a column of L diag(gains).
  double reach;         // No buffer exceeds this many times the largest sum of noise / gains.
  double drift;         // The readout is off by at most this many times the error of one product.
};

// For a strategy that varies by step.
Bounds bounds_of(const Feedback& strategy, const double* gains);
Bounds bounds_of(const Lagged& strategy, const double* gains);

}  // namespace fewbits::counter
