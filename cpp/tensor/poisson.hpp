// The rank-1 fit of greatest Poisson likelihood: the one whose slice sums are the observed ones.
#pragma once

#include "tensor/descent.hpp"

namespace fewbits::tensor {

// When to ask whether the likelihood has a maximum at all.
struct Doubt {
  std::function<void()>
      ask;           // Empty if there is no doubt. It is called once at most, and may throw.
  double vanishing;  // A mean's share of its smallest slice sum.
  size_t patience;   // Iterations.
};

// Newton's method for the logarithms of the factors, by coordinate, and the means, by row. A
// coordinate is in some row if and only if its sum is positive.
Progress match_sums(const Entries& entries, std::span<const double> sums, Stop stop, Doubt doubt,
                    std::span<double> logs, std::span<double> means);

// Fills the holes of a matrix of running totals, which are NaN, with that fit of its increments.
// Returns false, and changes nothing, if a slice needs the general solver or a row has a gap.
bool fill_by_chain_ladder(std::span<double> totals, size_t columns);

}  // namespace fewbits::tensor
