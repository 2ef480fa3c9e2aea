// Traits for 64-bit Arm with PMULL; simd/portable.hpp documents the names.
#pragma once

#include <arm_neon.h>

#include "simd/lanes.hpp"
#include "simd/nibble_map.hpp"
#include "simd/partial_copy.hpp"

namespace fewbits::neon {

inline constexpr size_t vector_size = 16;
inline constexpr size_t tile_rows = 8;
inline constexpr size_t cache_budget = 256 << 10;
inline constexpr bool has_ifma = false;

using Words = Vector<uint64_t, vector_size>;
using Ints = Vector<int32_t, vector_size>;

using ByteMap = NibbleMap;
inline constexpr size_t digit_count = 2;
inline constexpr bool has_gfni = false;

FEWBITS_INLINE Words digit_of(Words bytes, size_t digit) {
  return digit == 0 ? bytes & 0x0f0f0f0f0f0f0f0fU : Words(vshrq_n_u8(uint8x16_t(bytes), 4));
}

FEWBITS_INLINE Words digit_table(const ByteMap& map, size_t digit) {
  return load<Words>(map.nibbles[digit]);
}

FEWBITS_INLINE Words look_up(Words table, Words digits) {
  return Words(vqtbl1q_u8(uint8x16_t(table), uint8x16_t(digits)));
}

FEWBITS_INLINE Ints add_short_products(Ints sum, Words a, Words b) {
  const int32x4_t low = vmull_s16(vget_low_s16(int16x8_t(a)), vget_low_s16(int16x8_t(b)));
  const int32x4_t high = vmull_high_s16(int16x8_t(a), int16x8_t(b));
  return Ints(uint32x4_t(sum) + uint32x4_t(vpaddq_s32(low, high)));
}

FEWBITS_INLINE Words multiply_signed(Words a, Words b) {
  return Words(vmull_s32(vmovn_s64(int64x2_t(a)), vmovn_s64(int64x2_t(b))));
}

FEWBITS_INLINE Words multiply_unsigned(Words a, Words b) {
  return Words(vmull_u32(vmovn_u64(uint64x2_t(a)), vmovn_u64(uint64x2_t(b))));
}

FEWBITS_INLINE Words load_high_halves(const Words* source) { return *source >> 32; }

FEWBITS_INLINE uint64_t bytes_to_bits(Words bytes) {
  const uint8x16_t placed = vshlq_u8(uint8x16_t(bytes), int8x16_t(vdupq_n_u64(0x0706050403020100)));
  return vaddv_u8(vget_low_u8(placed)) | uint64_t{vaddv_u8(vget_high_u8(placed))} << 8;
}

FEWBITS_INLINE Words bits_to_bytes(uint64_t bits) {
  const uint8x16_t copies = vcombine_u8(vdup_n_u8(bits), vdup_n_u8(bits >> 8));
  return Words(vshrq_n_u8(vtstq_u8(copies, uint8x16_t(vdupq_n_u64(0x8040201008040201))), 7));
}

FEWBITS_INLINE Words with_high_halves(Words low, Words high) {
  return Words(vbslq_u64(vdupq_n_u64(0xffffffffU), uint64x2_t(low), uint64x2_t(high)));
}

using CarrylessWords = Words;

FEWBITS_INLINE Halves<CarrylessWords> multiply_carryless(CarrylessWords a, CarrylessWords b) {
  const auto even = uint64x2_t(vreinterpretq_u64_p128(vmull_p64(a[0], b[0])));
  const auto odd = vreinterpretq_u64_p128(vmull_high_p64(poly64x2_t(a), poly64x2_t(b)));
  return {Words(vzip1q_u64(even, odd)), Words(vzip2q_u64(even, odd))};
}

using Floats = Vector<float, vector_size>;

FEWBITS_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
  return Floats(vfmaq_f32(float32x4_t(c), float32x4_t(a), float32x4_t(b)));
}

FEWBITS_INLINE Floats load_quads(const float* const* sources, size_t offset) {
  return load<Floats>(sources[0] + offset);
}

FEWBITS_INLINE Halves<Floats> zip_quads(Floats a, Floats b) {
  return {Floats(vzip1q_f32(float32x4_t(a), float32x4_t(b))),
          Floats(vzip2q_f32(float32x4_t(a), float32x4_t(b)))};
}

}  // namespace fewbits::neon
