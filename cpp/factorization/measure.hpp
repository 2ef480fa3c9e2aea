// Noisy measurements in exact integers.
#pragma once

#include "runtime/tier.hpp"

namespace fewbits {

// result = floor(factor matrix vector / 2^shift) + noise, which becomes a double only after the
// noise is in. The sums and the quotients must lie within 2^126, and factor times a sum within
// 2^190.
void noisy_products(const int64_t* matrix, size_t rows, size_t columns, const int64_t* vector,
                    uint64_t factor, size_t shift, const int64_t* noise, double* result);

struct MeasureKernels {
  // In two's complement. The entries must be at most 2^62 in magnitude, and `is_short` says that
  // the vector's magnitudes sum to less than 2^31.
  uint128_t (*dot)(const int64_t* entries, const int64_t* vector, size_t count, bool is_short);
};
FEWBITS_KERNEL_TABLE(MeasureKernels, measure_kernels)

}  // namespace fewbits
