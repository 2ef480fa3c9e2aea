// The kernels of each tier for goodness of fit. All tiers compute the same bits.
#pragma once

#include "runtime/tier.hpp"

namespace fewbits {

// Binomials that are drawn side by side, each with a chance of at most 1/2.
struct Binomials {
  static constexpr size_t capacity = 256;

  double trials[capacity];
  double chance[capacity];
  uint64_t position_bits[capacity];
  uint64_t height_bits[capacity];

  double successes[capacity];
  // The proposal stands if its mass is at least `height` times the mode's. Where bounds on the mass
  // settle that, the height is replaced by one of these two.
  double height[capacity];
  static constexpr double accepted = 0;
  static constexpr double rejected = 2;
};

struct GofKernels {
  // The top half of mix(key ^ id), scaled to [0, groups).
  void (*assign)(const uint64_t* ids, size_t count, uint64_t key, uint64_t groups,
                 uint64_t* assigned);
  // For reports of 1, 2 and 4 bytes. `noise` holds `count` coins of that size, then as many
  // substitutes. A report whose coin is above `cut` is replaced. Returns how many coins equal
  // `cut`, and lists them in `ties`.
  size_t (*randomise[3])(uint8_t* reports, size_t count, const uint8_t* noise, uint32_t cut,
                         uint32_t mask, uint32_t* ties);
  // One round of rejection sampling, for means of at least 10.
  void (*propose)(Binomials& batch, size_t count);
  // Adds up masses from 0, for small means. Their relative error is about 1e-16 times the trials.
  void (*invert)(Binomials& batch, size_t count);
  // The unnormalised Walsh-Hadamard transform of each column of a matrix.
  void (*transform)(double* values, size_t rows, size_t columns);
  // At how many places the two agree.
  size_t (*agreements)(const uint16_t* left, const uint16_t* right, size_t count);
};
FEWBITS_KERNEL_TABLE(GofKernels, gof_kernels)

}  // namespace fewbits
