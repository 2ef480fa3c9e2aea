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

  // Montgomery's reduction, for wide elements: the sum over the range of T.
  [[nodiscard]] T lowered(Sum sum) const {
    const T multiple = static_cast<T>(sum) * montgomery_inverse_;
    return subtract_modulo<T>(sum >> bits, Sum{multiple} * prime_ >> bits, prime_);
  }

  // row = (scale row + factor source), lowered. Both hold elements.
  void cross_multiply(Sum* row, T scale, T factor, const Sum* source, size_t first,
                      size_t end) const {
    const auto update = [&](const auto& add) {
      for (size_t j = first; j < end; ++j) {
        row[j] = lowered(add(Sum{static_cast<T>(row[j])} * scale, static_cast<T>(source[j])));
      }
    };
    if (prime_ >> (bits - 1) == 0)
      return update([&](Sum sum, T x) { return sum + Sum{factor} * x; });
    update([&](Sum sum, T x) { return plus(sum, factor, x); });
  }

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

  const FieldConstants& constants_;
  T prime_;
  T montgomery_inverse_;
  uint64_t reciprocal_ = 0;
};

template <class T>
T* row_of(const View& view, size_t i) {
  return reinterpret_cast<T*>(view.row(i));
}

// A matrix with its right-hand sides, on the stack. Narrow elements have a table of inverses. Wide
// ones would spend most of the time inverting, so their rows are cross-multiplied instead.
template <class T>
class Tableau {
 public:
  Tableau(const Field& field, View matrix, View right = {})
      : field_(field),
        sums_(field),
        rows_(matrix.rows),
        unknowns_(matrix.columns),
        columns_(unknowns_ + right.columns) {
    for (size_t i = 0; i < matrix.rows; ++i) {
      Sum* const row = order_[i] = cells_[i].data();
      if (sizeof(T) == 1) std::fill_n(row + (columns_ - 1) / group * group, group, 0);
      std::copy_n(row_of<T>(matrix, i), matrix.columns, row);
      std::copy_n(row_of<T>(right, i), right.columns, row + matrix.columns);
    }
  }

  // Brings the matrix to echelon form, and returns its rank. Left of each pivot nothing is cleared.
  size_t eliminate() {
    const Sums<T> sums = sums_;
    const size_t rows = rows_;
    size_t rank = 0;
    if (!is_wide) field_.expect_inversions(rows);
    for (size_t column = 0; column < unknowns_ && rank < rows; ++column) {
      size_t source = rank;
      T pivot = 0;
      for (; source < rows; ++source) {
        pivot = is_wide ? order_[source][column] : sums.reduced(order_[source][column]);
        if (pivot != 0) break;
      }
      if (pivot == 0) continue;
      std::swap(order_[rank], order_[source]);
      is_odd_ ^= source != rank;
      pivots_[rank] = {column, pivot};
      clear_below(sums, rank++);
    }
    return rank_ = rank;
  }

  [[nodiscard]] std::vector<size_t> pivot_columns() const {
    std::vector<size_t> columns(rank_);
    for (size_t k = 0; k < rank_; ++k) columns[k] = pivots_[k].column;
    return columns;
  }

  // After elimination at full rank.
  [[nodiscard]] T determinant() const {
    T product = is_odd_ ? sums_.negative(1) : 1;
    for (size_t i = 0; i < rows_; ++i) product = sums_.product(product, pivots_[i].value);
    if constexpr (is_wide) {
      T row_scale = 1;
      T scale = 1;
      for (size_t i = 0; i + 1 < rows_; ++i) {
        row_scale = sums_.lowered(Sum{row_scale} * pivots_[i].value);
        scale = sums_.product(scale, row_scale);
      }
      product = sums_.product(product, field_.invert(scale));
    }
    return product;
  }

  // After elimination: the last columns of the reduced form.
  void reduce_into(View target) {
    const Sums<T> sums = sums_;
    const size_t columns = columns_;
    if (is_wide) divide_by_pivots();
    size_t first_free = 0;
    while (first_free < rank_ && pivots_[first_free].column == first_free) ++first_free;
    const size_t skipped = columns - target.columns;
    for (size_t i = 0; i < target.rows; ++i) std::fill_n(row_of<T>(target, i), target.columns, 0);
    for (size_t k = rank_; k-- > 0;) {
      const size_t column = pivots_[k].column;
      const size_t first = std::max(first_free, column + 1);
      const Sum* const own = order_[k];
      T* const out = row_of<T>(target, k);
      Terms terms;
      pad(terms, first);
      for (size_t j = first; j < columns; ++j) terms[j] = out[j - skipped] = sums.reduced(own[j]);
      if (column >= skipped) out[column - skipped] = 1;
      for (size_t i = 0; i < k && first_free < columns; ++i) {
        Sum* const row = order_[i];
        const T factor = sums.negative(sums.reduced(std::exchange(row[column], 0)));
        sums.add_multiple(row, factor, terms.data(), first, columns);
      }
    }
  }

 private:
  using Sum = typename Sums<T>::Sum;
  using Terms = std::array<typename Sums<T>::Term, max_width + group>;
  static constexpr bool is_wide = sizeof(T) > 2;

  // Zeroes the groups at both ends of the columns from `first` on.
  void pad(Terms& terms, size_t first) const {
    if (sizeof(T) > 1) return;
    for (const size_t edge : {first, columns_}) std::fill_n(&terms[edge - edge % group], group, 0);
  }

  void clear_below(const Sums<T>& sums, size_t top) {
    const auto [column, pivot] = pivots_[top];
    const size_t rows = rows_;
    const size_t first = column + 1;
    const size_t end = columns_;
    if constexpr (is_wide) {
      for (size_t i = top + 1; i < rows; ++i) {
        Sum* const row = order_[i];
        sums.cross_multiply(row, pivot, sums.negative(row[column]), order_[top], first, end);
      }
    } else {
      Sum* const own = order_[top];
      const auto inverse = static_cast<T>(field_.invert(pivot));
      Terms terms;
      pad(terms, first);
      for (size_t j = first; j < end; ++j) own[j] = terms[j] = sums.reduced(own[j] * inverse);
      for (size_t i = top + 1; i < rows; ++i) {
        Sum* const row = order_[i];
        sums.add_multiple(row, sums.negative(sums.reduced(row[column])), terms.data(), first, end);
      }
    }
  }

  // With one inversion, of the product of them all.
  void divide_by_pivots() {
    std::array<T, max_side + 1> products{1};
    for (size_t k = 0; k < rank_; ++k)
      products[k + 1] = sums_.product(products[k], pivots_[k].value);
    auto rest = static_cast<T>(field_.invert(products[rank_]));
    for (size_t k = rank_; k-- > 0;) {
      const T inverse = sums_.product(rest, products[k]);
      rest = sums_.product(rest, pivots_[k].value);
      for (size_t j = pivots_[k].column + 1; j < columns_; ++j) {
        order_[k][j] = sums_.product(order_[k][j], inverse);
      }
    }
  }

  struct Pivot {
    size_t column;
    T value;
  };

  const Field& field_;
  Sums<T> sums_;
  size_t rows_;
  size_t unknowns_;
  size_t columns_;
  size_t rank_ = 0;
  bool is_odd_ = false;  // The number of swaps.
  std::array<Pivot, max_side> pivots_;
  std::array<Sum*, max_side> order_;
  alignas(cache_line) std::array<std::array<Sum, max_width + group>, max_side> cells_;
};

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
  constexpr std::array<size_t, 4> areas{3072, 1600, 440, 290};
  const size_t area = field.is_gf2() ? 440 : areas[std::countr_zero(field.element_size())];
  return matrix.rows * (width + sides) <= area;
}

size_t rank(const Field& field, const View& matrix) {
  return with_element_type(field.element_size(),
                           [&]<class T>(T) { return Tableau<T>(field, matrix).eliminate(); });
}

uint64_t determinant(const Field& field, const View& matrix) {
  return with_element_type(field.element_size(), [&]<class T>(T) -> uint64_t {
    Tableau<T> tableau(field, matrix);
    return tableau.eliminate() == matrix.rows ? tableau.determinant() : 0;
  });
}

void row_reduce(const Field& field, const View& reduced, const View& matrix,
                std::vector<size_t>* pivots) {
  with_element_type(field.element_size(), [&]<class T>(T) {
    Tableau<T> tableau(field, matrix);
    tableau.eliminate();
    tableau.reduce_into(reduced);
    if (pivots != nullptr) *pivots = tableau.pivot_columns();
  });
}

bool solve(const Field& field, const View& solution, const View& matrix, const View& right) {
  return with_element_type(field.element_size(), [&]<class T>(T) {
    Tableau<T> tableau(field, matrix, right);
    if (tableau.eliminate() < matrix.rows) return false;
    tableau.reduce_into(solution);
    return true;
  });
}

}  // namespace fewbits::small
