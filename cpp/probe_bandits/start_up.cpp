// A probe's variance takes repeats of one pair, and the units decide whether a poor action or a
// poor probe costs more. So the start-up spares both: it looks once at some actions, and then makes
// its repeats with the best of them.
#include "probe_bandits/start_up.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "probe_bandits/best.hpp"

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
// Squares that differ by this factor have roots that no rounding can swap.
constexpr double root_slack = 1.01;

bool is_unknown(double freedom) { return freedom < enough_freedom; }

bool is_settled(const Record& record, size_t probe) {
  return record.freedom[probe] == enough_freedom && record.squares[probe] > 0;
}

bool is_quieter(const Record& record, size_t probe, size_t other) {
  return std::pair(record.squares[probe], probe) < std::pair(record.squares[other], other);
}

// Ties go to the first probe, the last, the second and so on, in case they are sorted.
size_t inward_probe(const Record& record, size_t turn) {
  return turn % 2 == 0 ? turn / 2 : record.probes() - 1 - turn / 2;
}

size_t inward_turn(const Record& record, size_t probe) {
  return smaller(2 * probe, 2 * (record.probes() - probe) - 1);
}

// Removes the places that `take` accepts. Unlike std::erase_if, it promises to ask in order.
template <class Take>
void sift(std::vector<size_t>& places, const Take& take) {
  size_t kept = 0;
  for (const size_t place : places) {
    if (!take(place)) places[kept++] = place;
  }
  places.resize(kept);
}

// The same, but they join another list. Both stay in order.
template <class Take>
void transfer(std::vector<size_t>& places, std::vector<size_t>& target, const Take& take) {
  const auto before = std::ssize(target);
  sift(places, [&](size_t place) {
    if (!take(place)) return false;
    target.push_back(place);
    return true;
  });
  const auto middle = target.begin() + before;
  if (before == 0 || middle == target.end() || middle[-1] < *middle) return;
  std::vector<size_t> merged(target.size());
  std::merge(target.begin(), middle, middle, target.end(), merged.begin());
  target = std::move(merged);
}

}  // namespace

StartUp::StartUp(const Record& record)
    : unknown_probes_(static_cast<size_t>(std::ranges::count_if(record.freedom, is_unknown))),
      is_loose_(record.probes()),
      has_error_(record.actions()),
      settled_(record),
      last_cells_(record.actions()),
      estimates_(record),
      means_(record.actions()),
      listed_in_(record.probes()) {}

void StartUp::expect(const Record& record, Pair pair) {
  if (record.find(pair) == nullptr) return;
  if (record.freedom[pair.probe] == 0) has_new_freedom_ = true;
  if (is_settled(record, pair.probe)) is_stale_ = true;
  if (record.freedom[pair.probe] + 1 == enough_freedom) --unknown_probes_;
}

Pair StartUp::ask(const Record& record, double level) {
  if (const auto pair = first_look(record)) return *pair;
  catch_up(record);
  if (const auto pair = only_repeat(record)) return *pair;
  const size_t quiet = estimate(record, level);
  const size_t leader = find_leader(record);
  const size_t probe = next_probe(record, leader);
  if (record.freedom[probe] > 0) return {best_measured(record, estimates_, probe, 2), probe};
  if (record.find({leader, probe}) != nullptr) return {leader, probe};
  // A neglected action gets one pull with the best known probe, in case the leader is false.
  const double known = real(record.probes() - unknown_probes_);
  if (known > 0 && record.probe_pulls[quiet] < challenge_pulls + known) {
    if (const size_t action = challenger(record, leader); action != leader) return {action, quiet};
  }
  if (record.probe_pulls[probe] < most_single_pulls) return {leader, probe};
  return {best_measured(record, estimates_, probe, 1), probe};
}

// The first in inward order that has the fewest pulls.
size_t StartUp::least_used_probe(const Record& record) {
  const auto pulls = [&](size_t turn) { return record.probe_pulls[inward_probe(record, turn)]; };
  while (used_probes_ < record.probes() && pulls(used_probes_) > 0) ++used_probes_;
  if (used_probes_ < record.probes()) return inward_probe(record, used_probes_);
  return inward_probe(record, best_of(record.probes(), [&](size_t turn) { return -pulls(turn); }));
}

// As many actions as there are probes, evenly spaced in case they are sorted.
std::optional<Pair> StartUp::first_look(const Record& record) {
  const size_t sample = smaller(record.actions(), record.probes());
  if (record.played_actions >= sample) return {};
  const auto spaced = [&](size_t i) {
    return i > 0 ? i * (record.actions() - 1) / (sample - 1) : 0;
  };
  while (record.action_pulls[spaced(looks_)] > 0) ++looks_;
  return Pair{spaced(looks_), least_used_probe(record)};
}

// Moves cells from blind to open, and from open to loose or into the sums.
void StartUp::catch_up(const Record& record) {
  const auto probe_at = [&](size_t place) { return record.cells[place].pair.probe; };
  const auto is_blind = [&](size_t place) { return record.freedom[probe_at(place)] == 0; };
  do {
    if (std::exchange(is_stale_, false)) start_sums(record);
    if (std::exchange(has_new_freedom_, false)) {
      transfer(blind_cells_, open_cells_, [&](size_t place) { return !is_blind(place); });
    }
    for (; read_cells_ < record.cells.size(); ++read_cells_) {
      (is_blind(read_cells_) ? blind_cells_ : open_cells_).push_back(read_cells_);
    }
    sift(open_cells_, [&](size_t place) {
      has_error_[record.cells[place].pair.action] = 1;
      if (!is_settled(record, probe_at(place))) return false;
      settle(record, place);
      return true;
    });
    transfer(open_cells_, loose_cells_, [&](size_t place) {
      const size_t probe = probe_at(place);
      if (is_unknown(record.freedom[probe])) return false;
      if (std::exchange(is_loose_[probe], 1) == 0) loose_probes_.push_back(probe);
      return true;
    });
  } while (is_stale_);
}

void StartUp::start_sums(const Record& record) {
  read_cells_ = 0;
  blind_cells_.clear();
  open_cells_.clear();
  loose_cells_.clear();
  std::ranges::fill(last_cells_, 0);
  std::ranges::fill(settled_.totals, 0);
  quietest_.reset();
  for (const Cell& cell : record.cells) {
    const size_t probe = cell.pair.probe;
    if (!is_settled(record, probe)) continue;
    if (!quietest_ || is_quieter(record, probe, *quietest_)) quietest_ = probe;
  }
  noisiest_ = quietest_.value_or(0);
}

// If the cell does not simply extend the sums, they become stale.
void StartUp::settle(const Record& record, size_t place) {
  const Cell& cell = record.cells[place];
  const auto [action, probe] = cell.pair;
  if (!quietest_ || is_quieter(record, probe, *quietest_) || place < last_cells_[action]) {
    is_stale_ = true;
    return;
  }
  if (is_quieter(record, noisiest_, probe)) noisiest_ = probe;
  last_cells_[action] = place;
  settled_.weights[probe] = record.squares[*quietest_] / record.squares[probe];
  settled_.add(cell.pair, cell.count, cell.mean());
}

// The pair that has had two of its three pulls, if there is just one. It needs no estimates.
std::optional<Pair> StartUp::only_repeat(const Record& record) const {
  std::optional<Pair> found;
  for (const size_t place : open_cells_) {
    const Cell& cell = record.cells[place];
    if (cell.count == 1) continue;
    if (found) return {};
    found = cell.pair;
  }
  return found;
}

// Estimates every action's mean, and returns the probe with the greatest weight.
size_t StartUp::estimate(const Record& record, double level) {
  weighed_probes_.clear();
  const auto list = [&](size_t probe) {
    if (std::exchange(listed_in_[probe], estimates_made_) != estimates_made_) {
      weighed_probes_.push_back(probe);
    }
  };
  ++estimates_made_;
  for (const size_t probe : loose_probes_) list(probe);
  for (const size_t place : open_cells_) list(record.cells[place].pair.probe);
  // Blind probes weigh the same, so one stands for all.
  const size_t blind = blind_cells_.empty() ? 0 : record.cells[blind_cells_.front()].pair.probe;
  if (!blind_cells_.empty()) list(blind);
  if (quietest_) {
    list(*quietest_);
    list(noisiest_);
  }
  estimates_.set_weights(record, level, weighed_probes_);

  if (quietest_ && estimates_.may_be_capped(*quietest_)) {
    estimates_.reweigh(record, level);
    return best_of(record.probes(), [&](size_t probe) { return estimates_.weights[probe]; });
  }
  estimates_.start_from(settled_, quietest_ ? estimates_.weights[*quietest_] : 0);
  for (const auto* places : {&loose_cells_, &open_cells_}) {
    for (const size_t place : *places) {
      const Cell& cell = record.cells[place];
      estimates_.add(cell.pair, cell.count, cell.mean());
    }
  }
  for (const size_t place : blind_cells_) {
    const Cell& cell = record.cells[place];
    estimates_.add({cell.pair.action, blind}, 1, cell.mean());
  }
  return std::ranges::min(weighed_probes_, {}, [&](size_t probe) {
    return std::pair(-estimates_.weights[probe], probe);
  });
}

// The divisions have a loop of their own, which is vectorised.
size_t StartUp::find_leader(const Record& record) {
  for (size_t action = 0; action < means_.size(); ++action)
    means_[action] = estimates_.mean(action);
  return best_of(means_.size(), [&](size_t action) {
    return record.action_pulls[action] == 0 ? -infinity : means_[action];
  });
}

// First a probe under way, then one that has measured the leader, then one that has been used.
size_t StartUp::next_probe(const Record& record, size_t leader) {
  size_t least = std::numeric_limits<size_t>::max();
  const auto consider = [&](Pair pair, size_t rank) {
    const size_t place_in_line = rank + (pair.action == leader ? 0 : 1);
    least = smaller(least, place_in_line * most_pairs + inward_turn(record, pair.probe));
  };
  for (const size_t place : open_cells_) consider(record.cells[place].pair, 0);
  for (const size_t place : blind_cells_) consider(record.cells[place].pair, 2);
  if (least != std::numeric_limits<size_t>::max()) return inward_probe(record, least % most_pairs);
  return least_used_probe(record);
}

size_t StartUp::challenger(const Record& record, size_t leader) const {
  const double reach =
      root_slack * challenger_errors * challenger_errors * estimates_.unit_variance;
  double greatest = -infinity;
  return best_of(record.actions(), [&](size_t action) {
    const double pulls = record.action_pulls[action];
    if (pulls == 0) return infinity;
    // Most fall well short, which shows without a root.
    const double doubt = estimates_.doubt(action);
    const double gap = greatest - means_[action];
    if (gap * std::abs(gap) * estimates_.totals[action] > doubt * doubt * reach && action != leader)
        [[likely]]
      return -infinity;
    if (has_error_[action] == 0) return action == leader ? infinity : -infinity;
    if (action != leader && challenger_divisor * pulls > record.action_pulls[leader]) {
      return -infinity;
    }
    const double error = std::sqrt(estimates_.variance_of_mean(action));
    const double hope = means_[action] + challenger_errors * doubt * error;
    greatest = std::max(greatest, hope);
    return hope;
  });
}

}  // namespace fewbits::probe_bandits
