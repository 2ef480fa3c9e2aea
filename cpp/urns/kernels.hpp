// The kernels of each tier for urns. Each advances at least the first `rows` lanes of a block.
#pragma once

#include "random/xoshiro.hpp"
#include "runtime/tier.hpp"

namespace fewbits {

// Of the types so far: the latest time at which one is complete, and the sum of their own clocks.
struct RaceBlock {
  double latest[random::block_lanes];
  double sum[random::block_lanes];
};

// A step of a replacement urn takes this many bits of its stream. Counts are shifted up by as many.
inline constexpr int pick_bits = 32;
inline constexpr size_t most_vector_colours = 8;

struct UrnRule {
  size_t colours;
  bool is_balanced;  // All rows have the same sum.
  bool removes;      // Some entry is negative.
  // A draw of colour i adds to the bounds the sum of rows i and later of this.
  int64_t changes[most_vector_colours][most_vector_colours];
};

struct UrnBlock {
  // The balls of each colour and of those before it; below 2^31.
  int64_t bounds[most_vector_colours][random::block_lanes];
  // Turns negative if the lane's bounds are not to be trusted: its bits did not settle a draw, a
  // count went negative, or it drew from an empty urn.
  int64_t doubt[random::block_lanes];
};

struct UrnKernels {
  void (*race)(random::StreamBlock& streams, size_t rows, RaceBlock& block,
               const double* probabilities, const int64_t* copies, size_t types);
  // Unit exponentials, from each lane in turn: `count` is a multiple of the block's lanes.
  void (*exponentials)(random::StreamBlock& streams, double* draws, size_t count);
  // A word of the stream serves two steps, its low half first. Only a last call may have odd steps.
  void (*replace)(random::StreamBlock& streams, size_t rows, UrnBlock& block, const UrnRule& rule,
                  size_t steps);
};
FEWBITS_KERNEL_TABLE(UrnKernels, urn_kernels)

}  // namespace fewbits
