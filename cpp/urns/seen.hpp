// K, the number of different types that t draws show among d equally likely ones. The collector's
// and the birthday laws are read from it.
#pragma once

#include <array>

#include "urns/laws.hpp"

namespace fewbits::urns {

// Up to this many draws the tails are found to 30 digits, so that they round to the nearest double.
inline constexpr size_t most_counted_draws = 64;

double seen_mean(double types, double draws);
Moments seen_moments(double types, double draws);

// P(K = seen), for 1 <= seen <= min(types, draws).
double seen_mass(double types, double draws, double seen);

// For at most `most_counted_draws`.
Tails counted_seen_tails(Precise types, size_t draws, size_t seen);

// By summing the masses on the side away from the mean.
Tails summed_seen_tails(double types, double draws, double seen);

// ln of the product of 1 - j / types over j < draws, for draws <= types.
double log_no_repeat(double types, double draws);

// The wait for all the types, `group` different ones a round, by inclusion and exclusion.
class Exclusion {
 public:
  Exclusion(int64_t types, int64_t group);

  // Whether at most one type is expected to be missing. Then the j-th term is at most 1 / j!.
  [[nodiscard]] bool applies(double rounds) const { return log_term(0, rounds) <= 0; }

  // The chance that a type is missing.
  double any_missing(double rounds);
  // The chance that the next round shows the last type.
  double next_completes(double rounds);

  // The rounds at which this many types are expected to be missing.
  [[nodiscard]] double rounds_to_miss(double missing) const;

 private:
  // For sets of i + 1 types.
  struct Term {
    double log_sets;
    double log_avoided;
    double hit;
  };

  [[nodiscard]] double log_term(size_t i, double rounds) const {
    return terms_[i].log_sets + rounds * terms_[i].log_avoided;
  }
  void add_term();
  double alternating_sum(double rounds, bool is_hit_next);

  double types_;
  double group_;
  double spare_;  // The types that a round does not show.
  std::array<Term, 20> terms_;
  size_t count_ = 0;
};

}  // namespace fewbits::urns
