// Parts of 16-byte vectors, for the tiers that have no masked loads.
#pragma once

#include "simd/lanes.hpp"

namespace fewbits {

// The first `size` < vector_size bytes; the rest are zero.
FEWBITS_INLINE Vector<uint64_t, 16> load_partial(const uint8_t* source, size_t size) {
  Vector<uint64_t, 16> value{};
  __builtin_memcpy(&value, source, size);
  return value;
}

FEWBITS_INLINE void store_partial(uint8_t* target, Vector<uint64_t, 16> value, size_t size) {
  __builtin_memcpy(target, &value, size);
}

}  // namespace fewbits
