// Owned matrices, and the small operations on views that do not depend on the field.
#pragma once

#include <cstring>

#include "field/field.hpp"
#include "linalg/view.hpp"
#include "runtime/parallel.hpp"

namespace fewbits {

class Matrix : public View {
 public:
  Matrix() = default;
  // The entries are unset, but the bits past a packed row's end are zero.
  Matrix(size_t rows, size_t columns, uint32_t bits);

  static Matrix zeros(size_t rows, size_t columns, uint32_t bits);
  static Matrix copy_of(const View& source);

 private:
  Buffer buffer_;
};

// A pass over this many bytes needs neither threads nor polls.
inline constexpr size_t light_pass_size = 1 << 20;

// Calls body(i) for the rows of a view that has columns, as a light pass over memory.
template <class Body>
void for_rows(const View& view, const Body& body) {
  if (view.is_empty()) return;
  const size_t size = view.row_bytes();
  const auto run = [&](size_t first, size_t count) {
    const Body local = body;  // What it captured by value can now stay in registers.
    for (size_t i = first; i < first + count; ++i) local(i);
  };
  if (view.rows * size <= light_pass_size) return run(0, view.rows);
  parallel_pieces(view.rows, ceil_div(light_pass_size, size), 0.25 * static_cast<double>(size),
                  run);
}

// Calls body(bytes in a row), as a constant for the widths of elimination's panels.
template <class Body>
FEWBITS_INLINE void with_row_size(const View& view, Body body) {
  const size_t size = view.row_bytes();
  if (size == 8) return body(std::integral_constant<size_t, 8>{});
  if (size == 16) return body(std::integral_constant<size_t, 16>{});
  if (size == 32) return body(std::integral_constant<size_t, 32>{});
  if (size == 64) return body(std::integral_constant<size_t, 64>{});
  body(size);
}

// Ranges of columns that start on a multiple of this share no word.
inline size_t column_unit(const View& view) { return view.is_packed() ? word_bits : 1; }

inline uint64_t get(const View& view, size_t row, size_t column) {
  if (view.is_packed()) return read_bits(view.words(row), view.skew + column, 1);
  return load_element(view.row(row) + column * (view.bits / 8), view.bits / 8);
}

inline void set(const View& view, size_t row, size_t column, uint64_t value) {
  if (view.is_packed()) return write_bits(view.words(row), view.skew + column, 1, value);
  store_element(view.row(row) + column * (view.bits / 8), view.bits / 8, value);
}

// These four take packed rows by whole words.
inline void copy_row(const View& target, size_t to, const View& source, size_t from) {
  const size_t size = source.row_bytes();
  if (size == 8) return store(target.row(to), load<uint64_t>(source.row(from)));
  std::memmove(target.row(to), source.row(from), size);
}
// The target may overlap the source from the left.
void copy(const View& target, const View& source);
void swap_rows(const View& view, size_t first, size_t second);
bool is_zero(const View& view);

void clear(const View& view);
// For a new packed matrix: zeroes the word that holds the end of each row.
void clear_padding(const View& view);
void set_identity(const View& view);
// Packed views start on a word.
void transpose(const View& target, const View& source);
// Reverses the order of the columns.
void mirror(const View& view);

}  // namespace fewbits
