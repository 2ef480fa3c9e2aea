// The kernel of each tier for long streams of single numbers. It is the feedback of kernels.hpp in
// floating point, with the buffers read some steps before they are needed, so that a step waits for
// one product only. Every tier computes the same bits.
#pragma once

#include "counter/kernels.hpp"

namespace fewbits::counter {

inline constexpr size_t lag = 4;
// Sums over the buffers are taken in this many lanes, on every tier.
inline constexpr size_t group_lanes = 4;

// A row holds `buffers` decays, as many readouts, and `lag` weights. A step subtracts the whole
// number that is due from its draw, which leaves its noise. What is due at each of the next `lag`
// steps gains the noise times a weight, and the last of them readout . buffers too. Then the step
// multiplies the buffers by the decays and adds the noise to each.
struct Lagged {
  size_t length;   // Of `rows` and `scales`. If it is 1, all steps share them.
  size_t buffers;  // A positive multiple of group_lanes.
  const double* table;
  const uint32_t* rows;  // By step.
  const double* scales;  // Of the data, by step.
};

// The state is this, and then the buffers.
struct Carried {
  double due[lag];   // The first two are whole numbers.
  double read[2];    // Readouts that have yet to join the last two of those.
  double total;      // Up to the last multiple of 64 steps.
  double unsettled;  // The rest of the total.
};
inline constexpr size_t carried_words = sizeof(Carried) / sizeof(double);

struct LaggedKernels {
  void (*advance)(const Lagged& strategy, const Steps& steps, const int64_t* draws,
                  uint64_t* state);
};
FEWBITS_KERNEL_TABLE(LaggedKernels, lagged_kernels)

}  // namespace fewbits::counter
