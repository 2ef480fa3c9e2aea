// The kernels behind a field's own inverses and single products.
#pragma once

#include "field/constants.hpp"
#include "runtime/tier.hpp"

namespace fewbits {

struct ElementKernels {
  // By storage. Indexes `table`, of 256 entries or more, with the low `bits` of each element.
  void (*look_up[4])(uint8_t* out, const uint8_t* a, size_t count, const uint8_t* table,
                     size_t bits);
  uint64_t (*multiply_polynomials)(const FieldConstants&, uint64_t a, uint64_t b);
};
FEWBITS_KERNEL_TABLE(ElementKernels, element_kernels)

}  // namespace fewbits
