// Traits for AVX2 with PCLMULQDQ; simd/portable.hpp documents the names.
#pragma once

#include <immintrin.h>

#include "simd/lanes.hpp"
#include "simd/nibble_map.hpp"

namespace fewbits::avx2 {

inline constexpr size_t vector_size = 32;
inline constexpr size_t tile_rows = 4;
inline constexpr size_t cache_budget = 256 << 10;
inline constexpr bool has_ifma = false;

using Words = Vector<uint64_t, vector_size>;
using Ints = Vector<int32_t, vector_size>;

FEWBITS_INLINE Words load_partial(const uint8_t* source, size_t size) {
  const Ints lane{0, 1, 2, 3, 4, 5, 6, 7};
  const auto whole = static_cast<int32_t>(size / 4);
  auto value =
      Ints(_mm256_maskload_epi32(reinterpret_cast<const int*>(source), __m256i(lane < whole)));
  if (size % 4 != 0) {
    int32_t rest = 0;
    for (size_t i = size; i % 4 != 0; --i) rest = rest << 8 | source[i - 1];
    value |= (lane == whole) & rest;
  }
  return Words(value);
}

// Masked stores are microcoded on AMD processors.
FEWBITS_INLINE void store_partial(uint8_t* target, Words value, size_t size) {
  __m128i half = _mm256_castsi256_si128(__m256i(value));
  if ((size & 16) != 0) {
    store(target, half);
    half = _mm256_extracti128_si256(__m256i(value), 1);
  }
  auto word = static_cast<uint64_t>(_mm_cvtsi128_si64(half));
  if ((size & 8) != 0) {
    store(target + (size & 16), word);
    word = static_cast<uint64_t>(_mm_extract_epi64(half, 1));
  }
  if ((size & 4) != 0) {
    store(target + (size & 24), static_cast<uint32_t>(word));
    word >>= 32;
  }
  for (size_t i = size & 28; i < size; ++i, word >>= 8) target[i] = static_cast<uint8_t>(word);
}

using ByteMap = NibbleMap;
inline constexpr size_t digit_count = 2;
inline constexpr bool has_gfni = false;

FEWBITS_INLINE Words digit_of(Words bytes, size_t digit) {
  return bytes >> 4 * digit & 0x0f0f0f0f0f0f0f0fU;
}

FEWBITS_INLINE Words digit_table(const ByteMap& map, size_t digit) {
  return Words(_mm256_broadcastsi128_si256(load<__m128i>(map.nibbles[digit])));
}

FEWBITS_INLINE Words look_up(Words table, Words digits) {
  return Words(_mm256_shuffle_epi8(__m256i(table), __m256i(digits)));
}

FEWBITS_INLINE Ints add_short_products(Ints sum, Words a, Words b) {
  return Ints(_mm256_add_epi32(__m256i(sum), _mm256_madd_epi16(__m256i(a), __m256i(b))));
}

FEWBITS_INLINE Words multiply_signed(Words a, Words b) {
  return Words(_mm256_mul_epi32(__m256i(a), __m256i(b)));
}

FEWBITS_INLINE Words multiply_unsigned(Words a, Words b) {
  return Words(_mm256_mul_epu32(__m256i(a), __m256i(b)));
}

FEWBITS_INLINE Words load_high_halves(const Words* source) {
  return Words(_mm256_movehdup_ps(load<__m256>(source)));
}

FEWBITS_INLINE uint64_t bytes_to_bits(Words bytes) {
  return static_cast<uint32_t>(_mm256_movemask_epi8(__m256i(bytes << 7)));
}

FEWBITS_INLINE Words bits_to_bytes(uint64_t bits) {
  const Words copies = look_up(Words{} + bits, Words{0, 1, 2, 3} * 0x0101010101010101U);
  return Words(_mm256_min_epu8(__m256i(copies & 0x8040201008040201U), _mm256_set1_epi8(1)));
}

FEWBITS_INLINE Words with_high_halves(Words low, Words high) {
  return Words(_mm256_blend_epi32(__m256i(low), __m256i(high), 0xaa));
}

using CarrylessWords = Vector<uint64_t, 16>;

FEWBITS_INLINE Halves<CarrylessWords> multiply_carryless(CarrylessWords a, CarrylessWords b) {
  const __m128i even = _mm_clmulepi64_si128(__m128i(a), __m128i(b), 0x00);
  const __m128i odd = _mm_clmulepi64_si128(__m128i(a), __m128i(b), 0x11);
  return {CarrylessWords(_mm_unpacklo_epi64(even, odd)),
          CarrylessWords(_mm_unpackhi_epi64(even, odd))};
}

using Floats = Vector<float, vector_size>;

FEWBITS_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
  return _mm256_fmadd_ps(a, b, c);
}

FEWBITS_INLINE Floats load_quads(const float* const* sources, size_t offset) {
  return _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(sources[0] + offset)),
                              _mm_loadu_ps(sources[4] + offset), 1);
}

FEWBITS_INLINE Halves<Floats> zip_quads(Floats a, Floats b) {
  return {_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b)};
}

}  // namespace fewbits::avx2
