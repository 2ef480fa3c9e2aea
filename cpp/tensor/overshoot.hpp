// Least-squares fits that are far larger in the unobserved entries than in the observed ones.
//
// With few noisy observations, a tiny element of one factor can pair with a huge one of another at
// little cost in the loss. The observed entries then fit well, and the rest are wrong. Shrunken
// factors, which fit the observations almost as well, are then far nearer the truth.
#pragma once

#include <optional>

#include "tensor/squared.hpp"

namespace fewbits::tensor {

struct Minimum {
  const double* factors;
  double loss;
};

// The logarithm of the whole tensor's root mean square over that of the observations.
double log_ratio(const Observed& observed, const double* factors);

// From signs, factors with no large element that the data do not demand, given the least loss.
void shrink(const Observed& observed, double loss, bool positive, std::span<double> means);

// Whether `shrunken` fits as well as the truth would, and differs by more than its own size over
// the `probes`, which are entries that the observations determine.
bool is_swamped(const Observed& observed, const Entries& probes, Minimum fit,
                const double* shrunken);

// The ratio of root mean squares over the `probes`, if it is above `suspect` and noise can explain
// it. A large ratio alone is no fault: the entries that were observed may be the small ones.
std::optional<double> loose_ratio(const Observed& observed, const Entries& probes, Minimum fit,
                                  double suspect);

}  // namespace fewbits::tensor
