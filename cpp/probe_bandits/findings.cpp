#include "probe_bandits/findings.hpp"

#include <cmath>

#include "probe_bandits/best.hpp"

namespace fewbits::probe_bandits {
namespace {

constexpr double unknown = std::numeric_limits<double>::quiet_NaN();
// A recommendation discounts each estimate by this many standard errors.
constexpr double discount = 2;

template <class Score>
std::optional<size_t> best_known(size_t count, const Score& score) {
  const size_t best = best_of(count, score);
  if (count > 1 && std::isnan(score(best))) return {};
  return best;
}

}  // namespace

Findings::Findings(const Record& record, const Estimates& estimates)
    : means(record.actions(), unknown), errors(means), variances(record.probes(), unknown) {
  const std::vector<uint8_t> has_error = record.actions_with_errors();
  for (size_t action = 0; action < record.actions(); ++action) {
    if (record.action_pulls[action] > 0) means[action] = estimates.mean(action);
    if (has_error[action] != 0) errors[action] = std::sqrt(estimates.variance_of_mean(action));
  }
  for (size_t probe = 0; probe < record.probes(); ++probe) {
    if (record.freedom[probe] > 0) variances[probe] = record.squares[probe] / record.freedom[probe];
  }
}

std::optional<Pair> Findings::recommendation(const Record& record) const {
  const auto action =
      best_known(means.size(), [&](size_t a) { return means[a] - discount * errors[a]; });
  // The logarithm of a variance has a standard error near sqrt(2 / freedom).
  const auto probe = best_known(variances.size(), [&](size_t p) {
    return -variances[p] * std::exp(discount * std::sqrt(2 / record.freedom[p]));
  });
  if (!action || !probe) return {};
  return Pair{*action, *probe};
}

}  // namespace fewbits::probe_bandits
