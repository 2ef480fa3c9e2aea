#include "field/slices.hpp"

#include "simd/vector.hpp"

namespace fewbits::FEWBITS_TIER {
namespace {

// So many elements fill a cache line of each slice.
constexpr size_t run = 8 * cache_line;
constexpr uint64_t lowest_bits = 0x0101010101010101U;

template <size_t Size>
void cut(const View& view, const uint8_t* elements) {
  const View slices = view;
  alignas(Words) uint8_t bytes[Size][run];
  for (size_t first = 0; first < slices.columns; first += run, elements += run * Size) {
    const size_t count = smaller(run, slices.columns - first);
    const size_t words = ceil_div(count, word_bits);
    for (auto& row : bytes) __builtin_memset(row + (words - 1) * word_bits, 0, word_bits);
    for (size_t i = 0; i < count; ++i) {
      FEWBITS_UNROLL
      for (size_t byte = 0; byte < Size; ++byte) bytes[byte][i] = elements[i * Size + byte];
    }
    for (size_t bit = 0; bit < slices.rows; ++bit) {
      uint64_t* target = slices.words(bit) + first / word_bits;
      const uint8_t* source = bytes[bit / 8];
      for (size_t i = 0; i < words; ++i, source += word_bits) {
        uint64_t word = 0;
        FEWBITS_UNROLL
        for (size_t offset = 0; offset < word_bits; offset += vector_size) {
          word |= bytes_to_bits(load<Words>(source + offset) >> bit % 8 & lowest_bits) << offset;
        }
        target[i] = word;
      }
    }
  }
}

template <size_t Size>
void join(uint8_t* elements, const View& view, bool adds) {
  const View slices = view;
  const uint8_t kept = adds ? 0xff : 0;
  for (size_t first = 0; first < slices.columns; first += run, elements += run * Size) {
    const size_t count = smaller(run, slices.columns - first);
    alignas(Words) uint8_t bytes[Size][run]{};
    for (size_t bit = 0; bit < slices.rows; ++bit) {
      const uint8_t* source = slices.row(bit) + first / 8;
      auto* target = reinterpret_cast<Words*>(bytes[bit / 8]);
      for (size_t i = 0; i < ceil_div(count, vector_size); ++i) {
        uint64_t bits = 0;
        __builtin_memcpy(&bits, source + i * vector_size / 8, vector_size / 8);
        target[i] |= bits_to_bytes(bits) << bit % 8;
      }
    }
    for (size_t i = 0; i < count; ++i) {
      FEWBITS_UNROLL
      for (size_t byte = 0; byte < Size; ++byte) {
        elements[i * Size + byte] = (elements[i * Size + byte] & kept) ^ bytes[byte][i];
      }
    }
  }
}

}  // namespace

constinit const Slicers slicers{
    {{cut<1>, join<1>}, {cut<2>, join<2>}, {cut<4>, join<4>}, {cut<8>, join<8>}}};

}  // namespace fewbits::FEWBITS_TIER
