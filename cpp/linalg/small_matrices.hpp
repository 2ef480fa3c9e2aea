// Matrices modulo a prime that are too small to repay packing or allocating anything.
// Those over GF(2) are not packed.
#pragma once

#include <vector>

#include "field/field.hpp"
#include "linalg/view.hpp"

namespace fewbits::small {

bool suits_product(const Field& field, const View& a, const View& b);
void multiply(const Field& field, const View& product, const View& a, const View& b);

// Whether the rest take `matrix`, with so many columns of right-hand sides.
bool suits(const Field& field, const View& matrix, size_t sides = 0);
size_t rank(const Field& field, const View& matrix);
uint64_t determinant(const Field& field, const View& matrix);
// `reduced` may be `matrix`.
void row_reduce(const Field& field, const View& reduced, const View& matrix,
                std::vector<size_t>* pivots = nullptr);
// Says whether the square `matrix` has an inverse, and writes nothing if not. `solution` may be
// `right`.
bool solve(const Field& field, const View& solution, const View& matrix, const View& right);

}  // namespace fewbits::small
