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

void count_events(std::span<const double> chances, double* law) {
  // Smaller chances would lead to subnormal numbers, which are slow.
  const auto kept = [](double chance) { return chance < 1e-100 ? 0 : chance; };
  law[0] = 1;
  for (size_t events = 0; events < chances.size(); ++events) {
    const double chance = kept(chances[events]);
    law[events + 1] = 0;
    for (size_t k = events + 1; k > 0; --k)
      law[k] = kept(law[k] * (1 - chance) + law[k - 1] * chance);
    law[0] = kept(law[0] * (1 - chance));
  }
  poll(real(chances.size() * chances.size()));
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
  for (size_t i = kinds.size(); i > 0 && commoner < real(distinct);) {
    wait = 1 / kinds[--i].rate;
    commoner += kinds[i].count;
  }
}

}  // namespace fewbits::urns
