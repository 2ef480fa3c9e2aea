#include "field/slices.hpp"

#include "field/byte_maps.hpp"

namespace fewbits::FEWBITS_TIER {
namespace {

// So many elements fill a cache line of each slice.
constexpr size_t run = 8 * cache_line;
constexpr uint64_t lowest_bits = 0x0101010101010101U;

template <size_t Size>
void cut_in_order(const View& view, const uint8_t* elements, size_t total) {
  const View slices = view;
  alignas(Words) uint8_t bytes[Size][run];
  for (size_t first = 0; first < total; first += run, elements += run * Size) {
    const size_t count = smaller(run, total - first);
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

constexpr size_t group = 8 * vector_size;

// A group is as many vectors as an element has bits. Each lane of them is a square of bits, whose
// transpose is in slices.
template <size_t Size>
void cut(const View& view, const uint8_t* elements, size_t count) {
  const View slices = view;
  for (size_t first = 0; first < count; first += group) {
    Words square[8 * Size];
    FEWBITS_UNROLL
    for (size_t i = 0; i < 8 * Size; ++i) {
      square[i] = load_clipped(elements, first * Size + i * vector_size, count * Size);
    }
    transpose_fields<1>(square);
    FEWBITS_UNROLL
    for (size_t bit = 0; bit < 8 * Size; ++bit) {
      if (bit < slices.rows) store(slices.row(bit) + first / 8, square[bit]);
    }
  }
}

template <size_t Size>
void join(uint8_t* elements, size_t count, const View& view, bool adds) {
  const View slices = view;
  for (size_t first = 0; first < count; first += group) {
    Words square[8 * Size];
    FEWBITS_UNROLL
    for (size_t bit = 0; bit < 8 * Size; ++bit) {
      square[bit] = bit < slices.rows ? load<Words>(slices.row(bit) + first / 8) : Words{};
    }
    transpose_fields<1>(square);
    FEWBITS_UNROLL
    for (size_t i = 0; i < 8 * Size; ++i) {
      update_xor(elements, first * Size + i * vector_size, count * Size, square[i],
                 adds ? Update::add : Update::assign);
    }
  }
}

template <size_t Size>
constexpr Slicer slicer{cut_in_order<Size>, cut<Size>, join<Size>};

}  // namespace

constinit const Slicers slicers{{slicer<1>, slicer<2>, slicer<4>, slicer<8>}, group};

}  // namespace fewbits::FEWBITS_TIER
