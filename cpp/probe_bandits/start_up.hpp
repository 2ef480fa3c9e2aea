// The first rounds, which all rules but the flat one share.
#pragma once

#include "probe_bandits/estimates.hpp"

namespace fewbits::probe_bandits {

// The start-up lasts until every probe has enough degrees of freedom.
inline bool is_enough_freedom(double freedom) { return freedom >= 2; }

Pair start_up(const Record& record, const Estimates& estimates);

}  // namespace fewbits::probe_bandits
