// Traits for any processor. With its includes, it documents what every tier's traits provide.
#pragma once

#include "simd/lanes.hpp"
#include "simd/partial_copy.hpp"

namespace fewbits::portable {

inline constexpr size_t vector_size = 16;
// A product's tile has this many rows of two vectors, all in registers.
inline constexpr size_t tile_rows = 4;
// The bytes of a packed right operand that stay in the second-level cache.
inline constexpr size_t cache_budget = 192 << 10;
inline constexpr bool has_ifma = false;

using Words = Vector<uint64_t, vector_size>;
using Ints = Vector<int32_t, vector_size>;

// An 8x8 bit matrix, in the form that applies it to a vector of bytes fastest. A byte is cut into
// digits, and its image is the XOR of theirs. XOR of two maps' bytes adds the matrices.
struct ByteMap {
  uint32_t columns[8];
};
inline constexpr size_t digit_count = 8;
// With GFNI, `make_map` takes row 7 - i in byte i; without, column i.
inline constexpr bool has_gfni = false;

FEWBITS_INLINE void make_map(ByteMap& map, uint64_t matrix) {
  for (size_t i = 0; i < 8; ++i) map.columns[i] = (matrix >> 8 * i & 0xff) * 0x01010101U;
}

FEWBITS_INLINE Words digit_of(Words bytes, size_t digit) {
  const Words bits = bytes >> digit & 0x0101010101010101U;
  return (bits << 8) - bits;
}

FEWBITS_INLINE Words digit_table(const ByteMap& map, size_t digit) {
  return Words(Ints{} + static_cast<int32_t>(map.columns[digit]));
}

FEWBITS_INLINE Words look_up(Words table, Words digits) { return table & digits; }

// Adds both products of signed 16-bit halves to each 32-bit lane.
FEWBITS_INLINE Ints add_short_products(Ints sum, Words a, Words b) {
  using Unsigned = Vector<uint32_t, vector_size>;
  const auto low = [](Words x) { return Ints(Unsigned(x) << 16) >> 16; };
  return Ints(Unsigned(sum) + Unsigned(low(a) * low(b)) +
              Unsigned((Ints(a) >> 16) * (Ints(b) >> 16)));
}

// Products of the low 32 bits of each word.
FEWBITS_INLINE Words multiply_signed(Words a, Words b) {
  const auto low = [](uint64_t x) { return static_cast<int64_t>(static_cast<int32_t>(x)); };
  return Words{static_cast<uint64_t>(low(a[0]) * low(b[0])),
               static_cast<uint64_t>(low(a[1]) * low(b[1]))};
}

FEWBITS_INLINE Words multiply_unsigned(Words a, Words b) {
  return (a & 0xffffffffU) * (b & 0xffffffffU);
}

// Each word's high half in its low half; the high half is unspecified.
FEWBITS_INLINE Words load_high_halves(const Words* source) { return *source >> 32; }

// Between bytes that are 0 or 1 and the low bits of a word.
FEWBITS_INLINE uint64_t bytes_to_bits(Words bytes) {
  const Words gathered = bytes * 0x0102040810204080U >> 56;
  return gathered[0] | gathered[1] << 8;
}

FEWBITS_INLINE Words bits_to_bytes(uint64_t bits) {
  const Words copies = Words{bits & 0xff, bits >> 8 & 0xff} * 0x0101010101010101U;
  return ((copies & 0x8040201008040201U) + 0x7f7f7f7f7f7f7f7fU) >> 7 & 0x0101010101010101U;
}

// The low half of each word of `low` under the high half of that of `high`.
FEWBITS_INLINE Words with_high_halves(Words low, Words high) {
  return (low & 0xffffffffU) | high >> 32 << 32;
}

using CarrylessWords = Words;

// Integer products of every fifth bit: their carries stay in the four bits between.
inline Halves<CarrylessWords> multiply_carryless(CarrylessWords a, CarrylessWords b) {
  constexpr uint64_t fifths = 0x1084210842108421U;
  constexpr uint128_t wide_fifths = uint128_t{fifths} << 65 | fifths;
  Halves<CarrylessWords> halves{};
  for (size_t lane = 0; lane < 2; ++lane) {
    uint128_t product = 0;
    for (size_t phase = 0; phase < 5; ++phase) {
      uint128_t sum = 0;
      for (size_t i = 0; i < 5; ++i) {
        sum ^= uint128_t{a[lane] & fifths << i} * (b[lane] & fifths << (phase + 5 - i) % 5);
      }
      product |= sum & wide_fifths << phase;
    }
    halves.low[lane] = static_cast<uint64_t>(product);
    halves.high[lane] = static_cast<uint64_t>(product >> 64);
  }
  return halves;
}

using Floats = Vector<float, vector_size>;

// a b + c, rounded once where the processor can.
FEWBITS_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return a * b + c; }

// Quad q of the result, a group of four lanes, is the four floats at sources[4 q] + offset.
FEWBITS_INLINE Floats load_quads(const float* const* sources, size_t offset) {
  return load<Floats>(sources[0] + offset);
}

// Within each quad, the lanes of `a` and `b` in turn.
FEWBITS_INLINE Halves<Floats> zip_quads(Floats a, Floats b) {
  return {Floats{a[0], b[0], a[1], b[1]}, Floats{a[2], b[2], a[3], b[3]}};
}

}  // namespace fewbits::portable
