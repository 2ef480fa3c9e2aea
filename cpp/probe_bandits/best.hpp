// Searches that the rules share. Ties go to the lowest position.
#pragma once

#include "probe_bandits/estimates.hpp"

namespace fewbits::probe_bandits {

// The position with the greatest score. Positions are scored in order.
template <class Score>
size_t best_of(size_t count, const Score& score) {
  size_t best = 0;
  double greatest = -infinity;
  for (size_t item = 0; item < count; ++item) {
    const double value = score(item);
    if (value > greatest) [[unlikely]] {
      best = item;
      greatest = value;
    }
  }
  return best;
}

// The best mean among the actions that the probe has measured at least `pulls` times.
inline size_t best_measured(const Record& record, const Estimates& estimates, size_t probe,
                            double pulls) {
  return best_of(record.actions(), [&](size_t action) {
    const Cell* cell = record.find({action, probe});
    return cell != nullptr && cell->count >= pulls ? estimates.mean(action) : -infinity;
  });
}

}  // namespace fewbits::probe_bandits
