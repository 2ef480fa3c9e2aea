// The probe with the least lower bound on its variance, and then the action with the greatest upper
// bound on its mean. It is all inline, since a simulation of tied pairs does little else.
#pragma once

#include <cmath>

#include "probe_bandits/estimates.hpp"
#include "probe_bandits/indices.hpp"
#include "probe_bandits/lead.hpp"

namespace fewbits::probe_bandits {

class Bounds {
 public:
  Bounds(size_t actions, size_t probes)
      : actions_(actions), probes_(probes), divisors_(probes), terms_(probes) {}

  FEWBITS_INLINE void update_action(const Record& record, const Estimates& estimates, size_t action,
                                    double level) {
    if (record.action_pulls[action] == 0) return actions_.set(action, infinity, 0);
    const double width = std::sqrt(2 * level * estimates.variance_of_mean(action));
    actions_.set(action, estimates.mean(action), estimates.doubt(action) * width);
  }

  // Laurent and Massart's bound on the upper tail of a chi-square.
  FEWBITS_INLINE void update_probe(const Record& record, size_t probe, double level) {
    const double freedom = record.freedom[probe];
    divisors_[probe] = freedom + 2 * std::sqrt(freedom * level) + 2 * level;
    probes_.set(probe, -record.squares[probe] / divisors_[probe], 0);
  }

  // To be called after a refresh.
  void forget_terms() { std::ranges::fill(terms_, Terms{}); }

  FEWBITS_INLINE Pair choose(const Estimates& estimates, const std::vector<double>& levels,
                             const std::vector<double>& freedom_due) {
    const size_t probe = probes_.leader(0);
    Terms& terms = terms_[probe];
    if (terms.scale == 0) [[unlikely]] {
      terms = {std::sqrt(estimates.weights[probe]),
               1 + std::sqrt(levels[probe] / freedom_due[probe])};
    }
    return {actions_.leader(terms.scale), probe};
  }

  // For the pair that was just chosen. Its centre is left to the caller.
  // With n pulls' worth known, k more rewards move the mean by their excess over it / (n + k), and
  // lower the bonus by at most bonus k / 2n. The probe's divisor grows by at least k slopes.
  [[nodiscard]] FEWBITS_INLINE Lead lead(const Estimates& estimates, Pair pair) const {
    // The bonus drops at once when a doubt ends.
    if (estimates.is_doubted(pair.action)) return {};
    if (actions_.margin() < least_margin * actions_.bonus()) return {};
    const double known = estimates.pulls_worth(pair);
    return {.rounds = known * lead_growth,
            .action_reserve = actions_.margin() * known,
            .par = actions_.base() + actions_.bonus() * ((1 + lead_growth) / 2),
            .probe_reserve = probes_.margin() * divisors_[pair.probe],
            .allowance = -probes_.base() * terms_[pair.probe].slope};
  }

 private:
  // A lead is promised until what is known of the action has grown by this share.
  static constexpr double lead_growth = 1.0 / 16;
  // A margin below this share of the bonus may be the work of rounding, which can also undo it.
  static constexpr double least_margin = 1e-12;

  // What a probe keeps from one refresh to the next, worked out when it is first chosen.
  struct Terms {
    double scale = 0;  // Of the actions' bonuses.
    double slope = 0;  // The least that a reward adds to the divisor.
  };

  Indices actions_;
  Indices probes_;
  std::vector<double> divisors_;  // Of the probes' squares.
  std::vector<Terms> terms_;
};

}  // namespace fewbits::probe_bandits
