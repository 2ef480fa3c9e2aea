#include "linalg/product_thin.hpp"

#include <algorithm>
#include <bit>

#include "bytes/transpose.hpp"
#include "field/elementwise.hpp"
#include "field/prime_dots.hpp"
#include "linalg/matrix.hpp"
#include "linalg/product.hpp"

namespace fewbits {
namespace {

// About so many entries of an operand are read between polls.
constexpr size_t piece_entries = size_t{1} << 16;

uint64_t updated(const Field& field, uint64_t old, uint64_t value, Update update) {
  if (update == Update::assign) return value;
  if (field.is_binary()) return old ^ value;
  const uint64_t prime = field.constants().modulus;
  return update == Update::add ? add_modulo(old, value, prime) : subtract_modulo(old, value, prime);
}

// Calls body(the product of some columns of `a` and as many rows of `b`) on parts that add up.
template <class Body>
void for_depth_parts(const Product& product, size_t most, const Body& body) {
  const auto& [c, a, b, first] = product;
  const Update later = first == Update::assign ? Update::add : first;
  for (size_t step = 0; step < b.rows; step += most) {
    const size_t steps = smaller(most, b.rows - step);
    body(Product{c, a.column_range(step, steps), b.row_range(step, steps),
                 step == 0 ? first : later});
  }
}

// Packed bits: an entry is the parity of the bits that its row and its column share.
void multiply_by_parities(const Field& /*field*/, const Product& whole) {
  for_depth_parts(whole, piece_entries, [](const Product& product) {
    const size_t words = ceil_div(product.b.rows, word_bits);
    const Matrix columns(product.b.columns, product.b.rows, 1);
    transpose(columns, product.b);
    const auto cycles = static_cast<double>((words + 4) * columns.rows);
    parallel_pieces(product.c.rows, ceil_div(piece_entries, words), cycles,
                    [&](size_t first, size_t count) {
                      const auto [c, a, b, update] = product;
                      const View own = columns;
                      for (size_t i = first; i < first + count; ++i) {
                        uint64_t entries = update == Update::assign ? 0 : *c.words(i);
                        for (size_t j = 0; j < own.rows; ++j) {
                          uint64_t shared = 0;
                          for (size_t k = 0; k < words; ++k)
                            shared ^= a.words(i)[k] & own.words(j)[k];
                          entries ^= static_cast<uint64_t>(__builtin_parityll(shared)) << j;
                        }
                        *c.words(i) = entries;
                      }
                    });
  });
}

// The vectors run along the depth.
void multiply_by_dots(const Field& field, const Product& whole) {
  static_assert(piece_entries <= max_dot_length);
  const size_t size = field.element_size();
  const auto dot_of = [&](const uint8_t* x, const uint8_t* y, size_t count) {
    if (field.is_binary()) return dot(field, x, y, count);
    return prime_dots().by_storage[std::bit_width(size / 2)](field.constants(), x, y, count);
  };
  for_depth_parts(whole, piece_entries, [&](const Product& product) {
    const View& b = product.b;
    const bool is_vector =
        b.columns == 1 && b.offsets == nullptr && b.stride == static_cast<ptrdiff_t>(size);
    const Matrix copied = is_vector ? Matrix() : Matrix(b.columns, b.rows, b.bits);
    if (!is_vector) transpose_elements(copied, b);
    const View columns = is_vector ? View{b.data, 0, 1, b.rows, b.bits} : View(copied);
    const auto cycles = static_cast<double>(columns.row_bytes() * columns.rows) / 4;
    parallel_pieces(
        product.c.rows, ceil_div(piece_entries, b.rows), cycles, [&](size_t first, size_t count) {
          for (size_t i = first; i < first + count; ++i) {
            for (size_t j = 0; j < columns.rows; ++j) {
              const uint64_t sum = dot_of(product.a.row(i), columns.row(j), b.rows);
              const uint64_t old = product.update == Update::assign ? 0 : get(product.c, i, j);
              set(product.c, i, j, updated(field, old, sum, product.update));
            }
          }
        });
  });
}

// The vectors run down the columns: the transpose of `c` is that of `b` times that of `a`.
void multiply_transposed(const Field& field, const Product& whole) {
  constexpr size_t most_depth = 256;
  const size_t depth = smaller(whole.b.rows, most_depth);
  const size_t columns = whole.c.columns;
  const uint32_t bits = whole.c.bits;
  const size_t band = round_up(piece_entries / std::max(depth, columns) / (bits / 8), 128);
  const auto cycles = static_cast<double>((whole.b.rows + columns) * (columns + 16) * bits) / 256;
  parallel_pieces(whole.c.rows, band, cycles, [&](size_t first, size_t count) {
    const View target = whole.c.row_range(first, count);
    const Matrix a(depth, count, bits);
    const Matrix b(columns, depth, bits);
    const Matrix c(columns, count, bits);
    if (whole.update != Update::assign) transpose_elements(c, target);
    const Product rows{target, whole.a.row_range(first, count), whole.b, whole.update};
    for_depth_parts(rows, depth, [&](const Product& part) {
      const View left = b.column_range(0, part.b.rows);
      const View right = a.row_range(0, part.b.rows);
      transpose_elements(left, part.b);
      transpose_elements(right, part.a);
      multiply(field, {c, left, right, part.update});
    });
    transpose_elements(target, c);
  });
}

// A sum of products of words.
class WideSum {
 public:
  // Adds left[k] times the word k strides past `right`, for k below `count`. `Group` products must
  // fit 128 bits together.
  template <size_t Group>
  FEWBITS_INLINE void add(const uint64_t* left, const uint8_t* right, ptrdiff_t stride,
                          size_t count) {
    size_t k = 0;
    for (; k + Group <= count; k += Group) {
      uint128_t group = 0;
#pragma GCC unroll 16
      for (size_t i = k; i < k + Group; ++i) {
        group += uint128_t{left[i]} * load<uint64_t>(right + static_cast<ptrdiff_t>(i) * stride);
      }
      low_ += group;
      carries_ += static_cast<uint64_t>(low_ < group);
    }
    if constexpr (Group > 1) {
      if (k < count)
        add<Group / 4>(left + k, right + static_cast<ptrdiff_t>(k) * stride, stride, count - k);
    }
  }

  // There were fewer terms than the prime.
  [[nodiscard]] uint64_t reduced(const FieldConstants& field) const {
    auto high = static_cast<uint64_t>(low_ >> 64);
    if (carries_ != 0 || high >= field.modulus) {
      high = reduce_wide(field, uint128_t{carries_} << 64 | high);
    }
    return reduce_wide(field, uint128_t{high} << 64 | static_cast<uint64_t>(low_));
  }

 private:
  uint128_t low_ = 0;
  uint64_t carries_ = 0;
};

// So many columns of `b` are summed side by side, a few of its rows at a time, which the processor
// can read ahead in.
constexpr size_t scalar_columns = 256;

template <size_t Group>
void multiply_scalar_block(const Field& field, const Product& product) {
  const auto [c, a, b, update] = product;
  const FieldConstants constants = field.constants();
  const size_t run = c.row_bytes() <= cache_line ? b.rows : 16;
  WideSum sums[scalar_columns];
  for (size_t i = 0; i < c.rows; ++i) {
    for (size_t first = 0; first < b.rows; first += run) {
      const size_t steps = smaller(run, b.rows - first);
      const uint64_t* left = a.words(i) + first;
      const uint8_t* right = b.data + static_cast<ptrdiff_t>(first) * b.stride;
      uint64_t* target = c.words(i);
      for (size_t j = 0; j < c.columns; ++j, right += sizeof(uint64_t)) {
        WideSum sum = first == 0 ? WideSum() : sums[j];
        sum.add<Group>(left, right, b.stride, steps);
        if (first + steps < b.rows) {
          sums[j] = sum;
        } else {
          const uint64_t old = update == Update::assign ? 0 : target[j];
          target[j] = updated(field, old, sum.reduced(constants), update);
        }
      }
    }
  }
}

// Primes above 2^32, with no packing.
void multiply_by_scalars(const Field& field, const Product& whole) {
  auto multiply_block = multiply_scalar_block<1>;
  if (field.largest() >> 63 == 0) multiply_block = multiply_scalar_block<4>;
  if (field.largest() >> 62 == 0) multiply_block = multiply_scalar_block<16>;
  const size_t width = smaller(whole.c.columns, scalar_columns);
  const size_t strips = ceil_div(whole.c.columns, width);
  const size_t depth = smaller(whole.b.rows, piece_entries / width);
  const size_t height = ceil_div(piece_entries, width * depth);
  const double cycles = real(smaller(height, whole.c.rows) * width * (2 * whole.b.rows + 10));
  parallel_pieces(ceil_div(whole.c.rows, height) * strips, 1, cycles, [&](size_t task, size_t) {
    const size_t row = task / strips * height;
    const size_t column = task % strips * width;
    const View c = whole.c.block(row, column, smaller(height, whole.c.rows - row),
                                 smaller(width, whole.c.columns - column));
    const Product block{c, whole.a.row_range(row, c.rows), whole.b.column_range(column, c.columns),
                        whole.update};
    for_depth_parts(block, depth, [&](const Product& part) {
      multiply_block(field, part);
      poll(piece_entries);
    });
  });
}

}  // namespace

ThinProduct choose_thin_product(const Field& field, const ProductKernel& kernel,
                                const Product& product) {
  const size_t rows = product.c.rows;
  const size_t depth = product.b.rows;
  const size_t columns = product.c.columns;
  if (product.c.is_packed()) {
    const bool on_words = product.a.skew == 0 && product.c.skew == 0;
    const bool repays_transposing = rows > 4 && columns <= 8 && depth >= 16 * columns;
    return on_words && repays_transposing ? multiply_by_parities : nullptr;
  }
  const bool is_wide = product.c.bits == word_bits;
  if (!field.is_binary() && is_wide) {
    return smaller(rows, columns) <= 6 && product.b.offsets == nullptr ? multiply_by_scalars
                                                                       : nullptr;
  }
  if (!field.is_binary() && depth >= 48) {
    // A few rows do not repay packing a panel that is mostly empty.
    const bool has_few_entries = 2 * columns < kernel.tile_columns && rows * columns <= 16;
    return columns <= 2 || (has_few_entries && depth >= 256) ? multiply_by_dots : nullptr;
  }
  if (!is_wide && 2 * columns <= kernel.tile_columns && rows >= std::max(size_t{24}, 4 * columns)) {
    return multiply_transposed;
  }
  // A tile works on all its lanes, and a dot product costs as much as about eight of them.
  const bool has_spare_lanes = columns == 1 || 8 * columns <= kernel.tile_columns;
  return has_spare_lanes && depth >= 128 ? multiply_by_dots : nullptr;
}

}  // namespace fewbits
