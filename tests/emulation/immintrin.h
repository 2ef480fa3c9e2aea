// Stands in for the compiler's header when the AVX-512 tier is built for a processor without it.
// SIMDe models the instructions; those that it lacks follow, from Intel's definitions.
#pragma once

#include_next <immintrin.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/clmul.h>
#include <simde/x86/gfni.h>

#include <cstdint>

namespace fewbits::avx512::emulation {

using Bytes [[gnu::vector_size(64)]] = std::uint8_t;
using Words [[gnu::vector_size(64)]] = std::uint64_t;

inline __m512i load_masked(std::uint64_t mask, const std::uint8_t* source) {
  Bytes bytes{};
  for (int i = 0; i < 64; ++i) {
    if ((mask >> i & 1) != 0) bytes[i] = source[i];
  }
  return __m512i(bytes);
}

inline void store_masked(std::uint8_t* target, std::uint64_t mask, __m512i value) {
  for (int i = 0; i < 64; ++i) {
    if ((mask >> i & 1) != 0) target[i] = Bytes(value)[i];
  }
}

inline __m512i add_low_52(__m512i sum, __m512i a, __m512i b) {
  constexpr std::uint64_t low = (std::uint64_t{1} << 52) - 1;
  return __m512i(Words(sum) + ((Words(a) & low) * (Words(b) & low) & low));
}

}  // namespace fewbits::avx512::emulation

#undef _mm512_maskz_loadu_epi8
#undef _mm512_mask_storeu_epi8
#undef _mm512_madd52lo_epu64
#define _mm512_maskz_loadu_epi8 emulation::load_masked
#define _mm512_mask_storeu_epi8 emulation::store_masked
#define _mm512_madd52lo_epu64 emulation::add_low_52
