// What an urn's start and replacement matrix show without following its runs.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/basics.hpp"

namespace fewbits::urns {

// No count is negative, and no entry of the square matrix, which is stored by rows, is -2^63.
struct Survey {
  Survey(std::span<const int64_t> start, std::span<const int64_t> matrix, int64_t steps);

  std::vector<uint8_t> is_live;  // Whether a colour can appear. If not, its row has no effect.
  int128_t total = 0;
  int128_t least_growth = 0;  // Of the sums of the live rows.
  int128_t most_growth = 0;
  // If so, no run goes negative or draws from an empty urn. If not, one may.
  bool is_plainly_tenable = false;
  // The c of a matrix c I, if the urn is plainly tenable.
  std::optional<int64_t> reinforcement;
};

// The mean and covariance of a matrix c I, after at least one step. The draws are
// Dirichlet-multinomial, or hypergeometric if c is negative.
void reinforced_mean(std::span<const int64_t> start, int64_t added, int64_t steps, double* mean);
void reinforced_covariance(std::span<const int64_t> start, int64_t added, int64_t steps,
                           double* covariance);

}  // namespace fewbits::urns
