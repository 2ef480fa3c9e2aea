#include "linalg/matrix.hpp"

#include <algorithm>
#include <cstring>

#include "bytes/transpose.hpp"
#include "bytes/xor.hpp"
#include "gf2/kernels.hpp"
#include "runtime/parallel.hpp"

namespace fewbits {
namespace {

uint64_t reverse_bits(uint64_t word) {
  word = (word & 0x5555555555555555U) << 1 | (word >> 1 & 0x5555555555555555U);
  word = (word & 0x3333333333333333U) << 2 | (word >> 2 & 0x3333333333333333U);
  word = (word & 0x0f0f0f0f0f0f0f0fU) << 4 | (word >> 4 & 0x0f0f0f0f0f0f0f0fU);
  return __builtin_bswap64(word);
}

void mirror_bits(uint64_t* words, size_t columns) {
  const size_t count = ceil_div(columns, word_bits);
  std::reverse(words, words + count);
  std::transform(words, words + count, words, reverse_bits);
  const size_t padding = count * word_bits - columns;
  for (size_t i = 0; i < count; ++i) {
    words[i] = read_bits(words + i, padding, smaller(word_bits, columns - i * word_bits));
  }
}

// Short rows with nothing between them are better taken as one.
bool is_one_short_run(const View& view) {
  const size_t size = view.row_bytes();
  return view.offsets == nullptr && view.stride == static_cast<ptrdiff_t>(size) &&
         !view.is_empty() && view.rows * size <= light_pass_size;
}

}  // namespace

Matrix::Matrix(size_t rows, size_t columns, uint32_t bits) : View{nullptr, 0, rows, columns, bits} {
  check_size(static_cast<double>(rows) * static_cast<double>(columns) * bits / 8, "the work space");
  size_t row_size = row_bytes();
  // An odd number of cache lines spreads a column over all the cache's sets.
  if (row_size >= 8 * cache_line) row_size = (ceil_div(row_size, cache_line) | 1) * cache_line;
  buffer_ = Buffer(rows * row_size);
  data = buffer_.data();
  stride = static_cast<ptrdiff_t>(row_size);
  clear_padding(*this);
}

Matrix Matrix::zeros(size_t rows, size_t columns, uint32_t bits) {
  Matrix matrix(rows, columns, bits);
  clear(matrix.column_range(0, matrix.row_bytes() * 8 / bits));
  return matrix;
}

Matrix Matrix::copy_of(const View& source) {
  Matrix matrix(source.rows, source.columns, source.bits);
  copy(matrix, source);
  return matrix;
}

void copy(const View& target, const View& source) {
  const auto copy_bytes = xor_kernels().copy;
  if (target.stride == source.stride && target.offsets == nullptr && is_one_short_run(source)) {
    return copy_bytes(target.data, source.data, source.rows * source.row_bytes());
  }
  with_row_size(source, [&](auto size) {
    for_rows(source, [=](size_t i) {
      if (size > cache_line) return copy_bytes(target.row(i), source.row(i), size);
      std::memmove(target.row(i), source.row(i), size);
    });
  });
}

void swap_rows(const View& view, size_t first, size_t second) {
  if (view.is_packed()) {
    std::swap_ranges(view.words(first), view.words(first) + view.row_bytes() / 8,
                     view.words(second));
  } else {
    std::swap_ranges(view.row(first), view.row(first) + view.row_bytes(), view.row(second));
  }
}

bool is_zero(const View& view) {
  if (view.is_empty()) return true;
  uint8_t seen = 0;
  const size_t size = view.row_bytes();
  for (size_t i = 0; i < view.rows && seen == 0; ++i) {
    const uint8_t* row = view.row(i);
    for (size_t j = 0; j < size; ++j) seen |= row[j];
  }
  return seen == 0;
}

void clear(const View& view) {
  if (!view.is_packed() || (view.skew == 0 && view.columns % word_bits == 0)) {
    if (is_one_short_run(view)) {
      std::memset(view.data, 0, view.rows * view.row_bytes());
      return;
    }
    return with_row_size(view, [&](auto size) {
      for_rows(view, [=](size_t i) { std::memset(view.row(i), 0, size); });
    });
  }
  const size_t last = view.row_bytes() / 8 - 1;
  const uint64_t before = low_bits(view.skew);
  const uint64_t after = ~low_bits(view.skew + view.columns - last * word_bits);
  for_rows(view, [=](size_t i) {
    uint64_t* words = view.words(i);
    if (last == 0) {
      words[0] &= before | after;
    } else {
      words[0] &= before;
      std::fill(words + 1, words + last, 0);
      words[last] &= after;
    }
  });
}

void clear_padding(const View& view) {
  if (!view.is_packed() || view.columns % word_bits == 0) return;
  for_rows(view, [=](size_t i) { view.words(i)[view.columns / word_bits] = 0; });
}

void set_identity(const View& view) {
  clear(view);
  for (size_t i = 0; i < smaller(view.rows, view.columns); ++i) set(view, i, i, 1);
}

void transpose(const View& target, const View& source) {
  if (source.is_empty()) return;
  // Bands of source rows fill whole cache lines of the target.
  const size_t band = 8 * cache_line / source.bits;
  const double cycles = static_cast<double>(source.columns) * (source.is_packed() ? 0.04 : 1);
  parallel_pieces(source.rows, band, cycles, [&](size_t first, size_t count) {
    const View from = source.row_range(first, count);
    const View to = target.column_range(first, count);
    if (from.is_packed()) return bit_kernels().transpose(to, from);
    transpose_elements(to, from);
  });
}

void mirror(const View& view) {
  for_rows(view, [&](size_t i) {
    if (view.is_packed()) return mirror_bits(view.words(i), view.columns);
    with_element_type(view.bits / 8, [&]<class T>(T) {
      auto* row = reinterpret_cast<T*>(view.row(i));
      std::reverse(row, row + view.columns);
    });
  });
}

}  // namespace fewbits
