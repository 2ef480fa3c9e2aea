#include "gof/shuffle.hpp"

#include <numeric>
#include <vector>

#include "random/splitmix.hpp"
#include "runtime/parallel.hpp"

namespace fewbits::gof {
namespace {

constexpr double cycles_per_cache_miss = 100;

}  // namespace

// The hashes are distinct and evenly spread, so sorting them into buckets leaves little to compare.
void shuffled_ranks(uint64_t seed, std::span<uint32_t> ranks) {
  const size_t size = ranks.size();
  const auto hash = [key = random::mix(seed)](uint32_t x) { return random::mix(key ^ x); };
  const auto bucket = [&](uint32_t x) { return (hash(x) >> 32) * size >> 32; };

  std::vector<uint32_t> starts(size + 1);
  for_each_polled(size, cycles_per_cache_miss, [&](uint32_t x) { ++starts[bucket(x)]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<uint32_t> order(size);
  for_each_polled(size, cycles_per_cache_miss, [&](uint32_t x) { order[--starts[bucket(x)]] = x; });
  for_each_polled(size, cycles_per_cache_miss, [&](uint32_t place) {
    const uint32_t x = order[place];
    const size_t own = bucket(x);
    uint32_t rank = starts[own];
    for (size_t i = starts[own]; i < starts[own + 1]; ++i) rank += hash(order[i]) < hash(x);
    ranks[x] = rank;
  });
}

}  // namespace fewbits::gof
