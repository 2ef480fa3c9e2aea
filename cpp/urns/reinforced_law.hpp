// The law of an urn whose replacement matrix is `added` times the identity, in closed form: the
// draws are Dirichlet-multinomial, or hypergeometric if balls are taken away. No count can go
// negative, the total stays within int64, and neither `added` nor `steps` is zero.
#pragma once

#include "urns/law.hpp"
#include "urns/reinforced.hpp"

namespace fewbits::urns {

// The chance of each row of final counts.
void reinforced_masses(std::span<const int64_t> start, int64_t added, int64_t steps,
                       std::span<const int64_t> counts, double* results);

// The final count of the first of two colours, which both start above zero.
LawPointer reinforced_law(const ReinforcedDraws& urn);

}  // namespace fewbits::urns
