// Multiplying by an element of GF(2^m) is linear over GF(2), so it is Size x Size byte maps between
// the planes that hold byte 0, byte 1, ... of the other factors.
#pragma once

#include "field/byte_maps.hpp"
#include "field/constants.hpp"

namespace fewbits::FEWBITS_TIER {

template <size_t Size>
struct ElementMaps {
  // The maps from one plane to all planes.
  static constexpr size_t row_size = Size * sizeof(ByteMap);
  static constexpr size_t element_size = Size * row_size;
  // An element's maps are the sum of those of its bytes: [byte][value][from plane][to plane].
  static constexpr size_t table_size = Size * 256 * element_size;

  static void fill_table(const FieldConstants& field, uint8_t* maps) {
    uint64_t powers[16 * Size] = {1};  // Of x.
    for (size_t i = 1; i < 16 * Size; ++i) {
      const bool overflows = (powers[i - 1] >> (field.degree - 1)) != 0;
      powers[i] = (powers[i - 1] << 1 & low_bits(field.degree)) ^ (overflows ? field.modulus : 0);
    }
    for (size_t byte = 0; byte < Size; ++byte) {
      uint8_t* table = maps + byte * 256 * element_size;
      __builtin_memset(table, 0, element_size);
      for (size_t bit = 0; bit < 8; ++bit) {
        uint8_t* single = table + (element_size << bit);
        for (size_t i = 0; i < Size * Size; ++i) {
          make_map(reinterpret_cast<ByteMap*>(single)[i],
                   matrix_of(powers + 8 * byte + bit + 8 * (i / Size), i % Size));
        }
        for (size_t i = element_size; i < element_size << bit; i += 8) {
          store(single + i, load<uint64_t>(table + i) ^ load<uint64_t>(single + i % element_size));
        }
      }
    }
  }

  // Writes the maps of the element with these bytes, in rows that are `stride` bytes apart.
  FEWBITS_INLINE static void write(uint8_t* target, size_t stride, const uint8_t* table,
                                   const uint8_t* element) {
    using Part = Vector<uint64_t, smaller(row_size, vector_size)>;
    const uint8_t* parts[Size];
    for (size_t byte = 0; byte < Size; ++byte) {
      parts[byte] = table + (byte * 256 + element[byte]) * element_size;
    }
    for (size_t plane = 0; plane < Size; ++plane, target += stride) {
      for (size_t offset = 0; offset < row_size; offset += sizeof(Part)) {
        Part sum{};
        for (const uint8_t* part : parts) sum ^= load<Part>(part + plane * row_size + offset);
        store(target + offset, sum);
      }
    }
  }

 private:
  // The matrix whose columns are one byte of each of eight images.
  static uint64_t matrix_of(const uint64_t* images, size_t byte) {
    uint64_t matrix = 0;
    for (size_t column = 0; column < 8; ++column) {
      for (size_t row = 0; row < 8; ++row) {
        const size_t place = has_gfni ? 8 * (7 - row) + column : 8 * column + row;
        matrix |= (images[column] >> (8 * byte + row) & 1) << place;
      }
    }
    return matrix;
  }
};

}  // namespace fewbits::FEWBITS_TIER
