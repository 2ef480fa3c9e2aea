// Signs from equations that may contradict each other.
#pragma once

#include "tensor/entries.hpp"

namespace fewbits::tensor {

// Chooses which coordinates to flip. A row's evidence is positive if it wants an even number of
// its coordinates flipped. It votes once all of them but one are settled, and the coordinate with
// the clearest tally is settled next. While no row can vote, the coordinates of the rows in
// `seeds`, which lists every row, are settled unflipped.
void vote_on_signs(const Entries& entries, const double* evidence, const int64_t* seeds,
                   bool* flips);

}  // namespace fewbits::tensor
