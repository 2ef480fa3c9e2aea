// The sum of 1 / z^2 over the multipliers z of Gaussian releases, rounded up.
#pragma once

#include "runtime/tier.hpp"

namespace fewbits::privacy {

// The sum is at most (ties + others) / least^2.
struct Precision {
  double least;  // 0 unless there are multipliers, and all are positive and finite.
  size_t ties;   // How many equal the least; their terms are exact.
  double others;
};

// Every tier computes the same bits.
struct CompositionKernels {
  Precision (*relative_precision)(const double* multipliers, size_t count);
};
FEWBITS_KERNEL_TABLE(CompositionKernels, composition_kernels)

}  // namespace fewbits::privacy
