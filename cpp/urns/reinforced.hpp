// How often one of two colours is drawn, if each draw adds `added` balls of its own colour. The law
// is beta-binomial, or hypergeometric if balls are taken away.
#pragma once

#include <algorithm>
#include <vector>

#include "random/stream.hpp"

namespace fewbits::urns {

// No count can go negative, and the total stays within int64.
struct ReinforcedDraws {
  int64_t own;
  int64_t others;
  int64_t added;
  int64_t steps;

  struct Masses {
    int64_t first;               // The number of draws that the first mass is for.
    std::vector<double> masses;  // Positive, on any scale.
  };

  // If `added` is negative, it must divide both counts.
  int64_t sample(random::Stream& stream) const;

  [[nodiscard]] int64_t fewest_draws() const {
    return added < 0 ? std::max<int64_t>(steps + others / added, 0) : 0;
  }

  // The chance of k + 1 draws over that of k.
  [[nodiscard]] double ratio_to_next(int64_t k) const {
    return real(steps - k) * real(own + added * k) /
           (real(k + 1) * real(others + added * (steps - k - 1)));
  }

  // All but those too small for a double. None of `own`, `others` and `added` may be zero.
  [[nodiscard]] Masses masses() const;
  // About the most that there can be of them.
  [[nodiscard]] int64_t mass_count() const;
};

}  // namespace fewbits::urns
