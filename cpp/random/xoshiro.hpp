// Blackman and Vigna's xoshiro256++, on one word or on a vector of them. Tier files include this.
#pragma once

#include "runtime/basics.hpp"

namespace fewbits::random {

inline constexpr size_t state_words = 4;

template <class Word>
FEWBITS_INLINE Word next_word(Word (&state)[state_words]) {
  const Word sum = state[0] + state[3];
  const Word result = (sum << 23 | sum >> 41) + state[0];
  const Word shifted = state[1] << 17;
  state[2] ^= state[0];
  state[3] ^= state[1];
  state[1] ^= state[2];
  state[0] ^= state[3];
  state[2] ^= shifted;
  state[3] = state[3] << 45 | state[3] >> 19;
  return result;
}

// The streams of consecutive replicates, side by side for vector kernels. A lane never sees
// another, so its draws do not depend on the width of the vectors.
inline constexpr size_t block_lanes = 8;
struct StreamBlock {
  uint64_t state[state_words][block_lanes];
};

// A word whose top `tail_bits` are all equal lies in a tail, which further words resolve.
inline constexpr int tail_bits = 12;

// The unit exponential for such a word. It advances one lane of the block.
double exponential_tail(uint64_t word, StreamBlock& streams, size_t lane);

}  // namespace fewbits::random
