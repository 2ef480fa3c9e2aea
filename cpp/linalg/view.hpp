// A window on a row-major matrix of field elements or packed bits.
#pragma once

#include "runtime/basics.hpp"

namespace fewbits {

struct View {
  uint8_t* data = nullptr;
  ptrdiff_t stride = 0;  // In bytes.
  size_t rows = 0;
  size_t columns = 0;
  uint32_t bits = 0;  // Per element: 8, 16, 32, 64, or 1 when packed into 64-bit words.
  uint32_t skew = 0;  // When packed: the bit of its word that holds column 0.
  const ptrdiff_t* offsets = nullptr;  // If set, where each row starts, in place of the stride.

  [[nodiscard]] FEWBITS_INLINE bool is_packed() const { return bits == 1; }
  [[nodiscard]] FEWBITS_INLINE bool is_empty() const { return rows == 0 || columns == 0; }

  [[nodiscard]] FEWBITS_INLINE uint8_t* row(size_t i) const {
    return data + (offsets != nullptr ? offsets[i] : static_cast<ptrdiff_t>(i) * stride);
  }

  [[nodiscard]] FEWBITS_INLINE uint64_t* words(size_t i) const {
    return reinterpret_cast<uint64_t*>(row(i));
  }

  // When packed, of all the words that the row touches.
  [[nodiscard]] FEWBITS_INLINE size_t row_bytes() const {
    return is_packed() ? ceil_div(skew + columns, word_bits) * 8 : columns * (bits / 8);
  }

  [[nodiscard]] FEWBITS_INLINE View row_range(size_t first, size_t count) const {
    View part = *this;
    part.rows = count;
    if (offsets != nullptr) {
      part.offsets += first;
    } else {
      part.data = row(first);
    }
    return part;
  }

  [[nodiscard]] FEWBITS_INLINE View column_range(size_t first, size_t count) const {
    View part = *this;
    part.columns = count;
    if (is_packed()) {
      part.data += (skew + first) / word_bits * 8;
      part.skew = (skew + first) % word_bits;
    } else {
      part.data += first * (bits / 8);
    }
    return part;
  }

  [[nodiscard]] FEWBITS_INLINE View rows_from(size_t first) const {
    return row_range(first, rows - first);
  }

  [[nodiscard]] FEWBITS_INLINE View columns_from(size_t first) const {
    return column_range(first, columns - first);
  }

  [[nodiscard]] FEWBITS_INLINE View block(size_t first_row, size_t first_column, size_t row_count,
                                          size_t column_count) const {
    return row_range(first_row, row_count).column_range(first_column, column_count);
  }
};

// Up to 64 bits of a packed row, from any bit on.
FEWBITS_INLINE uint64_t read_bits(const uint64_t* words, size_t first, size_t count) {
  const uint64_t* word = words + first / word_bits;
  const size_t shift = first % word_bits;
  uint64_t value = word[0] >> shift;
  if (shift + count > word_bits) value |= word[1] << (word_bits - shift);
  return value & low_bits(count);
}

// Each row of a packed view of at most 64 columns, as a word.
FEWBITS_INLINE void read_words(uint64_t* words, View view) {
  for (size_t i = 0; i < view.rows; ++i)
    words[i] = read_bits(view.words(i), view.skew, view.columns);
}

// `value` has no bit above the lowest `count`.
FEWBITS_INLINE void write_bits(uint64_t* words, size_t first, size_t count, uint64_t value) {
  uint64_t* word = words + first / word_bits;
  const size_t shift = first % word_bits;
  word[0] = (word[0] & ~(low_bits(count) << shift)) | value << shift;
  if (shift + count > word_bits) {
    word[1] = (word[1] & ~low_bits(shift + count - word_bits)) | value >> (word_bits - shift);
  }
}

}  // namespace fewbits
