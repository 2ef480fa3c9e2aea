// The first rounds, which all rules but the flat one share.
#pragma once

#include <optional>

#include "probe_bandits/estimates.hpp"

namespace fewbits::probe_bandits {

// The start-up lasts until every probe has this many degrees of freedom.
inline constexpr double enough_freedom = 2;

// Each round weighs all rewards at a new level. But probes with just enough freedom and some noise,
// the settled ones, keep their proportions at any level, so their rewards are summed once and count
// as one probe's. A round reads only the cells of blind probes, which have no freedom yet, of
// open ones, which have too little, and of the loose rest, which can never settle. All sums follow
// the order of the record's cells, so a choice depends on the record alone, to the last digit.
class StartUp {
 public:
  explicit StartUp(const Record& record);

  [[nodiscard]] bool is_over() const { return unknown_probes_ == 0; }
  // To be called before the record takes one reward of the pair.
  void expect(const Record& record, Pair pair);
  Pair ask(const Record& record, double level);

 private:
  size_t least_used_probe(const Record& record);
  std::optional<Pair> first_look(const Record& record);
  void catch_up(const Record& record);
  void start_sums(const Record& record);
  void settle(const Record& record, size_t place);
  [[nodiscard]] std::optional<Pair> only_repeat(const Record& record) const;
  size_t estimate(const Record& record, double level);
  size_t find_leader(const Record& record);
  size_t next_probe(const Record& record, size_t leader);
  [[nodiscard]] size_t challenger(const Record& record, size_t leader) const;

  size_t unknown_probes_;
  // How many of the first look's actions, and of the probes in inward order, are known to be used.
  size_t looks_ = 0;
  size_t used_probes_ = 0;

  bool is_stale_ = true;
  bool has_new_freedom_ = false;
  size_t read_cells_ = 0;
  std::vector<size_t> blind_cells_;
  std::vector<size_t> open_cells_;
  std::vector<size_t> loose_cells_;
  std::vector<size_t> loose_probes_;
  std::vector<uint8_t> is_loose_;  // By probe.
  // By action: whether a probe with freedom has measured it.
  std::vector<uint8_t> has_error_;
  // Of the settled probes: the extremes, the sums with the quietest for a unit, and by action the
  // last cell in those.
  std::optional<size_t> quietest_;
  size_t noisiest_ = 0;
  Estimates settled_;
  std::vector<size_t> last_cells_;

  // Of this round, with the probes that have weights.
  Estimates estimates_;
  std::vector<double> means_;
  std::vector<size_t> weighed_probes_;
  // By probe: the number of the last estimate that listed it.
  std::vector<size_t> listed_in_;
  size_t estimates_made_ = 0;
};

}  // namespace fewbits::probe_bandits
