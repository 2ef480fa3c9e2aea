// Noisy measurements in exact integers.
#pragma once

#include "runtime/tier.hpp"

namespace fewbits {

struct Scaling {
  uint64_t factor;
  size_t shift;
  double divisor;
};

// result = (floor(factor matrix vector / 2^shift) + noise) / divisor, which becomes a double only
// after the noise is in. The sums and the floors must lie within 2^126, and factor times a sum
// within 2^190.
void noisy_products(const int64_t* matrix, size_t rows, size_t columns, const int64_t* vector,
                    Scaling scaling, const int64_t* noise, double* result);

struct MeasureKernels {
  // Of each row and the vector, in two's complement. The entries must be at most 2^62 in magnitude,
  // and `is_short` says that the vector's magnitudes sum to less than 2^31.
  void (*dots)(const int64_t* entries, size_t rows, const int64_t* vector, size_t count,
               bool is_short, uint128_t* sums);
};
FEWBITS_KERNEL_TABLE(MeasureKernels, measure_kernels)

}  // namespace fewbits
