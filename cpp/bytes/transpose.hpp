// Transposition of elements of 1, 2, 4 or 8 bytes.
#pragma once

#include "linalg/view.hpp"

namespace fewbits {

// On one thread, and without polling. The views do not overlap.
void transpose_elements(const View& target, const View& source);

}  // namespace fewbits
