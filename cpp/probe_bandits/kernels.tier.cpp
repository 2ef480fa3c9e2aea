#include "probe_bandits/kernels.hpp"

#include "simd/vector.hpp"

namespace fewbits::FEWBITS_TIER {
namespace {

static_assert(probe_bandits::scan_padding % word_lanes == 0);

FEWBITS_INLINE Reals greater(Reals a, Reals b) { return a > b ? a : b; }
FEWBITS_INLINE Reals lesser(Reals a, Reals b) { return a < b ? a : b; }

// Each lane takes the value of the one whose number differs by the bit `distance`.
FEWBITS_INLINE Reals partners(Reals values, size_t distance) {
  Reals result{};
  FEWBITS_UNROLL
  for (size_t lane = 0; lane < word_lanes; ++lane) result[lane] = values[lane ^ distance];
  return result;
}

// Where the leader stands is unpredictable, so nothing here branches on a value.
probe_bandits::Ranking rank(const double* bases, const double* widths, double scale, size_t count) {
  constexpr double lowest = -__builtin_inf();
  Reals firsts = Reals{} + lowest;
  Reals seconds = firsts;
  Words items{};
  FEWBITS_UNROLL
  for (size_t lane = 0; lane < word_lanes; ++lane) items[lane] = lane;
  Words leaders = items;
  FEWBITS_UNROLL_TWICE
  for (size_t i = 0; i < count; i += word_lanes, items += word_lanes) {
    const Reals values = load<Reals>(bases + i) + scale * load<Reals>(widths + i);
    const Reals former = firsts;
    seconds = greater(lesser(values, former), seconds);
    firsts = greater(values, former);
    leaders = firsts == former ? leaders : items;
  }
  Reals first = firsts;
  FEWBITS_UNROLL
  for (size_t distance = 1; distance < word_lanes; distance *= 2) {
    const Reals other = partners(first, distance);
    seconds = greater(greater(seconds, partners(seconds, distance)), lesser(first, other));
    first = greater(first, other);
  }
  leaders |= Words(firsts != first);
  size_t leader = leaders[0];
  FEWBITS_UNROLL
  for (size_t lane = 1; lane < word_lanes; ++lane) leader = smaller(leaders[lane], leader);
  return {leader, first[0], seconds[0]};
}

}  // namespace

constinit const probe_bandits::Kernels probe_kernels{rank};

}  // namespace fewbits::FEWBITS_TIER
