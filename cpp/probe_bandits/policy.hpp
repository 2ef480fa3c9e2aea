// The policies. The simulator and the ask/tell object both drive this class.
#pragma once

#include <optional>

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
  Pair ask();
  // How often to play `pair`, which `ask` has just returned, before asking again.
  [[nodiscard]] double batch_size(Pair pair) const;
  // For the pair that `ask` has just returned. Where none can be promised, its rounds are 0.
  [[nodiscard]] Lead lead(Pair pair) const;
  // A block of several rewards must fit in the batch, or the lead must hold before each.
  // `to_come` more rounds are sure to be told before the policy is used in any other way.
  // A pair passed by value would be spilled and reloaded as one vector, which stalls.
  void tell(const Pair& pair, const Block& rewards, double to_come = 0);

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
  [[nodiscard]] double rounds_to_refresh(size_t probe) const;
  [[nodiscard]] random::Stream round_stream() const;
  [[nodiscard]] FEWBITS_INLINE Lead bound_lead(Pair pair) const;
  FEWBITS_INLINE Pair choose();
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
  Indices actions_;
  Indices probes_;
  std::vector<double> scales_;
  // By probe: what divides its squares, and the least that a reward adds to that before a refresh.
  std::vector<double> divisors_;
  std::vector<double> slopes_;
  std::optional<Imed> imed_;
  std::optional<Thompson> thompson_;
};

}  // namespace fewbits::probe_bandits
