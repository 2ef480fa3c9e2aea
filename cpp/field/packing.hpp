// Stores elements that are fetched one at a time.
#pragma once

#include "runtime/basics.hpp"

namespace fewbits {

// Writes at(0), ..., at(count - 1). A word at a time, since stores are scarcer than loads.
template <class T, class At>
FEWBITS_INLINE void pack_elements(uint8_t* target, size_t count, const At& at) {
  constexpr size_t per_word = 8 / sizeof(T);
  size_t i = 0;
  for (; i + per_word <= count; i += per_word) {
    uint64_t word = 0;
    for (size_t j = 0; j < per_word; ++j) word |= uint64_t{at(i + j)} << j * 8 * sizeof(T);
    store(target + i * sizeof(T), word);
  }
  for (; i < count; ++i) store<T>(target + i * sizeof(T), at(i));
}

}  // namespace fewbits
