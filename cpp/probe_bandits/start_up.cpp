// A probe's variance takes repeats of one pair, and the units decide whether a poor action or a
// poor probe costs more. So the start-up spares both: it looks once at some actions, and then makes
// its repeats with the best of them.
#include <algorithm>
#include <cmath>
#include <optional>

#include "probe_bandits/best.hpp"
#include "probe_bandits/start_up.hpp"

namespace fewbits::probe_bandits {
namespace {

// A probe that has gained no freedom in this many pulls stops following the leader.
constexpr double most_single_pulls = 3;
// A challenger is within this many errors of the lead, and has at most a third of the leader's
// pulls.
constexpr double challenger_errors = 2;
constexpr double challenger_divisor = 3;
// Challenges end when their probe has this many pulls, and one more for each known probe.
constexpr double challenge_pulls = 4;

// Ties go to the first probe, the last, the second and so on, in case they are sorted.
template <class Score>
size_t best_probe(const Record& record, const Score& score) {
  const auto inward = [&](size_t i) { return i % 2 == 0 ? i / 2 : record.probes() - 1 - i / 2; };
  return inward(best_of(record.probes(), [&](size_t i) { return score(inward(i)); }));
}

// As many actions as there are probes, evenly spaced in case they are sorted.
std::optional<Pair> first_look(const Record& record) {
  const size_t actions = record.actions();
  const size_t sample = smaller(actions, record.probes());
  const auto unplayed = static_cast<size_t>(std::ranges::count(record.action_pulls, 0));
  if (actions - unplayed >= sample) return {};
  size_t action = 0;
  for (size_t i = 1; record.action_pulls[action] > 0; ++i) {
    action = i * (actions - 1) / (sample - 1);
  }
  return Pair{action, best_probe(record, [&](size_t p) { return -record.probe_pulls[p]; })};
}

// One pull of a neglected action with the best known probe, lest all repeats go to a false leader.
std::optional<Pair> challenge(const Record& record, const Estimates& estimates, size_t leader) {
  const auto known = static_cast<double>(std::ranges::count_if(record.freedom, is_enough_freedom));
  const size_t probe = best_of(record.probes(), [&](size_t p) { return estimates.weights[p]; });
  if (known == 0 || record.probe_pulls[probe] >= challenge_pulls + known) return {};
  const std::vector<bool> has_error = record.actions_with_errors();
  const size_t action = best_of(record.actions(), [&](size_t a) {
    const double pulls = record.action_pulls[a];
    if (pulls == 0) return infinity;
    if (a != leader &&
        (!has_error[a] || challenger_divisor * pulls > record.action_pulls[leader])) {
      return -infinity;
    }
    const double error = has_error[a] ? std::sqrt(estimates.variance_of_mean(a)) : infinity;
    return estimates.mean(a) + challenger_errors * estimates.doubt(a) * error;
  });
  if (action == leader) return {};
  return Pair{action, probe};
}

}  // namespace

Pair start_up(const Record& record, const Estimates& estimates) {
  if (const auto pair = first_look(record)) return *pair;
  const size_t leader = best_mean(record, estimates);
  const auto has_met_leader = [&](size_t probe) { return record.find({leader, probe}) != nullptr; };
  // First a probe under way, then one that has measured the leader, then one that has been used.
  const size_t probe = best_probe(record, [&](size_t p) {
    if (is_enough_freedom(record.freedom[p])) return -infinity;
    return 4 * record.freedom[p] + (has_met_leader(p) ? 2 : 0) +
           (record.probe_pulls[p] > 0 ? 1 : 0);
  });
  if (record.freedom[probe] > 0) return {best_measured(record, estimates, probe, 2), probe};
  if (has_met_leader(probe)) return {leader, probe};
  if (const auto pair = challenge(record, estimates, leader)) return *pair;
  if (record.probe_pulls[probe] < most_single_pulls) return {leader, probe};
  return {best_measured(record, estimates, probe, 1), probe};
}

}  // namespace fewbits::probe_bandits
