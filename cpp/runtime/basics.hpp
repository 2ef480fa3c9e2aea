// What both tier files and ordinary files use.
#pragma once

#include <cstddef>
#include <cstdint>

// A function that tier files share with others must never be emitted: the linker would keep one
// copy, perhaps the AVX-512 one.
#define FEWBITS_INLINE [[gnu::always_inline]] inline

namespace fewbits {

using std::int32_t;
using std::int64_t;
using std::ptrdiff_t;
using std::size_t;
using std::uint16_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;
using int128_t = __int128_t;
using uint128_t = __uint128_t;

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "packed bits and shards assume it");

inline constexpr size_t word_bits = 64;
inline constexpr size_t cache_line = 64;

FEWBITS_INLINE constexpr size_t smaller(size_t a, size_t b) { return a < b ? a : b; }
FEWBITS_INLINE constexpr size_t ceil_div(size_t a, size_t b) { return (a + b - 1) / b; }
FEWBITS_INLINE constexpr size_t round_up(size_t a, size_t b) { return ceil_div(a, b) * b; }

template <class Count>
FEWBITS_INLINE constexpr double real(Count count) {
  return static_cast<double>(count);
}

// The lowest `count` bits, up to all 64.
FEWBITS_INLINE constexpr uint64_t low_bits(size_t count) {
  return count >= word_bits ? ~uint64_t{0} : (uint64_t{1} << count) - 1;
}

// Memory access that assumes neither alignment nor type.
template <class T>
FEWBITS_INLINE T load(const void* source) {
  T value;
  __builtin_memcpy(&value, source, sizeof value);
  return value;
}

template <class T>
FEWBITS_INLINE void store(void* target, T value) {
  __builtin_memcpy(target, &value, sizeof value);
}

}  // namespace fewbits
