// Samplers for equally likely types, whose cost is at most logarithmic in the types and draws.
//
// Like the other collectors they let the draws arrive as a Poisson process, which makes the types
// independent. A type's clock runs at its own rate, so that it is drawn once per unit on average.
#pragma once

#include "random/samplers.hpp"

namespace fewbits::urns {

// The draws after the first, summed over `types` types known to be drawn by `clock`.
int64_t repeats(random::Stream& stream, int64_t types, double clock);

// Draws until `distinct` of the types have appeared.
int64_t collect_equal(random::Stream& stream, int64_t types, int64_t distinct);

// The types that appear in `draws` draws.
int64_t occupancy(random::Stream& stream, int64_t types, int64_t draws);

// Draws up to and including the first repeat.
int64_t birthday(random::Stream& stream, int64_t types);

}  // namespace fewbits::urns
