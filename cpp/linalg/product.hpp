// The matrix product over any field: Strassen's method, slices, blocks and threads, then a kernel.
#pragma once

#include "field/field.hpp"
#include "linalg/product_kernel.hpp"

namespace fewbits {

class WorkSpace;

// The size of the fewest even parts of at most `most`, in whole tiles.
constexpr size_t even_part(size_t total, size_t most, size_t tile = 1) {
  return round_up(ceil_div(total, ceil_div(total, most / tile * tile)), tile);
}

// `c` overlaps neither operand. Any slices are kept in `space`, as far as blocks that fit it are
// efficient.
void multiply(const Field& field, const Product& product, WorkSpace* space = nullptr);

// For tests: the smallest dimension that Strassen's method splits, or 0 for the tuned default.
void set_strassen_cutoff(size_t size);

}  // namespace fewbits
