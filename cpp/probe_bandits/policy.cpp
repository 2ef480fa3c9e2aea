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
      bounds_(state_.record.actions(), state_.record.probes()) {
  const size_t actions = state_.record.actions();
  const size_t probes = state_.record.probes();
  if (settings.rule == Rule::imed) imed_.emplace(actions, probes, settings.exploration);
  if (settings.rule == Rule::thompson) thompson_.emplace(actions, settings.exploration);
  if (!is_starting()) index_all();
}

Pair Policy::choose_otherwise() {
  const Record& record = state_.record;
  if (state_.batch_left > 0) return state_.batch_pair;
  if (is_starting() && settings_.rule != Rule::flat_thompson)
    return start_up_.ask(record, level(1));
  if (imed_) return within_reach(imed_->choose(record));
  if (thompson_) return within_reach(thompson_->choose(record, round_stream()));
  return flat_thompson(record, settings_.exploration, round_stream());
}

void Policy::advance_batch(Pair pair, double count) {
  state_.batch_left = pair == ask() ? batch_size(pair) - count : 0;
  state_.batch_pair = pair;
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

void Policy::index_all() {
  if (settings_.rule == Rule::flat_thompson) return;
  for (size_t action = 0; action < state_.record.actions(); ++action) index_action(action);
  for (size_t probe = 0; probe < state_.record.probes(); ++probe) index_probe(probe);
  bounds_.forget_terms();
}

}  // namespace fewbits::probe_bandits
