// Passes over a tensor's modes. Vectors are by coordinate, and a live one is in a nonzero entry.
#pragma once

#include "tensor/entries.hpp"

namespace fewbits::tensor {

using Lengths = std::span<const size_t>;

// Writes the indices of each flagged entry. The flags are in C order.
void list_entries(Lengths shape, std::span<const bool> flags, int64_t* indices);

// The largest magnitude that `terms` sum to over an entry of live coordinates; 0 if none is.
double largest_sum(Lengths shape, const bool* live, const double* terms);

// Rewrites mantissa * 2^exponent with the mantissas in [1/2, 1), and moves powers of two between
// the modes until their ranges have about the same centre. What is not live becomes 0 if it is
// known to be `zero`, and otherwise NaN.
void balance(Lengths shape, const bool* live, const bool* zero, double* mantissas,
             int64_t* exponents);

}  // namespace fewbits::tensor
