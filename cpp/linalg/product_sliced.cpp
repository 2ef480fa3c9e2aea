#include "linalg/product_sliced.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <span>
#include <vector>

#include "bytes/xor.hpp"
#include "field/slices.hpp"
#include "gf2/kernels.hpp"
#include "linalg/matrix.hpp"
#include "linalg/product.hpp"

namespace fewbits {
namespace {

// A term multiplies the sums of the same slices of both operands, and is added to some slices of
// the result. This maps the first set to the second, each as the bits of a word.
using Terms = std::map<uint64_t, uint64_t>;

// Adds `weight` times the product of the polynomials whose coefficients are these sums of slices.
void add_terms(Terms& terms, const Field& field, std::span<const uint64_t> sums, uint64_t weight) {
  if (sums.size() == 1) {
    terms[sums[0]] ^= weight;
    return;
  }
  const size_t half = ceil_div(sums.size(), 2);
  const uint64_t middle = field.multiply(weight, uint64_t{1} << half);
  const uint64_t top = field.multiply(middle, uint64_t{1} << half);
  std::vector<uint64_t> both(sums.begin(), sums.begin() + static_cast<ptrdiff_t>(half));
  for (size_t i = half; i < sums.size(); ++i) both[i - half] ^= sums[i];
  add_terms(terms, field, sums.first(half), weight ^ middle);
  add_terms(terms, field, sums.subspan(half), middle ^ top);
  add_terms(terms, field, both, middle);
}

Terms terms_of(const Field& field) {
  std::vector<uint64_t> slices(field.constants().degree);
  for (size_t i = 0; i < slices.size(); ++i) slices[i] = uint64_t{1} << i;
  Terms terms;
  add_terms(terms, field, slices, 1);
  std::erase_if(terms, [](const auto& term) { return term.second == 0; });
  return terms;
}

// Halving an odd degree leaves one product that two of the three parts share.
size_t term_count(size_t degree) {
  if (degree == 1) return 1;
  return degree % 2 == 0 ? 3 * term_count(degree / 2)
                         : 2 * term_count(degree / 2 + 1) + term_count(degree / 2) - 1;
}

// The slices of a matrix, one after another, and a spare one.
class Slices {
 public:
  // They take the first rows of `space`.
  Slices(const Field& field, const View& matrix, const View& space)
      : slicer_(slicers().by_storage[std::bit_width(field.element_size() / 2)]),
        degree_(field.constants().degree),
        matrix_(matrix),
        bits_(space.column_range(0, matrix.columns)) {}

  [[nodiscard]] View spare() const { return slice(degree_); }

  void cut() const {
    for_matrix_rows([&](size_t i) { slicer_.cut(slices_of_row(i), matrix_.row(i)); });
  }

  void join(bool adds) const {
    for_matrix_rows([&](size_t i) { slicer_.join(matrix_.row(i), slices_of_row(i), adds); });
  }

  // It may be the spare slice.
  [[nodiscard]] View sum(uint64_t chosen) const {
    const View first = slice(std::countr_zero(chosen));
    if (std::has_single_bit(chosen)) return first;
    for_pieces(chosen, [&](size_t offset, size_t size) {
      const uint8_t* sources[word_bits];
      size_t count = 0;
      for (uint64_t rest = chosen & (chosen - 1); rest != 0; rest &= rest - 1) {
        sources[count++] = slice(std::countr_zero(rest)).data + offset;
      }
      std::memcpy(spare().data + offset, first.data + offset, size);
      xor_kernels().add_bundle(spare().data + offset, sources, count, size);
    });
    return spare();
  }

  // Adds the spare slice to the chosen ones. The `blank` ones among them are set to it.
  void spread(uint64_t chosen, uint64_t blank) const {
    for_pieces(chosen, [&](size_t offset, size_t size) {
      const uint8_t* source = spare().data + offset;
      for (uint64_t rest = chosen; rest != 0; rest &= rest - 1) {
        const int bit = std::countr_zero(rest);
        if ((blank >> bit & 1) != 0) {
          std::memcpy(slice(bit).data + offset, source, size);
        } else {
          xor_kernels().add_bundle(slice(bit).data + offset, &source, 1, size);
        }
      }
    });
  }

 private:
  [[nodiscard]] View slice(size_t bit) const {
    return bits_.row_range(bit * matrix_.rows, matrix_.rows);
  }

  [[nodiscard]] View slices_of_row(size_t i) const {
    return {bits_.row(i), slice(1).data - bits_.data, degree_, matrix_.columns, 1};
  }

  template <class Body>
  void for_matrix_rows(const Body& body) const {
    parallel_pieces(matrix_.rows, 16, static_cast<double>(matrix_.row_bytes()) / 2,
                    [&](size_t first, size_t count) {
                      for (size_t i = first; i < first + count; ++i) body(i);
                    });
  }

  // Calls body(offset, size) on pieces of a slice's bytes that stay in the first-level cache.
  template <class Body>
  void for_pieces(uint64_t chosen, const Body& body) const {
    parallel_pieces(slice(1).data - bits_.data, 8192, std::popcount(chosen) / 16.0, body);
  }

  const Slicer& slicer_;
  size_t degree_;
  View matrix_;
  View bits_;
};

void multiply_block(const Field& field, const Terms& terms, const Product& product) {
  // Whole words leave no padding to clear. Three allocations, freed at once, would make glibc give
  // their pages back to the system each time.
  const size_t count = field.constants().degree + 1;
  const Matrix left(count * product.a.rows, round_up(product.a.columns, word_bits), 1);
  const Matrix right(count * (product.b.rows + product.c.rows),
                     round_up(product.c.columns, word_bits), 1);
  const Slices a(field, product.a, left);
  const Slices b(field, product.b, right);
  const Slices c(field, product.c, right.rows_from(count * product.b.rows));
  a.cut();
  b.cut();
  uint64_t blank = ~uint64_t{0};
  for (const auto& [factors, targets] : terms) {
    multiply(Field::gf2(), {c.spare(), a.sum(factors), b.sum(factors), Update::assign});
    c.spread(targets, blank);
    blank &= ~targets;
  }
  c.join(product.update != Update::assign);
}

// A few columns past a whole number of vectors would cost as much as a vector of them.
size_t sliced_columns(size_t columns) {
  const size_t rim = columns % (bit_kernels().product.tile_columns / 2);
  return rim <= 8 ? columns - rim : columns;
}

}  // namespace

double sliced_cycles(const Field& field, const Product& product) {
  const ProductKernel& kernel = bit_kernels().product;
  const size_t degree = field.constants().degree;
  const auto rows = static_cast<double>(product.c.rows);
  const auto depth = static_cast<double>(round_up(product.b.rows, word_bits));
  const auto columns =
      static_cast<double>(round_up(sliced_columns(product.c.columns), kernel.tile_columns / 2));
  const double entries = (rows + columns) * depth + rows * columns;
  // Tables cost as much as some more rows, and a narrow strip almost as much as a whole one.
  const double term = kernel.cycles * (rows + 48) * (depth + 16) * (columns + 64) +
                      entries * static_cast<double>(degree + 8) / 1024 + 2000;
  return term * static_cast<double>(term_count(degree)) +
         entries * static_cast<double>(field.element_bits() + degree) / 32;
}

void multiply_sliced(const Field& field, const Product& product) {
  const Terms terms = terms_of(field);
  const size_t columns = sliced_columns(product.c.columns);
  const View a = product.a;
  const View b = product.b.column_range(0, columns);
  const View c = product.c.column_range(0, columns);
  const Update update = product.update;
  multiply(field, {product.c.columns_from(columns), a, product.b.columns_from(columns), update});
  constexpr size_t line_bits = 8 * cache_line;
  const size_t row_part = even_part(c.rows, max_sliced_side);
  const size_t depth_part = even_part(b.rows, max_sliced_side, word_bits);
  const size_t column_part = even_part(c.columns, max_sliced_side, line_bits);
  for (size_t row = 0; row < c.rows; row += row_part) {
    for (size_t column = 0; column < c.columns; column += column_part) {
      const View target = c.block(row, column, smaller(row_part, c.rows - row),
                                  smaller(column_part, c.columns - column));
      for (size_t step = 0; step < b.rows; step += depth_part) {
        const size_t steps = smaller(depth_part, b.rows - step);
        multiply_block(
            field, terms,
            {target, a.block(row, step, target.rows, steps),
             b.block(step, column, steps, target.columns), step == 0 ? update : Update::add});
      }
    }
  }
}

}  // namespace fewbits
