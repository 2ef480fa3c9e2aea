// All that a policy knows: sufficient statistics of the rewards so far.
#pragma once

#include <limits>
#include <vector>

#include "runtime/basics.hpp"

namespace fewbits::probe_bandits {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

// Counts are doubles, which is how every formula uses them. They are exact up to this many rounds.
inline constexpr double most_rounds = 1e15;
inline constexpr size_t most_pairs = size_t{1} << 22;

struct Pair {
  size_t action = 0;
  size_t probe = 0;

  bool operator==(const Pair&) const = default;
};

// Consecutive values: how many, their mean, and their squared deviations from it.
struct Block {
  double count;
  double mean;
  double squares;
};

// The rewards of one pair. Measuring from the first keeps a large shift from costing digits.
struct Cell {
  Pair pair;
  double count;
  double origin;
  double offset;
  double squares;

  [[nodiscard]] double mean() const { return origin + offset; }
};

struct Record {
  Record(size_t actions, size_t probes)
      : action_pulls(actions),
        probe_pulls(probes),
        freedom(probes),
        squares(probes),
        places_(actions * probes) {}

  [[nodiscard]] size_t actions() const { return action_pulls.size(); }
  [[nodiscard]] size_t probes() const { return probe_pulls.size(); }

  // Null for a pair that has not been played.
  [[nodiscard]] const Cell* find(Pair pair) const {
    const uint32_t place = places_[pair.action * probes() + pair.probe];
    return place == 0 ? nullptr : &cells[place - 1];
  }

  // Which actions have been measured by a probe whose variance can be estimated.
  [[nodiscard]] std::vector<uint8_t> actions_with_errors() const {
    std::vector<uint8_t> found(actions());
    for (const Cell& cell : cells) {
      if (freedom[cell.pair.probe] > 0) found[cell.pair.action] = 1;
    }
    return found;
  }

  // Whether the probe has measured as many actions as what is known of it justifies. A first
  // measurement adds no freedom, so a probe that looks good by luck could else be used for all.
  [[nodiscard]] bool is_overextended(size_t probe) const {
    return probe_pulls[probe] - freedom[probe] >= freedom[probe] * freedom[probe];
  }

  // Adds the cell of a new pair to every total but `squares`.
  void open(const Cell& cell) {
    cells.push_back(cell);
    places_[cell.pair.action * probes() + cell.pair.probe] = static_cast<uint32_t>(cells.size());
    if (action_pulls[cell.pair.action] == 0) ++played_actions;
    count(cell.pair, cell.count);
    freedom[cell.pair.probe] -= 1;
  }

  void add(const Pair& pair, const Block& rewards) {
    double added = rewards.squares;
    if (const uint32_t place = places_[pair.action * probes() + pair.probe]) [[likely]] {
      Cell& cell = cells[place - 1];
      const double deviation = (rewards.mean - cell.origin) - cell.offset;
      const double step = deviation * (rewards.count / (cell.count + rewards.count));
      added += deviation * step * cell.count;
      cell.count += rewards.count;
      cell.offset += step;
      cell.squares += added;
      count(pair, rewards.count);
    } else {
      open({pair, rewards.count, rewards.mean, 0, added});
    }
    squares[pair.probe] += added;
  }

  double rounds = 0;
  size_t played_actions = 0;
  std::vector<Cell> cells;  // In the order in which they were first played.
  std::vector<double> action_pulls;
  std::vector<double> probe_pulls;
  // By probe, pooled within its cells: the degrees of freedom and the squared deviations.
  std::vector<double> freedom;
  std::vector<double> squares;

 private:
  void count(Pair pair, double pulls) {
    rounds += pulls;
    action_pulls[pair.action] += pulls;
    probe_pulls[pair.probe] += pulls;
    freedom[pair.probe] += pulls;
  }

  std::vector<uint32_t> places_;  // Each pair's position in `cells`, counted from 1.
};

}  // namespace fewbits::probe_bandits
