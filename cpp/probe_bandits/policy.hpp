// The policies. The simulator and the ask/tell object both drive this class.
#pragma once

#include <optional>

#include "probe_bandits/best.hpp"
#include "probe_bandits/bounds.hpp"
#include "probe_bandits/imed.hpp"
#include "probe_bandits/start_up.hpp"
#include "probe_bandits/thompson.hpp"

namespace fewbits::probe_bandits {

enum class Rule : uint8_t { ucb, ucb_plus, batched, imed, thompson, flat_thompson };

struct Settings {
  Rule rule;
  double exploration;
};

// All that decisions depend on, beside the settings and the key.
struct State {
  State(size_t actions, size_t probes)
      : record(actions, probes),
        estimates(record),
        action_levels(actions),
        probe_levels(probes),
        freedom_due(probes) {}

  Record record;
  // A refresh sets the weights and the levels. The next comes when the rounds or a probe's degrees
  // of freedom reach what is due.
  Estimates estimates;
  std::vector<double> action_levels;
  std::vector<double> probe_levels;
  std::vector<double> freedom_due;
  double round_due = 0;
  // The rest of the batch under way.
  Pair batch_pair;
  double batch_left = 0;
};

// Randomised rules draw from a stream for each round, so asking again gives the same answer.
random::Key policy_key(random::Stream& run);

class Policy {
 public:
  Policy(State state, Settings settings, const random::Key& key);

  // Asking changes no later answer.
  FEWBITS_INLINE Pair ask();
  // How often to play `pair`, which `ask` has just returned, before asking again.
  [[nodiscard]] double batch_size(Pair pair) const;
  // For the pair that `ask` has just returned. Where none can be promised, its rounds are 0.
  [[nodiscard]] FEWBITS_INLINE Lead lead(Pair pair) const;
  // A block of several rewards must fit in the batch, or the lead must hold before each.
  // `to_come` more rounds are sure to be told before the policy is used in any other way.
  // A pair passed by value would be spilled and reloaded as one vector, which stalls.
  FEWBITS_INLINE void tell(const Pair& pair, const Block& rewards, double to_come = 0);

  [[nodiscard]] const State& state() const { return state_; }
  [[nodiscard]] Rule rule() const { return settings_.rule; }
  // With weights as of now.
  [[nodiscard]] Estimates fresh_estimates() const;
  // A generous cost of one decision.
  [[nodiscard]] double cycles() const;

 private:
  [[nodiscard]] bool is_starting() const { return !start_up_.is_over(); }
  [[nodiscard]] bool uses_bounds() const { return settings_.rule <= Rule::batched; }
  [[nodiscard]] double level(double pulls) const;
  [[nodiscard]] FEWBITS_INLINE double rounds_to_refresh(size_t probe) const;
  [[nodiscard]] random::Stream round_stream() const;
  [[nodiscard]] FEWBITS_INLINE Pair within_reach(Pair pair) const;
  Pair choose_otherwise();
  void advance_batch(Pair pair, double count);
  void schedule_refresh();
  void refresh();
  FEWBITS_INLINE void index_action(size_t action);
  FEWBITS_INLINE void index_probe(size_t probe);
  void index_all();

  State state_;
  Settings settings_;
  random::Key key_;
  // The rest follows from the state.
  StartUp start_up_;
  Bounds bounds_;
  std::optional<Imed> imed_;
  std::optional<Thompson> thompson_;
};

// What a simulation does at each change of pair is inline, so that its steps can overlap.

Pair Policy::ask() {
  if (!uses_bounds() || is_starting() || state_.batch_left > 0) return choose_otherwise();
  return within_reach(bounds_.choose(state_.estimates, state_.probe_levels, state_.freedom_due));
}

Pair Policy::within_reach(Pair pair) const {
  const Record& record = state_.record;
  if (record.is_overextended(pair.probe) && record.find(pair) == nullptr) [[unlikely]] {
    pair.action = best_measured(record, state_.estimates, pair.probe, 1);
  }
  return pair;
}

Lead Policy::lead(Pair pair) const {
  const Record& record = state_.record;
  const Cell* cell = record.find(pair);
  if (settings_.rule > Rule::imed || is_starting() || cell == nullptr ||
      record.is_overextended(pair.probe)) {
    return {};
  }
  Lead lead =
      imed_ ? imed_->lead(record, state_.estimates, pair) : bounds_.lead(state_.estimates, pair);
  lead.rounds = std::min(lead.rounds, rounds_to_refresh(pair.probe));
  lead.centre = cell->mean();
  return lead;
}

void Policy::tell(const Pair& pair, const Block& rewards, double to_come) {
  Record& record = state_.record;
  if (is_starting()) [[unlikely]] {
    start_up_.expect(record, pair);
  } else if (settings_.rule == Rule::batched) {
    advance_batch(pair, rewards.count);
  }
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

double Policy::rounds_to_refresh(size_t probe) const {
  return std::min(state_.round_due - state_.record.rounds,
                  state_.freedom_due[probe] - state_.record.freedom[probe]);
}

void Policy::index_action(size_t action) {
  const Estimates& estimates = state_.estimates;
  if (imed_) return imed_->update_action(state_.record, estimates, action);
  if (thompson_) return thompson_->update_action(state_.record, estimates, action);
  bounds_.update_action(state_.record, estimates, action, state_.action_levels[action]);
}

void Policy::index_probe(size_t probe) {
  if (imed_) return imed_->update_probe(state_.record, probe);
  if (!thompson_) bounds_.update_probe(state_.record, probe, state_.probe_levels[probe]);
}

}  // namespace fewbits::probe_bandits
