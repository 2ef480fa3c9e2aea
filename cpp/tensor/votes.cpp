#include "tensor/votes.hpp"

#include <algorithm>
#include <cmath>
#include <queue>
#include <vector>

namespace fewbits::tensor {

void vote_on_signs(const Entries& entries, const double* evidence, const int64_t* seeds,
                   bool* flips) {
  struct Ballot {
    uint32_t open = 0;
    uint32_t open_sum = 0;  // The XOR of the open coordinates, and so the last of them.
    double vote = 0;
  };
  const Table<Ballot> ballots(entries.rows);
  std::vector<std::vector<uint32_t>> rows_of(entries.size);
  for_each_row(entries, rows_of.data(), [&](size_t i, std::span<const uint32_t> row) {
    ballots[i] = {static_cast<uint32_t>(row.size()), 0, evidence[i]};
    for (const uint32_t j : row) {
      ballots[i].open_sum ^= j;
      rows_of[j].push_back(static_cast<uint32_t>(i));
    }
  });
  std::vector<double> tallies(entries.size);
  std::vector<bool> is_settled(entries.size);
  std::priority_queue<std::pair<double, uint32_t>> clearest;
  std::fill_n(flips, entries.size, false);

  const auto settle = [&](uint32_t coordinate) {
    is_settled[coordinate] = true;
    flips[coordinate] = tallies[coordinate] < 0;
    for (const uint32_t i : rows_of[coordinate]) {
      Ballot& ballot = ballots[i];
      ballot.open_sum ^= coordinate;
      if (flips[coordinate]) ballot.vote = -ballot.vote;
      if (--ballot.open == 1) {
        tallies[ballot.open_sum] += ballot.vote;
        clearest.emplace(std::abs(tallies[ballot.open_sum]), ballot.open_sum);
      }
      poll(100);
    }
  };
  for (size_t seed = 0; seed < entries.rows; ++seed) {
    for (const uint32_t coordinate : entries.row(static_cast<size_t>(seeds[seed]))) {
      if (!is_settled[coordinate]) settle(coordinate);
      while (!clearest.empty()) {
        const auto [margin, next] = clearest.top();
        clearest.pop();
        if (!is_settled[next] && margin == std::abs(tallies[next])) settle(next);
      }
    }
  }
}

}  // namespace fewbits::tensor
