// The steps of elimination on packed bits in which a row is one word: too narrow for products.
#pragma once

#include <span>

#include "linalg/view.hpp"

namespace fewbits {

// Returns the pivot columns of a panel that lies within one word. `square` has a word for each
// column; it and `sources` are filled as PivotSearch describes.
uint64_t find_bit_pivots(const View& panel, std::span<uint64_t> square, std::span<size_t> sources);

// Back-substitution in the first rows of a few columns. Only entries above the diagonal count.
void substitute_bits(const View& triangle, const View& target);

}  // namespace fewbits
