// The kernels of each tier for a few rows or columns of residues, each in a word, modulo any odd
// prime.
#pragma once

#include "field/constants.hpp"
#include "linalg/product_kernel.hpp"
#include "runtime/tier.hpp"

namespace fewbits {

inline constexpr size_t words_in_line = cache_line / sizeof(uint64_t);
// More would overflow the sums.
inline constexpr size_t max_combined_rows = 512;

struct RowKernels {
  // Subtracts from `target` each of `rows` times its weight, from column `first` on. Weights are
  // `step` words apart. Rows start on a cache line, and are followed by zeros to the end of one.
  void (*subtract_combination)(const FieldConstants&, uint64_t* target, const View& rows,
                               size_t first, const uint64_t* weights, size_t step);
  // Products with few columns, and with few rows. `b` has a stride, and at most
  // `max_combined_rows` rows.
  void (*multiply_tall)(const FieldConstants&, const Product&);
  void (*multiply_wide)(const FieldConstants&, const Product&);
};
FEWBITS_KERNEL_TABLE(RowKernels, row_kernels)

}  // namespace fewbits
