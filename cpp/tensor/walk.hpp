// The walk that uniformly drawn entries make on subspaces over GF(2).
#pragma once

#include <span>

#include "random/replicates.hpp"

namespace fewbits::tensor {

// For each replicate, the number of draws whose rows first have full rank. Throws
// std::length_error if that takes a dense core of more than `core_limit` unknowns.
// `null_mask` picks which of 64 random null vectors to follow. It changes the work, not the draws.
void sample_hitting_time(std::span<const uint32_t> shape, size_t core_limit, uint64_t null_mask,
                         random::Replicates& replicates, int64_t* times);

}  // namespace fewbits::tensor
