#include "probe_bandits/imed.hpp"

#include <algorithm>
#include <cmath>

namespace fewbits::probe_bandits {
namespace {

constexpr int newton_steps = 3;
// Below this ratio, a difference of two logarithms would lose too many digits.
constexpr double near_ratio = 1.001;
// A shorter lead takes longer to work out than its rounds do.
constexpr double shortest_lead = 4;

double divergence(double ratio, double log_ratio) { return (ratio - 1 - log_ratio) / 2; }

// The lesser of `limit` and a variance from which `variance` has at least this divergence, and
// barely more: Newton's steps stay above a convex root.
double variance_at(double target, double variance, double limit) {
  if (target <= 0) return std::min(limit, variance);
  double ratio = 1 + 2 * std::sqrt(target) + 2 * target;
  for (int step = 0; step < newton_steps && variance < limit * ratio; ++step) {
    ratio -= std::max(divergence(ratio, std::log(ratio)) - target, 0.0) * 2 * ratio / (ratio - 1);
  }
  return std::min(limit, variance / ratio);
}

}  // namespace

Imed::Imed(size_t actions, size_t probes, double exploration)
    : exploration_(exploration),
      means_(actions),
      inverse_errors_(actions),
      action_logs_(actions, -infinity),
      quietness_(probes),
      log_variances_(probes),
      probe_logs_(probes),
      action_indices_(actions),
      probe_indices_(probes) {}

void Imed::update_action(const Record& record, const Estimates& estimates, size_t action) {
  if (record.action_pulls[action] == 0) return;
  means_.set(action, estimates.mean(action), 0);
  inverse_errors_[action] = 1 / std::sqrt(estimates.variance_of_mean(action));
  action_logs_[action] = exploration_ * std::log(record.action_pulls[action]);
}

void Imed::update_probe(const Record& record, size_t probe) {
  quietness_.set(probe, -record.squares[probe] / record.freedom[probe], 0);
  log_variances_[probe] = std::log(variance(probe));
  probe_logs_[probe] = exploration_ * std::log(record.freedom[probe]);
}

Pair Imed::choose(const Record& record) {
  const size_t quietest = quietness_.leader(0);
  const double least = variance(quietest);
  const size_t probe = probe_indices_.leader_by(record.probes(), [&](size_t p) {
    if (variance(p) == least) return -probe_logs_[p];
    const double ratio = variance(p) / least;
    if (ratio == infinity) return -infinity;
    const double log_ratio =
        ratio < near_ratio ? std::log(ratio) : log_variances_[p] - log_variances_[quietest];
    return -(record.freedom[p] * divergence(ratio, log_ratio) + probe_logs_[p]);
  });
  const size_t leader = means_.leader(0);
  if (variance(probe) != least) return {leader, probe};
  const size_t action =
      action_indices_.leader_by(record.actions(), [&, best = means_.base()](size_t a) {
        // In this order, a product of 0 and infinity counts as 0.
        const double errors = std::max(0.0, (best - means_.base(a)) * inverse_errors_[a]);
        return -(errors * errors / 2 + action_logs_[a]);
      });
  return {action, probe};
}

// The pulls that use half of the room between the leader's index and the next.
double Imed::room(double pulls, const Indices& indices) const {
  return std::floor(pulls * std::expm1(indices.margin() / (2 * exploration_)));
}

Lead Imed::lead(const Record& record, const Estimates& estimates, Pair pair) const {
  const double least = variance(pair.probe);
  const double best = means_.base(pair.action);
  if (least != -quietness_.base() || best != means_.base()) return {};
  const double pulls = record.action_pulls[pair.action];
  const double freedom = record.freedom[pair.probe];
  const double rounds =
      std::min({pulls, room(pulls, action_indices_), room(freedom, probe_indices_)});
  if (rounds < shortest_lead) return {};

  // Within these limits, no other index falls to what the pair's will be after those rounds.
  const double action_index = exploration_ * std::log(pulls + rounds);
  double lowest_mean = -infinity;
  for (size_t a = 0; a < record.actions(); ++a) {
    if (a == pair.action) continue;
    const double errors = std::sqrt(2 * std::max(action_index - action_logs_[a], 0.0));
    lowest_mean = std::max(lowest_mean, means_.base(a) + errors / inverse_errors_[a]);
  }
  const double probe_index = exploration_ * std::log(freedom + rounds);
  double highest_variance = infinity;
  for (size_t p = 0; p < record.probes(); ++p) {
    if (p == pair.probe) continue;
    const double target = (probe_index - probe_logs_[p]) / record.freedom[p];
    highest_variance = variance_at(target, variance(p), highest_variance);
  }
  return {.rounds = rounds,
          .action_reserve = (best - lowest_mean) * estimates.pulls_worth(pair),
          .par = best,
          .probe_reserve = (highest_variance - least) * freedom,
          .allowance = least};
}

}  // namespace fewbits::probe_bandits
