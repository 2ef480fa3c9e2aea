#include "privacy/noisy_lanes.hpp"

namespace fewbits::privacy::FEWBITS_TIER {
namespace {

FEWBITS_INLINE uint64_t short_product(uint64_t a, uint64_t b) { return a * b; }
FEWBITS_INLINE Words short_product(Words a, Words b) { return multiply_unsigned(a, b); }

template <class W>
struct Plain {
  W draw;
  W margin;  // Negative if the cell is unsettled, the offset is 0 or the first coin may succeed.
};

// For one word or a vector of them. An offset is below one cell's width, which bounds the exponent.
template <class W>
FEWBITS_INLINE Plain<W> read_plain(W word, W cell) {
  const W offset = word & ((uint64_t{1} << offset_bits) - 1);
  const W negative = word >> offset_bits & 1;
  const W coin = word >> (offset_bits + 1) & ((uint64_t{1} << coin_prefix_bits) - 1);
  const W most_exponent = short_product(offset, cell + cell + 1) >> (coin_rest_bits - offset_bits);
  return {((cell << offset_bits | offset) ^ -negative) + negative,
          (unsettled - 1 - cell) | (offset - 1) | (coin - 1 - most_exponent)};
}

size_t accept_plain(const uint64_t* words, size_t count, const uint8_t* guide, int64_t* draws,
                    uint16_t* doubtful) {
  size_t doubts = 0;
  const auto doubt = [&](size_t i) FEWBITS_LAMBDA {
    draws[i] = static_cast<int64_t>(words[i]);
    doubtful[doubts++] = static_cast<uint16_t>(i);
  };
  const auto cell_at = [&](size_t i) FEWBITS_LAMBDA {
    return uint64_t{guide[words[i] >> (word_bits - guide_bits)]};
  };

  // Two lanes do not repay moving the cells into them.
  const size_t whole = word_lanes > 2 ? count - count % word_lanes : 0;
  for (size_t i = 0; i < whole; i += word_lanes) {
    Words cell{};
    FEWBITS_UNROLL
    for (size_t lane = 0; lane < word_lanes; ++lane) cell[lane] = cell_at(i + lane);
    const auto [draw, margin] = read_plain(load<Words>(words + i), cell);
    store(draws + i, draw);
    for (uint64_t lanes = bytes_to_bits(margin >> 63); lanes != 0; lanes &= lanes - 1) {
      doubt(i + static_cast<size_t>(__builtin_ctzll(lanes)) / sizeof(uint64_t));
    }
  }
  for (size_t i = whole; i < count; ++i) {
    const auto [draw, margin] = read_plain(words[i], cell_at(i));
    draws[i] = static_cast<int64_t>(draw);
    if (margin >> 63 != 0) [[unlikely]] {
      doubt(i);
    }
  }
  return doubts;
}

void release(const double* values, const int64_t* noise, size_t count, double scale,
             double* noisy) {
  size_t i = 0;
  for (; i + word_lanes <= count; i += word_lanes) {
    store(noisy + i,
          noisy_values(load<Reals>(values + i), Reals{} + scale, load<Words>(noise + i)));
  }
  for (; i < count; ++i) noisy[i] = noisy_integer(values[i], scale, noise[i]) / scale;
}

// Magnitudes are ordered as their bits are, with NaN above infinity.
double largest_magnitude(const double* values, size_t count) {
  constexpr size_t vectors = 4;
  using Bits = Lanes<int64_t>;
  const auto larger = [](auto largest, auto bits) FEWBITS_LAMBDA {
    bits &= INT64_MAX;
    return bits > largest ? bits : largest;
  };
  Bits partial[vectors]{};
  size_t i = 0;
  for (; i + vectors * word_lanes <= count; i += vectors * word_lanes) {
    FEWBITS_UNROLL
    for (size_t v = 0; v < vectors; ++v) {
      partial[v] = larger(partial[v], load<Bits>(values + i + v * word_lanes));
    }
  }
  int64_t largest = 0;
  for (; i < count; ++i) largest = larger(largest, load<int64_t>(values + i));
  for (const Bits& bits : partial) {
    for (size_t lane = 0; lane < word_lanes; ++lane) largest = larger(largest, bits[lane]);
  }
  return load<double>(&largest);
}

}  // namespace

constinit const GaussianKernels gaussian_kernels{accept_plain, release, largest_magnitude};

}  // namespace fewbits::privacy::FEWBITS_TIER
