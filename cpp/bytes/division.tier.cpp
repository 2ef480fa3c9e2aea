#include "bytes/division.hpp"

#include "simd/vector.hpp"

namespace fewbits::FEWBITS_TIER {
namespace {

using Part = Vector<uint64_t, smaller(division_unit, vector_size)>;
constexpr size_t tap_count = sizeof division_taps / sizeof(size_t);

// The run in which only the first `Unwrapped` taps still read the period before, and the later
// runs.
template <size_t Unwrapped = tap_count>
FEWBITS_INLINE void divide_from(uint8_t* quotient, const uint8_t* dividend, size_t start) {
  constexpr size_t end = division_period - division_taps[Unwrapped - 1];
  const auto step = [=](size_t at) FEWBITS_LAMBDA {
    auto sum = load<Part>(dividend + at);
    FEWBITS_UNROLL
    for (size_t i = 0; i < tap_count; ++i) {
      sum ^= load<Part>(quotient + (at + division_taps[i] - (i < Unwrapped ? 0 : division_period)));
    }
    store(quotient + at, sum);
  };
  for (; start + cache_line <= end; start += cache_line) {
    __builtin_prefetch(dividend + start + division_period);
    FEWBITS_UNROLL
    for (size_t i = 0; i < cache_line; i += sizeof(Part)) step(start + i);
  }
  for (; start < end; start += sizeof(Part)) step(start);
  if constexpr (Unwrapped > 1) divide_from<Unwrapped - 1>(quotient, dividend, end);
}

void divide(uint8_t* quotient, const uint8_t* dividend) { divide_from(quotient, dividend, 0); }

}  // namespace

constinit const DivisionKernel division_kernel{divide};

}  // namespace fewbits::FEWBITS_TIER
