#include "factorization/measure.hpp"

#include "simd/vector.hpp"

namespace fewbits::FEWBITS_TIER {
namespace {

// Unsigned, so that a broken promise wraps.
uint128_t dot(const int64_t* entries, const int64_t* vector, size_t count, bool is_short) {
  uint128_t sum = 0;
  size_t i = 0;
  if (word_lanes > 2 && is_short && count >= word_lanes) {
    // An entry is high * 2^32 + low, both signed.
    Words high{};
    Words low{};
    for (; i + word_lanes <= count; i += word_lanes) {
      const auto left = load<Words>(entries + i);
      const auto right = load<Words>(vector + i);
      high += multiply_signed((left + (uint64_t{1} << 31)) >> 32, right);
      low += multiply_signed(left, right);
    }
    for (size_t lane = 0; lane < word_lanes; ++lane) {
      sum +=
          static_cast<uint128_t>(int128_t{static_cast<int64_t>(high[lane])} * (int64_t{1} << 32) +
                                 static_cast<int64_t>(low[lane]));
    }
  }
  for (; i < count; ++i) sum += static_cast<uint128_t>(int128_t{entries[i]} * vector[i]);
  return sum;
}

}  // namespace

constinit const MeasureKernels measure_kernels{dot};

}  // namespace fewbits::FEWBITS_TIER
