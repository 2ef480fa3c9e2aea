// The factors by which lost shards change a Cauchy code's coefficients.
#pragma once

#include <span>

#include "linalg/matrix.hpp"

namespace fewbits {

// A row that holds, for each of the points z, the product of z + t over the `zeros` t, divided by
// that over the `poles`. Factors that vanish are left out. The field's degree is at most 16.
Matrix scales_at(const Field& field, std::span<const size_t> points, std::span<const size_t> zeros,
                 std::span<const size_t> poles);

// Writes z + point for each point, or 1 where that is 0.
void write_distances(const Field& field, uint8_t* row, std::span<const size_t> points, size_t z);

}  // namespace fewbits
