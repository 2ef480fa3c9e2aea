// Inverts the law of the draws until `distinct` of equally likely types have appeared.
#pragma once

#include <vector>

#include "random/stream.hpp"

namespace fewbits::urns {

// A wait ends when its cumulative hazard, -log P(T > t), passes a unit exponential. Unlike a cdf,
// that keeps its relative precision in both tails.
class HazardTable {
 public:
  // Takes about distinct^1.5 operations; distinct > 0.
  HazardTable(int64_t types, int64_t distinct);

  int64_t operator()(random::Stream& stream) const;

 private:
  std::vector<double> hazards_;  // Cumulative, by the number of draws; then infinity, for the tail.
  std::vector<size_t> guide_;    // Where the hazards reach each multiple of 1 / `cells_per_unit_`.
  double cells_per_unit_;
  double last_chance_;  // That a draw ends the wait, when one type is lacking.
};

}  // namespace fewbits::urns
