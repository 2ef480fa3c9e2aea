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

}  // namespace

StartUp::StartUp(const Record& record)
    : unknown_probes_(static_cast<size_t>(std::ranges::count_if(record.freedom, is_unknown))),
      settled_(record),
      last_cells_(record.actions()),
      estimates_(record),
      has_error_(record.actions()),
      listed_in_(record.probes()) {}

void StartUp::expect(const Record& record, Pair pair) {
  if (record.find(pair) == nullptr) return;
  if (is_settled(record, pair.probe)) is_stale_ = true;
  if (record.freedom[pair.probe] + 1 == enough_freedom) --unknown_probes_;
}

Pair StartUp::ask(const Record& record, double level) {
  if (const auto pair = first_look(record)) return *pair;
  catch_up(record);
  if (const auto pair = only_repeat(record)) return *pair;
  const size_t quiet = estimate(record, level);
  const size_t leader = best_mean(record, estimates_);
  const size_t probe = next_probe(record, leader);
  if (record.freedom[probe] > 0) return {best_measured(record, estimates_, probe, 2), probe};
  if (record.find({leader, probe}) != nullptr) return {leader, probe};
  // One pull of a neglected action with the best known probe, lest all repeats go to a false
  // leader.
  const double known = real(record.probes() - unknown_probes_);
  if (known > 0 && record.probe_pulls[quiet] < challenge_pulls + known) {
    if (const size_t action = challenger(record, leader); action != leader) return {action, quiet};
  }
  if (record.probe_pulls[probe] < most_single_pulls) return {leader, probe};
  return {best_measured(record, estimates_, probe, 1), probe};
}

// The first in inward order.
std::optional<size_t> StartUp::unused_probe(const Record& record) {
  for (; used_probes_ < record.probes(); ++used_probes_) {
    const size_t probe = inward_probe(record, used_probes_);
    if (record.probe_pulls[probe] == 0) return probe;
  }
  return {};
}

// As many actions as there are probes, evenly spaced in case they are sorted.
std::optional<Pair> StartUp::first_look(const Record& record) {
  const size_t sample = smaller(record.actions(), record.probes());
  if (record.played_actions >= sample) return {};
  const auto spaced = [&](size_t i) {
    return i > 0 ? i * (record.actions() - 1) / (sample - 1) : 0;
  };
  while (record.action_pulls[spaced(looks_)] > 0) ++looks_;
  if (const auto probe = unused_probe(record)) return Pair{spaced(looks_), *probe};
  const size_t turn = best_of(
      record.probes(), [&](size_t i) { return -record.probe_pulls[inward_probe(record, i)]; });
  return Pair{spaced(looks_), inward_probe(record, turn)};
}

// Moves the cells of the probes that have settled into the sums.
void StartUp::catch_up(const Record& record) {
  do {
    if (std::exchange(is_stale_, false)) start_sums(record);
    while (read_cells_ < record.cells.size()) loose_cells_.push_back(read_cells_++);
    size_t kept = 0;
    for (const size_t place : loose_cells_) {
      if (!settle(record, place)) loose_cells_[kept++] = place;
    }
    loose_cells_.resize(kept);
  } while (is_stale_);
}

void StartUp::start_sums(const Record& record) {
  read_cells_ = 0;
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

// Whether the cell is loose no more. If it does not simply extend the sums, they become stale.
bool StartUp::settle(const Record& record, size_t place) {
  const Cell& cell = record.cells[place];
  const auto [action, probe] = cell.pair;
  if (!is_settled(record, probe)) return false;
  if (!quietest_ || is_quieter(record, probe, *quietest_) || place < last_cells_[action]) {
    is_stale_ = true;
    return true;
  }
  if (is_quieter(record, noisiest_, probe)) noisiest_ = probe;
  last_cells_[action] = place;
  settled_.weights[probe] = record.squares[*quietest_] / record.squares[probe];
  settled_.add(cell.pair, cell.count, cell.mean());
  return true;
}

// The pair that has had two of its three pulls, if there is just one. It needs no estimates.
std::optional<Pair> StartUp::only_repeat(const Record& record) const {
  std::optional<Pair> found;
  for (const size_t place : loose_cells_) {
    const Cell& cell = record.cells[place];
    if (cell.count == 1 || !is_unknown(record.freedom[cell.pair.probe])) continue;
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
  for (const size_t place : loose_cells_) list(record.cells[place].pair.probe);
  if (quietest_) {
    list(*quietest_);
    list(noisiest_);
  }
  estimates_.set_weights(record, level, weighed_probes_);

  if (quietest_ && estimates_.may_be_capped(*quietest_)) {
    estimates_.reweigh(record, level);
    has_error_ = record.actions_with_errors();
    return best_of(record.probes(), [&](size_t probe) { return estimates_.weights[probe]; });
  }
  estimates_.start_from(settled_, quietest_ ? estimates_.weights[*quietest_] : 0);
  std::ranges::transform(settled_.totals, has_error_.begin(), [](double sum) { return sum > 0; });
  for (const size_t place : loose_cells_) {
    const Cell& cell = record.cells[place];
    estimates_.add(cell.pair, cell.count, cell.mean());
    if (record.freedom[cell.pair.probe] > 0) has_error_[cell.pair.action] = 1;
  }
  return std::ranges::min(weighed_probes_, {}, [&](size_t probe) {
    return std::pair(-estimates_.weights[probe], probe);
  });
}

// First a probe under way, then one that has measured the leader, then one that has been used.
size_t StartUp::next_probe(const Record& record, size_t leader) {
  std::optional<size_t> best;
  double greatest = -infinity;
  for (const size_t probe : weighed_probes_) {
    if (!is_unknown(record.freedom[probe])) continue;
    const double rank =
        2 * record.freedom[probe] + (record.find({leader, probe}) != nullptr ? 1 : 0);
    const double score = rank * real(record.probes()) - real(inward_turn(record, probe));
    if (score > greatest) {
      best = probe;
      greatest = score;
    }
  }
  return best ? *best : unused_probe(record).value();
}

size_t StartUp::challenger(const Record& record, size_t leader) const {
  return best_of(record.actions(), [&](size_t action) {
    const double pulls = record.action_pulls[action];
    if (pulls == 0) return infinity;
    if (has_error_[action] == 0) return action == leader ? infinity : -infinity;
    if (action != leader && challenger_divisor * pulls > record.action_pulls[leader]) {
      return -infinity;
    }
    const double error = std::sqrt(estimates_.variance_of_mean(action));
    return estimates_.mean(action) + challenger_errors * estimates_.doubt(action) * error;
  });
}

}  // namespace fewbits::probe_bandits
