// Spares one call's repeated arguments from being evaluated again.
#pragma once

#include <bit>
#include <utility>
#include <vector>

#include "random/splitmix.hpp"
#include "runtime/parallel.hpp"

namespace fewbits::urns {

// Calls use(i, function(argument(i))) for each i below `count`, and polls. Arguments have 64 bits.
// Each has one slot of a table, which the latest takes, and the table grows while it keeps missing.
template <class Argument, class Function, class Use>
void for_each_memoised(size_t count, Argument argument, const Function& function, Use use) {
  constexpr size_t first_slots = size_t{1} << 10;
  constexpr int most_bits = 22;
  struct Slot {
    uint64_t key;
    double value;
  };
  const auto hash = [](uint64_t key) {
    // A whole float's low bits are zero, so the high ones are brought down.
    return (key ^ key >> 32) * random::splitmix_increment >> (64 - most_bits);
  };
  if (count == 0) return;
  const Slot first{std::bit_cast<uint64_t>(argument(0)), function(argument(0))};
  if (count == 1) return use(0, first.value);
  std::vector<Slot> slots(std::bit_ceil(smaller(count, first_slots)), first);
  size_t misses = 0;
  for (size_t i = 0; i < count;) {
    Slot* table = slots.data();
    const size_t mask = slots.size() - 1;
    for (const size_t end = smaller(count, i + first_slots); i < end; ++i) {
      const auto key = std::bit_cast<uint64_t>(argument(i));
      Slot& slot = table[hash(key) & mask];
      if (slot.key != key) [[unlikely]] {
        slot = {key, function(argument(i))};
        ++misses;
      }
      use(i, slot.value);
    }
    poll(20 * first_slots);
    if (4 * misses > slots.size() &&
        slots.size() < smaller(8 * (count - i), size_t{1} << most_bits)) {
      for (const Slot& slot : std::exchange(slots, std::vector<Slot>(4 * slots.size(), first))) {
        slots[hash(slot.key) & (slots.size() - 1)] = slot;
      }
    }
  }
}

}  // namespace fewbits::urns
