// Inverts a law on 0, 1, 2, ... that is listed mass by mass.
#pragma once

#include <vector>

#include "random/stream.hpp"

namespace fewbits::urns {

// A wait ends when its cumulative hazard, -log P(T > t), passes a unit exponential. Unlike a cdf,
// that keeps its relative precision in both tails.
class HazardTable {
 public:
  // The last mass, which is positive, is that of all later values together. Each of those ends the
  // wait with `last_chance`. The masses may have any scale.
  HazardTable(std::vector<double> masses, double last_chance);

  int64_t operator()(random::Stream& stream) const;

 private:
  std::vector<double> hazards_;  // Cumulative, by value; then infinity, for the tail.
  std::vector<size_t> guide_;    // Where the hazards reach each multiple of 1 / `cells_per_unit_`.
  double cells_per_unit_;
  double last_chance_;
};

// The draws until `distinct` > 0 of equally likely types have appeared, in about distinct^1.5
// operations.
HazardTable collector_table(int64_t types, int64_t distinct);

}  // namespace fewbits::urns
