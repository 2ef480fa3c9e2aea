// For tier files: one replicate's stream in each lane. Only IEEE additions, multiplications and
// divisions within a lane are used, so every tier computes the same bits.
#pragma once

#include <numbers>

#include "random/xoshiro.hpp"
#include "simd/vector.hpp"

namespace fewbits::FEWBITS_TIER {

using Reals = Lanes<double>;
using SignedWords = Lanes<int64_t>;

static_assert(random::block_lanes % word_lanes == 0);

// The natural logarithm of positive normal numbers, to a few units in the last place.
FEWBITS_INLINE Reals logarithm(Reals x) {
  constexpr uint64_t one = 0x3ff0000000000000U;
  constexpr uint64_t root_half = 0x3fe6a09e667f3bcdU;
  constexpr uint64_t two_to_52 = 0x4330000000000000U;
  const Words shifted = Words(x) + (one - root_half);
  const Reals exponent = Reals(shifted >> 52 | two_to_52) - (0x1p52 + 1023);
  const auto mantissa = Reals((shifted & low_bits(52)) + root_half);
  // log m = 2 atanh(s), for |s| < 0.172. Two chains of terms halve the latency.
  const Reals s = (mantissa - 1) / (mantissa + 1);
  const Reals square = s * s;
  const Reals fourth = square * square;
  Reals odd = Reals{} + 2.0 / 19;
  Reals even = Reals{} + 2.0 / 17;
  FEWBITS_UNROLL
  for (int power = 15; power > 0; power -= 4) {
    odd = odd * fourth + 2.0 / power;
    even = even * fourth + 2.0 / (power - 2);
  }
  return exponent * std::numbers::ln2 + s * (even + square * odd);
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
    const Reals unit = Reals(words >> 12 | Words(Reals{} + 1)) - (1 - 0x1p-53);
    Reals values = -logarithm(unit);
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
