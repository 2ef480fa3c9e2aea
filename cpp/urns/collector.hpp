// Coupon collectors. Each row is the most rounds that any of `urns` independent collectors takes.
#pragma once

#include <span>
#include <vector>

#include "random/replicates.hpp"

namespace fewbits::urns {

struct Goal {
  int64_t distinct;  // The types that must be complete.
  int64_t urns;
};

// Types that lack the same number of copies.
struct Level {
  int64_t need;
  int64_t types;
};

// One copy of equally likely types.
void sample_equal_collector(random::Replicates& replicates, int64_t* rows, int64_t types,
                            Goal goal);

// The probabilities are positive, ascend and sum to 1.
void sample_collector(random::Replicates& replicates, int64_t* rows,
                      std::span<const double> probabilities, std::span<const int64_t> copies,
                      Goal goal);

// A round draws `group` different types, all equally likely. The levels' needs ascend.
void sample_group_collector(random::Replicates& replicates, int64_t* rows,
                            const std::vector<Level>& levels, int64_t group, Goal goal);

}  // namespace fewbits::urns
