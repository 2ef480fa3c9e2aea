// The covariances between the errors of a buffered strategy's prefix sums.
#pragma once

#include <span>

#include "factorization/kernels.hpp"

namespace fewbits {

// Under unit noise, for each pair of steps earlier[i] <= later[i]. `earlier` must not decrease.
void buffered_covariances(const Buffered& strategy, std::span<const int64_t> earlier,
                          const int64_t* later, double* covariances);

}  // namespace fewbits
