#include "probe_bandits/kernels.hpp"

#include "simd/vector.hpp"

namespace fewbits::FEWBITS_TIER {
namespace {

static_assert(probe_bandits::scan_padding % word_lanes == 0);

template <class T>
FEWBITS_INLINE T greater(T a, T b) {
  return a > b ? a : b;
}

template <class T>
FEWBITS_INLINE T lesser(T a, T b) {
  return a < b ? a : b;
}

probe_bandits::Ranking rank(const double* bases, const double* widths, double scale, size_t count) {
  constexpr double lowest = -__builtin_inf();
  Reals firsts = Reals{} + lowest;
  Reals seconds = firsts;
  Reals starts{};
  Reals start{};
  for (size_t i = 0; i < count; i += word_lanes, start += double{word_lanes}) {
    const Reals values = load<Reals>(bases + i) + scale * load<Reals>(widths + i);
    starts = values > firsts ? start : starts;
    seconds = greater(lesser(values, firsts), seconds);
    firsts = greater(values, firsts);
  }
  double first = lowest;
  double second = lowest;
  FEWBITS_UNROLL
  for (size_t lane = 0; lane < word_lanes; ++lane) {
    second = greater(greater(lesser(firsts[lane], first), seconds[lane]), second);
    first = greater(firsts[lane], first);
    starts[lane] += static_cast<double>(lane);
  }
  starts = firsts == first ? starts : Reals{} - lowest;
  double leader = starts[0];
  FEWBITS_UNROLL
  for (size_t lane = 1; lane < word_lanes; ++lane) leader = lesser(starts[lane], leader);
  return {static_cast<size_t>(static_cast<int64_t>(leader)), second};
}

}  // namespace

constinit const probe_bandits::Kernels probe_kernels{rank};

}  // namespace fewbits::FEWBITS_TIER
