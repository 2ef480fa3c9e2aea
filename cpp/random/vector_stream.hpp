// For tier files: one replicate's stream in each lane. Only IEEE additions, multiplications and
// divisions within a lane are used, so every tier computes the same bits.
#pragma once

#include "random/xoshiro.hpp"
#include "simd/logarithms.hpp"

namespace fewbits::FEWBITS_TIER {

using SignedWords = Lanes<int64_t>;

static_assert(random::block_lanes % word_lanes == 0);

// The middle of one of 2^52 equal cells of (0, 1), as in Stream.
FEWBITS_INLINE Reals to_unit(Words words) {
  return Reals(words >> 12 | Words(Reals{} + 1)) - (1 - 0x1p-53);
}

// Lanes `first` onwards of a block, held in registers until `save`.
class VectorStream {
 public:
  FEWBITS_INLINE VectorStream(random::StreamBlock& block, size_t first)
      : block_(block), first_(first) {
    restore();
  }

  FEWBITS_INLINE void save() {
    FEWBITS_UNROLL
    for (size_t i = 0; i < random::state_words; ++i) store(&block_.state[i][first_], state_[i]);
  }

  FEWBITS_INLINE Words bits() { return random::next_word(state_); }

  // Stream::exponential in each lane, but for the rounding of the logarithm.
  FEWBITS_INLINE Reals exponential() {
    const Words words = bits();
    Reals values = -logarithm(to_unit(words));
    constexpr uint64_t tail = uint64_t{1} << (64 - random::tail_bits);
    const Words in_tail = (((words + tail) >> (65 - random::tail_bits)) - 1) >> 63;
    if (bytes_to_bits(in_tail) != 0) [[unlikely]] {
      save();
      for (size_t lane = 0; lane < word_lanes; ++lane) {
        if (in_tail[lane] == 0) continue;
        values[lane] = random::exponential_tail(words[lane], block_, first_ + lane);
      }
      restore();
    }
    return values;
  }

 private:
  FEWBITS_INLINE void restore() {
    FEWBITS_UNROLL
    for (size_t i = 0; i < random::state_words; ++i) {
      state_[i] = load<Words>(&block_.state[i][first_]);
    }
  }

  random::StreamBlock& block_;
  size_t first_;
  Words state_[random::state_words];
};

}  // namespace fewbits::FEWBITS_TIER
