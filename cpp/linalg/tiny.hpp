// Elimination of tiny matrices over prime fields, on the stack. Rows are cross-multiplied and not
// divided, so pivots take no inversion, and the other results take one.
#pragma once

#include <vector>

#include "field/field.hpp"
#include "linalg/view.hpp"

namespace fewbits {

// Whether this is the faster way. Over GF(2) the views need not be packed.
bool is_tiny(const Field& field, const View& matrix, const View& companion = {});

// These three only read the matrix.
size_t tiny_rank(const Field& field, const View& matrix);
std::vector<size_t> tiny_pivots(const Field& field, const View& matrix);
uint64_t tiny_determinant(const Field& field, const View& matrix);

// Brings `matrix` to reduced echelon form, does the same to `companion`, and returns the pivots.
std::vector<size_t> tiny_row_reduce(const Field& field, const View& matrix, const View& companion);

}  // namespace fewbits
