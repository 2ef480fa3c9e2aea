// The algorithms and constants are Melissa O'Neill's: her seed_seq_fe, in the form that NumPy's
// SeedSequence has, and then her generator PCG XSL RR 128/64, which is NumPy's PCG64.
#include "random/seed.hpp"

#include <bit>

namespace fewbits::random {
namespace {

uint32_t fold(uint32_t word) { return word ^ word >> 16; }

// A hash that changes with each use.
struct Hash {
  uint32_t operator()(uint32_t word) {
    word ^= salt;
    salt *= factor;
    return fold(word * salt);
  }

  uint32_t salt;
  uint32_t factor;
};

std::array<uint64_t, 4> spread(uint64_t seed) {
  Hash absorb{0x43b0d7e5, 0x931e8875};
  std::array pool{absorb(static_cast<uint32_t>(seed)), absorb(seed >> 32), absorb(0), absorb(0)};
  for (const uint32_t& source : pool) {
    for (uint32_t& target : pool) {
      if (&source != &target) target = fold(0xca01f9dd * target - 0x4973f715 * absorb(source));
    }
  }
  Hash emit{0x8b51f9dd, 0x58f38ded};
  std::array<uint64_t, 4> words{};
  for (size_t half = 0; half < 2 * words.size(); ++half) {
    words[half / 2] |= uint64_t{emit(pool[half % pool.size()])} << (half % 2 * 32);
  }
  return words;
}

constexpr uint128_t join(uint64_t high, uint64_t low) { return uint128_t{high} << 64 | low; }

}  // namespace

Key key_of_seed(uint64_t seed) {
  constexpr uint128_t multiplier = join(0x2360ed051fc65da4, 0x4385df649fccf645);
  const auto words = spread(seed);
  const uint128_t increment = join(words[2], words[3]) << 1 | 1;
  uint128_t state = (join(words[0], words[1]) + increment) * multiplier + increment;
  Key key{};
  for (uint64_t& word : key) {
    state = state * multiplier + increment;
    word = std::rotr(static_cast<uint64_t>(state >> 64 ^ state), static_cast<int>(state >> 122));
  }
  return key;
}

}  // namespace fewbits::random
