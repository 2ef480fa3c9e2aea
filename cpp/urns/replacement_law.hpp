// The exact law of an urn with any replacement matrix, whose total stays within int64.
#pragma once

#include <array>

#include "urns/law.hpp"

namespace fewbits::urns {

struct FinalCounts {
  int64_t steps = 0;            // Fewer than were asked for, if a run is negative or empty by then.
  std::vector<int64_t> counts;  // A different row for each mass.
  std::vector<double> masses;
};

FinalCounts final_counts(std::span<const int64_t> start, std::span<const int64_t> replacement,
                         int64_t steps);

// The means of two colours and their common variance, if the rows have one sum and no run can fail.
std::array<double, 3> balanced_pair_moments(std::span<const int64_t, 2> start,
                                            std::span<const int64_t, 4> replacement, int64_t steps);

}  // namespace fewbits::urns
