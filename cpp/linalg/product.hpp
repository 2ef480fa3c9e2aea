// The matrix product over any field: Strassen's method, then blocks and threads, then a kernel.
#pragma once

#include "field/field.hpp"
#include "linalg/product_kernel.hpp"

namespace fewbits {

// `c` overlaps neither operand.
void multiply(const Field& field, const Product& product);

// For tests: the smallest dimension that Strassen's method splits, or 0 for the tuned default.
void set_strassen_cutoff(size_t size);

}  // namespace fewbits
