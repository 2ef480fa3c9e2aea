#include "linalg/product_thin.hpp"

#include <algorithm>
#include <bit>

#include "bytes/transpose.hpp"
#include "field/elementwise.hpp"
#include "field/prime_dots.hpp"
#include "linalg/matrix.hpp"
#include "linalg/product.hpp"
#include "linalg/row_kernels.hpp"
#include "linalg/scalar_dot.hpp"

namespace fewbits {
namespace {

// About so many entries of an operand are read between polls.
constexpr size_t piece_entries = size_t{1} << 16;

void update_entry(const Field& field, uint8_t* target, uint64_t value, Update update) {
  with_element_type(field.element_size(), [&]<class T>(T) {
    if (!field.is_binary()) return update_residue<T>(field.constants(), target, value, update);
    store(target, static_cast<T>(update == Update::assign ? value : load<T>(target) ^ value));
  });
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
    parallel_pieces(product.c.rows, ceil_div(piece_entries, b.rows), cycles,
                    [&](size_t first, size_t count) {
                      for (size_t i = first; i < first + count; ++i) {
                        for (size_t j = 0; j < columns.rows; ++j) {
                          const uint64_t sum = dot_of(product.a.row(i), columns.row(j), b.rows);
                          update_entry(field, product.c.row(i) + j * size, sum, product.update);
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

void multiply_scalars(const FieldConstants& field, const Product& product) {
  const auto& [c, a, b, update] = product;
  for (size_t i = 0; i < c.rows; ++i) {
    for (size_t j = 0; j < c.columns; ++j) {
      const uint64_t sum = scalar_dot(field, a.words(i), b.data + 8 * j, b.stride, b.rows);
      update_residue<uint64_t>(field, c.row(i) + 8 * j, sum, update);
    }
  }
}

// Many columns of `b` are summed side by side, a few of its rows at a time, which the processor can
// read ahead in.
void multiply_scalar_bands(const FieldConstants& constants, const Product& product) {
  constexpr size_t band = 256;
  constexpr size_t run = 16;
  const FieldConstants field = constants;
  const View c = product.c;
  const View a = product.a;
  const View b = product.b;
  const Update update = product.update;
  const size_t whole = b.rows - b.rows % run;
  WideSum sums[band];
  for (size_t start = 0; start < c.columns; start += band) {
    const size_t width = smaller(band, c.columns - start);
    for (size_t i = 0; i < c.rows; ++i) {
      std::fill_n(sums, width, WideSum());
      const auto add_rows = [&](size_t first, size_t count) __attribute__((always_inline)) {
        const uint64_t* weights = a.words(i) + first;
        const uint8_t* rows = b.row(first) + 8 * start;
        for (size_t j = 0; j < width; ++j) {
          WideSum sum = sums[j];
          sum.add(field, weights, rows + 8 * j, b.stride, count);
          sums[j] = sum;
        }
      };
      for (size_t first = 0; first < whole; first += run) add_rows(first, run);
      if (whole < b.rows) add_rows(whole, b.rows - whole);
      for (size_t j = 0; j < width; ++j) {
        update_residue<uint64_t>(field, c.row(i) + 8 * (start + j), sums[j].reduced(field), update);
      }
    }
  }
}

// Primes above 2^32: the larger operand is read where it lies.
void multiply_unpacked(const Field& field, const Product& whole) {
  const bool is_tall = whole.c.rows >= whole.c.columns;
  const size_t short_side = smaller(whole.c.rows, whole.c.columns);
  const size_t long_side = std::max(whole.c.rows, whole.c.columns);
  // Cutting the smaller operand into limbs is repaid by many uses, with a vector multiplier.
  const bool has_few_uses = long_side < 8 && whole.b.rows > 16;
  auto kernel = is_tall ? row_kernels().multiply_tall : row_kernels().multiply_wide;
  if (has_few_uses || active_tier() == Tier::portable) {
    const bool is_b_large = whole.c.columns >= 32 && whole.b.rows > 16;
    kernel = is_b_large ? multiply_scalar_bands : multiply_scalars;
  }
  const size_t depth =
      even_part(whole.b.rows, has_few_uses ? 4096 : max_combined_rows, words_in_line);
  const double cycles = real(short_side * (whole.b.rows + 10));
  const size_t share = ceil_div(long_side, threads_for(cycles * real(long_side)));
  const size_t piece = round_up(smaller(4 * piece_entries / depth, share), words_in_line);
  parallel_pieces(long_side, piece, cycles, [&](size_t first, size_t count) {
    const auto& [c, a, b, update] = whole;
    const Product block =
        is_tall ? Product{c.row_range(first, count), a.row_range(first, count), b, update}
                : Product{c.column_range(first, count), a, b.column_range(first, count), update};
    for_depth_parts(block, depth, [&](const Product& part) {
      kernel(field.constants(), part);
      poll(real(short_side * count * depth));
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
    const bool is_thin = smaller(rows, columns) <= (depth <= 32 ? 12 : 6);
    return is_thin && product.b.offsets == nullptr ? multiply_unpacked : nullptr;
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
