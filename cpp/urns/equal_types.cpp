#include "urns/equal_types.hpp"

#include <algorithm>

namespace fewbits::urns {
namespace {

constexpr int64_t most_single_draws = 200;

// P(N > count) / P(N = count) for a Poisson N whose mean is small.
double odds_of_more(double mean, int64_t count) {
  double sum = 0;
  double term = 1;
  do {
    term *= mean / real(++count);
    sum += term;
  } while (term > 0x1p-54 * sum);
  return sum;
}

}  // namespace

int64_t repeats(random::Stream& stream, int64_t types, double clock) {
  // A type first drawn in the first half repeats freely in the second. Apart from that, it looks
  // like a type first drawn in the second half: one known to be drawn within half the time.
  double free_time = 0;
  while (clock > 0.25) {
    clock /= 2;
    free_time += clock * real(random::binomial_by_odds(stream, types, 1, std::exp(-clock)));
  }
  int64_t total = random::poisson(stream, free_time);
  for (int64_t count = 1; types > 0; ++count) {
    types = random::binomial_by_odds(stream, types, odds_of_more(clock, count), 1);
    total = random::checked_sum(total, types);
  }
  return total;
}

int64_t collect_equal(random::Stream& stream, int64_t types, int64_t distinct) {
  if (distinct == 0) return 0;
  // The goal is reached at an order statistic of exponentials, which is a beta variate's logarithm.
  const double before = random::gamma(stream, real(distinct));
  const double after = random::gamma(stream, real(types - distinct + 1));
  return random::checked_sum(distinct, repeats(stream, distinct - 1, std::log1p(before / after)));
}

int64_t occupancy(random::Stream& stream, int64_t types, int64_t draws) {
  // `draws` counts those that are yet to land among the unseen types. Each round makes a Poisson
  // number of them. Whether it is kept depends on that number alone, so the draws stay uniform.
  int64_t unseen = types;
  while (draws > most_single_draws && unseen > 0) {
    const double mean = std::min(real(draws) - 1.5 * std::sqrt(real(draws)), 0x1p62);
    const double clock = mean / real(unseen);
    const int64_t seen =
        random::binomial_by_odds(stream, unseen, -std::expm1(-clock), std::exp(-clock));
    const int64_t made = seen + repeats(stream, seen, clock);
    if (made > draws) continue;
    unseen -= seen;
    draws = random::binomial_by_odds(stream, draws - made, real(unseen), real(seen));
  }
  int64_t seen = 0;
  for (; draws > 0 && seen < unseen; --draws) {
    seen += static_cast<int64_t>(stream.below(static_cast<uint64_t>(unseen))) >= seen;
  }
  return types - unseen + seen;
}

int64_t birthday(random::Stream& stream, int64_t types) {
  // The first repeat has the hazard types * clock / (1 + clock): thin a process of rate
  // types * clock. By then each other type has been drawn once, or not at all.
  double square = 0;
  double clock = 0;
  do {
    square += 2 * stream.exponential() / real(types);
    clock = std::sqrt(square);
  } while (stream.uniform() * (1 + clock) > 1);
  return random::checked_sum(2, random::binomial_by_odds(stream, types - 1, clock, 1));
}

}  // namespace fewbits::urns
