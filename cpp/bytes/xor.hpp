// The kernels of each tier that add strings of bytes by XOR.
#pragma once

#include "runtime/tier.hpp"

namespace fewbits {

struct Addition {
  uint8_t* target;
  const uint8_t* source;
  size_t size;
};

// Row i of a table is added to sum labels[i].
struct Scatter {
  const uint8_t* table;
  ptrdiff_t table_stride;
  size_t size;  // Of each row.
  uint8_t* sums;
  ptrdiff_t sums_stride;
  // This sum lies apart from the others.
  uint32_t last_label;
  uint8_t* last_sum;
};

// So many long sources are read side by side.
inline constexpr size_t bundle_size = 8;

struct XorKernels {
  // Adds `size` bytes of each of `count` sources to the target.
  void (*add_bundle)(uint8_t* target, const uint8_t* const* sources, size_t count, size_t size);
  // Targets are fetched so many additions `ahead`.
  void (*add_each)(const Addition* additions, size_t count, size_t ahead);
  // Likewise, for `count` rows of the table from `first` on.
  void (*add_rows)(const Scatter&, size_t first, const uint32_t* labels, size_t count,
                   size_t ahead);
};

FEWBITS_KERNEL_TABLE(XorKernels, xor_kernels)

}  // namespace fewbits
