#include "linalg/small_matrices.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <type_traits>
#include <utility>

#include "field/word_reduction.hpp"

namespace fewbits::small {
namespace {

constexpr size_t max_side = 48;
constexpr size_t max_width = 64;
constexpr size_t group = 4;

bool is_prime(const Field& field) { return !field.is_binary() || field.is_gf2(); }

// Sums of products of elements of type T, reduced only when they are read.
template <class T>
class Sums {
 public:
  using Sum = std::conditional_t<sizeof(T) == 8, uint128_t,
                                 std::conditional_t<sizeof(T) == 1, uint32_t, uint64_t>>;

  using Term = std::conditional_t<sizeof(T) == 1, Sum, T>;

  explicit Sums(const Field& field)
      : constants_(field.constants()),
        prime_(field.largest() + 1),
        montgomery_inverse_(constants_.montgomery_inverse) {
    if constexpr (sizeof(T) < 8) reciprocal_ = ~uint64_t{0} / prime_;
  }

  [[nodiscard]] T negative(T a) const { return a == 0 ? 0 : prime_ - a; }
  [[nodiscard]] T product(T a, T b) const { return reduced(Sum{a} * b); }

  // Narrow elements leave room for more terms than there are. A sum of wide ones is kept below the
  // prime times the range of T.
  [[nodiscard]] Sum plus(Sum sum, T a, T b) const {
    if constexpr (sizeof(T) <= 2) {
      return sum + Sum{a} * b;
    } else {
      const bool borrows = __builtin_sub_overflow(sum, (Sum{prime_} << bits) - Sum{a} * b, &sum);
      return sum + (Sum{prime_ & -static_cast<T>(borrows)} << bits);
    }
  }

  [[nodiscard]] T reduced(Sum sum) const {
    if constexpr (sizeof(T) == 8) {
      return reduce_wide(constants_, sum);
    } else if constexpr (sizeof(T) == 1) {
      // Lemire's remainder: the fraction of the quotient, times the divisor.
      const uint64_t fraction = (reciprocal_ + 1) * sum;
      return static_cast<T>(uint128_t{fraction} * prime_ >> word_bits);
    } else {
      return static_cast<T>(reduce_word(sum, prime_, reciprocal_));
    }
  }

  // For wide elements, by Montgomery's method: a b / R, where R is the range of T.
  [[nodiscard]] T lowered_product(T a, T b) const { return lowered(Sum{a} * b); }

  // Likewise (sum + a . b) / R^2. The elements of `b` are `stride` apart.
  [[nodiscard]] T lowered_dot(Sum sum, const T* a, const T* b, size_t stride, size_t count) const {
    uint128_t total = sum;
    if constexpr (sizeof(T) == 4) {
      for (size_t k = 0; k < count; ++k) total += Sum{a[k]} * b[k * stride];
      return subtract_modulo<T>(total >> word_bits, montgomery_excess(constants_, total), prime_);
    } else {
      T carries = 0;
#pragma GCC unroll 4
      for (size_t k = 0; k < count; ++k) {
        const Sum term = Sum{a[k]} * b[k * stride];
        total += term;
        carries += static_cast<T>(total < term);
      }
      return lowered((Sum{carries} << bits | total >> bits) + (prime_ - excess(total)));
    }
  }

  // row = (scale row + factor source) / R.
  void cross_multiply(T* row, T scale, T factor, const T* source, size_t first, size_t end) const {
    const auto update = [&](const auto& add) {
      for (size_t j = first; j < end; ++j) row[j] = lowered(add(Sum{row[j]} * scale, source[j]));
    };
    if (prime_ >> (bits - 1) == 0) {
      return update([&](Sum sum, T x) { return sum + Sum{factor} * x; });
    }
    update([&](Sum sum, T x) { return plus(sum, factor, x); });
  }

  [[nodiscard]] T raised(T a) const { return reduced(Sum{a} << bits); }

  // row += factor source. For bytes this goes by whole groups.
  void add_multiple(Sum* row, T factor, const Term* source, size_t first, size_t end) const {
    if constexpr (sizeof(T) == 1) {
      using Group [[gnu::vector_size(4 * group)]] = uint32_t;
      using Halves [[gnu::vector_size(4 * group)]] = uint16_t;  // They multiply sooner.
      for (size_t j = first - first % group; j < end; j += group) {
        const auto terms = Group(load<Halves>(source + j) * uint16_t{factor});
        store(row + j, load<Group>(row + j) + terms);
      }
    } else {
      for (size_t j = first; j < end; ++j) row[j] = plus(row[j], factor, source[j]);
    }
  }

 private:
  static constexpr size_t bits = 8 * sizeof(T);

  // The high half of the multiple of the prime that has the low half of `sum`.
  [[nodiscard]] T excess(Sum sum) const {
    const T multiple = static_cast<T>(sum) * montgomery_inverse_;
    return Sum{multiple} * prime_ >> bits;
  }

  [[nodiscard]] T lowered(Sum sum) const {
    return subtract_modulo<T>(sum >> bits, excess(sum), prime_);
  }

  const FieldConstants& constants_;
  T prime_;
  T montgomery_inverse_;
  uint64_t reciprocal_ = 0;
};

template <class T>
T* row_of(const View& view, size_t i) {
  return reinterpret_cast<T*>(view.row(i));
}

template <class T>
void clear(const View& view) {
  for (size_t i = 0; i < view.rows; ++i) std::fill_n(row_of<T>(view, i), view.columns, 0);
}

// What elimination finds.
template <class T>
struct Pivots {
  size_t rank = 0;
  bool is_odd = false;  // The number of swaps.
  std::array<size_t, max_side> columns;
  std::array<T, max_side> values;

  [[nodiscard]] size_t first_free_column() const {
    size_t column = 0;
    while (column < rank && columns[column] == column) ++column;
    return column;
  }
};

// The echelon form of a matrix with its right-hand sides, for elements that have a table of
// inverses. Left of each pivot nothing is cleared.
template <class T>
class NarrowEchelon : public Pivots<T> {
 public:
  NarrowEchelon(const Field& field, View matrix, View right = {})
      : sums_(field), width_(matrix.columns + right.columns) {
    for (size_t i = 0; i < matrix.rows; ++i) {
      Sum* const row = order_[i] = cells_[i].data();
      if (sizeof(T) == 1) std::fill_n(row + (width_ - 1) / group * group, group, 0);
      std::copy_n(row_of<T>(matrix, i), matrix.columns, row);
      std::copy_n(row_of<T>(right, i), right.columns, row + matrix.columns);
    }
    const Sums<T> sums = sums_;
    size_t top = 0;
    field.expect_inversions(matrix.rows);
    for (size_t column = 0; column < matrix.columns && top < matrix.rows; ++column) {
      size_t source = top;
      T pivot = 0;
      for (; source < matrix.rows; ++source) {
        pivot = sums.reduced(order_[source][column]);
        if (pivot != 0) break;
      }
      if (pivot == 0) continue;
      std::swap(order_[top], order_[source]);
      this->is_odd ^= source != top;
      this->columns[top] = column;
      this->values[top] = pivot;
      clear_below(sums, top++, matrix.rows, static_cast<T>(field.invert(pivot)));
    }
    this->rank = top;
  }

  // At full rank, but for the sign.
  [[nodiscard]] T determinant() const {
    T product = 1;
    for (size_t k = 0; k < this->rank; ++k) product = sums_.product(product, this->values[k]);
    return product;
  }

  // The last columns of the reduced form.
  void reduce_into(View target) {
    const Sums<T> sums = sums_;
    const size_t width = width_;
    const size_t first_free = this->first_free_column();
    const size_t skipped = width - target.columns;
    clear<T>(target);
    for (size_t k = this->rank; k-- > 0;) {
      const size_t column = this->columns[k];
      const size_t first = std::max(first_free, column + 1);
      const Sum* const own = order_[k];
      T* const out = row_of<T>(target, k);
      Terms terms;
      pad(terms, first);
      for (size_t j = first; j < width; ++j) terms[j] = out[j - skipped] = sums.reduced(own[j]);
      if (column >= skipped) out[column - skipped] = 1;
      for (size_t i = 0; i < k && first_free < width; ++i) {
        Sum* const row = order_[i];
        const T factor = sums.negative(sums.reduced(std::exchange(row[column], 0)));
        sums.add_multiple(row, factor, terms.data(), first, width);
      }
    }
  }

 private:
  using Sum = typename Sums<T>::Sum;
  using Terms = std::array<typename Sums<T>::Term, max_width + group>;

  // Zeroes the groups at both ends of the columns from `first` on.
  void pad(Terms& terms, size_t first) const {
    if (sizeof(T) > 1) return;
    for (const size_t edge : {first, width_}) std::fill_n(&terms[edge - edge % group], group, 0);
  }

  void clear_below(const Sums<T>& sums, size_t top, size_t rows, T inverse) {
    const size_t column = this->columns[top];
    const size_t first = column + 1;
    const size_t end = width_;
    Sum* const own = order_[top];
    Terms terms;
    pad(terms, first);
    for (size_t j = first; j < end; ++j) own[j] = terms[j] = sums.reduced(own[j] * inverse);
    for (size_t i = top + 1; i < rows; ++i) {
      Sum* const row = order_[i];
      sums.add_multiple(row, sums.negative(sums.reduced(row[column])), terms.data(), first, end);
    }
  }

  Sums<T> sums_;
  size_t width_;
  std::array<Sum*, max_side> order_;
  alignas(cache_line) std::array<std::array<Sum, max_width + group>, max_side> cells_;
};

// The same for wide elements, which would spend most of the time inverting. Nothing is divided, so
// row k comes out times scales_[k].
template <class T>
class WideEchelon : public Pivots<T> {
 public:
  WideEchelon(const Field& field, View matrix, View right = {})
      : field_(field), sums_(field), width_(matrix.columns + right.columns) {
    for (size_t i = 0; i < matrix.rows; ++i) {
      std::copy_n(row_of<T>(matrix, i), matrix.columns, row(i));
      std::copy_n(row_of<T>(right, i), right.columns, row(i) + matrix.columns);
    }
    scales_[0] = 1;
    if (std::min(matrix.rows, matrix.columns) <= max_crossed_steps) {
      eliminate_by_rows(matrix.rows, matrix.columns);
    } else {
      eliminate_by_sums(matrix.rows, matrix.columns);
    }
  }

  [[nodiscard]] T determinant() const {
    T divisor = 1;
    for (size_t k = 0; k < this->rank; ++k) divisor = sums_.lowered_product(divisor, scales_[k]);
    return sums_.product(scales_[this->rank], field_.invert(divisor));
  }

  void reduce_into(View target) {
    const Sums<T> sums = sums_;
    const size_t rank = this->rank;
    const size_t width = width_;
    const size_t first_free = this->first_free_column();
    const size_t skipped = width - target.columns;
    clear<T>(target);
    // The scales are running products of the pivots, so one inversion serves them all.
    T rest = first_free == width ? 0 : sums.negative(field_.invert(scales_[rank]));
    rest = sums.raised(sums.raised(sums.raised(rest)));
    for (size_t k = rank; k-- > 0;) {
      const T factor = sums.lowered_product(rest, scales_[k]);  // -R^3 over the pivot.
      rest = sums.lowered_product(rest, this->values[k]);
      const size_t column = this->columns[k];
      T* const out = row_of<T>(target, k);
      if (column >= skipped) out[column - skipped] = 1;
      T* const own = row(k);
      Line terms;  // The entries in the pivot columns that have been passed.
      size_t count = 0;
      for (size_t j = column + 1; j < width; ++j) {
        if (k + 1 + count < rank && this->columns[k + 1 + count] == j) {
          terms[count++] = own[j];
          continue;
        }
        const T sum =
            sums.lowered_dot(sums.negative(own[j]), terms.data(), own + stride + j, stride, count);
        out[j - skipped] = own[j] = sums.lowered_product(sum, factor);
      }
    }
  }

 private:
  using Sum = typename Sums<T>::Sum;
  using Line = std::array<T, max_side>;
  static constexpr size_t stride = max_width + 1;  // Odd, to spread a column over the cache.
  static constexpr size_t max_crossed_steps = 9;

  T* row(size_t i) { return &cells_[i * stride]; }

  // Swaps a pivot in `column` up to the next row, and says whether there is one.
  bool take_pivot(size_t rows, size_t column) {
    const size_t top = this->rank;
    size_t source = top;
    while (source < rows && row(source)[column] == 0) ++source;
    if (source == rows) return false;
    if (source != top) std::swap_ranges(row(top), row(top) + width_, row(source));
    this->is_odd ^= source != top;
    this->columns[top] = column;
    this->values[top] = row(top)[column];
    scales_[top + 1] = sums_.lowered_product(scales_[top], this->values[top]);
    ++this->rank;
    return true;
  }

  void eliminate_by_rows(size_t rows, size_t unknowns) {
    const Sums<T> sums = sums_;
    const size_t width = width_;
    for (size_t column = 0; column < unknowns && this->rank < rows; ++column) {
      const size_t top = this->rank;
      if (!take_pivot(rows, column)) continue;
      for (size_t i = top + 1; i < rows; ++i) {
        sums.cross_multiply(row(i), row(top)[column], sums.negative(row(i)[column]), row(top),
                            column + 1, width);
      }
    }
  }

  // Crout's method, which reduces each entry once. Column k of L replaces column k of the matrix,
  // and weights bring the earlier steps to the scale of the current one.
  void eliminate_by_sums(size_t rows, size_t unknowns) {
    const Sums<T> sums = sums_;
    const size_t width = width_;
    const T unit_weight = sums.raised(sums.raised(1));
    T own_weight = unit_weight;
    Line weights;
    Line terms;
    for (size_t column = 0; column < unknowns && this->rank < rows; ++column) {
      const size_t top = this->rank;
      const auto weigh = [&](const T* line, size_t step) {
        for (size_t k = 0; k < top; ++k)
          terms[k] = sums.lowered_product(weights[k], line[k * step]);
      };
      const auto update = [&](T& entry, const T* line, size_t step) __attribute__((always_inline)) {
        entry = sums.lowered_dot(Sum{entry} * own_weight, terms.data(), line, step, top);
      };
      weigh(row(0) + column, stride);
      for (size_t i = top; i < rows && top > 0; ++i) update(row(i)[column], row(i), 1);
      if (!take_pivot(rows, column)) continue;
      for (size_t i = top + 1; i < rows && top != column; ++i) row(i)[top] = row(i)[column];
      weigh(row(top), 1);
      for (size_t j = column + 1; j < width && top > 0; ++j)
        update(row(top)[j], row(0) + j, stride);
      const T pivot = row(top)[column];
      for (size_t k = 0; k < top; ++k) weights[k] = sums.lowered_product(weights[k], pivot);
      weights[top] = sums.negative(unit_weight);
      own_weight = sums.lowered_product(own_weight, pivot);
    }
  }

  const Field& field_;
  Sums<T> sums_;
  size_t width_;
  std::array<T, max_side + 1> scales_;
  std::array<T, (max_side + 1) * stride> cells_;
};

template <class T>
using Echelon = std::conditional_t<sizeof(T) <= 2, NarrowEchelon<T>, WideEchelon<T>>;

}  // namespace

bool suits_product(const Field& field, const View& a, const View& b) {
  return is_prime(field) && std::max({a.rows, b.rows, b.columns}) <= max_side &&
         a.rows * b.columns * (b.rows + 2) <= 200;
}

void multiply(const Field& field, const View& product, const View& a, const View& b) {
  with_element_type(field.element_size(), [&field, product, a, b]<class T>(T) {
    const Sums<T> sums(field);
    for (size_t i = 0; i < product.rows; ++i) {
      const T* const left = row_of<T>(a, i);
      for (size_t j = 0; j < product.columns; ++j) {
        typename Sums<T>::Sum sum = 0;
        for (size_t k = 0; k < b.rows; ++k) sum = sums.plus(sum, left[k], row_of<T>(b, k)[j]);
        row_of<T>(product, i)[j] = sums.reduced(sum);
      }
    }
  });
}

bool suits(const Field& field, const View& matrix, size_t sides) {
  const size_t width = matrix.columns + sides;
  if (!is_prime(field) || matrix.is_empty() || matrix.rows > max_side || width > max_width) {
    return false;
  }
  // By element size, where this stopped beating the general elimination on AVX2.
  constexpr std::array<size_t, 4> areas{3072, 1600, 940, 1100};
  const size_t area = field.is_gf2() ? 440 : areas[std::countr_zero(field.element_size())];
  // Substituting back into a column costs more than eliminating it.
  const size_t extra =
      field.element_size() <= 2 ? sides : 2 * (width - std::min(width, matrix.rows));
  return matrix.rows * (width + extra) <= area;
}

size_t rank(const Field& field, const View& matrix) {
  return with_element_type(field.element_size(),
                           [&]<class T>(T) { return Echelon<T>(field, matrix).rank; });
}

uint64_t determinant(const Field& field, const View& matrix) {
  return with_element_type(field.element_size(), [&]<class T>(T) -> uint64_t {
    const Echelon<T> echelon(field, matrix);
    if (echelon.rank < matrix.rows) return 0;
    return echelon.is_odd ? field.subtract(0, echelon.determinant()) : echelon.determinant();
  });
}

void row_reduce(const Field& field, const View& reduced, const View& matrix,
                std::vector<size_t>* pivots) {
  with_element_type(field.element_size(), [&]<class T>(T) {
    Echelon<T> echelon(field, matrix);
    echelon.reduce_into(reduced);
    if (pivots != nullptr)
      pivots->assign(echelon.columns.data(), echelon.columns.data() + echelon.rank);
  });
}

bool solve(const Field& field, const View& solution, const View& matrix, const View& right) {
  return with_element_type(field.element_size(), [&]<class T>(T) {
    Echelon<T> echelon(field, matrix, right);
    if (echelon.rank < matrix.rows) return false;
    echelon.reduce_into(solution);
    return true;
  });
}

}  // namespace fewbits::small
