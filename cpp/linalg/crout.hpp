// Elimination of small matrices modulo a prime, in Crout's order: each entry is one dot product
// and is reduced once, where the shallow products of panels would reduce it several times.
#pragma once

#include "linalg/matrix.hpp"
#include "linalg/steps.hpp"

namespace fewbits {

// Whether this is the faster way. The work is then also too short to need polls.
bool suits_crout(const Field& field, const View& matrix, const View& companion);

// As panels of one column would: an echelon form with leading ones and, if it `keeps_multipliers`,
// the multiples of its rows that were subtracted below the diagonal.
Steps factor_crout(const Field& field, const View& matrix, const View& companion,
                   bool keeps_multipliers);

// Back-substitution in the first rows of `target`. The triangle's diagonal is taken to be ones.
void substitute_crout(const Field& field, const View& triangle, const View& target);

}  // namespace fewbits
