#include "probe_bandits/policy.hpp"

#include <algorithm>
#include <utility>

#include "probe_bandits/best.hpp"
#include "probe_bandits/by_count.hpp"

namespace fewbits::probe_bandits {
namespace {

// A refresh is due when the rounds have grown by a twentieth, or a probe's freedom by a quarter.
constexpr double round_growth_divisor = 20;
constexpr double freedom_growth = 1.25;
// A batch adds a twentieth to the pulls of its action or its probe, whichever has fewer.
constexpr double batch_divisor = 20;
// A lead is promised until what is known of the action has grown by this share.
constexpr double lead_growth = 1.0 / 16;
// A margin below this share of the bonus may be the work of rounding, which can also undo it.
constexpr double least_margin = 1e-12;

}  // namespace

random::Key policy_key(random::Stream& run) {
  random::Key key{};
  for (uint64_t& word : key) word = run.bits();
  return key;
}

Policy::Policy(State state, Settings settings, const random::Key& key)
    : state_(std::move(state)),
      settings_(settings),
      key_(key),
      start_up_(state_.record),
      actions_(state_.record.actions()),
      probes_(state_.record.probes()),
      scales_(state_.record.probes()),
      divisors_(scales_),
      slopes_(scales_) {
  const size_t actions = state_.record.actions();
  const size_t probes = state_.record.probes();
  if (settings.rule == Rule::imed) imed_.emplace(actions, probes, settings.exploration);
  if (settings.rule == Rule::thompson) thompson_.emplace(actions, settings.exploration);
  if (!is_starting()) index_all();
}

Pair Policy::ask() {
  const Record& record = state_.record;
  if (state_.batch_left > 0) return state_.batch_pair;
  if (settings_.rule == Rule::flat_thompson) {
    return flat_thompson(record, settings_.exploration, round_stream());
  }
  if (is_starting()) return start_up_.ask(record, level(1));
  Pair pair = choose();
  if (record.is_overextended(pair.probe) && record.find(pair) == nullptr) {
    pair.action = best_measured(record, state_.estimates, pair.probe, 1);
  }
  return pair;
}

Pair Policy::choose() {
  const Record& record = state_.record;
  if (imed_) return imed_->choose(record);
  if (thompson_) return thompson_->choose(record, round_stream());
  const size_t probe = probes_.leader(0);
  return {actions_.leader(scales_[probe]), probe};
}

random::Stream Policy::round_stream() const {
  return {key_, static_cast<uint64_t>(state_.record.rounds)};
}

double Policy::batch_size(Pair pair) const {
  const Record& record = state_.record;
  if (state_.batch_left > 0) return state_.batch_left;
  if (is_starting() || record.find(pair) == nullptr) return 1;
  const double pulls = std::min(record.action_pulls[pair.action], record.probe_pulls[pair.probe]);
  return std::max(1.0, std::min(std::floor(pulls / batch_divisor), rounds_to_refresh(pair.probe)));
}

Lead Policy::lead(Pair pair) const {
  const Record& record = state_.record;
  const Cell* cell = record.find(pair);
  if (settings_.rule > Rule::imed || is_starting() || cell == nullptr ||
      record.is_overextended(pair.probe)) {
    return {};
  }
  Lead lead = imed_ ? imed_->lead(record, state_.estimates, pair) : bound_lead(pair);
  lead.rounds = std::min(lead.rounds, rounds_to_refresh(pair.probe));
  lead.centre = cell->mean();
  return lead;
}

// With n pulls' worth known, k more rewards move the mean by their excess over it / (n + k), and
// lower the bonus by at most bonus k / 2n. The probe's divisor grows by at least k slopes.
Lead Policy::bound_lead(Pair pair) const {
  // The bonus drops at once when a doubt ends.
  if (state_.estimates.is_doubted(pair.action)) return {};
  if (actions_.margin() < least_margin * actions_.bonus()) return {};
  const double known = state_.estimates.pulls_worth(pair);
  return {.rounds = known * lead_growth,
          .action_reserve = actions_.margin() * known,
          .par = actions_.base() + actions_.bonus() * ((1 + lead_growth) / 2),
          .probe_reserve = probes_.margin() * divisors_[pair.probe],
          .allowance = -probes_.base() * slopes_[pair.probe]};
}

void Policy::tell(const Pair& pair, const Block& rewards, double to_come) {
  Record& record = state_.record;
  if (settings_.rule == Rule::batched && !is_starting()) {
    state_.batch_left = pair == ask() ? batch_size(pair) - rewards.count : 0;
    state_.batch_pair = pair;
  }
  if (is_starting()) start_up_.expect(record, pair);
  record.add(pair, rewards);
  if (is_starting() || settings_.rule == Rule::flat_thompson) return;
  const bool is_due = rounds_to_refresh(pair.probe) <= 0;
  if (is_due) schedule_refresh();
  // A refresh still to come starts from the record alone. Batches ask in every round, though.
  if (state_.round_due - record.rounds <= to_come && settings_.rule != Rule::batched) return;
  if (is_due) return refresh();
  state_.estimates.add(pair, rewards.count, rewards.mean);
  index_action(pair.action);
  index_probe(pair.probe);
}

Estimates Policy::fresh_estimates() const {
  Estimates estimates(state_.record);
  estimates.reweigh(state_.record, level(1));
  return estimates;
}

double Policy::cycles() const {
  const Record& record = state_.record;
  const bool reads_cells = is_starting() || settings_.rule == Rule::flat_thompson;
  const size_t items = record.actions() + record.probes() + (reads_cells ? record.cells.size() : 0);
  return 40 + (uses_bounds() && !reads_cells ? 1 : 40) * static_cast<double>(items);
}

double Policy::level(double pulls) const {
  return settings_.exploration * std::log(state_.record.rounds / std::max(pulls, 1.0));
}

double Policy::rounds_to_refresh(size_t probe) const {
  return std::min(state_.round_due - state_.record.rounds,
                  state_.freedom_due[probe] - state_.record.freedom[probe]);
}

void Policy::schedule_refresh() {
  const Record& record = state_.record;
  state_.round_due = record.rounds + std::ceil(record.rounds / round_growth_divisor);
  for (size_t probe = 0; probe < record.probes(); ++probe) {
    state_.freedom_due[probe] = std::ceil(freedom_growth * record.freedom[probe]);
  }
}

void Policy::refresh() {
  const Record& record = state_.record;
  const bool is_relative = settings_.rule == Rule::ucb_plus || settings_.rule == Rule::batched;
  state_.estimates.reweigh(record, level(1));
  ByCount level_at([this](double count) { return level(count); });
  for (size_t action = 0; action < record.actions(); ++action) {
    state_.action_levels[action] = level_at(is_relative ? record.action_pulls[action] : 1);
  }
  for (size_t probe = 0; probe < record.probes(); ++probe) {
    state_.probe_levels[probe] = level_at(is_relative ? record.freedom[probe] : 1);
  }
  index_all();
}

void Policy::index_action(size_t action) {
  const Estimates& estimates = state_.estimates;
  if (imed_) return imed_->update_action(state_.record, estimates, action);
  if (thompson_) return thompson_->update_action(state_.record, estimates, action);
  if (state_.record.action_pulls[action] == 0) return actions_.set(action, infinity, 0);
  const double width =
      std::sqrt(2 * state_.action_levels[action] * estimates.variance_of_mean(action));
  actions_.set(action, estimates.mean(action), estimates.doubt(action) * width);
}

void Policy::index_probe(size_t probe) {
  if (imed_) return imed_->update_probe(state_.record, probe);
  if (thompson_) return;
  // Laurent and Massart's bound on the upper tail of a chi-square.
  const double freedom = state_.record.freedom[probe];
  const double level = state_.probe_levels[probe];
  divisors_[probe] = freedom + 2 * std::sqrt(freedom * level) + 2 * level;
  probes_.set(probe, -state_.record.squares[probe] / divisors_[probe], 0);
}

void Policy::index_all() {
  if (settings_.rule == Rule::flat_thompson) return;
  for (size_t action = 0; action < state_.record.actions(); ++action) index_action(action);
  for (size_t probe = 0; probe < state_.record.probes(); ++probe) {
    index_probe(probe);
    scales_[probe] = std::sqrt(state_.estimates.weights[probe]);
    slopes_[probe] = 1 + std::sqrt(state_.probe_levels[probe] / state_.freedom_due[probe]);
  }
}

}  // namespace fewbits::probe_bandits
