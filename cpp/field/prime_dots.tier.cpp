#include "field/prime_dots.hpp"

#include "simd/vector.hpp"

namespace fewbits::FEWBITS_TIER {
namespace {

template <class T>
uint64_t dot(const FieldConstants& field, const uint8_t* a, const uint8_t* b, size_t count) {
  // Only products of 32-bit elements make `sums` wrap, and their high halves tell how often.
  Words sums{};
  Words highs{};  // NOLINT(misc-const-correctness)
  const auto add = [&](Words x, Words y) FEWBITS_LAMBDA {
    if constexpr (sizeof(T) == 1) {
      constexpr uint64_t even = 0x00ff00ff00ff00ffU;
      const Ints pairs = add_short_products(Ints{}, x & even, y & even);
      const auto quads = Words(add_short_products(pairs, x >> 8 & even, y >> 8 & even));
      sums += (quads & 0xffffffffU) + (quads >> 32);
    } else if constexpr (sizeof(T) == 2) {
      const auto wide = [](Words v, size_t shift)
                            FEWBITS_LAMBDA { return Lanes<uint32_t>(v) >> shift & 0xffff; };
      const auto even = Words(wide(x, 0) * wide(y, 0));
      const auto odd = Words(wide(x, 16) * wide(y, 16));
      sums += (even & 0xffffffffU) + (even >> 32) + (odd & 0xffffffffU) + (odd >> 32);
    } else {
      const Words even = multiply_unsigned(x, y);
      const Words odd = multiply_unsigned(x >> 32, y >> 32);
      sums += even + odd;
      highs += (even >> 32) + (odd >> 32);
    }
  };
  const size_t size = count * sizeof(T);
  size_t offset = 0;
  for (; offset + vector_size <= size; offset += vector_size) {
    add(load<Words>(a + offset), load<Words>(b + offset));
  }
  if (offset < size) add(load_clipped(a, offset, size), load_clipped(b, offset, size));
  uint64_t sum = 0;
  uint64_t high = 0;
  for (size_t lane = 0; lane < word_lanes; ++lane) {
    sum += sums[lane];
    high += highs[lane];
  }
  return reduce_wide(field, (uint128_t{high} << 32) + (sum - (high << 32)));
}

}  // namespace

constinit const PrimeDots prime_dots{{dot<uint8_t>, dot<uint16_t>, dot<uint32_t>}};

}  // namespace fewbits::FEWBITS_TIER
