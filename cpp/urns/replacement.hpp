// Urns in which drawing a colour adds that row of a matrix to the counts.
#pragma once

#include <span>

#include "random/replicates.hpp"

namespace fewbits::urns {

// Writes each replicate's final counts. The start has no negative count, and the square matrix is
// stored by rows. Throws if a replicate goes negative, draws from an empty urn or passes int64.
void sample_replacement(random::Replicates& replicates, int64_t* rows,
                        std::span<const int64_t> start, std::span<const int64_t> matrix,
                        int64_t steps);

// A generous cost of one such replicate.
double replacement_cycles(std::span<const int64_t> start, std::span<const int64_t> matrix,
                          int64_t steps);

}  // namespace fewbits::urns
