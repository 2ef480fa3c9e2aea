// The scan for the best index and the runner-up.
#pragma once

#include "runtime/tier.hpp"

namespace fewbits {
namespace probe_bandits {

struct Ranking {
  size_t leader;  // The lowest position among equals.
  double first;
  double second;
};

inline constexpr size_t scan_padding = 8;

struct Kernels {
  // Ranks bases[i] + scale * widths[i]. `count` is a multiple of `scan_padding`.
  Ranking (*rank)(const double* bases, const double* widths, double scale, size_t count);
};

}  // namespace probe_bandits

FEWBITS_KERNEL_TABLE(probe_bandits::Kernels, probe_kernels)

}  // namespace fewbits
