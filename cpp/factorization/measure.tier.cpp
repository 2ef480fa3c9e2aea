#include "factorization/measure.hpp"

#include "simd/vector.hpp"

namespace fewbits::FEWBITS_TIER {
namespace {

// Unsigned, so that a broken promise wraps.
template <size_t Rows>
FEWBITS_INLINE void dot_rows(const int64_t* entries, const int64_t* vector, size_t count,
                             bool is_short, uint128_t* sums) {
  // An entry is high * 2^32 + low, both signed.
  Words high[Rows]{};
  Words low[Rows]{};
  const size_t whole = word_lanes > 2 && is_short ? count - count % word_lanes : 0;
  for (size_t i = 0; i < whole; i += word_lanes) {
    const auto right = load<Words>(vector + i);
    FEWBITS_UNROLL
    for (size_t row = 0; row < Rows; ++row) {
      const auto left = load<Words>(entries + row * count + i);
      high[row] += multiply_signed((left + (uint64_t{1} << 31)) >> 32, right);
      low[row] += multiply_signed(left, right);
    }
  }
  FEWBITS_UNROLL
  for (size_t row = 0; row < Rows; ++row) {
    // Neither half's sum can pass 2^62.
    uint64_t high_sum = 0;
    uint64_t low_sum = 0;
    for (size_t lane = 0; lane < word_lanes; ++lane) {
      high_sum += high[row][lane];
      low_sum += low[row][lane];
    }
    auto sum =
        static_cast<uint128_t>(int128_t{static_cast<int64_t>(high_sum)} * (int64_t{1} << 32) +
                               static_cast<int64_t>(low_sum));
    for (size_t i = whole; i < count; ++i) {
      sum += static_cast<uint128_t>(int128_t{entries[row * count + i]} * vector[i]);
    }
    sums[row] = sum;
  }
}

void dots(const int64_t* entries, size_t rows, const int64_t* vector, size_t count, bool is_short,
          uint128_t* sums) {
  // Several rows at once keep more loads in flight.
  constexpr size_t together = 4;
  size_t row = 0;
  for (; row + together <= rows; row += together)
    dot_rows<together>(entries + row * count, vector, count, is_short, sums + row);
  for (; row < rows; ++row) dot_rows<1>(entries + row * count, vector, count, is_short, sums + row);
}

}  // namespace

constinit const MeasureKernels measure_kernels{dots};

}  // namespace fewbits::FEWBITS_TIER
