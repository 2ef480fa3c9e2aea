// SplitMix64, on one word or on a vector of them. Tier files include this.
#pragma once

#include "runtime/basics.hpp"

namespace fewbits::random {

inline constexpr uint64_t splitmix_increment = 0x9e3779b97f4a7c15U;

// The two halves of `mix`, for a kernel that gives each a pass of its own.
template <class Word>
FEWBITS_INLINE Word begin_mix(Word word) {
  word += splitmix_increment;
  return (word ^ word >> 30) * 0xbf58476d1ce4e5b9U;
}

template <class Word>
FEWBITS_INLINE Word finish_mix(Word word) {
  word = (word ^ word >> 27) * 0x94d049bb133111ebU;
  return word ^ word >> 31;
}

// The generator's next output from the state `word`.
template <class Word>
FEWBITS_INLINE Word mix(Word word) {
  return finish_mix(begin_mix(word));
}

}  // namespace fewbits::random
