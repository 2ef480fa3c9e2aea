// Numbers of balls, or changes to them, by colour.
#pragma once

#include <numeric>
#include <span>

#include "runtime/basics.hpp"

namespace fewbits::urns {

using Counts = std::span<const int64_t>;

inline int128_t sum_of(Counts counts) {
  return std::accumulate(counts.begin(), counts.end(), int128_t{0});
}

}  // namespace fewbits::urns
