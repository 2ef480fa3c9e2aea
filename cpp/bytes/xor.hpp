// The kernels of each tier that add strings of bytes by XOR.
#pragma once

#include "runtime/tier.hpp"

namespace fewbits {

struct Addition {
  uint8_t* target;
  const uint8_t* source;
  size_t size;
};

// Row i of a table is added to the sum that label i names.
struct Scatter {
  const uint8_t* table;
  ptrdiff_t table_stride;
  size_t size;  // Of each row.
  size_t gap;   // The rows from one stream to the next.
  uint8_t* sums;
  size_t sums_stride;
  // This sum lies apart from the others.
  uint32_t last_label;
  uint8_t* last_sum;
};

// A table is read in so many places at once, which memory serves sooner than one.
inline constexpr size_t table_streams = 4;
inline constexpr size_t rows_per_batch = 512;
inline constexpr size_t most_rows_ahead = 8;

// By stream. Those past the batch are only for fetching ahead, and may be any labels.
using StreamLabels = uint32_t[table_streams][rows_per_batch + most_rows_ahead];

// So many long sources are read side by side.
inline constexpr size_t bundle_size = 8;

struct XorKernels {
  // Copies forwards. On AMD processors, glibc's copy is many times slower if the two addresses are
  // a few bytes apart modulo a page, as those of similar buffers often are.
  void (*copy)(uint8_t* target, const uint8_t* source, size_t size);
  // Adds `size` bytes of each of `count` sources to the target.
  void (*add_bundle)(uint8_t* target, const uint8_t* const* sources, size_t count, size_t size);
  // Targets are fetched so many additions `ahead`.
  void (*add_each)(const Addition* additions, size_t count, size_t ahead);
  // Likewise, for `count` rows of each stream from its row `first` on.
  void (*add_rows)(const Scatter&, size_t first, const StreamLabels&, size_t count, size_t ahead);
};

FEWBITS_KERNEL_TABLE(XorKernels, xor_kernels)

}  // namespace fewbits
