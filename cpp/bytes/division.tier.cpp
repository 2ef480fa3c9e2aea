#include "bytes/division.hpp"

#include "simd/vector.hpp"

namespace fewbits::FEWBITS_TIER {
namespace {

using Part = Vector<uint64_t, smaller(division_unit, vector_size)>;
constexpr size_t tap_count = sizeof division_taps / sizeof(size_t);
constexpr size_t prefetch_distance = 2048;

// The run in which only the first `Unwrapped` taps still read the period before, and the later
// runs. `read` and `fetch` take a place in the period.
template <size_t Unwrapped = tap_count, class Read, class Fetch>
FEWBITS_INLINE void divide_from(uint8_t* quotient, size_t start, size_t stop, const Read& read,
                                const Fetch& fetch) {
  const size_t end = smaller(stop, division_period - division_taps[Unwrapped - 1]);
  const auto step = [=](size_t at) FEWBITS_LAMBDA {
    Part sum = read(at);
    FEWBITS_UNROLL
    for (size_t i = 0; i < tap_count; ++i) {
      sum ^= load<Part>(quotient + (at + division_taps[i] - (i < Unwrapped ? 0 : division_period)));
    }
    store(quotient + at, sum);
  };
  for (; start + cache_line <= end; start += cache_line) {
    fetch(start + prefetch_distance);
    FEWBITS_UNROLL
    for (size_t i = 0; i < cache_line; i += sizeof(Part)) step(start + i);
  }
  for (; start < end; start += sizeof(Part)) step(start);
  if constexpr (Unwrapped > 1) divide_from<Unwrapped - 1>(quotient, start, stop, read, fetch);
}

void divide(uint8_t* quotient, size_t start, size_t stop, const uint8_t* dividend) {
  divide_from(
      quotient, start, stop,
      [=](size_t at) FEWBITS_LAMBDA { return load<Part>(dividend + (at - start)); },
      [=](size_t at) FEWBITS_LAMBDA { __builtin_prefetch(dividend + (at - start)); });
}

void add_and_divide(uint8_t* quotient, size_t start, size_t stop, uint8_t* dividend,
                    const uint8_t* addend) {
  const auto read = [=](size_t at) FEWBITS_LAMBDA {
    const Part sum = load<Part>(dividend + (at - start)) ^ load<Part>(addend + (at - start));
    store(dividend + (at - start), sum);
    return sum;
  };
  divide_from(quotient, start, stop, read, [=](size_t at) FEWBITS_LAMBDA {
    __builtin_prefetch(dividend + (at - start), 1);
    __builtin_prefetch(addend + (at - start));
  });
}

}  // namespace

constinit const DivisionKernel division_kernel{divide, add_and_divide};

}  // namespace fewbits::FEWBITS_TIER
