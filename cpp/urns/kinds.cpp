#include "urns/kinds.hpp"

#include <algorithm>

#include "runtime/parallel.hpp"

namespace fewbits::urns {

void find_chances(std::span<const double> weights, double* chances) {
  // A type this rare is as far out of reach as one whose probability underflowed.
  constexpr double least_chance = 1e-290;
  Sum sum;
  // The sum of huge weights would overflow.
  for_each_polled(weights.size(), 8,
                  [&](size_t i) { sum += chances[i] = weights[i] / weights.back(); });
  for_each_polled(weights.size(), 4, [&, total = sum.value()](size_t i) {
    chances[i] = std::max(chances[i] / total, least_chance);
  });
}

Kinds::Kinds(std::span<const double> chances, std::span<const int64_t> needs, int64_t each,
             int64_t goal)
    : distinct(goal) {
  Sum of_use;
  Sum of_no_use;
  for_each_polled(chances.size(), 20, [&](size_t i) {
    (needs[i] == 0 ? of_no_use : of_use) += chances[i] * real(each);
    if (needs[i] == 0) {
      distinct -= each;
      return;
    }
    if (kinds.empty() || kinds.back().rate != chances[i] || copies.back() != real(needs[i])) {
      kinds.push_back({chances[i], 0});
      copies.push_back(real(needs[i]));
    }
    kinds.back().count += real(each);
    types += each;
    most_copies = std::max(most_copies, needs[i]);
  });
  useful = of_use.value();
  wasted = of_no_use.value();
  double commoner = 0;
  for (size_t i = kinds.size(); i > 0 && commoner < real(distinct); commoner += kinds[i].count) {
    wait = 1 / kinds[--i].rate;
  }
}

}  // namespace fewbits::urns
