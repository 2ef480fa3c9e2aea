// The actions' means, with each reward weighted by a cautious precision of its probe.
#pragma once

#include <span>

#include "probe_bandits/record.hpp"

namespace fewbits::probe_bandits {

// Weights are relative to the best probe's, so that nothing here depends on the rewards' unit.
struct Estimates {
  static constexpr double negligible = 1e-50;
  static constexpr double doubted_total = 0.05;
  static constexpr double doubt_factor = 3;

  explicit Estimates(const Record& record)
      : weights(record.probes()),
        totals(record.actions()),
        centres(record.actions()),
        excesses(record.actions()) {}

  // Sets the weights, at a confidence of exp(-level), and weighs every reward anew.
  void reweigh(const Record& record, double level);
  // Sets the weights of these probes alone, which include the extremes of those in use.
  void set_weights(const Record& record, double level, std::span<const size_t> probes);
  // Whether the probe may weigh less than is its due, since no weight is above 1.
  [[nodiscard]] bool may_be_capped(size_t probe) const {
    return weights[probe] == 1 && least_variance < unit_variance;
  }

  // Forgets all rewards, and takes on another's, each with its weight times `factor`.
  void start_from(const Estimates& other, double factor);

  // The centre moves to rewards that outweigh all before, lest far noisier ones round them away.
  // Negligible weights count for nothing, so that what an exact probe measured stays exact.
  void add(Pair pair, double count, double mean) {
    const double weight = count * weights[pair.probe];
    double& total = totals[pair.action];
    double& centre = centres[pair.action];
    double& excess = excesses[pair.action];
    if (weight > total) {
      excess = total > negligible * weight ? excess + total * (centre - mean) : 0;
      centre = mean;
    } else if (weight > negligible * total) {
      excess += weight * (mean - centre);
    }
    total += weight;
  }

  // These are for an action that has been played.
  [[nodiscard]] double mean(size_t action) const {
    return centres[action] + excesses[action] / totals[action];
  }
  [[nodiscard]] double variance_of_mean(size_t action) const {
    return (totals[action] < 1 ? unit_variance : least_variance) / totals[action];
  }
  // Whether the action's rewards are worth little beside one of the best probe's. Its error then
  // counts for more: one pull would settle it, and a false leader takes many until that is made.
  [[nodiscard]] bool is_doubted(size_t action) const { return totals[action] < doubted_total; }
  [[nodiscard]] double doubt(size_t action) const { return is_doubted(action) ? doubt_factor : 1; }
  // What is known of the action, counted in rewards of the probe.
  [[nodiscard]] double pulls_worth(Pair pair) const {
    return totals[pair.action] / weights[pair.probe];
  }

  double least_variance = 0;
  // The variance that a weight of 1 stands for. It is the least, unless that one is 0.
  double unit_variance = 0;
  std::vector<double> weights;
  // By action: its rewards' total weight, and their weighted sum as measured from a centre.
  std::vector<double> totals;
  std::vector<double> centres;
  std::vector<double> excesses;
};

}  // namespace fewbits::probe_bandits
