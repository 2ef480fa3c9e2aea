// PivotSearch's work on packed bits, where a row of the panel is one word.
#pragma once

#include <span>

#include "linalg/view.hpp"

namespace fewbits {

// Returns the pivot columns of a panel that lies within one word. `square` has a word for each
// column; it and `sources` are filled as PivotSearch describes.
uint64_t find_bit_pivots(const View& panel, std::span<uint64_t> square, std::span<size_t> sources);

}  // namespace fewbits
