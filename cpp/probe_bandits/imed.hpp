// Each index is the evidence against being the best, plus the logarithm of the pulls. The least is
// played. What takes a root or a logarithm is kept, since a round changes one action and one probe.
#pragma once

#include "probe_bandits/estimates.hpp"
#include "probe_bandits/indices.hpp"
#include "probe_bandits/lead.hpp"

namespace fewbits::probe_bandits {

class Imed {
 public:
  Imed(size_t actions, size_t probes, double exploration);

  void update_action(const Record& record, const Estimates& estimates, size_t action);
  void update_probe(const Record& record, size_t probe);

  Pair choose(const Record& record);
  // For the pair that was just chosen. Its centre is left to the caller.
  [[nodiscard]] Lead lead(const Record& record, const Estimates& estimates, Pair pair) const;

 private:
  [[nodiscard]] double variance(size_t probe) const { return -quietness_.base(probe); }
  [[nodiscard]] double room(double pulls, const Indices& indices) const;

  double exploration_;
  Indices means_;
  std::vector<double> inverse_errors_;
  std::vector<double> action_logs_;  // Of the pulls, times the exploration.
  Indices quietness_;                // The variances, negated.
  std::vector<double> log_variances_;
  std::vector<double> probe_logs_;  // Of the freedom, times the exploration.
  // Negated, so that the least leads.
  Indices action_indices_;
  Indices probe_indices_;
};

}  // namespace fewbits::probe_bandits
