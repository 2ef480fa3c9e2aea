// A matrix over GF(2^m) is a polynomial whose coefficients, its slices, are matrices over GF(2).
// Two are multiplied by about 1.5 m^(4/3) products of packed bits.
#pragma once

#include "field/field.hpp"
#include "linalg/product_kernel.hpp"
#include "linalg/work_space.hpp"

namespace fewbits {

inline constexpr size_t min_sliced_side = 32;
// Longer sides are cut into blocks, which bounds the work space.
inline constexpr size_t max_sliced_side = 2048;

// Roughly what `multiply_sliced` takes.
double sliced_cycles(const Field& field, const Product& product);

// The field is binary, no operand is packed or empty, and `c` has at least `min_sliced_side`
// columns.
void multiply_sliced(const Field& field, const Product& product, WorkSpace* space);

}  // namespace fewbits
