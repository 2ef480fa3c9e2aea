// The byte map of the tiers that look up a nibble at a time.
#pragma once

#include "runtime/basics.hpp"

namespace fewbits {

struct alignas(32) NibbleMap {
  uint8_t nibbles[2][16];
};

// Entry e of a nibble's table is the XOR of the columns that e's bits select.
FEWBITS_INLINE void make_map(NibbleMap& map, uint64_t matrix) {
  for (auto& table : map.nibbles) {
    table[0] = 0;
    for (size_t bit = 1; bit < 16; bit *= 2, matrix >>= 8) {
      for (size_t e = 0; e < bit; ++e) table[bit + e] = static_cast<uint8_t>(table[e] ^ matrix);
    }
  }
}

}  // namespace fewbits
