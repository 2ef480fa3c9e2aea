// One replicate's random numbers: a function of the simulation's key and the replicate's number.
#pragma once

#include <array>
#include <cmath>

#include "random/bounded.hpp"
#include "random/splitmix.hpp"
#include "random/xoshiro.hpp"

namespace fewbits::random {

using Key = std::array<uint64_t, state_words>;

class Stream {
 public:
  // Each word of the state is an output of its own SplitMix64 sequence, so no two replicates of
  // one key start alike.
  Stream(const Key& key, uint64_t replicate) {
    for (size_t i = 0; i < state_words; ++i) {
      state_[i] = mix(key[i] + (replicate * state_words + i) * splitmix_increment);
    }
  }

  Stream(const StreamBlock& block, size_t lane) {
    for (size_t i = 0; i < state_words; ++i) state_[i] = block.state[i][lane];
  }

  void save(StreamBlock& block, size_t lane) const {
    for (size_t i = 0; i < state_words; ++i) block.state[i][lane] = state_[i];
  }

  // A second stream for the same replicate. This one does not advance.
  [[nodiscard]] Stream fork() const { return {std::to_array(state_), 0}; }

  uint64_t bits() { return next_word(state_); }

  uint64_t below(uint64_t bound) { return uniform_below(*this, bound); }

  // Uniform on (0, 1). Small values take further words, so they are neither coarse nor bounded.
  double uniform() {
    double scale = 1;
    uint64_t word = bits();
    for (; word >> (64 - tail_bits) == 0; word = bits()) scale *= tail_mass;
    return scale * to_unit(word);
  }

  // A unit exponential, with both tails resolved.
  double exponential() {
    const uint64_t word = bits();
    const bool in_tail = ((word >> (64 - tail_bits)) + 1) % (1U << tail_bits) < 2;
    return in_tail ? exponential_tail(word) : -std::log(to_unit(word));
  }

  double exponential_tail(uint64_t word) {
    const double distance = tail_mass * uniform();
    return word >> 63 == 0 ? -std::log(distance) : -std::log1p(-distance);
  }

 private:
  static constexpr double tail_mass = 1.0 / (1U << tail_bits);

  // The middle of one of 2^52 equal cells.
  static double to_unit(uint64_t word) {
    return static_cast<double>(static_cast<int64_t>(word >> 11 | 1)) * 0x1p-53;
  }

  uint64_t state_[state_words];
};

}  // namespace fewbits::random
