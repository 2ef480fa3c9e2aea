// Reading ahead in rows that are too short and too far apart for the processor to foresee.
#pragma once

#include "linalg/view.hpp"

namespace fewbits {

// A line that was only read ahead must still be claimed from other cores before it is written.
enum class Intent : uint8_t { read, write };

template <Intent Purpose>
FEWBITS_INLINE void prefetch_line(const uint8_t* address) {
  if constexpr (Purpose == Intent::read) return __builtin_prefetch(address, 0, 2);
#ifdef __x86_64__
  // The builtin needs a flag for this instruction, which processors that lack it ignore.
  asm volatile("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(address, 1, 2);
#endif
}

template <Intent Purpose = Intent::read>
FEWBITS_INLINE void prefetch(const View& view) {
  const size_t size = view.row_bytes();
  for (size_t i = 0; i < view.rows; ++i) {
    const uint8_t* row = view.row(i);
    for (size_t offset = 0; offset < size; offset += cache_line) {
      prefetch_line<Purpose>(row + offset);
    }
    prefetch_line<Purpose>(row + size - 1);
  }
}

}  // namespace fewbits
