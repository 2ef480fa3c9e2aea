// Traits for AVX-512 with GFNI, VPCLMULQDQ, IFMA and VNNI; simd/portable.hpp documents the names.
#pragma once

#include <immintrin.h>

#include "simd/lanes.hpp"

namespace fewbits::avx512 {

inline constexpr size_t vector_size = 64;
inline constexpr size_t tile_rows = 8;
inline constexpr size_t cache_budget = 512 << 10;
inline constexpr bool has_ifma = true;

using Words = Vector<uint64_t, vector_size>;
using Ints = Vector<int32_t, vector_size>;

FEWBITS_INLINE Words load_partial(const uint8_t* source, size_t size) {
  return Words(_mm512_maskz_loadu_epi8(low_bits(size), source));
}

FEWBITS_INLINE void store_partial(uint8_t* target, Words value, size_t size) {
  _mm512_mask_storeu_epi8(target, low_bits(size), __m512i(value));
}

struct ByteMap {
  uint64_t rows;
};
inline constexpr size_t digit_count = 1;
inline constexpr bool has_gfni = true;

FEWBITS_INLINE void make_map(ByteMap& map, uint64_t matrix) { map.rows = matrix; }

FEWBITS_INLINE Words digit_of(Words bytes, size_t /*digit*/) { return bytes; }

FEWBITS_INLINE Words digit_table(const ByteMap& map, size_t /*digit*/) {
  return Words{} + map.rows;
}

FEWBITS_INLINE Words look_up(Words table, Words digits) {
  return Words(_mm512_gf2p8affine_epi64_epi8(__m512i(digits), __m512i(table), 0));
}

// Only a tier with GFNI needs this.
FEWBITS_INLINE Words xor_three(Words sum, Words a, Words b) {
  return Words(_mm512_ternarylogic_epi64(__m512i(sum), __m512i(a), __m512i(b), 0x96));
}

FEWBITS_INLINE Ints add_short_products(Ints sum, Words a, Words b) {
  return Ints(_mm512_dpwssd_epi32(__m512i(sum), __m512i(a), __m512i(b)));
}

// The masked forms compile to the plain ones, which GCC 12 falsely warns about.
FEWBITS_INLINE Words multiply_signed(Words a, Words b) {
  return Words(_mm512_maskz_mul_epi32(0xff, __m512i(a), __m512i(b)));
}

FEWBITS_INLINE Words multiply_unsigned(Words a, Words b) {
  return Words(_mm512_maskz_mul_epu32(0xff, __m512i(a), __m512i(b)));
}

// Adds products that are below 2^52.
FEWBITS_INLINE Words add_narrow_product(Words sum, Words a, Words b) {
  return Words(_mm512_madd52lo_epu64(__m512i(sum), __m512i(a), __m512i(b)));
}

FEWBITS_INLINE Words load_high_halves(const Words* source) { return *source >> 32; }

FEWBITS_INLINE uint64_t bytes_to_bits(Words bytes) {
  return _mm512_movepi8_mask(__m512i(bytes << 7));
}

FEWBITS_INLINE Words bits_to_bytes(uint64_t bits) { return Words(_mm512_maskz_set1_epi8(bits, 1)); }

FEWBITS_INLINE Words with_high_halves(Words low, Words high) {
  return Words(_mm512_mask_blend_epi32(0xaaaa, __m512i(low), __m512i(high)));
}

using CarrylessWords = Words;

FEWBITS_INLINE Halves<CarrylessWords> multiply_carryless(CarrylessWords a, CarrylessWords b) {
  const __m512i even = _mm512_clmulepi64_epi128(__m512i(a), __m512i(b), 0x00);
  const __m512i odd = _mm512_clmulepi64_epi128(__m512i(a), __m512i(b), 0x11);
  return {Words(_mm512_maskz_unpacklo_epi64(0xff, even, odd)),
          Words(_mm512_maskz_unpackhi_epi64(0xff, even, odd))};
}

using Floats = Vector<float, vector_size>;

FEWBITS_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
  return Floats(_mm512_fmadd_ps(__m512(a), __m512(b), __m512(c)));
}

FEWBITS_INLINE Floats load_quads(const float* const* sources, size_t offset) {
  __m512 quads = _mm512_maskz_broadcast_f32x4(0x000f, _mm_loadu_ps(sources[0] + offset));
  quads = _mm512_mask_broadcast_f32x4(quads, 0x00f0, _mm_loadu_ps(sources[4] + offset));
  quads = _mm512_mask_broadcast_f32x4(quads, 0x0f00, _mm_loadu_ps(sources[8] + offset));
  return Floats(_mm512_mask_broadcast_f32x4(quads, 0xf000, _mm_loadu_ps(sources[12] + offset)));
}

FEWBITS_INLINE Halves<Floats> zip_quads(Floats a, Floats b) {
  return {Floats(_mm512_maskz_unpacklo_ps(0xffff, __m512(a), __m512(b))),
          Floats(_mm512_maskz_unpackhi_ps(0xffff, __m512(a), __m512(b)))};
}

}  // namespace fewbits::avx512
