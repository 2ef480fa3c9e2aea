#include "urns/replacement_law.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "runtime/parallel.hpp"

namespace fewbits::urns {
namespace {

using Row = std::span<const int64_t>;

// Masses are held times this, so that none that matters is dropped or subnormal on the way.
constexpr double scale = 0x1p200;
constexpr double negligible = 0x1p-900;

// It wraps on the way to a count that fits. One that does not fit is beside a negative one.
int64_t plus_multiple(int64_t count, int64_t times, int64_t change) {
  return static_cast<int64_t>(static_cast<uint64_t>(count) +
                              static_cast<uint64_t>(times) * static_cast<uint64_t>(change));
}

bool has_failed(Row counts) {
  const auto [least, most] = std::ranges::minmax(counts);
  return least < 0 || most == 0;
}

// A state is the number of draws of the first colour, and those possible form a range.
FinalCounts of_two_colours(Row start, Row replacement, int64_t steps) {
  FinalCounts law{.counts = {}, .masses = {scale}};
  int64_t fewest = 0;
  const auto counts_in = [&](size_t state) {
    const int64_t firsts = fewest + static_cast<int64_t>(state);
    const auto count = [&](size_t colour) {
      return plus_multiple(plus_multiple(start[colour], firsts, replacement[colour]),
                           law.steps - firsts, replacement[2 + colour]);
    };
    return std::array{count(0), count(1)};
  };
  std::vector<double> next;
  for (; law.steps < steps; ++law.steps) {
    const size_t states = law.masses.size();
    // The counts are linear in the state, so a run fails at an end of the range first.
    const auto lowest = counts_in(0);
    const auto highest = counts_in(states - 1);
    if (has_failed(lowest) || has_failed(highest)) break;
    next.resize(states + 1);
    double arriving = 0;
    for (size_t state = 0; state < states; ++state) {
      const auto [first, second] = counts_in(state);
      const double share = law.masses[state] / real(first + second);
      const double mass = arriving + share * real(second);
      // Subnormal numbers are slow.
      next[state] = mass < negligible ? 0 : mass;
      arriving = share * real(first);
    }
    next[states] = arriving;
    const int skipped = lowest[1] == 0 ? 1 : 0;
    law.masses.assign(next.begin() + skipped, next.end() - (highest[0] == 0 ? 1 : 0));
    fewest += skipped;
    poll(8 * real(states));
  }
  for (size_t state = 0; state < law.masses.size(); ++state) {
    for (const int64_t count : counts_in(state)) law.counts.push_back(count);
  }
  return law;
}

// Adding one row to them all keeps the states in order, so a colour's draws merge with the others'.
void merge_draws(const FinalCounts& before, size_t colour, Row change, const FinalCounts& others,
                 FinalCounts& merged) {
  const size_t colours = change.size();
  const size_t most = before.counts.size() + others.counts.size();
  // An exact fit would be outgrown, and leave a hole in the heap, at every step.
  merged.counts.reserve(std::bit_ceil(most));
  merged.counts.resize(most);
  merged.masses.clear();
  int64_t* next = merged.counts.data();
  std::vector<int64_t> drawn(colours);
  size_t other = 0;
  const auto other_row = [&] { return &others.counts[other * colours]; };
  const auto append = [&](const int64_t* row, double mass) {
    for (size_t i = 0; i < colours; ++i) *next++ = row[i];
    merged.masses.push_back(mass);
  };
  for (size_t state = 0; state < before.masses.size(); ++state) {
    const int64_t* counts = &before.counts[state * colours];
    if (counts[colour] == 0) continue;
    for (size_t i = 0; i < colours; ++i) drawn[i] = plus_multiple(counts[i], 1, change[i]);
    double mass = before.masses[state] * real(counts[colour]);
    for (; other < others.masses.size(); ++other) {
      const auto [own, theirs] = std::mismatch(drawn.begin(), drawn.end(), other_row());
      if (own == drawn.end()) {
        mass += others.masses[other++];
        break;
      }
      if (*own < *theirs) break;
      append(other_row(), others.masses[other]);
    }
    append(drawn.data(), mass);
  }
  for (; other < others.masses.size(); ++other) append(other_row(), others.masses[other]);
  merged.counts.resize(merged.masses.size() * colours);
  poll(10 * real(merged.counts.size()));
}

FinalCounts of_any_colours(Row start, Row replacement, int64_t steps) {
  const size_t colours = start.size();
  FinalCounts law{.counts = {start.begin(), start.end()}, .masses = {scale}};
  FinalCounts next;
  FinalCounts spare;
  const auto row = [&](size_t state) { return Row(law.counts).subspan(state * colours, colours); };
  for (; law.steps < steps; ++law.steps) {
    for (size_t state = 0; state < law.masses.size(); ++state) {
      if (has_failed(row(state))) return law;
      law.masses[state] /= real(std::reduce(row(state).begin(), row(state).end()));
    }
    next.counts.clear();
    next.masses.clear();
    for (size_t colour = 0; colour < colours; ++colour) {
      merge_draws(law, colour, replacement.subspan(colour * colours, colours), next, spare);
      std::swap(next, spare);
    }
    law.counts.swap(next.counts);
    law.masses.swap(next.masses);
  }
  return law;
}

}  // namespace

FinalCounts final_counts(Row start, Row replacement, int64_t steps) {
  const bool is_line =
      start.size() == 2 && !std::ranges::equal(replacement.first(2), replacement.last(2));
  FinalCounts law = (is_line ? of_two_colours : of_any_colours)(start, replacement, steps);
  for (double& mass : law.masses) mass /= scale;
  return law;
}

std::array<double, 3> balanced_pair_moments(std::span<const int64_t, 2> start,
                                            std::span<const int64_t, 4> replacement,
                                            int64_t steps) {
  const double lead = real(int128_t{replacement[0]} - replacement[2]);
  const int64_t growth = replacement[0] + replacement[1];
  double first = real(start[0]);
  double second = real(start[1]);
  double variance = 0;
  for (int64_t step = 0; step < steps; ++step) {
    const double total = real(start[0] + start[1] + step * growth);
    const double p = first / total;
    const double q = second / total;
    variance += 2 * lead * variance / total + lead * lead * p * q;
    first += p * real(replacement[0]) + q * real(replacement[2]);
    second += p * real(replacement[1]) + q * real(replacement[3]);
  }
  // Rounding may leave a variance of zero just below it.
  return {first, second, std::fmax(variance, 0)};
}

}  // namespace fewbits::urns
