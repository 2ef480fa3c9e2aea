// What a tier file includes: its tier's traits, and the helpers written once over them.
#pragma once

#include <type_traits>

#include FEWBITS_TRAITS

#define FEWBITS_LAMBDA __attribute__((always_inline))
#define FEWBITS_UNROLL _Pragma("GCC unroll 32")
#define FEWBITS_UNROLL_TWICE _Pragma("GCC unroll 2")

namespace fewbits::FEWBITS_TIER {

template <class T>
using Lanes = Vector<T, vector_size>;
using Reals = Lanes<double>;

inline constexpr size_t word_lanes = vector_size / sizeof(uint64_t);

template <class V>
using LaneOf = std::remove_cvref_t<decltype(V{}[0])>;

template <class T>
FEWBITS_INLINE Words broadcast(T value) {
  return Words(Lanes<T>{} + value);
}

// The first bytes of a vector of any size.
template <class V>
FEWBITS_INLINE V prefix_of(Words words) {
  return load<V>(&words);
}

// A vector from `offset` bytes into a row of `size` bytes; zeros past the row's end.
template <class V = Words>
FEWBITS_INLINE V load_clipped(const uint8_t* row, size_t offset, size_t size) {
  if (offset + sizeof(V) <= size) [[likely]] {
    return load<V>(row + offset);
  }
  return offset < size ? prefix_of<V>(load_partial(row + offset, size - offset)) : V{};
}

template <class V>
FEWBITS_INLINE void store_clipped(uint8_t* row, size_t offset, size_t size, V value) {
  if (offset + sizeof(V) <= size) [[likely]] {
    store(row + offset, value);
  } else if (offset < size) {
    Words words{};
    store(&words, value);
    store_partial(row + offset, words, size - offset);
  }
}

// Elements of type T, one in each lane of V; `first` and `count` are in elements.
template <class V, class T>
FEWBITS_INLINE V load_widened(const uint8_t* row, size_t first, size_t count) {
  using Narrow = Vector<T, sizeof(V) / sizeof(LaneOf<V>) * sizeof(T)>;
  return __builtin_convertvector(load_clipped<Narrow>(row, first * sizeof(T), count * sizeof(T)),
                                 V);
}

template <class T, class V>
FEWBITS_INLINE void store_narrowed(uint8_t* row, size_t first, size_t count, V value) {
  using Narrow = Vector<T, sizeof(V) / sizeof(LaneOf<V>) * sizeof(T)>;
  store_clipped(row, first * sizeof(T), count * sizeof(T), __builtin_convertvector(value, Narrow));
}

// Within each group of Count fields of Bits bits, exchanges field j of vector i with field i of
// vector j. It is its own inverse.
template <size_t Bits, size_t Count>
FEWBITS_INLINE void transpose_fields(Words (&vectors)[Count]) {
  FEWBITS_UNROLL
  for (size_t distance = 1; distance < Count; distance *= 2) {
    const size_t shift = Bits * distance;
    const uint64_t lower = ~uint64_t{0} / ((uint64_t{1} << shift) + 1);
    FEWBITS_UNROLL
    for (size_t i = 0; i < Count; ++i) {
      if ((i & distance) != 0) continue;
      const Words moved = (vectors[i] >> shift ^ vectors[i + distance]) & lower;
      vectors[i] ^= moved << shift;
      vectors[i + distance] ^= moved;
    }
  }
}

}  // namespace fewbits::FEWBITS_TIER
