// The linear kernel between two sets of points as they lie in memory, for where packing them for a
// matrix product, or reading them once more to check them, would cost as much as the work.
#pragma once

#include "runtime/tier.hpp"

namespace fewbits::kernel_bandits {

struct Points {
  const double* coordinates;
  size_t count;
  // How far apart the results of consecutive points are.
  size_t step;
};

struct InnerProductKernels {
  // Returns true only if every coordinate is below `limit` in magnitude. Otherwise, or if many are
  // near it, it returns false and `out` means nothing.
  bool (*checked)(Points many, Points few, size_t width, double limit, double* out);
};

}  // namespace fewbits::kernel_bandits

namespace fewbits {
using kernel_bandits::InnerProductKernels;
FEWBITS_KERNEL_TABLE(InnerProductKernels, inner_product_kernels)
}  // namespace fewbits
